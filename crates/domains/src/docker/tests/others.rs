//! Images, registries, names and a stopped engine, on podman.

use natron_value::{Map, map};

use super::{apply, call, converge, expect, sh, snapshot, with_podman, with_stopped_podman};
use crate::docker::client::Document;
use crate::testing::{Fate, chunk, run};

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_preview_allows_for_an_earlier_state_that_starts_the_engine() {
    with_stopped_podman(|minion| {
        expect(Fate::Fails, apply(minion, "docker_volume.absent", "data", ""));
        converge(
            minion,
            &[
                ("service.running", "podman.socket", ""),
                ("docker_network.present", "net", ""),
                ("docker_volume.present", "data", ""),
                ("docker_image.present", "site", "tag: 1, load: /tmp/box2.tar"),
                ("docker_container.running", "web", "image: 'site:1', networks: net, binds: 'data:/data'"),
            ],
        );
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_pull_logs_in_and_keeps_the_password_to_itself() {
    const IMAGE: &str = "127.0.0.1:5000/site";
    with_podman(|anonymous| {
        std::fs::write("/tmp/registry.py", include_str!("registry.py")).unwrap();
        sh("podman push -q box:2 dir:/tmp/image; podman rmi box:2
            systemd-run -q python3 /tmp/registry.py /tmp/image 'ann:hunter2?>'
            timeout 30 sh -c 'until ss -ltn | grep -q :5000; do sleep 0.1; done'");
        let refused = expect(Fate::Fails, apply(anonymous, "docker_image.present", IMAGE, ""));
        assert!(refused.comment.starts_with("Encountered error pulling"), "{refused:?}");

        let mut minion = anonymous.clone();
        let login = map! { "username" => "ann", "password" => "hunter2?>" };
        minion.facts.pillar.insert("our-docker-registries", map! { "https://127.0.0.1:5000/v2/" => login });
        let pulled =
            expect(Fate::Changes, apply(&minion, "docker_container.running", "web", &format!("image: '{IMAGE}'")));
        assert!(pulled.changes.flag("image") && !format!("{pulled:?}").contains("hunter2"), "{pulled:?}");

        let before = snapshot();
        expect(Fate::Fails, apply(&minion, "docker_image.absent", IMAGE, "force: true"));
        assert_eq!(snapshot(), before);
        converge(&minion, &[("docker_container.absent", "web", "force: true"), ("docker_image.absent", IMAGE, "")]);

        sh(r#"mkdir /root/.docker
            echo "{\"auths\": {\"127.0.0.1:5000\": {\"auth\": \"$(printf 'ann:hunter2?>' | base64)\"}}}" >/root/.docker/config.json"#);
        converge(anonymous, &[("docker_image.present", IMAGE, "")]);
        let images = call(anonymous, "docker.images", "").unwrap();
        let tags: Vec<_> =
            images.as_map().into_iter().flat_map(Map::values).flat_map(|image| image.texts("RepoTags")).collect();
        assert!(tags.contains(&format!("{IMAGE}:latest")), "{tags:?}");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_name_reaches_nothing_but_its_own_thing() {
    with_podman(|minion| {
        let container = sh("podman create --name web box:1");
        let network = sh("podman volume create data >/dev/null; podman network create net >/dev/null
                          podman network inspect --format '{{.ID}}' net");
        let image = sh("podman image inspect --format '{{.Id}}' box:2");
        let before = snapshot();
        let kinds = [("container", "web", &container[..]), ("network", "net", &network), ("image", "box:2", &image)];
        for (kind, name, id) in kinds.into_iter().chain([("volume", "data", "dat")]) {
            let function = format!("docker_{kind}.absent");
            expect(Fate::Rests, apply(minion, &function, &id[..2], ""));
            for hostile in
                [format!("{name}?force=1"), format!("x/../{name}"), format!("{name}#"), format!("{name}\r\n")]
            {
                expect(Fate::Fails, apply(minion, &function, &hostile, ""));
            }
        }
        assert_eq!(snapshot(), before);
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn an_image_is_built_from_what_its_folder_does_not_exclude() {
    with_podman(|minion| {
        sh(r"mkdir -p /srv/app/private; cd /srv/app
            echo one >page; echo key >private/key; ln -s /etc/shadow link; printf 'private\nDockerfile\n' >.dockerignore
            printf 'FROM box:1\nARG COLOUR\nLABEL colour=$COLOUR\nCOPY . /app\n' | tee Dockerfile >/srv/outer");
        let arguments = "tag: 1, build: /srv/app, kwargs: {buildargs: {COLOUR: a&b}}";
        converge(
            minion,
            &[("docker_image.present", "app", arguments), ("docker_container.running", "web", "image: 'app:1'")],
        );
        assert_eq!(sh("podman image inspect --format '{{.Labels.colour}}' app:1"), "a&b");
        let inside = |line: &str| call(minion, "docker.run", &format!("name: web, cmd: '{line}'")).unwrap().to_string();
        assert_eq!(inside("cd /app; test -L link && echo *"), "link page");

        let forced = format!("{arguments}, force: true");
        let states = [
            chunk(0, "docker_image.present", "app", &forced),
            chunk(1, "docker_container.running", "web", "image: 'app:1'"),
        ];
        let preview = run(minion, &states, true).remove(1);
        assert!(preview.warnings.concat().contains("will be replaced if"), "{preview:?}");
        let rebuild = || run(minion, &[chunk(0, "docker_image.present", "app", &forced)], false).remove(0);
        expect(Fate::Rests, rebuild());
        sh("echo two >/srv/app/page");
        expect(Fate::Changes, rebuild());
        sh("echo 'COPY missing /' >>/srv/app/Dockerfile");
        let failed = expect(Fate::Fails, rebuild());
        assert!(failed.comment.contains("missing"), "{failed:?}");

        let outer = "tag: 2, build: /srv/app, dockerfile: ../outer";
        expect(Fate::Changes, apply(minion, "docker_image.present", "app", outer));
        assert!(call(minion, "docker.rm", "name: web").is_err());
        call(minion, "docker.rm", "name: web, stop: true").unwrap();
        assert_eq!(sh("podman ps -aq"), "");
    });
}
