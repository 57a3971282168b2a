//! History, drift, undo, and runs that protect themselves.

mod drift;
mod history;
mod rollouts;
mod safeguards;
mod undo;

use crate::harness::{Fleet, Json, wait_until};

const SECRET: &str = "s3cr3t-of-day-two";
/// The start of an SLS, after which `host` is the minion's own folder.
const HOST: &str = "{% set host = grains.host_dir %}\n";

/// A fleet whose top file gives every minion the SLS `app`.
fn plan(ids: &[&str]) -> Fleet {
    let fleet = Fleet::plan(ids);
    fleet.state("top.sls", "base: {'*': [app]}");
    fleet.pillar("top.sls", "base: {'*': [app]}");
    fleet.pillar("app.sls", &format!("db_password: {SECRET}"));
    set_motd(&fleet, "one");
    fleet
}

fn set_app(fleet: &Fleet, states: &str) {
    fleet.state("app.sls", &format!("{HOST}{states}"));
}

fn motd_state(text: &str) -> String {
    format!("motd:\n  file.managed: [name: {{{{ host }}}}/motd, contents: '{text}']\n")
}

fn set_motd(fleet: &Fleet, text: &str) {
    set_app(fleet, &motd_state(text));
}

/// Runs a job to its end, and gives its id.
fn job(fleet: &Fleet, args: &[&str]) -> String {
    let (client, jid) = fleet.follow(args);
    client.finish().ok();
    jid
}

fn status(fleet: &Fleet, id: &str) -> String {
    fleet.run_json(&["fleet.status", id])["minions"][0]["status"].as_str().unwrap().to_owned()
}

#[track_caller]
fn wait_for_status(fleet: &Fleet, id: &str, wanted: &str) {
    wait_until(&format!("{id} is {wanted}"), || status(fleet, id) == wanted);
}

/// Newest first.
fn changes(fleet: &Fleet, args: &[&str]) -> Vec<Json> {
    fleet.run_json(&[&["history.changes"], args].concat())["entries"].as_array().unwrap().clone()
}

fn column(rows: &[Json], key: &str) -> Vec<String> {
    rows.iter().map(|row| row[key].as_str().unwrap_or_default().to_owned()).collect()
}
