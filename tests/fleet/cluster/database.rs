//! Reaching the database, losing it, and moving into it.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Cluster;
use crate::downloads::certificates::{Authority, Sample};
use crate::harness::http::Api;
use crate::harness::postgres::{Postgres, succeed};
use crate::harness::{Fleet, gate, json, read, wait_until, write};
use crate::store::connect;

#[test]
#[ignore = "needs PostgreSQL"]
fn without_the_database_jobs_are_refused_and_results_are_held() {
    let cluster = Cluster::with([&["a"], &["b"]], "{}");
    let [one, two] = &cluster.fleets;
    let minions = [one.minion("a"), two.minion("b")];
    let (client, jid) = one.follow(&["*", "cmd.run", &gate("job")]);
    minions.iter().for_each(|minion| minion.wait_at_gate("job"));
    cluster.database.stop();
    let refusal = two.natron(&["*", "cmd.run", &gate("refused")]).exits(1);
    refusal.has("nothing was done").has("lost its database").lacks(Postgres::PASSWORD);
    for minion in minions {
        minion.open_gate("job");
        wait_until("it holds its result", || minion.data_dir().join(format!("jobs/{jid}.result")).exists());
    }

    cluster.database.start();
    assert_eq!(client.finish().ok().stdout.matches("passed").count(), 2);
    wait_until("all answer", || two.natron(&["*", "test.ping"]).stdout.matches("True").count() == 2);
    assert_eq!(minions.map(|minion| (minion.runs("job"), minion.runs("refused"))), [(1, 0); 2]);
    assert_eq!(one.master.files_holding(Postgres::PASSWORD), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_running_job_that_needs_pillar_waits_for_the_database() {
    let cluster = Cluster::steady([&["a"]], "");
    let [fleet] = &cluster.fleets;
    let minion = fleet.minion("a");
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", "db_password: only-for-{{ grains.os }}");
    let command = format!("{}; touch passed", gate("run"));
    fleet.state("app.sls", &format!("wait: {{cmd.run: [name: {}, reload_pillar: true]}}", json!(command)));
    let (client, _) = fleet.follow(&["a", "state.apply", "app"]);
    minion.wait_at_gate("run");
    cluster.database.stop();
    fleet.natron(&["a", "test.ping"]).exits(1);
    minion.open_gate("run");
    wait_until("the job asks for pillar", || minion.host_path("passed").exists());
    std::thread::sleep(std::time::Duration::from_secs(1));
    cluster.database.start();
    client.finish().ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_orchestration_that_ends_without_the_database_is_recorded_later() {
    let cluster = Cluster::steady([&[]], "");
    let [fleet] = &cluster.fleets;
    let step = format!("HOST_DIR={}; {}", fleet.master.host_path("").display(), gate("step"));
    write(&fleet.master.host_path("step.runs"), "");
    fleet.state("orch.sls", &format!("step: {{cmd.run: [name: {}]}}", json!(step)));
    let client = fleet.run_in_background(&["state.orchestrate", "orch"]);
    fleet.master.wait_at_gate("step");
    cluster.database.stop();
    fleet.master.open_gate("step");
    client.finish().has("could not be recorded");
    cluster.database.start();
    wait_until("it is recorded", || cluster.database.query("SELECT standing FROM targets") == "succeeded");
    assert_eq!(fleet.run_json(&["jobs.active"]), json!({}));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_stalls_for_a_whole_lease_costs_no_master_its_place() {
    let cluster = Cluster::with([&[], &[], &[]], "{}");
    let masters = || cluster.database.query("SELECT id FROM masters ORDER BY id");
    let before = masters();
    cluster.database.query("LOCK TABLE masters; SELECT pg_sleep(11)");
    cluster.fleets.iter().for_each(|fleet| _ = fleet.run(&["event.send", "caught/up"]).ok());
    assert_eq!(masters(), before);
}

#[test]
fn only_the_masters_own_user_moves_the_store_and_no_record_has_the_url() {
    let api = Api::plan(&[]).config("reactor: ['move': ['salt://move.sls']]").start();
    // Nothing listens there.
    let closed = Fleet::plan(&[]);
    let url = format!("postgres://me:hunter2@127.0.0.1:{}/x", closed.port);
    api.user("admin").call("runner", "store.migrate", &[&url]).status(401).has("private key").lacks("hunter2");

    api.fleet.state("move.sls", &format!("move: {{runner.store.migrate: [database: '{url}']}}"));
    api.fleet.run(&["event.send", "move"]).ok();
    api.fleet.master.wait_for_log("nothing was moved");
    api.fleet.run(&["jobs.list_jobs"]).has("runner.store.migrate");
    assert_eq!(api.fleet.master.files_holding("hunter2"), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_running_master_moves_its_keys_history_and_unfinished_jobs() {
    let server = Postgres::started();
    let fleet = Fleet::with(&["a", "b"]);
    let a = fleet.minion("a");
    let b = fleet.minion("b");
    fleet.natron(&["*", "mine.send", "test.ping"]).ok();
    let jid = fleet.submit(&["-b", "1", "*", "cmd.run", &gate("job")]);
    a.wait_at_gate("job");
    let history = fleet.run_json(&["jobs.list_jobs"]);
    let keys = fleet.key(&["-F"]).ok().stdout;
    fleet.run(&["store.migrate"]).exits(1).has("set `database`");
    assert_eq!(fleet.run_json(&["store.migrate", &server.url()])["keys"], 2);
    fleet.natron(&["*", "test.ping"]).exits(1).has("has moved");

    // Nothing of the first master is needed.
    fleet.master.kill();
    std::fs::remove_dir_all(fleet.master.data_dir()).unwrap();
    fleet.master.configure(&format!("database: {}\nauto_accept: false", server.url()));
    fleet.master.start();
    assert_eq!((fleet.run_json(&["jobs.list_jobs"]), fleet.key(&["-F"]).ok().stdout), (history, keys));
    [a, b].iter().for_each(|minion| minion.open_gate("job"));
    ["a", "b"].iter().for_each(|minion| fleet.wait_for_standing(&jid, minion, "succeeded"));
    assert_eq!([a.runs("job"), b.runs("job")], [1, 1]);
    assert_eq!(fleet.natron_json(&["a", "mine.get", "b", "test.ping"]), json!({"a": {"b": true}}));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_move_works_before_or_after_the_switch_but_not_onto_other_masters() {
    for is_running in [false, true] {
        let server = Postgres::started();
        let fleet = Fleet::with(&["a"]);
        fleet.master.stop();
        fleet.master.configure(&format!("database: {}\nauto_accept: false", server.url()));
        if is_running {
            fleet.master.start();
            fleet.master.wait_for_log("store.migrate");
            wait_until("a is pending", || fleet.key(&["-l", "un"]).stdout.lines().any(|line| line == "a"));
        }
        fleet.run(&["store.migrate"]).ok();
        if !is_running {
            fleet.master.start();
        }
        fleet.wait_up(&["a"]);
        fleet.run(&["store.migrate"]).exits(1).has("has moved");

        let stranger = Fleet::with(&[]);
        stranger.run(&["store.migrate", &server.url()]).exits(1).has("another key");
        stranger.run(&["test.arg"]).ok();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_checked_as_the_mode_says() {
    let server = Postgres::plan();
    let openssl = |name: &str, rest: &str| {
        let common =
            format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.crt");
        succeed(server.as_owner(Path::new("openssl")).args(format!("{common} {rest}").split_whitespace()));
    };
    ["ca", "other"].iter().for_each(|name| openssl(name, &format!("-subj /CN={name}")));
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    openssl("data/server", &format!("{leaf} -subj /CN=db -addext subjectAltName=IP:127.0.0.1"));
    openssl("client", &format!("{leaf} -subj /CN=natron"));
    server.configure("ssl = on\nssl_ca_file = '../ca.crt'");
    let rules = "local all all trust\nhostssl postgres all all scram-sha-256\nhostssl template1 all all cert\n";
    write(&server.path("data/pg_hba.conf"), rules);
    server.start();

    let by_address = server.url();
    let dir = server.path("").display().to_string();
    let by_name = by_address.replace("127.0.0.1", "db.test");
    let by_certificate = by_address.replace("/postgres", "/template1");
    for (url, query, refusal) in [
        (&by_address, "", None),
        (&by_address, "sslmode=verify-full&sslrootcert=DIR/ca.crt", None),
        (&by_name, "hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert=DIR/ca.crt", None),
        (&by_certificate, "sslcert=DIR/client.crt&sslkey=DIR/client.key", None),
        (&by_certificate, "sslmode=require", Some("certificate")),
        (&by_address, "sslmode=disable", Some("pg_hba.conf")),
        (&by_address, "sslmode=require&sslrootcert=DIR/other.crt", Some("is not trusted")),
        (&by_address, "sslmode=verify-full", Some("is not trusted")),
        (
            &by_name,
            "hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=DIR/ca.crt",
            Some("not valid for db.test: it names 127.0.0.1"),
        ),
        (&by_address, "sslrootcert=DIR/absent.crt", Some("absent.crt")),
        (&by_address, "sslmode=maybe", Some("sslmode must be")),
        (&by_address, "sslcrl=DIR/x", Some("sslcrl")),
    ] {
        match (connect(&format!("{url}?{}", query.replace("DIR", &dir))).err().map(|it| it.to_string()), refusal) {
            (Some(error), Some(reason)) => {
                assert!(error.contains(reason) && !error.contains(Postgres::PASSWORD), "{error}")
            }
            (error, _) => assert_eq!(error.as_deref(), refusal, "{query}"),
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn certificates_are_judged_as_psql_judges_them() {
    let authority = Authority::new();
    let mut samples = authority.samples();
    // Unlike curl, psql goes by the subject when only names of another kind are listed.
    authority.issue("other-kind", "root", "localhost", "subjectAltName=IP:127.0.0.2");
    samples.push(Sample { name: "other-kind", trusted: "root", host: "localhost", refusal: None });
    authority.issue("client", "root", "natron", "");
    let server = Postgres::plan();
    let install = |from: &str, to: &str| {
        succeed(server.as_owner(Path::new("install")).args(["-m600", "/dev/null", to]));
        write(&server.path(to), &read(&authority.path(from)));
    };
    install("root.crt", "data/root.crt");
    server.configure("ssl = on\nssl_ca_file = 'root.crt'\nfsync = off");
    let rules = "local all all trust\nhostssl postgres all all scram-sha-256\nhostssl template1 all all cert\n";
    write(&server.path("data/pg_hba.conf"), rules);

    let folder = authority.path("").display().to_string();
    let psql_accepts = |url: &str| Command::new("psql").args(["-Xwc", "", url]).output().unwrap().status.success();
    for sample in samples {
        install(&format!("{}.chain", sample.name), "data/server.crt");
        install(&format!("{}.key", sample.name), "data/server.key");
        server.start();
        let url = server.url().replace("127.0.0.1", sample.host);
        let checked = format!("{url}?sslmode=verify-full&sslrootcert={folder}/{}.crt", sample.trusted);
        assert_eq!(psql_accepts(&checked), sample.refusal.is_none(), "{}", sample.name);
        sample.expect(connect(&checked).err().map(|error| error.to_string()));

        let as_client = format!("/template1?sslcert={folder}/client.crt&sslkey={folder}/client.key");
        for unchecked in [format!("{url}?sslmode=prefer"), url.replace("/postgres", &as_client)] {
            assert!(psql_accepts(&unchecked), "{}", sample.name);
            assert_eq!(connect(&unchecked).err().map(|error| error.to_string()), None, "{}", sample.name);
        }
        server.stop();
    }
}

#[test]
fn a_silent_host_does_not_keep_the_next_from_being_tried() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_port = silent.local_addr().unwrap().port();
    let closed = Fleet::plan(&[]);
    let url = format!("postgres://me@127.0.0.1:{silent_port},127.0.0.1:{}/x?connect_timeout=1", closed.port);
    let error = connect(&url).err().unwrap().to_string();
    let first = format!("127.0.0.1 port {silent_port}: no answer within 1.0s; 127.0.0.1 port {}: ", closed.port);
    assert!(error.contains(&first) && error.contains("refused"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_falls_silent_is_left_for_the_next() {
    let [first, second] = [(); 2].map(|()| Postgres::started());
    let ports = [&first, &second].map(|server| server.query("SHOW port")).join(",");
    let url = format!("postgres:///postgres?user=natron&password={}&hostaddr=127.0.0.1,127.0.0.1", Postgres::PASSWORD);
    connect(&second.url()).unwrap();
    let store = connect(&format!("{url}&port={ports}")).unwrap();
    store.last_seen().unwrap();

    // The kernel goes on acknowledging for frozen processes, so TCP notices nothing.
    let mut processes = first.query("SELECT pid FROM pg_stat_activity WHERE application_name = 'natron'");
    processes += &format!("\n{}", read(&first.path("data/postmaster.pid")).lines().next().unwrap());
    let signal = |signal| processes.lines().for_each(|pid| kill(Pid::from_raw(pid.parse().unwrap()), signal).unwrap());
    signal(Signal::SIGSTOP);
    let answer = store.last_seen();
    signal(Signal::SIGCONT);
    assert_eq!(answer.unwrap(), None);
    assert_eq!(second.query("SELECT count(*) > 0 FROM pg_stat_activity WHERE query LIKE 'SELECT last_seen%'"), "t");
}

#[test]
fn a_wrong_database_stops_the_master_with_its_place() {
    let fleet = Fleet::plan(&[]).master_config("database: mysql://me:hunter2@127.0.0.1/x");
    // Nothing listens there.
    let closed = Fleet::plan(&[]);
    let start = || fleet.master.program("natron-master", &[]).output().exits(1).lacks("hunter2");
    start().has("01.conf:1").has("postgres://");
    fleet.master.configure(&format!("database: postgres://me:hunter2@127.0.0.1:{}/x", closed.port));
    start().has("the database 'x' on 127.0.0.1").has("refused");
    for (password, query, reason) in [("a@hunter2", "", "%40"), ("a?hunter2", "?sslmode=maybe", "sslmode must be")] {
        fleet.master.configure(&format!("database: postgres://me:{password}@127.0.0.1:{}/x{query}", closed.port));
        start().has(reason);
    }
}
