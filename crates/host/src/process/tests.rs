use std::time::{Duration, Instant};

use crate::{Command, Host};

fn sh(line: &str) -> Command {
    Command::shell("/bin/sh", line)
}

fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    })
}

#[test]
fn reports_streams_and_exit_code() {
    let command = sh("echo a; echo b >&2; echo c; exit 3");
    let output = Host::new().run(&command).unwrap();
    assert_eq!((output.code, &*output.stdout, &*output.stderr), (3, "a\nc\n", "b\n"));
    assert_eq!(output.checked().unwrap_err().to_string(), "'/bin/sh' failed with exit code 3: b");
    assert_eq!(Host::new().run(&command.merge_stderr(true)).unwrap().stdout, "a\nb\nc\n");
    assert_eq!(Host::new().run(&sh("kill -9 $$")).unwrap().code, -9);
}

#[test]
fn applies_the_context_of_the_run() {
    let host = Host::new().with_umask(0o027).with_cwd("/usr".as_ref());
    host.set_env("GREETING", Some("hello"));
    host.set_env("HOME", None);
    let output = host.run(&sh("umask; pwd; echo $GREETING ${HOME-unset}")).unwrap();
    assert_eq!(output.stdout, "0027\n/usr\nhello unset\n");
    assert_eq!(host.run(&Command::new("env").clean_env(true).env("A", "1")).unwrap().stdout, "A=1\n");
}

#[test]
fn passes_more_input_than_a_pipe_holds() {
    let input = "x".repeat(1 << 20);
    assert!(Host::new().run(&Command::new("cat").stdin(input.clone())).unwrap().stdout == input);
    assert!(Host::new().run(&Command::new("true").stdin(input)).unwrap().success());
}

#[test]
fn output_past_the_limit_is_an_error_unless_it_may_be_cut() {
    let command = sh("yes word | head -c 70000000; echo done >&2");
    let error = Host::new().query(&command).unwrap_err();
    assert_eq!(error.to_string(), "'/bin/sh' printed more than the limit of 64 MiB, and ended with status 0");

    let output = Host::new().query(&command.may_cut_output(true)).unwrap();
    let (kept, whole_length) = natron_value::cut::split(&output.stdout).unwrap();
    assert!(kept.lines().all(|line| line == "word") && kept.len() > 1 << 20);
    assert_eq!((whole_length, output.stderr.as_str()), (70_000_000, "done\n"));
    assert!(output.checked().is_err());
}

#[test]
fn another_thread_can_kill_the_commands_of_a_run() {
    let host = Host::new();
    let folder = tempfile::tempdir().unwrap();
    let command = sh("exec >&- 2>&-; touch started; sleep 600").cwd(folder.path());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| host.run(&command).unwrap());
        assert!(eventually(|| folder.path().join("started").exists()));
        host.kill_commands();
        assert_eq!(running.join().unwrap().code, -9);
    });
    assert!(host.is_stopped());
    host.pause(Duration::from_secs(600));
    assert_eq!(host.run(&sh("true")).unwrap_err().to_string(), "the run was cancelled");
}

#[test]
fn names_a_missing_program() {
    let error = Host::new().run_tool("no-such-program", &[]).unwrap_err();
    assert_eq!(error.to_string(), "Unable to run command 'no-such-program': No such file or directory");
    assert!(error.is_not_found());
}

#[test]
fn a_timeout_kills_children_and_orphans() {
    let command = sh("(sleep 60 & echo $!); sleep 60 & echo $!; wait").timeout(Duration::from_secs(1));
    let output = Host::new().run(&command).unwrap();
    assert!(output.timed_out);
    assert_eq!(output.stdout.lines().count(), 2);
    for pid in output.stdout.lines() {
        // A zombie has an empty command line.
        assert!(eventually(|| std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty()));
    }
}

#[test]
fn a_daemon_neither_holds_the_command_up_nor_loses_its_output_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = "(timeout 30 sh -c 'until [ -e go ]; do sleep 0.05; done'; echo late; touch alive) & echo started";
    let started = Instant::now();
    assert_eq!(Host::new().run(&sh(daemon).cwd(folder.path())).unwrap().stdout, "started\n");
    assert!(started.elapsed() < Duration::from_secs(20));
    std::fs::write(folder.path().join("go"), "").unwrap();
    assert!(eventually(|| folder.path().join("alive").exists()));
}
