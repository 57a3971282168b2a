//! The command lines of test-kitchen's, Vagrant's and Packer's Salt provisioners, run by a shell through Salt's names.

use std::os::unix::fs::symlink;

use crate::harness::{Fleet, Output, Program, write};

const SITE: &str = "greeting: {test.configurable_test_state: [
    comment: '{{ grains.id }} says {{ pillar.get(\"word\", \"nothing\") }}', result: {{ pillar.get('works', True) }}]}";

/// A fleet whose top file applies [`SITE`], with Salt's names linked as the packages link them.
fn site() -> Fleet {
    let fleet = Fleet::plan(&["web1"]);
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", SITE);
    std::fs::create_dir(fleet.path("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_natron-minion"), fleet.path("bin/salt-call")).unwrap();
    for name in ["salt", "salt-key", "salt-run"] {
        symlink(env!("CARGO_BIN_EXE_natron"), fleet.path("bin").join(name)).unwrap();
    }
    fleet
}

/// Runs a line in the fleet's folder. `config` stands in for `/etc/salt`.
fn shell(fleet: &Fleet, config: &str, line: &str) -> Output {
    let mut program = Program::new("/bin/sh", &fleet.path(""), &["-c", line]);
    program.command.env("PATH", format!("{}:/usr/bin:/bin", fleet.path("bin").display()));
    program.command.env("SALT_CONFIG_DIR", fleet.path(config)).current_dir(fleet.path(""));
    program.output()
}

#[test]
fn test_kitchen_converges_with_any_of_the_settings_for_no_master() {
    for setting in ["local: true", "master_type: disable", "file_client: local"] {
        let fleet = site();
        let [states, spm, pillar] = ["salt", "salt/spm", "never/pillar"].map(|name| fleet.path(name));
        let roots = format!("file_roots: {{base: [{states:?}, {spm:?}]}}\npillar_roots: {{base: [{pillar:?}]}}");
        fleet.minion("web1").configure(&format!("state_top: top.sls\n{setting}\n{roots}"));
        let run = |line: &str| shell(&fleet, "nowhere", line);
        assert_eq!(run("salt-call --version | cut -d ' ' -f 2").ok().stdout, "3008.4\n");

        let converge = "salt-call --state-output=changes --config-dir=minions/web1 state.highstate --log-level=warn";
        let done = run(&format!("{converge} --id=kitchen --force-color --retcode-passthrough"));
        done.ok().has("kitchen says nothing").has("\x1b[").lacks("WARN");
        run(&format!("{converge} test=true --no-color --retcode-passthrough")).ok().has("unchanged=1").lacks("\x1b[");
        fleet.state("site.sls", "broken: test.fail_with_changes");
        run(&format!("{converge} --retcode-passthrough")).exits(2);
        fleet.state("site.sls", "{{ oops");
        run(&format!("{converge} --retcode-passthrough")).exits(1);
    }
}

#[test]
fn packer_applies_a_tree_that_has_no_pillar() {
    let fleet = site();
    let flags = "--file-root=salt --pillar-root=never/pillar --retcode-passthrough -l info";
    for call in ["state.highstate", "state.sls site"] {
        shell(&fleet, "minions/web1", &format!("salt-call --local {call} {flags}")).ok().has("web1 says nothing");
    }
    shell(&fleet, "minions/web1", &format!("salt-call --local state.sls typo {flags}")).exits(1).has("typo");
}

#[test]
fn vagrant_provisions_without_a_master() {
    let fleet = site();
    fleet.minion("web1").configure(&format!("file_roots: {{base: [{:?}]}}", fleet.path("salt")));
    let line = "salt-call state.highstate --retcode-passthrough --local --id box --log-level=debug --no-color";
    shell(&fleet, "minions/web1", &format!(r#"{line} pillar='{{"word":"hello"}}'"#)).ok().has("box says hello");
    shell(&fleet, "minions/web1", &format!(r#"{line} pillar='{{"works":false}}'"#)).exits(2);
}

#[test]
fn vagrant_provisions_from_a_master_and_on_one() {
    let fleet = site().start();
    let flags = r#"--log-level=debug --force-color pillar='{"word":"hello"}'"#;
    let on_minion = format!("salt-call saltutil.sync_all && salt-call state.highstate --retcode-passthrough {flags}");
    shell(&fleet, "minions/web1", &on_minion).ok().has("web1 says hello");

    assert_eq!(shell(&fleet, "master", "salt-key --out json").ok().json()["minions"][0], "web1");
    let on_master = format!("salt '*' saltutil.sync_all && salt '*' state.highstate --verbose {flags}");
    shell(&fleet, "master", &on_master).ok().has("web1 says hello");
    write(&fleet.path("salt/deploy.sls"), "all: {salt.state: [tgt: '*', highstate: true]}");
    shell(&fleet, "master", "salt-run -l info state.orchestrate deploy").ok().has("Succeeded: 1");
}
