//! apt's repository files, as Natron and as apt itself read them.

use std::collections::BTreeSet;

use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13 => [
    the_same_repositories_are_enabled_as_for_apt,
    an_edit_changes_only_the_repository_that_it_names,
]);

const FOLDER: &str = "/etc/apt/sources.list.d";

/// Such as `file:/a stable`.
fn enabled_for_apt(host: &TestHost) -> BTreeSet<String> {
    let targets = host.sh("apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)'");
    targets.lines().map(|target| target.replace("/ ", " ")).collect()
}

fn enabled_for_natron(host: &TestHost) -> BTreeSet<String> {
    let repos = host.call("pkg.list_repos");
    let all = repos.as_object().unwrap().values().flat_map(|repos| repos.as_array().unwrap());
    let enabled = all.filter(|repo| repo["enabled"] == true);
    enabled.map(|repo| format!("{} {}", repo["uri"].as_str().unwrap(), repo["dist"].as_str().unwrap())).collect()
}

fn the_same_repositories_are_enabled_as_for_apt(image: Image) {
    let host = TestHost::boot_image(image);
    host.sh("rm /etc/apt/sources.list");
    let stanza =
        |name: &str, more: &str| format!("Types: deb\nURIs: file:/{name}\nSuites: stable\nComponents: main\n{more}");
    let values =
        ["No", "NO", "False", "OFF", "without", "Disable", "0", "00", "0x0", "Yes", "1", "2", "n", "disabled", ""];
    let mut stanzas: Vec<_> =
        values.iter().map(|value| stanza(&format!("is-{value}"), &format!("Enabled: {value}\n"))).collect();
    stanzas.extend([
        stanza("capitals", "ENABLED:no\n"),
        stanza("spaced", "Enabled : no \n"),
        stanza("folded", "Enabled:\n no\n"),
        stanza("repeated", "Enabled: no\nEnabled: yes\n"),
        stanza("commented", "#Enabled: no\n"),
        stanza("remarked", "Enabled: no # why\n"),
        stanza("joined", " \nEnabled: no\n"),
        "types: deb\nuris: file:/first\n# file:/second\n file:/third\nSUITES: old\tnew\ncomponents: main".to_owned(),
    ]);
    host.write(&format!("{FOLDER}/words.sources"), &stanzas.join("\n"));
    let from_windows = [stanza("crlf-off", "Enabled: No\n"), stanza("crlf-on", "")].join("\n").replace('\n', "\r\n");
    host.write(&format!("{FOLDER}/crlf.sources"), &from_windows);
    for ignored in ["my repo.list", ".hidden.list", "old.list.save"] {
        host.write(&format!("{FOLDER}/{ignored}"), "deb file:/ignored stable main\n");
    }
    host.sh(&format!(r"printf '# caf\351\ndeb file:/latin stable main\n' >{FOLDER}/latin.list"));

    let enabled = enabled_for_apt(&host);
    assert!(enabled.contains("file:/is-Yes stable") && !enabled.contains("file:/is-No stable"), "{enabled:?}");
    assert_eq!(enabled_for_natron(&host), enabled);
}

fn an_edit_changes_only_the_repository_that_it_names(image: Image) {
    let host = TestHost::boot_image(image);
    let write = |path: &str, text: &str| host.sh(&format!("printf '{text}' >{path}"));
    let file = format!("{FOLDER}/demo.sources");
    let untouched =
        r"# caf\351\r\ntypes: deb\r\nURIs:  file:/a\r\nSuites: stable\r\nComponents: main\r\nTrusted: Yes\r\n";
    let other = r"\r\n\r\nTypes: deb\r\nURIs: file:/b\r\nSuites: old new\r\nComponents: main";
    host.sh("rm /etc/apt/sources.list");
    write(&file, &format!(r"{untouched}Enabled: No\r\n{other}"));

    let enable = "a: {pkgrepo.managed: [name: 'deb [trusted=yes arch+=i386] file:/a stable main', refresh: false]}";
    host.apply(enable).expect("changed:");
    write("/run/expected", &format!(r"{untouched}Architectures-Add: i386\r\n{other}"));
    host.sh(&format!("cmp /run/expected {file}"));
    host.sh("apt-get indextargets --no-release-info --format '$(URI)' | grep file:/a/dists/stable/main/binary-i386");
    host.apply(enable).expect_no_change();

    let disable = "b: {pkgrepo.managed: [name: 'deb file:/b old main', disabled: true, refresh: false]}";
    host.apply(disable).expect("changed:");
    assert_eq!(Vec::from_iter(enabled_for_apt(&host)), ["file:/a stable", "file:/b new"]);
    host.apply(disable).expect_no_change();

    let in_file = |name: &str| format!("c: {{pkgrepo.managed: [name: 'deb file:/c ./', file: '{FOLDER}/{name}']}}");
    host.apply(&in_file("c++.list")).expect("failed: Failed to configure repo 'deb file:/c ./': apt would not read");
    write(&format!("{FOLDER}/wide.list"), r"\377\376#\000\n\000");
    host.apply(&in_file("wide.list")).expect("failed:");
    assert_eq!(host.sh(&format!("wc -c <{FOLDER}/wide.list")), "6");
}
