//! `os`, `os_family`, `osrelease` and their kin, from `os-release` and `lsb-release`.

use std::collections::HashMap;

use natron_value::{Map, Value, map};

use super::Root;

/// The `os` grain by `ID`, where it is not simply `NAME` without the word "Linux".
const NAMES: [(&str, &str); 14] = [
    ("rhel", "RedHat"),
    ("ol", "OEL"),
    ("amzn", "Amazon"),
    ("almalinux", "AlmaLinux"),
    ("cloudlinux", "CloudLinux"),
    ("scientific", "ScientificLinux"),
    ("alinux", "Alinux"),
    ("photon", "VMware Photon OS"),
    ("altlinux", "ALT"),
    ("linuxmint", "Mint"),
    ("pop", "Pop"),
    ("archarm", "Arch ARM"),
    ("manjaro", "Manjaro"),
    ("manjaro-arm", "Manjaro ARM"),
];

/// Each family with the ids that mark a member, in `ID` or `ID_LIKE`.
const FAMILIES: [(&str, &[&str]); 5] = [
    ("Debian", &["debian", "ubuntu"]),
    ("RedHat", &["rhel", "fedora", "centos", "amzn", "photon", "openEuler", "altlinux"]),
    ("Suse", &["suse", "opensuse", "sles", "sled"]),
    ("Arch", &["arch", "manjaro"]),
    ("Gentoo", &["gentoo"]),
];

/// The assignments of a file in shell syntax.
struct Fields(HashMap<String, String>);

impl Fields {
    fn parse(text: &str) -> Fields {
        let unquote = |value: &str| shlex::split(value).map_or_else(|| value.to_owned(), |words| words.join(" "));
        let pairs = text.lines().filter_map(|line| line.trim().split_once('='));
        Fields(pairs.map(|(key, value)| (key.to_owned(), unquote(value))).collect())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }
}

pub(super) fn grains(root: Root, cpuarch: &str) -> Map {
    let release = Fields::parse(&root.read("/etc/os-release").unwrap_or_else(|| root.text("/usr/lib/os-release")));
    let mut grains = lsb_grains(&Fields::parse(&root.text("/etc/lsb-release")), &release);
    let id = release.get("ID").unwrap_or("linux");
    let name = release.get("NAME").unwrap_or("Linux").trim();
    let ids: Vec<&str> = release.get("ID_LIKE").unwrap_or_default().split_whitespace().chain([id]).collect();
    let family = FAMILIES.iter().find(|(_, members)| ids.iter().any(|id| members.contains(id))).map(|family| family.0);

    let os = match NAMES.iter().find(|(known, _)| *known == id) {
        _ if family == Some("Suse") => "SUSE".to_owned(),
        Some((_, os)) => (*os).to_owned(),
        None => name.replace(" GNU/Linux", "").replace(" Linux", ""),
    };
    let full_name = if name == "openSUSE Leap" { "Leap" } else { name };
    let version = version(root, &release, grains.get_str("lsb_distrib_release"));
    grains.update(&map! {
        "os" => &os,
        "os_family" => family.unwrap_or(&os),
        "osfullname" => full_name,
        "oscodename" => codename(&release, grains.get_str("lsb_distrib_codename").unwrap_or_default()),
        "osrelease" => &version,
        "osarch" => if family == Some("Debian") { debian_architecture(root, cpuarch) } else { cpuarch },
    });
    grains.update(&version_grains(&os, full_name, &version));
    grains
}

fn lsb_grains(lsb: &Fields, release: &Fields) -> Map {
    let fields = if lsb.get("DISTRIB_ID").is_some() {
        ["DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION"].map(|key| lsb.get(key))
    } else {
        let mut codename = release.get("VERSION_CODENAME").or(release.get("PRETTY_NAME"));
        if matches!(release.get("ID"), Some("rocky" | "almalinux")) {
            codename = codename.and_then(in_parentheses).or(codename);
        }
        [release.get("NAME"), release.get("VERSION_ID"), codename, None]
    };
    let names = ["lsb_distrib_id", "lsb_distrib_release", "lsb_distrib_codename", "lsb_distrib_description"];
    names.into_iter().zip(fields).filter_map(|(name, value)| Some((name, value?))).collect()
}

fn in_parentheses(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

fn codename<'a>(release: &'a Fields, lsb_codename: &'a str) -> &'a str {
    let in_version = release.get("VERSION").and_then(in_parentheses);
    in_version.filter(|_| lsb_codename.contains("Red Hat")).unwrap_or(lsb_codename)
}

fn version(root: Root, release: &Fields, lsb_release: Option<&str>) -> String {
    let more_exact = match (release.get("NAME"), release.get("ID")) {
        // Its `os-release` has only the major number.
        (Some("CentOS Linux"), _) => {
            let words = root.text("/etc/centos-release");
            words.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned)
        }
        // Testing and unstable have no number.
        (_, Some("debian")) if lsb_release.is_none() => root.read("/etc/debian_version"),
        _ => None,
    };
    more_exact.unwrap_or_else(|| lsb_release.unwrap_or_default().to_owned())
}

fn version_grains(os: &str, full_name: &str, version: &str) -> Map {
    if version.is_empty() {
        return Map::new();
    }
    let part = |part: &str| part.parse::<u32>().map_or_else(|_| Value::from(part), Value::from);
    let major = part(version.split('.').next().unwrap_or_default());
    let finger_name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
    let finger_version = if matches!(os, "Ubuntu" | "Pop" | "NixOS") { version.to_owned() } else { major.to_string() };
    let mut grains = map! {
        "osrelease_info" => version.split('.').map(part).collect::<Value>(),
        "osfinger" => format!("{finger_name}-{finger_version}"),
    };
    if major.as_int().is_some() {
        grains.insert("osmajorrelease", major);
    }
    grains
}

/// What `dpkg --print-architecture` says. A 64-bit kernel may run a 32-bit system, so the installed C library decides.
fn debian_architecture<'a>(root: Root, cpuarch: &'a str) -> &'a str {
    let candidates: &[&str] = match cpuarch {
        "x86_64" => &["amd64", "i386"],
        "i386" | "i486" | "i586" | "i686" => &["i386"],
        "aarch64" => &["arm64", "armhf"],
        "ppc64le" => &["ppc64el"],
        "loongarch64" => &["loong64"],
        arm if arm.starts_with("arm") => &["armhf", "armel"],
        _ => &[],
    };
    let installed = candidates.iter().find(|name| root.has(&format!("/var/lib/dpkg/info/libc6:{name}.list")));
    installed.or(candidates.first()).copied().unwrap_or(cpuarch)
}

#[cfg(test)]
mod tests {
    use super::super::tests::{sample, show};
    use super::*;

    const SHOWN: &str = "os os_family osfullname osrelease osmajorrelease oscodename osfinger";

    /// Each sample is an `os-release` with `;` for line breaks, then `=>` and the grains of `SHOWN`.
    #[test]
    fn knows_the_common_distributions() {
        for line in include_str!("os-release-samples.txt").lines() {
            let (release, expected) = line.split_once(" => ").unwrap();
            let grains = sample(&[("/etc/os-release", &release.replace(';', "\n"))], |root| grains(root, "x86_64"));
            assert_eq!(show(&grains, SHOWN), expected);
        }
    }

    #[test]
    fn other_files_refine_the_release() {
        let centos = [
            ("/usr/lib/os-release", "\u{feff}NAME=\"CentOS Linux\"\r\nID=centos\r\nVERSION_ID=7"),
            ("/etc/centos-release", "CentOS Linux release 7.9.2009 (Core)\n"),
        ];
        let found = sample(&centos, |root| grains(root, "aarch64"));
        assert_eq!(show(&found, "os osrelease_info osarch"), "CentOS|[7, 9, 2009]|aarch64");

        let raspberry = [
            ("/etc/os-release", "NAME=Ubuntu\nID=ubuntu\nVERSION_ID=24.04"),
            ("/etc/lsb-release", "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\nDISTRIB_CODENAME=noble\n"),
            ("/var/lib/dpkg/info/libc6:armhf.list", ""),
        ];
        let found = sample(&raspberry, |root| grains(root, "aarch64"));
        assert_eq!(show(&found, "oscodename osrelease_info osarch"), "noble|[24, 4]|armhf");
    }
}
