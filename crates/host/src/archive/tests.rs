use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use ::zip::ZipWriter;
use ::zip::write::SimpleFileOptions;

use super::*;
use crate::Command;

/// A folder with `build/kit/{a, odd name}`, an empty `target` and an empty `outside`.
fn workshop() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for folder in ["build/kit", "target", "outside"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    for name in ["a", "é \"b\"\n\\"] {
        fs::write(root.path().join("build/kit").join(name), "new".repeat(9000)).unwrap();
    }
    root
}

fn pack(root: &Path, args: &[&str]) {
    let command = Command::new("tar").args(["--sort=name", "-cPf", "../archive"]).args(args).cwd(root.join("build"));
    Host::new().run(&command).unwrap().checked().unwrap();
}

fn extract(root: &Path, format: Format, options: &[&str]) -> Result<Vec<String>, String> {
    let (host, file) = (Host::new(), root.join("archive"));
    let options: Vec<String> = options.iter().map(ToString::to_string).collect();
    let archive = Archive { options: (!options.is_empty()).then_some(&options), ..Archive::new(&file, format) };
    let extracted = archive.members(&host).and_then(|members| archive.extract(&host, &members, &root.join("target")));
    assert_eq!(fs::read_dir(root.join("outside")).unwrap().count(), 0);
    extracted.map_err(|error| error.to_string())
}

#[test]
fn odd_names_survive_and_old_files_can_be_kept() {
    let root = workshop();
    pack(root.path(), &["kit"]);
    assert_eq!(extract(root.path(), Format::Tar, &[]).unwrap(), ["kit", "kit/a", "kit/é \"b\"\n\\"]);
    let file = root.path().join("target/kit/a");
    fs::write(&file, "old").unwrap();
    extract(root.path(), Format::Tar, &["-xv", "--skip-old-files"]).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    assert_eq!(fs::read_dir(root.path().join("target")).unwrap().count(), 1);
}

#[test]
fn tar_members_stay_inside() {
    let root = workshop();
    let outside = root.path().join("outside");
    symlink(&outside, root.path().join("build/link")).unwrap();
    for (place, flaw) in [("../outside", "'..'"), ("link", "symbolic link")] {
        pack(root.path(), &[&format!("--transform=s|^kit|{place}|"), "link", "kit/a"]);
        assert!(extract(root.path(), Format::Tar, &[]).unwrap_err().contains(flaw), "{place}");
    }
    // Tar takes the leading slash off.
    pack(root.path(), &[&format!("--transform=s|^kit|{}|", outside.display()), "kit/a"]);
    extract(root.path(), Format::Tar, &[]).unwrap();
    assert!(root.path().join("target").join(outside.strip_prefix("/").unwrap()).join("a").is_file());
}

#[test]
fn zip_members_stay_inside() {
    let root = workshop();
    let absolute = root.path().join("outside/a");
    for (name, flaw) in
        [("../outside/a", "'..'"), (absolute.to_str().unwrap(), "absolute"), ("link/a", "symbolic link")]
    {
        let mut zip = ZipWriter::new(fs::File::create(root.path().join("archive")).unwrap());
        zip.add_symlink("link", root.path().join("outside").display(), SimpleFileOptions::default()).unwrap();
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(b"x").unwrap();
        zip.finish().unwrap();
        assert!(extract(root.path(), Format::Zip, &[]).unwrap_err().contains(flaw), "{name}");
    }
}

#[test]
fn a_link_in_the_target_is_not_entered() {
    let root = workshop();
    pack(root.path(), &["kit/a"]);
    symlink(root.path().join("outside"), root.path().join("target/kit")).unwrap();
    assert!(extract(root.path(), Format::Tar, &[]).unwrap_err().contains("target/kit"));
}

#[test]
fn a_cut_archive_leaves_nothing() {
    let root = workshop();
    pack(root.path(), &["kit"]);
    let (host, file, target) = (Host::new(), root.path().join("archive"), root.path().join("target"));
    let archive = Archive::new(&file, Format::Tar);
    let members = archive.members(&host).unwrap();
    fs::File::options().write(true).open(&file).unwrap().set_len(40_000).unwrap();
    assert!(archive.extract(&host, &members, &target).is_err());
    assert_eq!(fs::read_dir(target).unwrap().count(), 0);
}
