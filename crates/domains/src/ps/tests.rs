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
