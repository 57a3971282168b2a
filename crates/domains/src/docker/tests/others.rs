//! Images, registries, names and a stopped engine, on podman.

use natron_value::{Map, map};

use super::{apply, call, converge, expect, sh, snapshot, with_podman, with_stopped_podman};
use crate::docker::client::Document;
use crate::testing::Fate;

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
