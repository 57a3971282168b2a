use std::process::Command;

use natron_model::{Call, CallError, CallResult, Facts, MemoryFiles};
use natron_value::{Value, map};

use super::*;

const HELPER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/helper");

fn library(files: &[(&str, &str)]) -> Library {
    Library::of_tree(&MemoryFiles::new(files.iter().copied()), &["base".to_owned()], &Folder::ALL).unwrap()
}

fn lacks_python() -> bool {
    let lacks = Command::new("python3").arg("-V").output().is_err();
    assert!(!lacks || std::env::var_os("CI").is_none(), "CI needs python3");
    if lacks {
        // Not `eprintln!`, which the test runner would swallow.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), b"skipped: python3 is not installed\n");
    }
    lacks
}

/// Has one function, `via.natron`, which calls back into the tree.
struct Host(Python);

impl Host {
    fn with(source: &str) -> Host {
        Host(Python::new(library(&[("_modules/site.py", source)])))
    }

    fn run(&self, call: Call) -> String {
        self.0.call(self, &call).map_or_else(|error| error.to_string(), |returned| returned.value.repr())
    }
}

impl Caller for Host {
    fn facts(&self, _: bool) -> CallResult<Facts> {
        Ok(Facts { grains: map! { "os" => "Debian" }, ..Facts::default() })
    }

    fn built_ins(&self, _: Folder) -> Vec<String> {
        vec!["via.natron".to_owned()]
    }

    fn call(&self, call: &Call) -> CallResult {
        self.0.call(self, &Call::new(call.args.first().ok_or(CallError::failed("no name"))?.to_string()))
    }
}

#[test]
fn the_helpers_own_tests_pass() {
    if lacks_python() {
        return;
    }
    let arguments = ["-B", "-m", "unittest", "discover", "-s", "tests"];
    let output = Command::new("python3").args(arguments).current_dir(HELPER).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn every_source_file_is_embedded() {
    let files = ["natron_helper", "salt"].map(|package| walkdir::WalkDir::new(format!("{HELPER}/{package}")));
    for path in files.into_iter().flatten().map(|entry| entry.unwrap().into_path()) {
        let is_embedded = embedded::SOURCES.iter().any(|(name, _)| path.ends_with(name));
        assert!(is_embedded || path.extension().is_none_or(|extension| extension != "py"), "{}", path.display());
    }
}

#[test]
fn guesses_what_a_file_defines() {
    let source = "\u{feff}__virtualname__ = 'pkg'\r\n__func_alias__ = {'list_': 'list'}\r\ndef list_():\r\n    \
                  return __salt__['pkg.install']({'mode': 'remove'})\r\n";
    let library =
        library(&[("_modules/mine.py", source), ("_states/a.py", "def __virtual__():\n  return 'b'\nc = d\n")]);
    let defined = |folder, function| library.may_define(folder, function);
    assert!(defined(Folder::Modules, "pkg.list") && defined(Folder::States, "b.c"));
    assert!(!defined(Folder::Modules, "pkg.install") && !defined(Folder::Modules, "pkg.remove"));
    assert!(!defined(Folder::States, "pkg.list") && !defined(Folder::Modules, "test.list"));
}

#[test]
fn a_saved_copy_tells_what_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/copy");
    library(&[("_modules/a.py", "1"), ("_modules/b.py", "1"), ("_states/c.py", "1")]).save(&path).unwrap();
    let old = Library::load(&path);
    let new = old.updated(&[Folder::Modules], library(&[("_modules/a.py", "1"), ("_modules/d/e.py", "2")]));
    assert_eq!(new.changes_since(&old, Folder::Modules), ["modules.d.e"]);
    assert_eq!(new.files.keys().collect::<Vec<_>>(), ["_modules/a.py", "_modules/d/e.py", "_states/c.py"]);
}

#[test]
fn python_is_not_needed_for_built_ins_and_is_named_when_missing() {
    let mut host = Host::with("def ping(): pass");
    host.0.interpreter.program = "/nonexistent/python3".to_owned();
    assert_eq!(host.0.defines(&host, Folder::Modules, "test.ping", true), Ok(false));
    assert!(host.run(Call::new("site.ping")).starts_with("site.ping: the tree's Python needs /nonexistent/python3"));
}

#[test]
fn data_survives_the_trip() {
    if lacks_python() {
        return;
    }
    let numbers: Value = [0, -1, -33, 200, -200, 70_000, i64::MIN, i64::MAX].into_iter().collect();
    let data = map! { 1 => Value::Bytes(vec![255]), "é".repeat(200) => numbers, 0.5 => true, "none" => Value::Null };
    let data = Value::from(data);
    let host = Host::with("def echo(data):\n    print('noise')\n    return data");
    assert_eq!(host.run(Call::new("site.echo").arg(data.clone())), data.repr());
}

#[test]
fn nested_calls_share_a_process_up_to_a_limit() {
    if lacks_python() {
        return;
    }
    let host = Host::with(
        "def outer():\n    __context__['seen'] = __grains__['os']\n    return __salt__['via.natron']('site.inner')\n\
         def inner():\n    return __context__['seen']\n\
         def endless():\n    return __salt__.via.natron('site.endless')\n",
    );
    assert!(host.run(Call::new("site.endless")).contains("calls nest deeper than the limit of 20"));
    assert_eq!(host.run(Call::new("site.outer")), "'Debian'");
}

#[test]
fn a_crash_or_a_hang_fails_only_its_call() {
    if lacks_python() {
        return;
    }
    let source =
        "import os, time\ndef crash():\n    os.abort()\ndef hang():\n    time.sleep(600)\ndef fine():\n    return 1";
    let host = Host::with(source);
    let crash = host.run(Call::new("site.crash"));
    assert!(crash.starts_with("site.crash: python3 crashed") && crash.contains("site.py\", line 3"), "{crash}");
    assert_eq!(host.run(Call::new("site.fine")), "1");
    let host = Host(Host::with(source).0.with_patience(std::time::Duration::from_millis(200)));
    assert_eq!(host.run(Call::new("site.hang")), "site.hang: python3 was stopped, since it took too long");
}
