//! `natron-ssh`, with a stand-in for `ssh` that runs its command on this machine. `tests/systemd` has a real sshd.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use natron_bus::agent::{MARK, Setup, greeting};
use natron_bus::minion::{FromMaster, FromMinion, JobRequest, MinionReport, Reply};
use natron_bus::{Connection, Connector, KeyPair, Stream, local};
use natron_jobs::JobResult;
use natron_model::{JobStatus, PillarRequest};
use natron_value::map;
use nix::sys::signal::Signal;
use tokio::net::unix::pipe;

use crate::harness::{Fleet, Json, Output, Program, json, read, wait_until, write};

/// Notes its arguments, and runs the last one as a login shell would.
const LOCAL_SSH: &str = r#"printf '%s\n' "$@" >"${0%/*}/arguments"; for last; do :; done; exec sh -c "$last""#;

/// A master's folder with the hosts web1 and db1. No daemon runs.
struct Site(Fleet);

impl Site {
    fn new() -> Site {
        let fleet = Fleet::plan(&[]);
        let root = fleet.path("");
        set_mode(&root, 0o700);
        let site = Site(fleet.master_config(&format!(
            "roster_defaults: {{thin_dir: {}}}\nssh_minion_opts: {{master: 127.0.0.1}}",
            root.display()
        )));
        site.roster("web1: 127.0.0.1\ndb1: {host: 127.0.0.1, grains: {role: db}}\n");
        site.replace_ssh(LOCAL_SSH);
        site
    }

    fn roster(&self, text: &str) {
        write(&self.0.path("master/roster"), text);
    }

    fn replace_ssh(&self, script: &str) {
        write(&self.0.path("bin/ssh"), &format!("#!/bin/sh\n{script}\n"));
        set_mode(&self.0.path("bin/ssh"), 0o755);
    }

    fn program(&self, args: &[&str]) -> Program {
        let mut program = self.0.master.program("natron-ssh", args);
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        program.command.env("PATH", path).env("HOME", self.0.path("")).current_dir(self.0.path(""));
        program
    }

    fn run(&self, args: &[&str]) -> Output {
        self.program(args).output()
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Json {
        self.run(&[&["--out=json", "--static"], args].concat()).ok().json()
    }

    fn agent_path(&self, relative: &str) -> std::path::PathBuf {
        self.0.path(&format!("natron-agent-{}/{relative}", nix::unistd::geteuid()))
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn states_are_previewed_applied_explained_and_undone() {
    let site = Site::new();
    let made = site.0.path("made");
    site.0.pillar("top.sls", "base: {web1: [web]}");
    site.0.pillar("web.sls", "db_password: hunter2-of-web1");
    site.0.state("top.sls", "base: {'kernel:Linux': [{match: grain}, web]}");
    site.0.state("part-Linux.jinja", "{{ grains.id }} {{ pillar.db_password }}");
    site.0.state("conf.jinja", "{% include 'part-' ~ salt['cmd.run']('uname') ~ '.jinja' %}");
    let state = "file.managed: [source: salt://conf.jinja, template: jinja]";
    site.0.state("web.sls", &format!("{{{{ salt['cmd.run']('echo {}') }}}}: {{{state}}}", made.display()));

    site.run(&["web1", "state.apply", "test=True"]).ok().has("Result: None").lacks("hunter2");
    assert!(!made.exists());
    site.run(&["web1", "state.apply"]).ok().has("Succeeded: 1 (changed=1)").lacks("hunter2");
    assert_eq!(read(&made).trim_end(), "web1 hunter2-of-web1");
    site.run(&["web1", "pillar.explain", "db_password"]).ok().has("web.sls:1").lacks("hunter2");
    site.run(&["web1", "state.undo"]).ok();
    assert!(!made.exists());

    site.run(&["web1", "test.false"]).ok();
    site.run(&["web1", "cmd.run", "exit 3"]).exits(1);
    site.run(&["web1", "mine.get", "*", "x"]).exits(1).has("the mine is not supported by natron-ssh");
    site.run(&["web1", "state.apply", "confirm_within=30"]).exits(1).has("confirm_within is not supported");
    site.0.pillar("web.sls", "peers: {{ salt['mine.get']('*', 'x') }}");
    site.run(&["web1", "pillar.items"]).exits(1).has("the mine is not supported by natron-ssh");
    site.run(&["--wipe", "web1", "test.ping"]).ok().lacks("wiped");
    assert!(!site.agent_path("").exists());
}

#[test]
fn changed_grains_bring_no_new_secret_until_they_are_approved() {
    let site = Site::new();
    site.0.pillar("top.sls", "base: {'role:db': [{match: grain}, db]}");
    site.0.pillar("db.sls", "db_password: hunter2-of-db");
    assert_eq!(site.json(&["*", "pillar.get", "db_password"]), json!({"web1": "", "db1": "hunter2-of-db"}));

    write(&site.agent_path("minions/web1/grains"), "role: db\n");
    site.run(&["web1", "pillar.items"]).exits(1).has("natron-ssh web1 pillar.approve").lacks("hunter2");
    assert_eq!(site.json(&["web1", "pillar.approve"])["web1"]["role"], json!({"old": null, "new": "db"}));
    site.run(&["web1", "pillar.get", "db_password"]).ok().has("hunter2-of-db");

    // What the operator orders, or writes into the roster, needs no approval.
    site.roster("app1: 127.0.0.1\napp2: 127.0.0.1");
    site.run(&["*", "test.ping"]).ok();
    site.run(&["app1", "grains.setval", "role", "db"]).ok();
    site.roster("app1: 127.0.0.1\napp2: {host: 127.0.0.1, grains: {role: db}}");
    assert_eq!(
        site.json(&["*", "pillar.get", "db_password"]),
        json!({"app1": "hunter2-of-db", "app2": "hunter2-of-db"})
    );
}

#[test]
fn no_job_starts_while_hosts_could_fetch_the_roster_or_pillar() {
    let site = Site::new();
    site.0.state("roster", "web1: 127.0.0.1");
    let ping = ["--roster-file=salt/roster", "web1", "test.ping"];
    site.run(&ping).exits(1).has("salt/roster is inside the state tree");
    site.0.state("pillar/top.sls", "");
    let inner = site.0.path("salt/pillar");
    site.0.master.configure(&format!("file_ignore_glob: [roster]\npillar_roots: {{base: [{}]}}", inner.display()));
    site.run(&ping).exits(1).has("salt/pillar is inside the state tree");
    site.0.master.configure("file_ignore_glob: [roster, 'pillar/*']");
    site.run(&ping).ok();

    site.0.state("keys/db1", "");
    site.roster(&format!(
        "web1: 127.0.0.1\ndb1: {{host: 127.0.0.1, priv: {}}}",
        site.0.path("salt/keys/db1").display()
    ));
    site.run(&["web1", "test.ping"]).exits(1).has("keys/db1 is inside the state tree");
    std::fs::remove_dir_all(site.0.path("salt/keys")).unwrap();
    std::os::unix::fs::symlink(site.0.master.dir.join("roster"), site.0.path("salt/hosts")).unwrap();
    site.run(&["web1", "test.ping"]).exits(1).has("roster is inside the state tree");
}

#[test]
fn a_password_that_yaml_cannot_read_is_not_printed() {
    let site = Site::new();
    for password in ["*hunter2", "!hunter2", "{{hunter2}}"] {
        site.roster(&format!("web1:\n  host: 127.0.0.1\n  passwd: {password}\n"));
        site.run(&["web1", "test.ping"]).exits(1).has("roster:3").lacks("hunter2");
    }
}

#[test]
fn wiping_spares_a_job_that_is_at_work() {
    let site = Site::new();
    let [begun, go] = ["begun", "go"].map(|name| site.0.path(name));
    let waits = format!("touch {}; until test -e {}; do sleep 0.05; done", begun.display(), go.display());
    let slow = site.program(&["web1", "cmd.run", &waits]).spawn();
    wait_until("the job has begun", || begun.exists());
    site.run(&["--wipe", "db1", "test.ping"]).ok();
    assert!(site.agent_path("minions/web1").exists());
    write(&go, "");
    slow.finish().ok();
}

#[test]
fn a_host_that_claims_another_id_gets_only_its_own_pillar() {
    let site = Site::new();
    site.0.pillar("top.sls", "base: {'*': [own]}");
    site.0.pillar("own.sls", "password: of-{{ grains.id }}-and-{{ opts.id }}");
    let [to_host, from_host] = ["to-host", "from-host"].map(|name| site.0.path(name));
    for path in [&to_host, &from_host] {
        nix::unistd::mkfifo(path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    }
    site.replace_ssh(&format!("cat {} & exec cat >{}", from_host.display(), to_host.display()));
    let running = site.program(&["web1", "test.ping"]).spawn();

    let mut incoming = BufReader::new(File::open(to_host).unwrap());
    let mut outgoing = File::options().write(true).open(from_host).unwrap();
    let machine = nix::sys::utsname::uname().unwrap().machine().to_string_lossy().into_owned();
    writeln!(outgoing, "{MARK}shell Linux {machine}").unwrap();
    incoming.by_ref().lines().map(Result::unwrap).skip_while(|line| !line.starts_with("start ")).nth(1);
    writeln!(outgoing, "{MARK}start /agent\n{MARK}{}", greeting()).unwrap();
    let mut incoming = incoming.into_inner();
    assert_eq!(local::read::<Setup>(&mut incoming).unwrap().id.as_str(), "web1");

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let pipes =
            Stream::Pipes(pipe::Receiver::from_file(incoming).unwrap(), pipe::Sender::from_file(outgoing).unwrap());
        let connector = Connector::new(&KeyPair::generate()).unwrap();
        let mut connection = Connection::connect(pipes, &connector, |_| true).await.unwrap();
        let sender = connection.sender();
        let report = MinionReport { grains: map! { "id" => "db1" }, opts: map! { "id" => "db1" } };
        sender.send(&FromMinion::Introduce { report, daemon: None }).unwrap();
        connection.receive().await.unwrap();
        let FromMaster::Offer(offer) = connection.receive().await.unwrap() else { panic!("no offer") };

        let request = Box::new(JobRequest::Pillar(PillarRequest::default()));
        sender.send(&FromMinion::Ask { serial: 1, jid: offer.jid.clone(), request }).unwrap();
        let FromMaster::Reply { reply, .. } = connection.receive().await.unwrap() else { panic!("no reply") };
        let Reply::Pillar(pillar) = *reply else { panic!("{reply:?}") };
        assert_eq!(pillar, map! { "password" => "of-web1-and-web1" });

        // Only the operator's side may say that a job never ran.
        let result = JobResult::missing(JobStatus::NotConnected, "").into();
        sender.send(&FromMinion::Finished { jid: offer.jid, result }).unwrap();
        connection.receive().await.unwrap();
    });
    running.finish().exits(1);
}

#[test]
fn a_job_that_is_cut_off_goes_on_and_its_end_is_told_later() {
    let site = Site::new();
    let [begun, gate, done] = ["begun", "gate", "done"].map(|name| site.0.path(name));
    let wait = format!("touch {}; until [ -e {} ]; do sleep 0.1; done", begun.display(), gate.display());
    site.0.state("slow.sls", &format!("wait: {{cmd.run: [name: '{wait}']}}\n{}: file.touch", done.display()));
    // Like sshd, this leaves the command running when it ends.
    site.replace_ssh(r#"for last; do :; done; exec 3<&0; sh -c "$last" <&3 & wait"#);
    let running = site.program(&["--jid=20260101000000000000", "web1", "state.apply", "slow"]).spawn();
    wait_until("the run has begun", || begun.exists());
    running.signal(Signal::SIGINT);
    running.finish().exits(1).has("[Interrupted] natron-ssh was interrupted").has("may still be running");

    site.run(&["web1", "saltutil.running"]).ok().has("20260101000000000000");
    write(&gate, "");
    let told = "job 20260101000000000000, whose connection was lost, has ended: succeeded. Of 2 states, 2 changed";
    wait_until("the end is told", || site.run(&["web1", "test.ping"]).ok().contains(told));
    assert!(done.exists());
    site.run(&["web1", "test.ping"]).ok().lacks("connection was lost");
}

#[test]
fn a_host_that_cannot_run_the_agent_is_refused_with_the_reason() {
    let site = Site::new();
    for (system, reason) in [("Linux sparc64", "CPU type is sparc64"), ("FreeBSD amd64", "runs FreeBSD")] {
        site.replace_ssh(&format!("echo '{MARK}shell {system}'; exec cat >/dev/null"));
        site.run(&["web1", "test.ping"]).exits(1).has("[Not connected]").has(reason);
    }
    site.replace_ssh(LOCAL_SSH);
    site.run(&["--agent=/bin/false", "web1", "test.ping"]).exits(1).has("/bin/false cannot start on the host");
    site.run(&["--agent=bin/ssh", "web1", "test.ping"]).exits(1).has("not a Linux executable");

    write(&site.0.path("bin/head"), "#!/bin/sh\nPATH=${PATH#*:} head \"$@\" | tr a b");
    set_mode(&site.0.path("bin/head"), 0o755);
    site.run(&["--agent=/bin/true", "web1", "test.ping"]).exits(1).has("did not arrive whole");

    set_mode(&site.agent_path(""), 0o755);
    site.run(&["web1", "test.ping"]).exits(1).has("not private to this user");
    set_mode(&site.agent_path(""), 0o700);
    set_mode(&site.0.path(""), 0o777);
    site.run(&["web1", "test.ping"]).exits(1).has("another user can write to a folder above it");
}

#[test]
fn the_roster_is_a_template_and_is_targeted_by_id() {
    let site = Site::new();
    site.0.master.configure("ssh_list_nodegroups: {edge: 'web1, db1'}\nnodegroups: {linux: 'G@kernel:Linux'}");
    site.roster(
        "\u{feff}{% for n in [1, 2] %}\r\nweb{{ n }}: 127.0.0.{{ n }}\r\n{% endfor %}\r\ndb1: {host: localhost}",
    );
    let reached = |target: &[&str]| {
        let returns = site.json(&[target, &["-r", "true"]].concat());
        let mut ids: Vec<_> = returns.as_object().unwrap().keys().cloned().collect();
        ids.sort();
        ids.join(" ")
    };
    assert_eq!(reached(&["web*"]), "web1 web2");
    assert_eq!(reached(&["-L", "web2,db1", "--max-procs=1"]), "db1 web2");
    assert_eq!(reached(&["-E", ".*1"]), "db1 web1");
    assert_eq!(reached(&["-N", "edge"]), "db1 web1");
    assert_eq!(reached(&["me@127.0.0.9"]), "127.0.0.9");
    site.run(&["-H"]).ok().has("127.0.0.2");
    site.run(&["web3", "test.ping"]).exits(2);
    site.run(&["-L", "web1,web3", "-r", "true"]).exits(1).has("not in the roster");
    site.run(&["-N", "linux", "test.ping"]).exits(64).has("only by id");
    site.run(&["-G", "os:Debian", "test.ping"]).exits(64).has("-G is not supported");
    site.run(&["--passwd=hunter2", "web1", "test.ping"]).exits(64).has("--askpass").lacks("hunter2");
    site.run(&["--roster=scan", "web1", "test.ping"]).exits(1).has("the roster 'scan' is not supported");
    site.run(&["web1", "minion.enrol", "mastre=x"]).exits(64).has("mastre");

    let raw = site.run(&["--out=json", "web1", "-r", "echo out; echo err >&2; exit 3"]).exits(1).json();
    assert_eq!(raw, json!({"web1": {"retcode": 3, "stdout": "out\n", "stderr": "err\n"}}));

    for (entry, error) in [
        ("port: many", "roster:3: web1: 'port' must be an integer"),
        ("sudo: nope", "'sudo' must be True or False"),
        ("priv_passwd: 0123", "put it in quotes"),
        ("ssh_pre_flight: /bin/true", "'ssh_pre_flight' is not supported"),
        ("user: [", "roster:"),
    ] {
        site.roster(&format!("web1:\n  passwd: hunter2\n  {entry}\n  host: 127.0.0.1\n"));
        site.run(&["web1", "test.ping"]).exits(1).has(error).lacks("hunter2");
    }
}

#[test]
fn the_roster_wins_over_flags_and_those_over_the_saltfile() {
    let site = Site::new();
    site.0.master.configure("ssh_user: from-config\nssh_port: 2200");
    site.roster("web1: 127.0.0.1\ndb1: {host: 127.0.0.1, user: from-roster, passwd: hunter2, prot: 1}");
    let given = |args: &[&str]| {
        let output = site.run(&[args, &["-r", "env"]].concat()).ok();
        (read(&site.0.path("bin/arguments")).replace('\n', " "), output)
    };
    let (arguments, _) = given(&["web1"]);
    assert!(arguments.contains("-l from-config -p 2200") && !arguments.contains("StrictHostKey"), "{arguments}");

    let options = "ssh_user: from-saltfile\n  output: json\n  wipe_ssh: true\n  ssh_options: ['ProxyCommand=\"a b\"']";
    write(&site.0.path("Saltfile"), &format!("salt-ssh:\n  {options}\n"));
    let (arguments, output) = given(&["web1"]);
    assert!(arguments.contains("-l from-saltfile") && arguments.contains("-o ProxyCommand=a b"), "{arguments}");
    assert_eq!(output.has("'wipe_ssh' has no effect").json()["web1"]["retcode"], 0);
    assert!(given(&["--user=from-flag", "web1"]).0.contains("-l from-flag"));

    let (arguments, output) = given(&["--user=from-flag", "db1"]);
    assert!(arguments.contains("-l from-roster") && !arguments.contains("hunter2"), "{arguments}");
    // The password would show as stars if it were in the environment.
    output.has("'prot' has no effect").lacks("hunter2").lacks("*****");
}
