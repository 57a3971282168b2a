use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

struct Fixture {
    folder: tempfile::TempDir,
    path: PathBuf,
    host: Host,
}

impl Fixture {
    fn holding(content: &[u8]) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, content).unwrap();
        Fixture { folder, path, host: Host::new() }
    }

    fn edit(&self, old: &[u8], new: &[u8]) -> HostResult<()> {
        self.host.edit_file(&self.path, Some(old), new, Attributes::KEEP)
    }

    fn leave_journal(&self, old: &[u8], new: &[u8]) {
        Journal::write(&Place::of(&self.path, Links::Follow).unwrap(), &Splice::between(old, new)).unwrap();
    }

    fn content(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap()
    }

    fn names(&self) -> usize {
        self.host.list_dir(self.folder.path()).unwrap().len()
    }

    fn appender(&self) -> File {
        File::options().append(true).open(&self.path).unwrap()
    }
}

const OLD: &[u8] = b"first\nkey=old\nlast\n";
const EDITS: [&[u8]; 5] = [
    b"first\nkey=new\nlast\n",
    b"first\nkey=much longer\nlast\n",
    b"first\nlast\n",
    b"first\n",
    b"first\nkey=old\nlast\nmore\n",
];

#[test]
fn links_and_open_writers_see_the_edit_and_lose_no_line() {
    for new in EDITS {
        let fixture = Fixture::holding(OLD);
        let link = fixture.folder.path().join("link");
        fs::hard_link(&fixture.path, &link).unwrap();
        let mut writer = fixture.appender();
        writer.write_all(b"during\n").unwrap();
        fixture.edit(OLD, new).unwrap();
        writer.write_all(b"after\n").unwrap();
        let expected = match new.strip_prefix(OLD) {
            Some(addition) => [OLD, b"during\n", addition, b"after\n"].concat(),
            None => [new, b"during\nafter\n"].concat(),
        };
        assert_eq!(fs::read(link).unwrap(), expected);
        assert_eq!(fixture.names(), 2);
    }
}

#[test]
fn an_owner_edits_a_read_only_file() {
    let fixture = Fixture::holding(OLD);
    fixture.host.set_attributes(&fixture.path, Attributes::mode(0o400), Links::Follow).unwrap();
    let edit_as_owner = || {
        if nix::unistd::geteuid().is_root() {
            // This takes away root's rights over files, on this thread alone.
            let nobody = 65_534;
            for path in [fixture.folder.path(), &fixture.path] {
                std::os::unix::fs::chown(path, Some(nobody), None).unwrap();
            }
            nix::unistd::setfsuid(nobody.into());
        }
        assert!(File::options().write(true).open(&fixture.path).is_err());
        fixture.edit(OLD, EDITS[0]).unwrap();
    };
    std::thread::scope(|scope| scope.spawn(edit_as_owner).join().unwrap());
    assert_eq!(fixture.content(), EDITS[0]);
    assert_eq!(fixture.host.stat(&fixture.path).unwrap().unwrap().mode, 0o400);
}

#[test]
fn a_file_that_was_changed_meanwhile_is_left_alone() {
    let fixture = Fixture::holding(b"theirs\n");
    assert!(fixture.edit(OLD, EDITS[0]).unwrap_err().to_string().contains("changed it meanwhile"));
    assert_eq!(fixture.content(), b"theirs\n");
}

#[test]
fn a_writer_that_never_pauses_loses_no_line() {
    for keeps_it_open in [true, false] {
        let fixture = Fixture::holding(OLD);
        let is_over = AtomicBool::new(false);
        let write = || {
            let held = keeps_it_open.then(|| fixture.appender());
            let mut count = 0;
            while !is_over.load(Ordering::Relaxed) {
                let line = format!("{count}\n");
                held.as_ref().unwrap_or(&fixture.appender()).write_all(line.as_bytes()).unwrap();
                count += 1;
                std::thread::sleep(std::time::Duration::from_micros(20));
            }
            count
        };
        let count = std::thread::scope(|scope| {
            let writer = scope.spawn(write);
            let mut steps = [OLD, EDITS[0], EDITS[1], EDITS[2]].into_iter();
            let edited = steps.try_fold(OLD, |old, new| fixture.edit(old, new).map(|()| new));
            is_over.store(true, Ordering::Relaxed);
            edited.unwrap();
            writer.join().unwrap()
        });
        let content = String::from_utf8(fixture.content()).unwrap();
        let lines = content.strip_prefix("first\nlast\n").unwrap().split_whitespace();
        assert!(lines.eq((0..count).map(|number: u32| number.to_string())));
    }
}

/// All that a kill or a crash can leave between making room and cutting the file.
fn half_done_contents(new: &[u8]) -> Vec<Vec<u8>> {
    let width = OLD.len().max(new.len());
    let [old, new] = [OLD, new].map(|content| journal::padded(content, width));
    let mut contents: Vec<_> = (OLD.len()..=width).map(|length| old[..length].to_vec()).collect();
    for position in 0..=width {
        contents.push([&new[..position], &old[position..]].concat());
        contents.push([&old[..position], &new[position..]].concat());
    }
    contents
}

#[test]
fn an_interrupted_edit_is_read_past_and_undone() {
    for new in EDITS {
        for content in half_done_contents(new) {
            let fixture = Fixture::holding(&content);
            fixture.leave_journal(OLD, new);
            let expected = if content == new { new } else { OLD };
            let read = fixture.host.read_for_edit(&fixture.path).unwrap().unwrap();
            assert_eq!(read, expected, "{}", content.escape_ascii());
            fixture.edit(&read, &read).unwrap();
            assert_eq!(fixture.content(), expected);
            assert_eq!(fixture.names(), 1);
        }
    }
}

#[test]
fn whatever_takes_a_half_written_file_restores_it_first() {
    type Use = fn(&Host, &Path, &Path) -> HostResult<()>;
    let uses: [Use; 5] = [
        |host, path, _| {
            host.read_for_edit(path)?;
            host.take_interrupted_edits().iter().try_for_each(|found| host.restore_file(found))
        },
        |host, path, _| host.write_file(path, OLD, Attributes::KEEP),
        |host, path, _| host.remove(path).map(drop),
        |host, path, other| host.rename(path, other),
        |host, path, other| host.copy(path, other, |_| Attributes::KEEP),
    ];
    for take in uses {
        let fixture = Fixture::holding(b"first\nkey=nld\nlast\n");
        fixture.leave_journal(OLD, EDITS[0]);
        let folder = fixture.folder.path();
        fs::hard_link(&fixture.path, folder.join("link")).unwrap();
        take(&fixture.host, &fixture.path, &folder.join("other")).unwrap();
        for name in fixture.host.list_dir(folder).unwrap() {
            assert_eq!(fs::read(folder.join(&name)).unwrap(), OLD, "{name:?}");
        }
    }
}

#[test]
fn what_others_wrote_after_an_interruption_stands() {
    let appended = Fixture::holding(b"first\nkey=nld\nlast\nlogged\n");
    appended.leave_journal(OLD, EDITS[0]);
    assert_eq!(appended.host.read_for_edit(&appended.path).unwrap().unwrap(), [OLD, b"logged\n"].concat());

    let mended = Fixture::holding(b"first\nby hand\n");
    mended.leave_journal(OLD, EDITS[0]);
    let read = mended.host.read_for_edit(&mended.path).unwrap().unwrap();
    mended.edit(&read, b"first\nby hand\nmore\n").unwrap();
    assert_eq!(mended.content(), b"first\nby hand\nmore\n");
    assert_eq!(mended.names(), 2, "the journal is kept");
}
