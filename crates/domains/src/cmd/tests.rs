//! Running commands and scripts.

use std::time::Duration;

use natron_engine::command::{CommandLine, Options};
use natron_host::Host;
use natron_model::Call;

use super::{as_typed, script};

fn line(text: &str) -> CommandLine {
    CommandLine::Line(text.to_owned())
}

fn run(options: Options, text: &str) -> (Option<i32>, String) {
    let ran = options.run(&Host::new(), &line(text)).unwrap();
    (ran.retcode, ran.stdout)
}

#[test]
fn without_a_shell_only_quotes_are_special() {
    let options = || Options { python_shell: false, ..Options::default() };
    assert_eq!(run(options(), r#"echo "a  b" #c $HOME | x"#), (Some(0), "a  b #c $HOME | x".into()));
    let error = options().run(&Host::new(), &line("echo 'a")).unwrap_err();
    assert_eq!(error.to_string(), "The command has a quotation or an escape that is not closed");
}

#[test]
fn exit_codes_and_output_can_mean_success() {
    let failing = "echo already there; exit 3";
    assert_eq!(run(Options::default(), failing).0, Some(3));
    assert_eq!(run(Options { success_retcodes: vec![3], ..Options::default() }, failing).0, Some(0));
    let options = Options { success_stdout: vec!["already".into()], hide_output: true, ..Options::default() };
    assert_eq!(run(options, failing), (Some(0), String::new()));
}

#[test]
fn a_timeout_is_a_failure_that_says_so() {
    let options = Options { timeout: Some(Duration::from_millis(100)), ..Options::default() };
    assert_eq!(run(options, "sleep 30"), (Some(1), "sleep 30 : Timed out after 0.1 seconds".into()));
}

#[test]
fn a_script_gets_its_words_and_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { cwd: Some(folder.path().into()), ..Options::default() };
    let script = r#"echo "$#:$1:${0##*.}""#.to_owned().into();
    let ran = script::run_script(&options, &Host::new(), &script, "setup.sh", Some(&line("'a; b' c"))).unwrap();
    assert_eq!(ran.stdout, "2:a; b:sh");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_typed_command_gets_a_shell_unless_it_declines() {
    let shell = |call: Call| as_typed(&call).kwargs.get("python_shell").and_then(|flag| flag.as_bool());
    assert_eq!(shell(Call::new("cmd.run").arg("ls")), Some(true));
    assert_eq!(shell(Call::new("cmd.run").arg("ls").kwarg("python_shell", false)), Some(false));
    assert_eq!(shell(Call::new("cmd.which").arg("ls")), None);
}
