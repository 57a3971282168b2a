//! Which value won, and why this order. After a deliberate change of output, run with `INSTA_UPDATE=always`.

use insta::assert_snapshot;

use crate::harness::{Fleet, json, read, write};

/// What the commands print, with the fleet's folder called `/srv`.
fn transcript(fleet: &Fleet, commands: &[&str]) -> String {
    let run = |command: &&str| {
        let words = shlex::split(command).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let output = if words[0] == "natron" { fleet.natron(&words[1..]) } else { fleet.call("web1", &words[1..]) };
        let code = output.code.filter(|code| *code != 0).map(|code| format!("[exit {code}]\n")).unwrap_or_default();
        format!("$ {command}\n{}{code}", rooted_at_srv(fleet, &output.stdout))
    };
    commands.iter().map(run).collect::<Vec<_>>().join("\n")
}

/// A line without a path loses as much padding as the others lose in their paths, so the columns stay aligned.
fn rooted_at_srv(fleet: &Fleet, text: &str) -> String {
    let root = fleet.path("").display().to_string();
    let padding = " ".repeat(root.len() - "/srv/".len() + 2);
    let shorten = |line: &str| match line.rfind(&padding) {
        Some(at) if !line.contains(&root) => format!("{}  {}\n", &line[..at], &line[at + padding.len()..]),
        _ => line.replace(&root, "/srv/") + "\n",
    };
    text.lines().map(shorten).collect()
}

/// Gives web1 the master's trees, for `--local`.
fn with_local_trees(fleet: Fleet) -> Fleet {
    let states = fleet.path("salt");
    let pillar = fleet.path("pillar");
    let roots = format!("file_roots: {{base: [{}]}}\npillar_roots: {{base: [{}]}}", states.display(), pillar.display());
    fleet.minion_config("web1", &roots)
}

fn pillar_fleet() -> Fleet {
    let fleet = with_local_trees(Fleet::plan(&["web1", "web2"])).start();
    fleet.pillar("top.sls", "base:\n  '*':\n    - common\n  web1:\n    - canary\n  'db*':\n    - db\n    - vault\n");
    fleet.pillar("defaults.sls", "app:\n  port: 8000\n  workers: 1\n  pin_secret: 4711\n  tls:\n    ciphers: strong\n");
    fleet.pillar("limits.sls", "files: 1024\n");
    fleet.pillar(
        "common.sls",
        "include:\n  - defaults\n  - limits: {key: 'app:limits'}\napp:\n  port: 80\n  db_password: old-hunter\n\
         {% if grains.id == 'db1' %}\nbackup:\n  hour: 3\n{% endif %}\n",
    );
    fleet.pillar(
        "canary.sls",
        "app:\n  port: 8080\n  db_password: new-hunter\n  url: pg://app:new-hunter@db\n  tls: false\n",
    );
    fleet.pillar("db.sls", "backup:\n  hour: only-for-db\n");
    fleet.pillar("forgotten.sls", "backup: {hour: never-shown}\n");
    let touch = format!("salt['cmd.run']('touch {}')", fleet.path("host-was-called").display());
    fleet.pillar("vault.sls", &format!("backup:\n  hour: {{{{ {touch} }}}}\n"));
    fleet
}

#[test]
fn pillar_values_tell_their_places() {
    let fleet = pillar_fleet();
    assert_snapshot!(transcript(
        &fleet,
        &[
            "natron web1 pillar.explain app:port",
            "natron web1 pillar.explain app:port pillar='{app: {port: 1}}'",
            "natron web1 pillar.explain app",
            "natron web1 pillar.explain app:tls:ciphers",
            "natron web1 pillar.explain app:prot",
            "natron web1 pillar.explain backup:hour",
            "natron '*' pillar.explain app:workers --out=grouped",
            "natron web1 pillar.explain app:workers --out=json --out-indent=-1",
            "natron-call pillar.explain app:port",
            "natron-call --local pillar.explain app:port",
        ]
    ));
    assert!(!fleet.path("host-was-called").exists(), "an unmatched file ran a command");
}

#[test]
fn a_minion_learns_nothing_of_pillar_files() {
    let fleet = pillar_fleet();
    for key in ["app", "backup:hour"] {
        let output = fleet.call("web2", &["--out=json", "pillar.explain", key]).ok();
        output.lacks(".sls").lacks("8000").lacks("db*").lacks("only-for-db").lacks("hunter");
    }
    let jid = fleet.natron(&["--show-jid", "web1", "pillar.explain", "app"]).ok().stderr;
    let history = fleet.run(&["jobs.lookup_jid", jid.trim().trim_start_matches("jid: ")]).ok();
    history.has("canary.sls").lacks("hunter").lacks("pin_secret: 4711");

    fleet.pillar("canary.sls", "app: [someone-elses\n");
    fleet.natron(&["web1", "pillar.explain", "app"]).exits(1).has("canary.sls");
    fleet.call("web1", &["pillar.explain", "app"]).exits(1).lacks("canary.sls");
}

#[test]
fn grains_and_config_tell_their_files_and_what_is_stale() {
    let fleet = Fleet::plan(&["web1"]).master_config("state_auto_order: false");
    let folder = fleet.path("minions/web1");
    write(&folder.join("grains"), "role: web\nkernel: Custom\nrack: 1\n");
    write(&folder.join("minion.d/a.conf"), "app:\n  port: 1\n");
    write(&folder.join("natron-minion"), "app:\n  port: 2\ngrains:\n  role: canary\n");
    fleet.pillar("top.sls", "base: {'*': [common]}\n");
    fleet.pillar("common.sls", "app: {port: 3, user: www}\n");
    let fleet = fleet.start();
    let keys = ["grains.explain role", "grains.explain kernel", "grains.explain roles", "config.explain app:port"];
    let settings = ["config.explain app:user", "config.explain hash_type", "config.explain state_auto_order"];
    let commands: Vec<_> = keys.iter().chain(&settings).map(|call| format!("natron web1 {call}")).collect();
    let fresh = transcript(&fleet, &commands.iter().map(String::as_str).collect::<Vec<_>>());

    write(&folder.join("grains"), "rack: 2\n");
    write(&folder.join("minion.d/b.conf"), "app:\n  port: 4\n");
    let explain = "natron web1 grains.explain rack";
    let refresh = "natron web1 saltutil.refresh_grains";
    let stale = transcript(&fleet, &[explain, refresh, explain, "natron web1 config.explain app:port"]);
    assert_snapshot!(format!("{fresh}\n# after editing two files\n\n{stale}"));
}

#[test]
fn a_run_warns_once_when_it_undoes_an_override() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [common]}\n");
    fleet.pillar("common.sls", "app: {port: 80}\n");
    fleet.state("app.sls", "{{ grains.host_dir }}/port:\n  file.managed:\n    - contents: '{{ pillar.app.port }}'\n");
    fleet.state("other.sls", "other: test.nop\n");
    let apply = |args: &[&str]| fleet.natron(&[&["--show-jid", "web1", "state.apply"], args].concat()).ok();

    apply(&["app", "pillar={app: {port: 1}}", "test=True"]);
    apply(&["app"]).lacks("Warnings");
    let first = apply(&["app", "pillar={app: {port: 81, db_password: hunter2}}"]).lacks("Warnings");
    let jid = first.stderr.trim().trim_start_matches("jid: ");
    fleet.run(&["jobs.list_job", jid]).ok().has("db_password").lacks("hunter2");
    assert!(!read(&fleet.minion("web1").data_dir().join("pillar-overrides")).contains("hunter2"));

    apply(&["other"]).lacks("Warnings");
    for args in [&["app", "test=True"][..], &["app"]] {
        apply(args).has(&format!("Job {jid}")).has("app:db_password").has("app:port");
    }
    apply(&["app"]).lacks("Warnings");

    apply(&["app", "pillar={app: {port: 82}}"]);
    fleet.pillar("common.sls", "app: {port: 82}\n");
    apply(&["app"]).lacks("Warnings");
}

const SITE: &str = "\
__require__: [base]
include: [.service]
extend:
  service:
    test.nop:
      - comment: extended
config:
  test.nop:
    - name: login {{ pillar.db_password }}
    - watch_in:
      - test: service
'say \"hi\" \\ & -> <b>':
  test.nop:
    - order: last
drain:
  test.nop:
    - prereq:
      - test: config
";

const SERVICE: &str = "\
service: test.nop
report:
  test.nop:
    - name: __slot__:state:service.comment
    - listen:
      - test: config
early:
  test.nop:
    - order: 1
";

#[test]
fn the_order_of_a_run_is_explained() {
    let fleet = with_local_trees(Fleet::plan(&["web1"])).start();
    fleet.pillar("top.sls", "base: {'*': [common]}\n");
    fleet.pillar("common.sls", "db_password: hunter2\n");
    fleet.state("top.sls", "base:\n  'web*':\n    - site\n");
    fleet.state("base.sls", "users:\n  test.nop:\n    - names: [ann, bob]\nmotd: test.nop\n");
    fleet.state("site/init.sls", SITE);
    fleet.state("site/service.sls", SERVICE);
    fleet.state("loop.sls", "__require__: [back]\none: test.nop\n");
    fleet.state("back.sls", "__require__: [loop]\ntwo: test.nop\n");
    fleet.state("pull.sls", "a: {test.nop: [require: [c]]}\nb: test.nop\nc: test.nop\n");
    assert_snapshot!(transcript(
        &fleet,
        &[
            "natron web1 state.plan",
            "natron-call --local state.plan base",
            "natron web1 state.why service",
            "natron web1 state.why users mods=base",
            "natron web1 state.why report motd",
            "natron web1 state.why users motd",
            "natron web1 state.why early motd",
            "natron web1 state.why b c mods=pull",
            "natron web1 state.why servcie",
            "natron web1 state.plan loop",
            "natron web1 state.graph",
        ]
    ));
    for call in [&["state.plan"][..], &["state.graph"], &["state.why", "config"]] {
        fleet.natron(&[&["--out=json", "web1"], call].concat()).ok().has("login **********").lacks("hunter2");
    }
    assert_eq!(fleet.natron_json(&["web1", "state.why", "users", "motd"])["web1"]["reason"], json!("definition"));
}

#[test]
fn a_graph_grows_linearly_with_sls_requisites() {
    const FILES: usize = 30;
    const STATES: usize = 5;
    let fleet = with_local_trees(Fleet::plan(&["web1"]));
    fleet.state("s0.sls", "first: test.nop\n");
    for file in 1..=FILES {
        let state = |at| format!("s{file}_{at}: {{test.nop: [require: [sls: s{}]]}}\n", file - 1);
        let states: String = (0..STATES).map(state).collect();
        fleet.state(&format!("s{file}.sls"), &format!("include: [s{}]\n{states}", file - 1));
    }
    let graph = fleet.call("web1", &["--local", "state.graph", &format!("s{FILES}")]).ok().stdout;
    let edges = graph.matches(" -> ").count();
    assert!((FILES * STATES..=2 * FILES * STATES).contains(&edges), "{edges} edges");
}

#[test]
fn explaining_pillar_runs_its_commands_once() {
    let fleet = Fleet::with(&["web1"]);
    // The daemon reads pillar when it connects, and this waits until it has.
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    let runs = fleet.path("runs");
    fleet.pillar("port.sls", &format!("port: {{{{ salt['cmd.shell']('echo x >> {}; echo 80') }}}}", runs.display()));
    fleet.pillar("top.sls", "base: {'*': [port]}");
    fleet.natron(&["web1", "pillar.explain", "port"]).ok().has("port.sls:1");
    assert_eq!(read(&runs), "x\n");

    fleet.pillar("port.sls", "port: [");
    fleet.natron(&["web1", "pillar.explain", "port"]).exits(1).has("port.sls:");
    fleet.call("web1", &["pillar.explain", "port"]).exits(1).lacks("port.sls");
}
