//! Results that together are larger than one message.

use natron_value::json::load;
use natron_value::yaml;
use nix::sys::signal::Signal;

use crate::harness::http::Api;
use crate::harness::{Fleet, Json, gate, json, wait_until};
use crate::stopping::orchestrate;

const IDS: [&str; 4] = ["db1", "web1", "web2", "web3"];

/// A command that prints `megabytes` of lines, and last the minion's folder.
fn printing(megabytes: usize) -> String {
    format!("yes '{}: \"#é' | head -n {megabytes}000; echo $HOST_DIR", "x".repeat(993))
}

#[track_caller]
fn assert_whole(text: &Json, id: &str, megabytes: usize) {
    let text = text.as_str().unwrap_or_else(|| panic!("{id} has no text: {:.300}", text.to_string()));
    assert!(text.ends_with(&format!("/{id}/host/")) && text.lines().count() == megabytes * 1000 + 1);
}

#[test]
fn a_large_job_is_read_back_whole_or_for_some_of_its_minions() {
    let api = Api::plan(&IDS).start();
    let fleet = &api.fleet;
    let jid = fleet.submit(&["*", "cmd.run", &printing(3)]);
    IDS.iter().for_each(|id| fleet.wait_for_standing(&jid, id, "succeeded"));
    let admin = api.user("admin");
    let in_yaml = admin.clone().header("Accept", "application/x-yaml").get(&format!("/jobs/{jid}")).status(200);
    let over_http = admin.get(&format!("/jobs/{jid}")).status(200);
    assert!(yaml::load(&in_yaml.body).unwrap() == load(&over_http.body).unwrap());
    let returns = [
        fleet.run_json(&["jobs.lookup_jid", &jid]),
        fleet.run_json(&["salt.execute", "*", "cmd.run", &json!([printing(3)]).to_string()]),
        over_http.json()["return"][0].take(),
        admin.local("*", "cmd.run", &[&printing(3)]).returned(),
    ];
    let listed = fleet.run_json(&["jobs.list_job", &jid]);
    for id in IDS {
        returns.iter().for_each(|all| assert_whole(&all[id], id, 3));
        assert_whole(&listed["Result"][id]["return"], id, 3);
    }
    assert_eq!(fleet.run(&["jobs.lookup_jid", &jid]).ok().stdout.lines().count(), 4 * 3002);

    let selected = |arguments: &[&str]| {
        let found = fleet.run_json(&[&["jobs.lookup_jid", &jid], arguments].concat());
        found.as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    assert_eq!(selected(&["tgt=web[12]"]), ["web1", "web2"]);
    assert_eq!(selected(&["tgt=host_dir:*db1*", "tgt_type=grain"]), ["db1"]);
    assert_eq!(fleet.run_json(&["jobs.list_job", &jid, "tgt=web3"])["Minions"], json!(["web3"]));
    fleet.run(&["jobs.lookup_jid", &jid, "tgt=mail*"]).exits(1).has("none of the minions");
}

#[test]
fn a_large_orchestration_is_judged_and_shown_whole() {
    let fleet = Fleet::with(&IDS);
    let failing = "{% if grains.id == 'web3' %}fails: test.fail_without_changes{% endif %}";
    fleet.state("loud.sls", &format!("loud:\n  cmd.run: [name: {}]\n{failing}", json!(printing(3))));
    let steps: String =
        (0..6).map(|n| format!("s{n}:\n  salt.state: [tgt: '*', sls: loud, fail_minions: web3]\n")).collect();
    fleet.state("o.sls", &steps);
    let (client, jid) = orchestrate(&fleet, &["o", "--out=json"]);
    let live = client.finish().ok().json()["data"].take();
    assert!(fleet.run_json(&["jobs.lookup_jid", &jid]) == live);
    let (_, steps) = live.as_object().unwrap().iter().next().unwrap();
    assert_eq!(steps.as_object().unwrap().len(), 6);
    for step in steps.as_object().unwrap().values() {
        assert!(step["warnings"].to_string().contains("web3"));
        for id in IDS {
            let (_, state) = step["changes"]["ret"][id].as_object().unwrap().iter().next().unwrap();
            assert_whole(&state["changes"]["stdout"], id, 3);
        }
    }
    fleet.state("o.sls", "strict:\n  salt.state: [tgt: '*', sls: loud, batch: 1]\n");
    fleet.run(&["state.orchestrate", "o", "--out=txt"]).exits(1).has("Run failed on minions: web3");
}

#[test]
fn a_client_that_does_not_read_gets_every_result_later() {
    let fleet = Fleet::with(&["m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8"]);
    let command = format!("{}; {}", gate("job"), printing(1));
    let (client, jid) = fleet.follow(&["-t", "50", "--static", "--out=json", "*", "cmd.run", &command]);
    client.signal(Signal::SIGSTOP);
    let ids: Vec<_> = (1..=8).map(|number| format!("m{number}")).collect();
    ids.iter().for_each(|id| fleet.minion(id).open_gate("job"));
    wait_until("the job has ended", || fleet.run_json(&["jobs.active"])[&jid].is_null());
    client.signal(Signal::SIGCONT);
    let returns = client.finish().ok().json();
    assert!(ids.iter().all(|id| returns[id].as_str().unwrap().lines().count() == 1002));
}
