//! The flags of `salt-call`, `salt-minion`, `salt-master` and `salt-key`: each one works, or is refused by name.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{Fleet, Output, Program, json, read, wait_until};

const EVERYWHERE: &str = "--version -V --versions-report -h --help -c=/ --config-dir=/ --log-level=info --log-file=x \
    --log-file-level=info";
const OUTPUT: &str = "--out=json --output=json --out-indent=1 --output-indent=1 --out-file=x --output-file=x \
    --out-file-append --output-file-append --no-color --no-colour --force-color --force-colour --state-output=terse \
    --state_output=terse --state-verbose=False --state_verbose=False";
const DAEMONS: &[&str] = &[EVERYWHERE, "-l=info -u=root --user=root --disable-keepalive"];
const DAEMONS_REFUSE: &str = "--saltfile -d --daemon --pid-file";

/// Each program's role, the flags that it takes, with a value if they need one, and those that it refuses.
const FLAGS: [(&str, &[&str], &str); 4] = [
    ("master", DAEMONS, DAEMONS_REFUSE),
    ("minion", DAEMONS, DAEMONS_REFUSE),
    (
        "call",
        &[
            EVERYWHERE,
            OUTPUT,
            "-l=info --cachedir=x --args-stdin --no-parse=x -g --grains -d --doc --documentation --master=127.0.0.1 \
             --return=x --local --file-root=x --pillar-root=x --retcode-passthrough --metadata --id=x \
             --refresh-grains-cache --output-diff",
        ],
        "--saltfile --proxyid --module-executors --executor-opts --hard-crash -m --module-dirs --states-dir \
         --set-metadata --skip-grains --no-return-event -t --timeout --priv -r --resources --tgt --tgt-type \
         --profiling-path --enable-profiling",
    ),
    (
        "key",
        &[
            EVERYWHERE,
            OUTPUT,
            "-q --quiet -y --yes -l=all --list=all -L --list-all -a=x --accept=x -A --accept-all -r=x --reject=x -R \
             --reject-all --include-all --include-accepted --include-rejected --include-denied -p=x --print=x -P \
             --print-all -d=x --delete=x -D --delete-all -f=x --finger=x -F --finger-all",
        ],
        "--saltfile -u --user --hard-crash --rotate-aes-key --preserve-minions --auth --eauth --external-auth -T \
         --make-token --username --password --gen-keys --gen-keys-dir --keysize --gen-signature --priv \
         --signature-path --pub --auto-create",
    ),
];

/// Runs `natron` by another name. With `--version` last it stops once the flags before that are read.
fn run_as(name: &str, args: &[&str]) -> Output {
    let mut program = Program::new("natron", "/nonexistent".as_ref(), args);
    program.command.arg0(name);
    program.output()
}

fn words<'a>(lists: &[&'a str]) -> impl Iterator<Item = &'a str> {
    lists.iter().flat_map(|list| list.split(' '))
}

#[test]
fn each_flag_is_taken_or_refused_by_name() {
    for (role, taken, refused) in FLAGS {
        let name = format!("salt-{role}");
        words(taken).for_each(|flag| _ = run_as(&name, &[flag, "--version"]).ok());
        for flag in words(&[refused]) {
            let refusal = format!("ERROR: {flag} is not supported by Natron: ");
            run_as(&name, &[flag, "--version"]).exits(64).has(&refusal);
            run_as(&name, &[&format!("{flag}=x"), "--version"]).exits(64).has(&refusal);
        }
    }
}

#[test]
#[ignore = "needs Salt in target/salt; see .ci/run"]
fn the_lists_hold_every_flag_of_salts() {
    for (role, taken, refused) in FLAGS {
        let program = format!("{}/target/salt/bin/salt-{role}", env!("CARGO_MANIFEST_DIR"));
        let help = String::from_utf8(Command::new(program).arg("--help").output().unwrap().stdout).unwrap();
        // Descriptions are indented further, or follow after two spaces.
        let entries = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("    -"));
        let spellings = entries.flat_map(|line| line.trim().split("  ").next().unwrap().split(", "));
        let bare = |flag: &str| flag.split([' ', '=']).next().unwrap().to_owned();
        let listed: BTreeSet<_> = words(taken).chain(words(&[refused])).map(bare).collect();
        assert_eq!(spellings.map(bare).collect::<BTreeSet<_>>(), listed, "{role}");
    }
}

#[test]
fn the_second_word_of_a_version_is_that_of_the_name() {
    let own = env!("CARGO_PKG_VERSION");
    for suffix in ["", "-call", "-minion", "-master", "-key", "-run"] {
        let [natron, salt] = ["natron", "salt"].map(|stem| format!("{stem}{suffix}"));
        assert_eq!(run_as(&natron, &["--version"]).ok().stdout, format!("{natron} {own}\n"));
        assert_eq!(run_as(&salt, &["--version"]).ok().stdout, format!("{salt} 3008.4 (Natron {own})\n"));
        for flag in ["-V", "--versions-report"] {
            run_as(&salt, &[flag]).ok().has("Salt: 3008.4\n").has(&format!("Natron: {own}\n")).has("system: Linux");
        }
    }
}

#[test]
fn a_log_file_has_a_level_of_its_own_and_only_its_owner_reads_it() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "log_level: warning");
    fleet.state("noisy.sls", "{% do salt.log.info('a remark') %}{% do salt.log.error('an alarm') %}\nx: test.nop");
    let roots = format!("--file-root={}", fleet.path("salt").display());
    let call = |flags: &[&str]| fleet.call("web1", &[&["--local", &roots, "state.apply", "noisy"], flags].concat());
    let file = fleet.path("logs/call.log");
    let to_file = format!("--log-file={}", file.display());

    call(&[&to_file, "-l", "quiet"]).ok().lacks("an alarm");
    assert!(read(&file).contains("an alarm") && !read(&file).contains("a remark"), "{}", read(&file));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    call(&[&to_file, "--log-file-level=info"]).ok().has("an alarm").lacks("a remark");
    assert_eq!(["an alarm", "a remark"].map(|text| read(&file).matches(text).count()), [2, 1]);

    call(&["--log-file-level=info"]).ok();
    assert!(read(&fleet.path("minions/web1/var/log/salt/minion")).contains("a remark"));
    call(&["--log-file=/dev/null/x"]).exits(1).has("cannot write the log file /dev/null/x");
    call(&["--log-file=udp://127.0.0.1:514"]).exits(64).has("not to syslog");
    call(&["--log-file-level=loud"]).exits(1).has("there is no log level 'loud'");
}

#[test]
fn a_daemons_log_file_gets_what_its_jobs_log() {
    let fleet = Fleet::plan(&["web1"]);
    fleet.state("motd", "{% do salt.log.error('from the job') %}");
    fleet.state("motd.sls", "{{ grains.host_dir }}/motd: {file.managed: [source: salt://motd, template: jinja]}");
    let file = fleet.path("minion, first.log");
    fleet.master.start();
    let _minion = fleet.minion("web1").program("natron-minion", &["--log-file", file.to_str().unwrap()]).spawn();
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "state.apply", "motd"]).ok();
    wait_until("the line is in the file", || read(&file).contains("from the job"));
}

#[test]
fn a_daemons_user_is_checked_as_that_of_its_config_is() {
    let fleet = Fleet::plan(&["web1"]);
    let flags = ["--user", "no-such-user"];
    fleet.master.program("natron-master", &flags).output().exits(1).has("there is no such user");
    fleet.minion("web1").program("natron-minion", &flags).output().exits(1).has("does not change its user");
}

#[test]
fn the_flags_of_a_call_replace_its_config_and_shape_its_output() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "master_port: 1");
    fleet.master.start();
    fleet.state("two.sls", "same: test.succeed_without_changes\nother: test.succeed_with_changes");
    let master = format!("--master=127.0.0.1:{}", fleet.port);
    fleet.call("web1", &[&master, "state.apply", "two", "--output-diff"]).ok().has("ID: other").lacks("ID: same");
    fleet.call("web1", &[&master, "--file-root=/", "test.ping"]).ok().has("count only with --local");
    assert_eq!(fleet.call_json("web1", &["--local", "--cachedir=/var/x", "config.get", "cachedir"]), "/var/x");

    let job = fleet.call("web1", &["--local", "--metadata", "--out=json", "test.retcode", "7"]).exits(1).json();
    let facts = ["id", "fun", "fun_args", "retcode", "return"].map(|key| job["local"][key].clone());
    assert_eq!(json!(facts), json!(["web1", "test.retcode", ["7"], 7, true]));
    assert_eq!(job["local"]["jid"].as_str().unwrap().len(), 20);
    fleet.call("web1", &[&master, "--metadata", "state.apply", "two"]).ok().has("test_|-same_|-same").has("highstate");

    let file = fleet.path("out.txt");
    let piped = format!("--out=txt\r\ntest.echo\r\ntwo words\r\n--out-file={}", file.display());
    let said = fleet.minion("web1").program("natron-call", &["--local", "--args-stdin"]).input(&piped).output().ok();
    assert_eq!((said.stdout, read(&file)), (String::new(), "local: two words\n".to_owned()));
}

#[test]
fn keys_are_printed_and_each_include_flag_reaches_only_its_own_state() {
    let fleet = Fleet::with(&["web1"]);
    let printed = fleet.key(&["-P", "--out=json"]).ok().json();
    assert_eq!(printed["local"]["master.pub"], read(&fleet.minion("web1").data_dir().join("minion_master.pub")));
    fleet.key(&["-p", "web1"]).ok().has("web1:  -----BEGIN PUBLIC KEY-----").lacks("master.pub");

    fleet.key(&["-y", "-r", "web1", "--include-rejected"]).exits(2);
    fleet.key(&["-q", "-r", "web1", "--include-accepted"]).exits(64).has("--yes");
    assert_eq!(fleet.key(&["-qy", "-r", "web1", "--include-accepted"]).ok().stdout, "");
    fleet.key(&["-y", "-a", "web1", "--include-accepted"]).exits(2);
    fleet.key(&["-y", "-a", "web1", "--include-rejected"]).ok().has("Key for minion web1 accepted.");
}
