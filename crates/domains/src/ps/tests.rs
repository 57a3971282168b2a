//! Real processes, on a host of their own.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use natron_model::{Call, Functions};
use natron_testhost::{Image, on_test_host};
use natron_value::{Value, map};

use crate::testing::{TestMinion, sh};

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn processes_are_found_and_signalled() {
    on_test_host(Image::Debian12, || {
        sh("cp /bin/sleep /srv/a-sleeper-with-a-long-name");
        let [mut first, mut second] =
            ["801", "802"].map(|seconds| Command::new("/srv/a-sleeper-with-a-long-name").arg(seconds).spawn().unwrap());
        let ask = |call: Call| TestMinion::default().call(&call).map(|returned| returned.value);
        let find = |pattern: &str| Call::new("ps.pgrep").arg(pattern);

        assert_eq!(ask(find("long-name")), Ok(vec![first.id(), second.id()].into()));
        assert_eq!(ask(find("long-name").kwarg("user", "nobody")), Ok(Value::Null));
        assert_eq!(ask(find("long.name")), Ok(Value::Null));
        assert_eq!(
            ask(find("e 8.2$").kwarg("full", true).kwarg("pattern_is_regex", true)),
            Ok(vec![second.id()].into())
        );
        assert!(ask(Call::new("ps.pkill").arg("").kwarg("signal", 0)).is_err());
        assert!(ask(Call::new("ps.kill_pid").arg(-1).arg(0)).is_err());

        let killed = ask(Call::new("ps.pkill").arg("name 801").kwarg("full", true));
        assert_eq!(killed, Ok(map! { "killed" => vec![first.id()] }.into()));
        assert_eq!(first.wait().unwrap().signal(), Some(15));
        assert_eq!(ask(Call::new("ps.kill_pid").arg(second.id()).arg(9)), Ok(true.into()));
        assert_eq!(second.wait().unwrap().signal(), Some(9));
    });
}

fn ask(call: Call) -> Value {
    TestMinion::default().call(&call).unwrap().value
}

#[test]
fn a_process_is_described() {
    let seconds = format!("600.{}", std::process::id());
    let mut child = Command::new("sleep").arg(&seconds).current_dir("/usr").env("COLOUR", "a=b").spawn().unwrap();
    let info = || Call::new("ps.proc_info").arg(child.id());
    // Its arguments and its environment show only once the kernel has loaded the program.
    while ask(info().arg("status")).get("status") != Some(&"sleeping".into()) {
        std::thread::yield_now();
    }
    let (all, environment) = (ask(info()), ask(info().arg("environ")));
    let refused = TestMinion::default().call(&info().arg("memory_maps"));
    let (id, table) = (ask(Call::new("status.pid").arg(format!("^sleep {seconds}$"))), ask(Call::new("status.procs")));
    let top = ask(Call::new("ps.top").arg(2).arg(0));
    child.kill().unwrap();
    child.wait().unwrap();

    let shown = ["name", "cmdline", "cwd", "ppid", "num_threads"].map(|key| all.get(key).unwrap().to_string());
    assert_eq!(shown.join("|"), format!("sleep|['sleep', '{seconds}']|/usr|{}|1", std::process::id()));
    assert_eq!(all.get("environ"), None);
    assert_eq!(environment.get("environ").unwrap().get("COLOUR"), Some(&"a=b".into()));
    assert!(refused.unwrap_err().to_string().contains("'memory_maps' is not supported"));
    assert_eq!(id, child.id().to_string().into());
    assert_eq!(table.get(&child.id().to_string()).unwrap().get("cmd"), Some(&format!("sleep {seconds}").into()));
    assert_eq!(top.as_list().unwrap().len(), 2);
}
