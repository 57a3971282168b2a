//! What the programs print, and how they exit.

use crate::harness::{Fleet, Program, gate, json};

#[test]
fn each_outputter_prints_its_format() {
    let fleet = Fleet::with(&["web1"]);
    for (outputter, expected) in [
        ("nested", "web1:\n    True\n"),
        ("json", "{\n    \"web1\": true\n}\n"),
        ("yaml", "web1: true\n"),
        ("txt", "web1: True\n"),
        ("quiet", ""),
    ] {
        assert_eq!(fleet.natron(&["--out", outputter, "web1", "test.ping"]).ok().stdout, expected);
    }
    fleet.natron(&["--force-color", "web1", "test.ping"]).ok().has("\x1b[");
    fleet.natron(&["web1", "cmd.run", r"printf '\033]0;title\007'"]).ok().lacks("\x1b");
    fleet.state("fine.sls", "fine: test.nop");
    fleet.natron(&["web1", "state.apply", "fine"]).ok().has("          ID: fine\n").has("Summary for web1");
    fleet.natron(&["web1", "state.apply", "fine", "--state-output=terse"]).ok().has("Name: fine - Function: test.nop");
}

#[test]
fn any_failure_or_absence_shows_in_the_exit_code_whatever_the_output() {
    let fleet = Fleet::with(&["gone", "web1"]);
    fleet.minion("gone").stop();
    fleet.wait_down(&["gone"]);
    fleet.state("bad.sls", "bad: test.fail_without_changes");
    for style in [&[][..], &["--static", "--out=json"], &["-b", "1"], &["--out=quiet"]] {
        let exits = |args: &[&str], code| _ = fleet.natron(&[style, args].concat()).exits(code);
        exits(&["web1", "test.ping"], 0);
        exits(&["*", "test.ping"], 1);
        exits(&["web1", "cmd.run", "exit 3"], 1);
        exits(&["web1", "state.apply", "bad"], 1);
        exits(&["mail*", "test.ping"], 2);
    }
    let returns = fleet.natron_json(&["*", "test.ping"]);
    assert!(returns["gone"].as_str().unwrap().contains("[Not connected]") && returns["web1"] == true, "{returns}");
    fleet.natron(&["web1", "test.pnig"]).exits(1).has("test.ping");
    fleet.natron(&["web1"]).exits(64);
    fleet.natron(&["--out=xml", "web1", "test.ping"]).exits(64);
}

#[test]
fn each_minion_is_printed_as_it_answers_and_one_at_work_is_waited_for() {
    let fleet = Fleet::with(&["fast", "frozen", "slow"]);
    fleet.minion("fast").open_gate("job");
    fleet.minion("frozen").freeze();
    let mut client = fleet.natron_in_background(&["-t", "3", "*", "cmd.run", &gate("job")]);
    client.wait_for_output("fast:\n    passed");
    client.wait_for_output("It did not take the job within 3s");
    assert!(client.is_running());
    fleet.minion("slow").open_gate("job");
    client.finish().exits(1).has("slow:\n    passed");

    // The offer has waited in its socket all along.
    fleet.minion("frozen").thaw();
    fleet.natron(&["frozen", "cmd.run", "true"]).ok();
    assert_eq!(fleet.minion("frozen").runs("job"), 0);
}

#[test]
fn natron_call_goes_through_the_master_even_while_the_daemon_is_stopped() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {web1: [site]}");
    fleet.pillar("site.sls", "name: Ødegård");
    fleet.state("motd.j2", "{{ pillar.name }} by {{ opts['__cli'] }}\n");
    fleet.state("motd.sls", "{{ grains.host_dir }}/motd:\n  file.managed: [source: 'salt://motd.j2', template: jinja]");
    assert_eq!(fleet.call_json("web1", &["pillar.get", "name"]), json!("Ødegård"));
    fleet.natron(&["web1", "test.ping"]).ok();
    fleet.minion("web1").stop();
    fleet.call("web1", &["state.apply", "motd"]).ok().has("Summary for local");
    assert_eq!(fleet.minion("web1").host_file("motd"), "Ødegård by salt-call\n");
    fleet.call("web1", &["cmd.run", "exit 3"]).exits(1);
    fleet.call("web1", &["--retcode-passthrough", "cmd.run", "exit 3"]).exits(3);
}

#[test]
#[ignore = "needs /usr/bin/script, to give the client a terminal"]
fn a_terminal_gets_colour_and_live_progress_without_secrets() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", "password: hunter22");
    fleet.state("slow.sls", &format!("set-{{{{ pillar.password }}}}: {{cmd.run: [name: '{}']}}", gate("job")));
    let natron = env!("CARGO_BIN_EXE_natron");
    let config = fleet.master.dir.display();
    let line = format!("stty cols 120; unset NO_COLOR; TERM=xterm '{natron}' -c '{config}' web1 state.apply slow");
    let client = Program::new("/usr/bin/script", &fleet.path(""), &["-qec", &line, "/dev/null"]).spawn();
    client.wait_for_output("0/1 done, 0 failed, 1 running: 1/1 cmd.run set-**********");
    fleet.minion("web1").open_gate("job");
    client.finish().ok().has("\x1b[0;32m").lacks("hunter22");
    fleet.natron(&["web1", "state.apply", "slow"]).ok().lacks("\x1b");
}
