//! The built-in beacons, and the functions and states that manage beacons.

mod files;
mod managing;

use crate::events::Watcher;
use crate::harness::{Fleet, Json, json, wait_for, wait_until, write};

/// A minion `web1` with beacons, and its master's events.
struct Site {
    events: Watcher,
    fleet: Fleet,
}

impl Site {
    fn start() -> Site {
        Site::of(Fleet::plan(&["web1"]))
    }

    fn of(plan: Fleet) -> Site {
        let fleet = plan.start();
        Site { events: Watcher::start(&fleet), fleet }
    }

    /// Of a file on the minion's host.
    fn path(&self, name: &str) -> String {
        self.fleet.minion("web1").host_path(name).display().to_string().trim_end_matches('/').to_owned()
    }

    /// Runs a script in the host's folder.
    fn sh(&self, script: &str) {
        let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(self.path("")).status();
        assert!(status.unwrap().success(), "{script}");
    }

    /// `HOST` in the settings stands for the host's folder.
    fn add(&self, name: &str, settings: &str) {
        let settings = settings.replace("HOST", &self.path(""));
        self.fleet.natron(&["web1", "beacons.add", name, &settings]).ok().has("Added beacon");
    }

    /// The data of a beacon's events so far, without `id` and `_stamp`. `tags` starts with the beacon's name.
    fn all(&self, tags: &str) -> Vec<Json> {
        let mut events = self.events.all(&format!("salt/beacon/web1/{tags}"));
        for data in events.iter_mut().filter_map(Json::as_object_mut) {
            assert_eq!(data.remove("id"), Some(json!("web1")));
            data.remove("_stamp");
        }
        events
    }

    fn first(&self, tags: &str) -> Json {
        wait_for(tags, || self.all(tags).into_iter().next())
    }

    fn wait_for_more(&self, tags: &str, more: usize) {
        let wanted = self.all(tags).len() + more;
        wait_until(tags, || self.all(tags).len() >= wanted);
    }
}

#[test]
fn gauges_report_what_is_past_its_limit() {
    let config = "beacons:
      memusage: [percent: 0%, interval: 0.2]
      roomy: [percent: 100, beacon_module: memusage, interval: 0.2]
      diskusage: [/: 0%, ^/pro.: 50%, interval: 0.2]
      load: [averages: {1m: [9000, 9001]}, onchangeonly: true, interval: 0.2]
      calm: [averages: {5m: [0, 9000]}, beacon_module: load, interval: 0.2]
      status: [loadavg: [1-min], time: all, meminfo: [Nothing], interval: 0.2]
      plain: [beacon_module: status, run_once: true, interval: 0.2]
      idle: [percent: 0, beacon_module: memusage, enabled: false]
      slip: [precent: 9, beacon_module: memusage]";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config);
    fleet.master.start();
    let events = Watcher::start(&fleet);
    fleet.minion("web1").start();
    let site = Site { events, fleet };

    let is_share = |figure: &Json| (0.1..=100.0).contains(&figure.as_f64().unwrap());
    assert!(is_share(&site.first("memusage/")["memusage"]));
    assert!(is_share(&site.first("diskusage/")["diskusage"]));
    assert_eq!(Vec::from_iter(site.first("load/").as_object().unwrap().keys()), ["1m", "5m", "15m"]);
    let status = &site.first("status/2???-??-??T??:??:??.??????")["data"];
    assert_eq!(Vec::from_iter(status["loadavg"].as_object().unwrap().keys()), ["1-min"]);
    assert!(status["time"].is_string(), "{status}");
    assert!(site.first("plain/*")["data"]["meminfo"]["MemTotal"].is_object());
    let minion = site.fleet.minion("web1");
    minion.wait_for_log("status.meminfo: it has no item 'Nothing'");
    minion.wait_for_log("memusage has no setting 'precent'. Did you mean 'percent'?");

    site.wait_for_more("memusage/", 5);
    assert!(site.all("diskusage/").iter().all(|event| event["mount"] == "/"));
    let counts = ["load", "plain", "roomy", "calm", "idle", "slip"].map(|name| site.all(&format!("{name}/*")).len());
    assert_eq!(counts, [1, 1, 0, 0, 0, 0]);
    assert_eq!(minion.log().matches("no item 'Nothing'").count(), 1);
}

#[test]
fn ps_reports_a_process_that_runs_and_one_that_has_stopped() {
    let site = Site::start();
    // Longer than the 15 bytes that the kernel keeps of a name.
    let name = format!("sleeper-{:016x}", fastrand::u64(..));
    site.sh(&format!("ln -s /bin/sh {name}"));
    let mut process = std::process::Command::new(site.path(&name)).stdin(std::process::Stdio::piped()).spawn().unwrap();
    site.add("down", &format!("[processes: {{{name}: stopped}}, beacon_module: ps, interval: 0.2]"));
    site.add("ps", &format!("[processes: {{{name}: running}}, interval: 0.2]"));
    assert_eq!(site.first("ps/"), json!({&name: "Running"}));
    assert!(site.all("down/").is_empty());
    drop(process.stdin.take());
    assert_eq!(site.first("down/"), json!({&name: "Stopped"}));
    process.wait().unwrap();
}

/// It was valid on the first day of 2020.
const EXPIRED: &str = include_str!("beacons/expired.pem");
/// It is valid until the end of 9999.
const LASTING: &str = include_str!("beacons/lasting.pem");

#[test]
fn cert_info_reports_the_certificates_that_are_due() {
    let site = Site::start();
    for (name, text) in [("old", EXPIRED), ("new", LASTING), ("always", LASTING), ("junk", "junk")] {
        write(site.path(name).as_ref(), &text.replace('\n', "\r\n"));
    }
    let files = "[HOST/junk, HOST/old, HOST/new, {HOST/always: {notify_days: -1}}]";
    site.add("cert_info", &format!("[files: {files}, interval: 0.2]"));
    let event = site.first("cert_info/");
    let [old, always] = &event["certificates"].as_array().unwrap()[..] else { panic!("{event}") };
    let name = json!({"O": "Example", "CN": "www.example.com"});
    let expected = json!({
        "cert_path": site.path("old"),
        "issuer": "O=\"Example\",CN=\"www.example.com\"", "issuer_dict": name,
        "subject": "O=\"Example\",CN=\"www.example.com\"", "subject_dict": name,
        "notBefore": "2020-01-01 00:00:00Z", "notBefore_raw": "20200101000000Z",
        "notAfter": "2020-01-02 00:00:00Z", "notAfter_raw": "20200102000000Z",
        "serial_number": 4660, "signature_algorithm": "ecdsa-with-SHA256", "version": 2, "has_expired": true,
        "extensions": [
            {"ext_name": "basicConstraints", "ext_data": "CA:FALSE"},
            {"ext_name": "keyUsage", "ext_data": "Digital Signature, Key Encipherment"},
            {"ext_name": "extendedKeyUsage", "ext_data": "TLS Web Server Authentication"},
            {"ext_name": "subjectAltName", "ext_data": "DNS:www.example.com, IP Address:192.0.2.1"},
        ],
    });
    assert_eq!(*old, expected);
    assert_eq!((&always["cert_path"], &always["has_expired"]), (&json!(site.path("always")), &json!(false)));
    site.fleet.minion("web1").wait_for_log("/junk: Could not load the certificate");
}

#[test]
fn a_check_that_hangs_holds_up_nothing_else() {
    if crate::python::lacks_python() {
        return;
    }
    let site = Site::start();
    let module = format!(
        "import os, time\ndef loadavg():\n    open('{0}/hung', 'w').close()\n    \
         while os.path.isdir('{0}'):\n        time.sleep(0.1)\n",
        site.path("")
    );
    site.fleet.state("_modules/status.py", &module);
    site.fleet.natron(&["web1", "saltutil.sync_all"]).ok();
    site.add("status", "[loadavg: all, interval: 0.1]");
    wait_until("the check hangs", || std::path::Path::new(&site.path("hung")).exists());
    site.add("load", "[averages: {1m: [9000, 9001]}, interval: 0.1]");
    site.wait_for_more("load/", 3);
    site.fleet.natron(&["web1", "beacons.delete", "status"]).ok();
    assert!(site.all("status/*").is_empty());
}

#[test]
fn the_trees_beacon_wins_over_a_built_in_one() {
    if crate::python::lacks_python() {
        return;
    }
    let site = Site::start();
    site.add("early", "[percent: 0, beacon_module: memusage, interval: 0.1]");
    assert!(site.first("early/")["memusage"].is_number());
    site.fleet.state("_beacons/memusage.py", "def beacon(config):\n    return [{'from': 'the tree'}]\n");
    site.fleet.state("_beacons/queue.py", "def beacon(config):\n    return []\n");
    site.fleet.natron(&["web1", "saltutil.sync_beacons"]).ok();
    wait_until("the running one is replaced", || site.all("early/").contains(&json!({"from": "the tree"})));
    site.fleet.natron(&["web1", "beacons.list_available"]).ok().has("- queue").has("- inotify");
    site.add("memusage", "[colour: red, interval: 0.1]");
    assert_eq!(site.first("memusage/"), json!({"from": "the tree"}));
}
