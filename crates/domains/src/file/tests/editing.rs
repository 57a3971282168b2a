//! Every state that edits a file, on random files with mixed encodings, line endings and final newlines.
//!
//! All that a state is meant to add, change or remove holds the word `meant`. Any other line must keep its bytes.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use natron_host::Host;
use natron_host::accounts::current_uid;
use natron_model::{Chunk, Verdict};

use crate::testing::{Fate, TestMinion, chunk, pick, run};

/// How a file is written. The test does its own encoding, so that it does not rest on the code that it checks.
struct Charset {
    /// The `encoding` argument.
    name: Option<&'static str>,
    mark: &'static [u8],
    /// The bytes before and after each ASCII byte.
    padding: (&'static [u8], &'static [u8]),
    /// Text beyond ASCII, and its bytes.
    word: (&'static str, &'static [u8]),
    /// Bytes that are no character, or an unusual spelling of one.
    stray: &'static [u8],
}

const UTF8: Charset =
    Charset {
        name: None, mark: b"", padding: (b"", b""), word: ("ü€", "ü€".as_bytes()), stray: b"caf\xe9 \xe2\x82"
    };
const UTF16: Charset = Charset {
    name: Some("utf-16"),
    mark: b"\xff\xfe",
    padding: (b"", b"\0"),
    word: ("ü", b"\xfc\0"),
    stray: b"\0\xd8",
};
const CHARSETS: [Charset; 9] = [
    UTF8,
    Charset { mark: b"\xef\xbb\xbf", ..UTF8 },
    Charset { name: Some("utf-8-sig"), mark: b"\xef\xbb\xbf", ..UTF8 },
    Charset { name: Some("latin-1"), word: ("ü", b"\xfc"), stray: b"\x85\xa0", ..UTF8 },
    Charset { name: Some("cp1252"), word: ("ü€", b"\xfc\x80"), stray: b"\x81", ..UTF8 },
    Charset { name: Some("shift_jis"), word: ("表", b"\x95\x5c"), stray: b"\x87\x40\xed\x40\xff", ..UTF8 },
    UTF16,
    Charset { name: Some("utf-16-le"), mark: b"", ..UTF16 },
    Charset { mark: b"\xfe\xff", padding: (b"\0", b""), word: ("ü", b"\0\xfc"), stray: b"\xdc\0", ..UTF16 },
];

impl Charset {
    /// `@` stands for the word, and `%` for the stray bytes.
    fn encode(&self, text: &str) -> Vec<u8> {
        let (before, after) = self.padding;
        let bytes_of = |byte| match byte {
            b'@' => self.word.1.to_vec(),
            b'%' => self.stray.to_vec(),
            _ => [before, &[byte], after].concat(),
        };
        text.bytes().flat_map(bytes_of).collect()
    }

    fn is_wide(&self) -> bool {
        self.encode("a").len() > 1
    }

    /// The lines with their endings.
    fn lines(&self, content: &[u8]) -> Vec<Vec<u8>> {
        let newline = self.encode("\n");
        let units: Vec<&[u8]> =
            content.strip_prefix(self.mark).expect("the mark stays").chunks(newline.len()).collect();
        units.split_inclusive(|unit| *unit == newline).map(<[&[u8]]>::concat).collect()
    }

    fn holds(&self, content: &[u8], text: &str) -> bool {
        let wanted = self.encode(text);
        content.windows(wanted.len()).any(|window| window == wanted)
    }
}

struct EditCase {
    function: &'static str,
    /// `FILE` stands for the path, and `USER` for the current user.
    arguments: &'static str,
    /// The lines that the file has, in this order, among the bystanders.
    lines: &'static [&'static str],
    /// Text that it has afterwards. With a leading `!`, text that it lacks.
    result: &'static str,
}

const fn case(
    function: &'static str,
    arguments: &'static str,
    lines: &'static [&'static str],
    result: &'static str,
) -> EditCase {
    EditCase { function, arguments, lines, result }
}

const SETTINGS: &[&str] = &["other=@ ", "meant=old@", "\tlast = %"];
const INI: &[&str] = &["[a] ; @", "meant=old@", "\tother=%", "[meant]", "meant2=1", "", "[b]", "k  =  1"];
const HOSTS: &[&str] = &["10.0.0.1  other # %", "10.0.0.2 meant # %", "::1\tlast"];
const FSTAB: &[&str] = &["/dev/a  /% xfs defaults 0 0", "tmpfs /meant tmpfs ro 0 0", "none\t/b tmpfs rw"];
const KEYS: &[&str] = &["ssh-rsa AAAA  %", "ssh-rsa BBBB meant", "no-pty ssh-rsa CCCC @"];
const KNOWN_HOSTS: &[&str] = &["other ssh-rsa AAAA %", "meant ssh-rsa BBBB", "last  ssh-rsa CCCC"];

const CASES: [EditCase; 28] = [
    case("file.append", "text: meant@", &["other"], "meant@"),
    case("file.prepend", "text: meant@", &["other"], "meant@"),
    case("file.replace", "pattern: ^meant=old@$, repl: meant=new@, backup: false", SETTINGS, "meant=new@"),
    case("file.replace", "pattern: '^meant=.*\\n', repl: '', backup: false", SETTINGS, "!meant"),
    case("file.replace", "pattern: ^meant@, repl: meant@, append_if_not_found: true", &["other"], "meant@"),
    case("file.line", "mode: replace, match: meant=, content: meant=new@", SETTINGS, "meant=new@"),
    case("file.line", "mode: ensure, after: ^other, content: meant@", &["other "], "meant@"),
    case("file.line", "mode: insert, location: end, content: meant@", &["other "], "meant@"),
    case("file.line", "mode: delete, match: meant=old@", SETTINGS, "!meant"),
    case(
        "file.blockreplace",
        "marker_start: <meant, marker_end: meant>, content: meant@, append_if_not_found: true",
        &["other"],
        "meant@",
    ),
    case(
        "file.blockreplace",
        "marker_start: from, marker_end: until, content: meant@",
        &["from%", "until %"],
        "meant@",
    ),
    case("file.comment", "regex: ^meant=old@", SETTINGS, "#meant=old@"),
    case("file.uncomment", "regex: meant=@", &["#meant=@"], "!#meant"),
    case("file.keyvalue", "key: meant, value: new@", SETTINGS, "meant=new@"),
    case("file.keyvalue", "key: meant, value: new@, append_if_not_found: true", &["other"], "meant=new@"),
    case("ini.options_present", "sections: {a: {meant: new@}}", INI, "meant = new@"),
    case("ini.options_present", "sections: {meant1: 1, b: {meant: new@}, meant3: {meant: 1}}", INI, "meant = new@"),
    case("ini.options_absent", "sections: {a: [meant]}", INI, "!old@"),
    case("ini.sections_present", "sections: [meant@]", INI, "[meant@]"),
    case("ini.sections_absent", "sections: [meant]", INI, "!meant2"),
    case("host.present", "name: meant2, ip: [10.0.0.2, 10.0.0.3]", HOSTS, "meant meant2"),
    case("host.absent", "name: meant, ip: 10.0.0.2", HOSTS, "!meant"),
    case(
        "mount.fstab_present",
        "name: tmpfs, fs_file: /meant, fs_vfstype: tmpfs, fs_mntops: rw, mount: false, config: FILE",
        FSTAB,
        "tmpfs\trw",
    ),
    case("mount.fstab_absent", "name: tmpfs, fs_file: /meant, config: FILE", FSTAB, "!meant"),
    case("ssh_auth.present", "name: DDDD, comment: meant@, user: USER, config: FILE", KEYS, "DDDD meant@"),
    case("ssh_auth.absent", "name: BBBB, user: USER, config: FILE", KEYS, "!meant"),
    case(
        "ssh_known_hosts.present",
        "name: meant, key: DDDD, enc: ssh-rsa, hash_known_hosts: false, config: FILE",
        KNOWN_HOSTS,
        "meant ssh-rsa DDDD",
    ),
    case("ssh_known_hosts.absent", "name: meant, config: FILE", KNOWN_HOSTS, "!meant"),
];

impl EditCase {
    fn takes_encoding(&self) -> bool {
        self.function == "file.replace" || self.function.starts_with("ini.")
    }

    fn random_content(&self, rng: &mut Rng, charset: &Charset) -> Vec<u8> {
        let mut lines = Vec::new();
        for (index, line) in self.lines.iter().enumerate() {
            lines.push(*line);
            // What follows these is a part of what the state replaces or removes.
            let is_inside = line.starts_with("from") || (self.lines == INI && (3..6).contains(&index));
            let count = if is_inside { 0 } else { rng.usize(..3) };
            lines.extend((0..count).map(|_| pick(rng, &["# %", "#@\x0c@ ", "#", "# trailing \t"])));
        }
        let endings = pick(rng, &[["\n", "\n"], ["\r\n", "\r\n"], ["\n", "\r\n"]]);
        let mut text: String = lines.into_iter().flat_map(|line| [line, pick(rng, &endings)]).collect();
        if rng.bool() {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
        [charset.mark, &charset.encode(&text)].concat()
    }

    fn chunk(&self, path: &Path, charset: &Charset) -> Chunk {
        let user = Host::new().user_by_id(current_uid()).unwrap();
        let arguments = self.arguments.replace('@', charset.word.0).replace("USER", &user.name);
        let mut chunk = chunk(0, self.function, path, &arguments.replace("FILE", path.to_str().unwrap()));
        if let Some(name) = charset.name.filter(|_| self.takes_encoding()) {
            chunk.args.insert("encoding", name);
        }
        if let Some(name) = chunk.args.remove("name") {
            chunk.name = name;
        }
        chunk
    }
}

/// Checks that the lines which were not meant are the same bytes. A last line may gain an ending if it is last no more.
fn assert_bystanders_stay(charset: &Charset, old: &[u8], new: &[u8], context: &str) {
    let blank_lines = ["\n", "\r\n"].map(|ending| charset.encode(ending));
    let is_bystander = |line: &Vec<u8>| !charset.holds(line, "meant") && !blank_lines.contains(line);
    let old: Vec<_> = charset.lines(old).into_iter().filter(is_bystander).collect();
    let all_new = charset.lines(new);
    let new: Vec<_> = all_new.iter().enumerate().filter(|(_, line)| is_bystander(line)).collect();
    assert_eq!(old.len(), new.len(), "{context}");
    for (old, (index, new)) in old.iter().zip(new) {
        let gained_ending = blank_lines.iter().any(|ending| [&old[..], ending].concat() == *new);
        let is_followed = index + 1 < all_new.len();
        assert!(old == new || (gained_ending && is_followed && !old.ends_with(&blank_lines[0])), "{context}");
    }
}

#[test]
fn an_edit_is_made_once_and_keeps_every_other_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("hosts.file", path.as_path());
    for seed in 0..CASES.len() * 16 {
        let rng = &mut Rng::with_seed(seed as u64);
        let case = &CASES[seed % CASES.len()];
        // Without an `encoding` a state writes UTF-8, and must refuse what that would garble.
        let fits = |charset: &&Charset| case.takes_encoding() || charset.name.is_none() || charset.is_wide();
        let charset = pick(rng, &CHARSETS.iter().filter(fits).collect::<Vec<_>>());
        let follows_mark = case.function == "file.blockreplace" && !charset.mark.is_empty();
        let is_refused = charset.is_wide() && !case.takes_encoding() && !follows_mark;
        let old = case.random_content(rng, charset);
        fs::write(&path, &old).unwrap();
        let inode = Host::new().stat(&path).unwrap().unwrap().inode;
        let chunks = [case.chunk(&path, charset)];

        let first = run(&minion, &chunks, false).remove(0);
        let new = fs::read(&path).unwrap();
        let context =
            format!("seed {seed}, {}:\n{}\n{}\n{first:?}", case.function, old.escape_ascii(), new.escape_ascii());
        if is_refused {
            assert!(first.verdict == Verdict::Failed && new == old, "{context}");
            continue;
        }
        assert_eq!(Fate::actual(&first), Fate::Changes, "{context}");
        let unwanted = case.result.strip_prefix('!');
        assert_eq!(charset.holds(&new, unwanted.unwrap_or(case.result)), unwanted.is_none(), "{context}");
        assert_bystanders_stay(charset, &old, &new, &context);
        assert_eq!(Host::new().stat(&path).unwrap().unwrap().inode, inode, "{context}");
        assert!(!format!("{first:?}").contains("\\u{10ff"), "a stand-in for a stray byte is shown: {context}");

        let second = run(&minion, &chunks, false).remove(0);
        assert_eq!(Fate::actual(&second), Fate::Rests, "{context}\n{second:?}");
        assert_eq!(fs::read(&path).unwrap(), new, "{context}");
    }
}
