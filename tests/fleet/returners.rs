//! The built-in returners, and the master's outbox. A `syslog` here always has a socket of the test's own.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;

use crate::harness::http::Api;
use crate::harness::{Fleet, Json, PATIENCE, json, read, wait_for, wait_until, write};

/// The whole lines of a file that `rawfile_json` writes.
pub fn records(path: &Path) -> Vec<Json> {
    let text = read(path);
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn wait_for_records(path: &Path, count: usize) -> Vec<Json> {
    wait_for(&format!("{} has {count} records", path.display()), || Some(records(path)).filter(|it| it.len() >= count))
}

pub fn tags(records: &[Json]) -> Vec<&str> {
    records.iter().map(|record| record["tag"].as_str().unwrap()).collect()
}

pub fn backlog(fleet: &Fleet, receiver: &str) -> u64 {
    fleet.run_json(&["returners.backlog"])[receiver]["records"].as_u64().unwrap()
}

fn listen(path: &Path) -> impl FnMut() -> String + use<> {
    let socket = UnixDatagram::bind(path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut buffer = vec![0; 1 << 20];
    move || {
        let length = socket.recv(&mut buffer).unwrap();
        String::from_utf8(buffer[..length].to_vec()).unwrap()
    }
}

fn json_after(message: &str, header: &str) -> Json {
    serde_json::from_str(message.split_once(header).unwrap_or_else(|| panic!("{message}")).1).unwrap()
}

#[test]
fn events_wait_through_a_crash_for_a_receiver_that_is_away_and_hold_no_secret() {
    let api = Api::plan(&["web1"]);
    let file = api.fleet.path("mounted/events");
    let socket = api.fleet.path("log.sock");
    let mut syslog = listen(&socket);
    api.fleet.pillar("top.sls", "base: {'*': [site]}");
    api.fleet.pillar("site.sls", "password: tr0ub4dor-and-3");
    let api = api.config(&format!(
        "event_return: [rawfile_json, syslog]\nrawfile_json.filename: {file:?}\nsyslog.socket: {socket:?}\n\
         event_return_whitelist: [app/*, salt/job/*/ret/*]\nevent_return_blacklist: [app/noise]"
    ));
    let api = api.start();
    let fleet = &api.fleet;
    fleet.run(&["event.send", "app/first", "{n: 1}"]).ok();
    fleet.run(&["event.send", "app/noise"]).ok();
    let (client, jid) = fleet.follow(&["web1", "pillar.get", "password"]);
    client.finish().ok().has("tr0ub4dor");

    // The receiver that works is not held up.
    let message = syslog();
    assert!(message.starts_with("<14>"), "{message}");
    assert_eq!(json_after(&message, " salt-master: ")["data"]["n"], 1);
    assert!(syslog().contains(&jid));
    fleet.master.wait_for_log("the returner event_return:rawfile_json failed");
    let metrics = api.user("admin").get("/metrics").status(200).lacks("natron_returner_failures_total 0");
    metrics.has("natron_returner_backlog_records{returner=\"event_return:rawfile_json\"} 2");

    fleet.master.kill();
    fleet.master.start();
    fleet.call("web1", &["event.send", "app/last"]).ok();
    fs::create_dir(file.parent().unwrap()).unwrap();
    let written = wait_for_records(&file, 3);
    assert_eq!(tags(&written)[..3], ["app/first", &format!("salt/job/{jid}/ret/web1"), "app/last"]);
    assert_eq!(written[1]["data"]["fun"], "pillar.get");
    assert!(!read(&file).contains("tr0ub4dor"));
    assert_eq!(fleet.master.files_holding("tr0ub4dor"), [""; 0]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    wait_until("the outbox is empty", || backlog(fleet, "event_return:rawfile_json") == 0);
}

#[test]
fn events_are_gathered_up_to_a_number_or_a_time() {
    let config = "event_return: rawfile_json\nevent_return_whitelist: app/*\nevent_return_queue: 3";
    let fleet = Fleet::plan(&[]).master_config(config).start();
    let file = fleet.master.dir.join("var/log/salt/events");
    ["app/1", "app/2", "app/3"].iter().for_each(|tag| drop(fleet.run(&["event.send", tag]).ok()));
    assert_eq!(tags(&wait_for_records(&file, 3)), ["app/1", "app/2", "app/3"]);
    wait_until("the outbox is empty", || backlog(&fleet, "event_return:rawfile_json") == 0);

    fleet.run(&["event.send", "app/4"]).ok();
    fleet.master.restart();
    assert_eq!(backlog(&fleet, "event_return:rawfile_json"), 1);
    fleet.master.stop();
    write(&file, "{\"half a line");
    fleet.master.configure("event_return_queue_max_seconds: 1");
    fleet.master.start();
    wait_until("the event has waited enough", || read(&file).contains("app/4"));
    assert!(read(&file).starts_with("{\"half a line\n{\"data\""), "{}", read(&file));
}

#[test]
fn a_backlog_past_its_limit_loses_its_oldest_records_and_says_so() {
    let config = "event_return: rawfile_json\nrawfile_json: {filename: away/events}\nreturner_backlog_mb: 1";
    let fleet = Fleet::plan(&[]).master_config(config).start();
    let data = json!({"text": "words ".repeat(20_000)}).to_string();
    (0..10).for_each(|number| drop(fleet.run(&["event.send", &format!("app/{number}"), &data]).ok()));
    wait_until("the backlog is within its limit", || backlog(&fleet, "event_return:rawfile_json") == 8);
    fleet.master.wait_for_log("oldest records, since its backlog is over 1 MiB");
    fleet.run(&["returners.skip", "event_return:rawfile"]).exits(1).has("does not list");
    assert_eq!(fleet.run_json(&["returners.skip", "event_return:rawfile_json", "count=5"]), json!(5));

    fleet.master.stop();
    fleet.master.configure("event_return: ''");
    fleet.master.start();
    fleet.master.wait_for_log("3 records wait for the returner event_return:rawfile_json, which this master's config");
    fleet.run(&["event.send", "app/unwanted"]).ok();
    fleet.master.stop();
    fleet.master.configure("event_return: rawfile_json");
    fs::create_dir(fleet.master.dir.join("away")).unwrap();
    fleet.master.start();
    fleet.run(&["event.send", "app/new"]).ok();
    let written = wait_for_records(&fleet.master.dir.join("away/events"), 4);
    assert_eq!(tags(&written), ["app/7", "app/8", "app/9", "app/new"]);
}

#[test]
fn wrong_settings_stop_the_master() {
    for (config, reason) in [
        (
            "event_return: syslog\nsyslog: {socket: /no/such, level: LOG_LOUD}",
            "'syslog.level' must be one of LOG_EMERG",
        ),
        ("event_return: 'a b'", "not the name of a returner"),
        ("event_return_queue: -1", "'event_return_queue'"),
    ] {
        Fleet::plan(&[]).master_config(config).master.program("natron-master", &[]).output().exits(1).has(reason);
    }
}

#[test]
fn a_minion_writes_to_syslog_in_salts_form_and_splits_what_is_too_long() {
    let fleet = Fleet::plan(&["web1"]);
    let socket = fleet.path("log.sock");
    let mut syslog = listen(&socket);
    let settings = "level: LOG_ERR, facility: LOG_LOCAL3, options: [LOG_PID]";
    let fleet = fleet.minion_config("web1", &format!("syslog: {{socket: {socket:?}, {settings}}}")).start();
    let jid = fleet.submit(&["--return", "syslog", "web1", "test.echo", "h\u{e9}\nllo"]);
    let message = syslog();
    assert!(message.starts_with("<155>") && message.contains(" salt-minion[") && !message.contains('\n'), "{message}");
    let record = json_after(&message, "]: ");
    assert_eq!(
        [&record["jid"], &record["id"], &record["return"]],
        [&json!(jid), &json!("web1"), &json!("h\u{e9}\nllo")]
    );

    fleet.submit(&["--return", "syslog", "web1", "cmd.run", "seq 50000"]);
    let parts = [1, 2, 3].map(|number| syslog().split_once(&format!("]: ({number}/3) ")).unwrap().1.to_owned());
    let record: Json = serde_json::from_str(&parts.concat()).unwrap();
    assert_eq!(record["return"].as_str().unwrap().lines().count(), 50_000);

    fs::remove_file(&socket).unwrap();
    let stream = UnixListener::bind(&socket).unwrap();
    fleet.call("web1", &["--local", "--return", "syslog", "test.true"]).ok().lacks("failed");
    let mut message = String::new();
    stream.accept().unwrap().0.read_to_string(&mut message).unwrap();
    assert_eq!(json_after(message.strip_suffix('\0').unwrap(), "]: ")["fun"], "test.true");
}

#[test]
fn a_minion_keeps_what_a_returner_has_not_taken() {
    let fleet = Fleet::with(&["web1"]);
    let web1 = fleet.minion("web1");
    let file = web1.host_path("mounted/results");
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", &format!("rawfile_json.filename: {file:?}\npassword: tr0ub4dor-and-3"));
    fleet.natron(&["--return", "rawfile_json,sylog", "web1", "pillar.get", "password"]).ok();
    web1.wait_for_log("The result is kept for another attempt");
    web1.wait_for_log("It will not get the result");
    fleet.call("web1", &["--return", "rawfile_json", "test.true"]).ok().has("mounted/results: No such file");
    assert_eq!(web1.files_holding("tr0ub4dor"), [""; 0]);

    web1.kill();
    fs::create_dir(file.parent().unwrap()).unwrap();
    web1.start();
    let mut functions: Vec<_> = wait_for_records(&file, 2).iter().map(|record| record["fun"].to_string()).collect();
    functions.sort();
    assert_eq!(functions, ["\"pillar.get\"", "\"test.true\""]);
    wait_until("nothing is left", || fs::read_dir(web1.data_dir().join("returners")).unwrap().count() == 0);
}
