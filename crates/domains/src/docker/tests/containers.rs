//! Containers on podman.

use natron_model::StateResult;
use natron_value::Value;

use super::{apply, call, converge, expect, sh, snapshot, with_podman};
use crate::docker::client::Document;
use crate::testing::{Fate, TestMinion, chunk, run};

fn running(minion: &TestMinion, arguments: &str) -> StateResult {
    apply(minion, "docker_container.running", "web", &format!("image: 'box:1', {arguments}"))
}

fn inspect(field: &str) -> String {
    sh(&format!("podman inspect --type container --format '{{{{.{field}}}}}' web"))
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn only_a_real_difference_replaces_a_container() {
    const MANY: &str = "binds: ['/tmp:/t:ro', 'data:/data'], port_bindings: ['127.0.0.1:8080:80', '127.0.0.1::53/udp'],
        ports: 99, extra_hosts: 'db:127.0.0.2', hostname: www, domainname: example.com, restart_policy: always,
        user: 5, entrypoint: [sh, -c], command: ['sh /serve'], healthcheck: {test: [CMD, sh, -c, 'exit 0']},
        cap_add: [CHOWN], cap_drop: KILL, ulimits: ['nofile=100:200', nproc=500], interactive: true, detach: true,
        labels: [a], stop_signal: SIGKILL, tmpfs: {/x: size=1m}, volumes: /anonymous, working_dir: /bin";
    with_podman(|minion| {
        let with_secret = |secret: &str| format!("{MANY}, environment: [TOKEN: '{secret}']");
        let created = expect(Fate::Changes, running(minion, &with_secret("hunter2\" &x=\\")));
        assert_eq!(created.comment, "Created container 'web'");
        assert!(inspect("Config.Env").contains("TOKEN=hunter2\" &x=\\"));
        expect(Fate::Rests, running(minion, &with_secret("hunter2\" &x=\\")));

        let replaced = expect(Fate::Changes, running(minion, &with_secret("hunter3")));
        assert_eq!(replaced.comment, "Replaced container 'web'");
        assert_eq!(replaced.changes.section("container").section("Config").keys().len(), 1);
        assert!(!format!("{created:?}{replaced:?}{}", inspect("Config.Labels")).contains("hunter"));

        expect(Fate::Changes, running(minion, ""));
        expect(Fate::Rests, running(minion, "command: sh /serve, ports: 80, labels: by=image, privileged: false"));
        let renewed = expect(Fate::Changes, apply(minion, "docker_container.running", "web", "image: 'box:2'"));
        assert_eq!(renewed.comment, "Replaced container 'web'. Container has a new image.");
        assert_eq!(sh("podman ps -a --format '{{.Names}}'"), "web");

        sh("podman rm -f -t 0 web; podman run -d --name web -e A=1 -v /tmp:/t -p 127.0.0.1:8080:80 box:1");
        let by_hand = "binds: '/tmp:/t', publish: '127.0.0.1:8080:80'";
        expect(Fate::Rests, running(minion, &format!("{by_hand}, env: A=1")));
        expect(Fate::Changes, running(minion, by_hand));
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_failed_replacement_keeps_the_old_container() {
    with_podman(|minion| {
        expect(Fate::Changes, running(minion, ""));
        let before = snapshot();
        for (arguments, reason) in [
            ("volumes_from: nobody", "nobody"),
            ("command: /missing", "The new container did not start"),
            ("command: sh -c 'exit 3'", "ended at once with exit code 3. The old container was put back"),
        ] {
            let result = expect(Fate::Fails, running(minion, arguments));
            assert!(result.comment.contains(reason), "{result:?}");
            assert_eq!(snapshot(), before, "{arguments}");
        }

        expect(Fate::Changes, running(minion, "auto_remove: true, env: A=1"));
        let result = expect(Fate::Fails, running(minion, "command: /missing"));
        assert!(result.comment.ends_with("The old container was put back"), "{result:?}");
        expect(Fate::Rests, running(minion, "auto_remove: true, env: A=1"));
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn networks_change_without_a_new_container() {
    with_podman(|minion| {
        converge(
            minion,
            &[
                ("docker_network.present", "net", "subnet: 10.9.0.0/24"),
                ("docker_container.running", "web", "image: 'box:1', networks: [net: [ipv4_address: 10.9.0.7]]"),
            ],
        );
        let id = inspect("Id");
        let moved = "networks: [bridge, net: [ipv4_address: 10.9.0.8, aliases: [www]]]";
        expect(Fate::Changes, running(minion, moved));
        assert_eq!(inspect("NetworkSettings.Networks.net.IPAddress"), "10.9.0.8");
        expect(Fate::Rests, running(minion, moved));
        sh("podman run -d --name neighbour --network net --ip 10.9.0.9 box:1");
        for address in ["10.200.0.1", "10.9.0.1", "10.9.0.9"] {
            expect(Fate::Fails, running(minion, &format!("networks: [bridge, net: [ipv4_address: {address}]]")));
            assert_eq!(inspect("NetworkSettings.Networks.net.IPAddress"), "10.9.0.8");
        }
        sh("podman rm -f -t 0 neighbour");

        let refused = expect(Fate::Fails, apply(minion, "docker_network.present", "net", "driver: nothing"));
        assert!(refused.comment.ends_with("The old network was put back"), "{refused:?}");
        expect(Fate::Rests, apply(minion, "docker_network.present", "net", "subnet: 10.9.0.0/24"));
        converge(minion, &[("docker_network.present", "net", "subnet: 10.10.0.0/24, iprange: 10.10.0.0/25")]);
        assert!(inspect("NetworkSettings.Networks.net.IPAddress").starts_with("10.10.0."));

        expect(Fate::Fails, apply(minion, "docker_network.absent", "bridge", ""));
        converge(
            minion,
            &[("docker_network.absent", "net", ""), ("docker_network.present", "other", "containers: web")],
        );
        expect(Fate::Rests, running(minion, ""));
        assert_eq!(inspect("Id"), id);
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn watch_replaces_or_signals() {
    with_podman(|minion| {
        let react = |arguments: &str| {
            let arguments = format!("sfun: running, image: 'box:1', {arguments}");
            expect(Fate::Changes, apply(minion, "docker_container.mod_watch", "web", &arguments))
        };
        expect(Fate::Changes, running(minion, ""));
        let first = inspect("Id");
        assert_eq!(react("").comment, "Replaced container 'web'");
        let second = inspect("Id");
        assert_eq!(react("watch_action: SIGHUP").comment, "Sent signal SIGHUP to container");
        sh("timeout 20 sh -c 'until podman logs web | grep -q reloaded; do sleep 0.1; done'");
        assert!(first != second && second == inspect("Id"));
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_run_reports_its_output_and_exit_code() {
    with_podman(|minion| {
        let job = |arguments: &str| {
            let arguments = format!("image: 'box:1', command: [sh, -c, 'echo done; exit 3'], {arguments}");
            run(minion, &[chunk(0, "docker_container.run", "job", &arguments)], false).remove(0)
        };
        let failed = expect(Fate::Fails, job(""));
        assert_eq!(failed.comment, "Container ran and exited with a return code of 3");
        assert_eq!(failed.changes.text("Logs"), "done\n");
        assert!(expect(Fate::Fails, job("")).comment.contains("Run with replace=True"));
        expect(Fate::Changes, job("replace: true, failhard: false, rm: true"));
        assert_eq!(sh("podman ps -aq"), "");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn functions_follow_a_container_through_its_life() {
    with_podman(|minion| {
        let ask = |function: &str, arguments: &str| call(minion, &format!("docker.{function}"), arguments).unwrap();
        assert_eq!(ask("version", "").items("ApiVersionInfo")[0], Value::Int(1));
        let id = ask("create", "image: 'box:1', name: web, labels: role=web, publish: '127.0.0.1:8080:80'").text("Id");
        assert_eq!(ask("ps", "").as_map().unwrap().len(), 0);
        assert!(ask("start", "name: web").flag("result"));
        assert_eq!(ask("start", "name: web").text("comment"), "Container 'web' already running");
        assert!(ask("ps", "filters: {label: role=web}").section(&id).flag("Time_Created_Local"));
        assert_eq!(ask("port", "name: web, private_port: 80").items("80/tcp")[0].text("HostPort"), "8080");
        assert_eq!(ask("inspect", "name: web").text("Id"), id);
        assert_eq!(ask("inspect", "name: 'box:1'").text("Id"), ask("resolve_image_id", "name: 'box:1'").to_string());

        let ended = ask("run_all", "name: web, cmd: 'echo a$VERSION; echo b >&2; exit 4'");
        assert_eq!(
            [ended.field("stdout"), ended.field("stderr"), ended.field("retcode")],
            ["a".into(), "b".into(), 4.into()]
        );
        assert_eq!(ask("run", "name: web, cmd: 'echo $VERSION', keep_env: true"), "1".into());

        assert!(ask("restart", "name: web, timeout: 1").flag("restarted"));
        assert!(call(minion, "docker.rm", "name: web").unwrap_err().to_string().contains("is running"));
        assert!(ask("stop", "name: web, timeout: 1").flag("result"));
        assert_eq!(ask("state", "name: web"), "stopped".into());
        assert_eq!(ask("rm", "name: web"), vec![id].into());
        assert_eq!(ask("exists", "name: web"), false.into());
        assert_eq!(ask("run_container", "image: 'box:1', command: sh -c 'echo hi', rm: true").text("Logs"), "hi\n");
        assert_eq!(ask("list_containers", "all: true"), Value::List(Vec::new()));
    });
}
