//! Archives from the real packers, unpacked by a minion that has none of their programs.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::Local;
use crate::harness::postgres::succeed;
use crate::harness::read;

const PACK: &str = r#"
mkdir -p kit/empty kit/deep/er; seq 30000 >kit/numbers; echo long >kit/deep/$(printf '%0120d' 0)
ln kit/numbers kit/same; ln -s ../numbers kit/deep/link; chmod 750 kit/deep; chmod 555 kit/deep/er
touch -h -d @1234567890.5 kit/numbers kit/deep/link kit/empty
tar --format=pax -cf kit.tar kit
for program in gzip bzip2 xz zstd; do
    $program <kit.tar >one.$program
    { head -c 70000 kit.tar | $program; tail -c +70001 kit.tar | $program; } >two.$program
done
xz --format=lzma <kit.tar >one.lzma
pzstd -q <kit.tar >parallel.zstd
{ cat one.gzip; head -c 999 /dev/zero; } >padded.gzip
zip -qry -Z bzip2 bzip2.zip kit
python3 -c 'import zipfile; zipfile.ZipFile("lzma.zip", "w", zipfile.ZIP_LZMA).write("kit/numbers")'
"#;
const DESCRIBE: &str = "find kit -printf '%p %y %m %n %u %g %T@ %l\\n' | sort; cksum kit/numbers";

#[test]
#[ignore = "needs xz, bzip2, zstd, zip and python3"]
fn archives_are_read_without_their_programs() {
    let minion = Local::new("");
    let shell = |folder: &str, script: &str| {
        succeed(Command::new("sh").args(["-ec", script]).current_dir(minion.0.path(folder)))
    };
    shell("salt", PACK);
    shell("", "mkdir bin");
    let path = minion.0.path("bin").display().to_string();
    let extract = |archive: &str, format: &str, folder: &str, options: &str| {
        let target = minion.0.path(folder).display().to_string();
        let source = format!("source=salt://{archive}");
        let format = format!("archive_format={format}");
        let args = ["state.single", "archive.extracted", &target, &source, &format, options];
        minion.call(&[("PATH", &path)], &args)
    };
    // Natron looks for programs in the system's folders too, so these stand in front of the real ones.
    let hide = |program: &str| symlink("/bin/false", minion.0.path("bin").join(program)).unwrap();
    ["gzip", "bzip2", "xz", "lzma", "zstd", "unzip"].into_iter().for_each(hide);

    let original = shell("salt", DESCRIBE);
    let archives = shell("salt", "ls one.* two.* parallel.* padded.* kit.tar");
    for (kind, options) in [("given", "options=J --same-permissions"), ("plain", "force=False")] {
        for archive in archives.lines() {
            let options = if archive == "kit.tar" { &options.replace("J ", "") } else { options };
            let folder = format!("{kind}-{archive}");
            extract(archive, "tar", &folder, options).ok();
            assert_eq!(shell(&folder, DESCRIBE), original, "{folder}");

            // This takes off no more than the last checksum, or else cuts a plain archive before its end mark.
            let size = if archive == "kit.tar" { "1536" } else { "-2" };
            if archive != "padded.gzip" && archive != "one.lzma" {
                shell("salt", &format!("head -c {size} {archive} >cut"));
                extract("cut", "tar", "cut", options).has("cut short");
            }
            shell("salt", &format!("head -c $(($(wc -c <{archive}) / 2)) {archive} >cut"));
            assert_ne!(extract("cut", "tar", "cut", options).code, Some(0), "{folder}");
            assert!(!minion.0.path("cut/kit").exists());
        }
        if kind == "given" {
            hide("tar");
        }
    }
    minion.call(&[("PATH", &path)], &["archive.list", "salt://two.xz", "tar"]).ok().has("kit/deep/link");
    for archive in ["bzip2.zip", "lzma.zip"] {
        extract(archive, "zip", archive, "force=False").ok();
        assert_eq!(shell(archive, "cksum kit/numbers"), shell("salt", "cksum kit/numbers"));
    }
}

#[test]
#[ignore = "needs xz, bzip2 and zstd"]
fn a_compressed_archive_needs_no_closing_block() {
    let minion = Local::new("");
    let shell = |script: &str| succeed(Command::new("sh").args(["-ec", script]).current_dir(minion.0.path("salt")));
    // Each member takes two blocks of 512 bytes.
    shell("mkdir kit; echo first >kit/a; echo second >kit/b; tar --format=ustar -cf kit.tar kit/a kit/b");
    for (place, (pack, is_whole)) in [
        ("head -c 2048 kit.tar | gzip", true),
        ("head -c 2048 kit.tar | bzip2", true),
        ("head -c 2048 kit.tar | xz", true),
        ("head -c 2048 kit.tar | zstd", true),
        ("head -c 2048 kit.tar | xz --format=lzma", false),
        ("head -c 2048 kit.tar", false),
        ("head -c 2048 kit.tar | gzip | head -c -8", false),
        ("head -c 1024 kit.tar | gzip; gzip <kit/b | head -c 1", false),
        ("head -c 1100 kit.tar | gzip", false),
        ("head -c 1536 kit.tar | gzip", false),
        ("head -c 1540 kit.tar | gzip", false),
        ("gzip </dev/null", false),
    ]
    .into_iter()
    .enumerate()
    {
        shell(&format!("({pack}) >{place}.tar"));
        for (reader, options) in [("own", "force=False"), ("gnu", "options=--same-permissions")] {
            let folder = minion.0.path(&format!("{reader}{place}"));
            let target = folder.display().to_string();
            let source = format!("source=salt://{place}.tar");
            let output = minion.call(&[], &["state.single", "archive.extracted", &target, &source, options]);
            assert_eq!(output.code == Some(0), is_whole, "{reader}: {pack}");
            assert_eq!(folder.join("kit").exists(), is_whole, "{reader}: {pack}");
            assert_eq!(read(&folder.join("kit/b")), if is_whole { "second\n" } else { "" }, "{reader}: {pack}");
        }
    }
}

#[test]
#[ignore = "needs root, setfacl, zip and unzip"]
fn members_inherit_from_their_real_folders() {
    let minion = Local::new("");
    let shell = |script: &str| succeed(Command::new("sh").args(["-ec", script]).current_dir(minion.0.path("")));
    shell(
        "mkdir -p kit/shared/new kit/plain; touch kit/top kit/shared/a kit/shared/new/b kit/plain/c
         zip -qrD salt/kit.zip kit; find kit -type f | tar -cf salt/kit.tar -T -",
    );
    let describe = |folder: &str| shell(&format!("cd {folder}; find kit | sort | xargs getfacl -n"));
    for (place, (archive, options, in_place)) in [
        ("kit.tar", "force=False", "tar -xf ../salt/kit.tar"),
        ("kit.tar", "options=--no-same-owner", "tar --no-same-owner -xf ../salt/kit.tar"),
        ("kit.zip", "force=False", "unzip -q ../salt/kit.zip"),
        ("kit.zip", "options=-o", "unzip -q ../salt/kit.zip"),
    ]
    .into_iter()
    .enumerate()
    {
        let [staged, direct] = ["staged", "direct"].map(|name| format!("{name}{place}"));
        for folder in [&staged, &direct] {
            shell(&format!(
                "mkdir -p {folder}/kit/shared {folder}/kit/plain; cd {folder}; setfacl -dm u:1:r . kit
                 chgrp 2 kit/shared; chmod g+s kit/shared; setfacl -dm g:3:rx kit/shared"
            ));
        }
        shell(&format!("cd {direct}; {in_place}"));
        let target = minion.0.path(&staged).display().to_string();
        let source = format!("source=salt://{archive}");
        minion.call(&[], &["state.single", "archive.extracted", &target, &source, options]).ok();
        assert_eq!(describe(&staged), describe(&direct), "{archive} {options}");
        assert!(shell(&format!("getfacl -n {staged}/kit/shared/new/b")).contains("group:3:r-x"));
    }
}
