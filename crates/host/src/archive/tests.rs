use std::fs;
use std::io::{Read, Write};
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

fn extract(root: &Path, format: ArchiveFormat, options: &[&str]) -> Result<Vec<String>, String> {
    let host = Host::new();
    let file = root.join("archive");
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
    assert_eq!(extract(root.path(), ArchiveFormat::Tar, &[]).unwrap(), ["kit", "kit/a", "kit/é \"b\"\n\\"]);
    let file = root.path().join("target/kit/a");
    fs::write(&file, "old").unwrap();
    extract(root.path(), ArchiveFormat::Tar, &["-xv", "--skip-old-files"]).unwrap();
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
        assert!(extract(root.path(), ArchiveFormat::Tar, &[]).unwrap_err().contains(flaw), "{place}");
    }
    // Tar takes the leading slash off.
    pack(root.path(), &[&format!("--transform=s|^kit|{}|", outside.display()), "kit/a"]);
    extract(root.path(), ArchiveFormat::Tar, &[]).unwrap();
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
        assert!(extract(root.path(), ArchiveFormat::Zip, &[]).unwrap_err().contains(flaw), "{name}");
    }
}

#[test]
fn a_link_in_the_target_is_not_entered() {
    let root = workshop();
    pack(root.path(), &["kit/a"]);
    symlink(root.path().join("outside"), root.path().join("target/kit")).unwrap();
    assert!(extract(root.path(), ArchiveFormat::Tar, &[]).unwrap_err().contains("target/kit"));
}

#[test]
fn a_cut_archive_leaves_nothing() {
    let root = workshop();
    pack(root.path(), &["kit"]);
    let host = Host::new();
    let file = root.path().join("archive");
    let target = root.path().join("target");
    let archive = Archive::new(&file, ArchiveFormat::Tar);
    let members = archive.members(&host).unwrap();
    fs::File::options().write(true).open(&file).unwrap().set_len(40_000).unwrap();
    assert!(archive.extract(&host, &members, &target).is_err());
    assert_eq!(fs::read_dir(target).unwrap().count(), 0);
}

/// Two streams, as a parallel compressor writes them.
fn compress(plain: &[u8], kind: &str) -> Vec<u8> {
    let stream = |part: &[u8]| {
        let mut packed = Vec::new();
        match kind {
            "gzip" => _ = flate2::read::GzEncoder::new(part, Default::default()).read_to_end(&mut packed).unwrap(),
            "bzip2" => _ = bzip2::read::BzEncoder::new(part, Default::default()).read_to_end(&mut packed).unwrap(),
            "zstd" => ruzstd::encoding::compress(part, &mut packed, ruzstd::encoding::CompressionLevel::Fastest),
            _ => {
                let mut writer = lzma_rust2::XzWriter::new(&mut packed, lzma_rust2::XzOptions::with_preset(0)).unwrap();
                writer.write_all(part).unwrap();
                writer.finish().unwrap();
            }
        }
        packed
    };
    plain.chunks(plain.len().div_ceil(2)).flat_map(stream).collect()
}

#[test]
fn a_compressed_archive_is_whole_or_refused() {
    let root = workshop();
    let file = root.path().join("archive");
    let mut builder = ::tar::Builder::new(Vec::new());
    builder.append_path_with_name(root.path().join("build/kit/a"), "kit/a").unwrap();
    let plain = builder.into_inner().unwrap();
    for kind in ["gzip", "bzip2", "xz", "zstd"] {
        let packed = compress(&plain, kind);
        for length in 0..packed.len() {
            fs::write(&file, &packed[..length]).unwrap();
            assert!(Archive::new(&file, ArchiveFormat::Tar).members(&Host::new()).is_err(), "{kind} cut at {length}");
        }
        let mut spoilt = packed.clone();
        spoilt[packed.len() - 3] ^= 1;
        fs::write(&file, spoilt).unwrap();
        assert!(extract(root.path(), ArchiveFormat::Tar, &[]).unwrap_err().contains(kind));

        fs::write(&file, packed).unwrap();
        for options in [&[][..], &["-xz"]] {
            assert_eq!(extract(root.path(), ArchiveFormat::Tar, options).unwrap(), ["kit/a"]);
            assert_eq!(fs::read_to_string(root.path().join("target/kit/a")).unwrap(), "new".repeat(9000));
        }
    }
}

#[test]
fn rare_members_are_left_to_the_program() {
    let root = workshop();
    fs::File::create(root.path().join("build/kit/holes")).unwrap().set_len(1 << 20).unwrap();
    for args in [["--sparse", "--format=pax"], ["--sparse", "--format=gnu"], ["--label", "Disk 1"]] {
        pack(root.path(), &[args[0], args[1], "kit/holes"]);
        assert!(extract(root.path(), ArchiveFormat::Tar, &[]).unwrap().contains(&"kit/holes".to_owned()));
        assert_eq!(fs::metadata(root.path().join("target/kit/holes")).unwrap().len(), 1 << 20);
    }
}

#[test]
fn a_hard_link_leads_nowhere_outside() {
    let root = workshop();
    for original in ["../../../build/kit/a", "link/a"] {
        let mut builder = ::tar::Builder::new(fs::File::create(root.path().join("archive")).unwrap());
        for (kind, name, target) in [
            (::tar::EntryType::Symlink, "link", root.path().join("build/kit")),
            (::tar::EntryType::Link, "copy", original.into()),
        ] {
            let mut header = ::tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(0);
            builder.append_link(&mut header, name, target).unwrap();
        }
        builder.finish().unwrap();
        assert!(extract(root.path(), ArchiveFormat::Tar, &[]).unwrap_err().contains("archive/copy"), "{original}");
    }
}
