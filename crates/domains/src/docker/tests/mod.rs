//! Tests against podman's service on a throwaway host, and those that need no engine.

mod containers;
mod offline;
mod others;
mod seeded;

use std::process::Command;

use natron_model::{Call, CallResult, Functions, StateResult};
use natron_testhost::{Image, on_test_host};
use natron_value::{Value, yaml};

use crate::testing::{Fate, TestMinion, Trial, chunk, run};

/// The host has no control groups to hand out, and podman's usual storage does not work on its overlay.
const SET_UP: &str = r#"
mkdir -p /etc/containers /tmp/root/bin
cat >/etc/containers/storage.conf <<END
[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
END
cat >/etc/containers/containers.conf <<END
[containers]
cgroups = "disabled"
default_ulimits = []
keyring = false
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
END
printf '[[registry]]\nlocation = "127.0.0.1:5000"\ninsecure = true\n' >/etc/containers/registries.conf
cp /bin/busybox /tmp/root/bin
for program in sh sleep env; do ln -s busybox /tmp/root/bin/$program; done
echo 'trap exit TERM; trap "echo reloaded" HUP; while :; do sleep 999 & wait; done' >/tmp/root/serve
tar -C /tmp/root -cf /tmp/root.tar .
for version in 1 2; do
    podman import -q -c "ENV VERSION=$version" -c 'CMD ["sh", "/serve"]' -c 'EXPOSE 80' -c 'LABEL by=image' \
        /tmp/root.tar docker.io/library/box:$version
done
podman save -q -o /tmp/box2.tar box:2
"#;

fn sh(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

fn minion_for(url: &str) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("docker.url", url);
    minion
}

/// The host has the images `box:1` and `box:2`, whose containers run until they are told to stop.
fn with_stopped_podman(body: impl FnOnce(&TestMinion)) {
    on_test_host(Image::Servers, || {
        sh(SET_UP);
        body(&minion_for("unix:///run/podman/podman.sock"));
    });
}

fn with_podman(body: impl FnOnce(&TestMinion)) {
    with_stopped_podman(|minion| {
        sh("systemctl start podman.socket");
        body(minion);
    });
}

/// All that the states can change, as podman's own program tells it.
fn snapshot() -> String {
    sh("format='{{.Name}} {{.Id}} {{.State.Running}} {{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}'
        podman ps -aq | sort | xargs -r podman container inspect --format \"$format\"
        cat /etc/cni/net.d/*.conflist 2>/dev/null | cksum
        ls -d /var/lib/containers/storage/volumes/*/ 2>/dev/null || true
        cksum /var/lib/containers/storage/vfs-images/images.json")
}

/// Applies one state, and checks that its preview foretold whether it would change something.
fn apply(minion: &TestMinion, function: &str, name: &str, arguments: &str) -> StateResult {
    let chunks = [chunk(0, function, name, arguments)];
    let preview = run(minion, &chunks, true).remove(0);
    let result = run(minion, &chunks, false).remove(0);
    if Fate::actual(&result) != Fate::Fails {
        assert_eq!(Fate::predicted(&preview), Fate::actual(&result), "{arguments}\n{preview:?}\n{result:?}");
    }
    result
}

#[track_caller]
fn expect(fate: Fate, result: StateResult) -> StateResult {
    assert_eq!(Fate::actual(&result), fate, "{result:#?}");
    result
}

/// Checks the preview, the run and a second run of some states that must all change something.
fn converge(minion: &TestMinion, states: &[(&str, &str, &str)]) {
    let chunks =
        states.iter().enumerate().map(|(id, (function, name, arguments))| chunk(id, function, *name, arguments));
    let trial = Trial { seed: 0, minion, chunks: &chunks.collect::<Vec<_>>(), snapshot: &snapshot };
    for preview in trial.preview_and_apply() {
        assert_eq!(Fate::predicted(&preview), Fate::Changes, "{preview:#?}");
    }
    trial.check_at_rest();
}

/// `arguments` is a YAML mapping without its braces.
fn call(minion: &TestMinion, function: &str, arguments: &str) -> CallResult<Value> {
    let kwargs = yaml::load(&format!("{{{arguments}}}")).unwrap().as_map().unwrap().clone();
    Ok(minion.call(&Call { kwargs, ..Call::new(function) })?.value)
}
