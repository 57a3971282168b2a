use std::collections::BTreeMap;
use std::process::Command;

use super::*;

fn named(name: &str) -> Encoding {
    Encoding::named(name).unwrap()
}

fn encoded(name: &str, text: &str) -> Option<Vec<u8>> {
    named(name).encode(text, Unencodable::Strict).ok()
}

#[test]
fn names_have_pythons_meaning() {
    let cases: [(&str, &str, Option<&[u8]>); 16] = [
        ("Latin_1", "é\u{80}", Some(b"\xe9\x80")),
        ("ISO-8859-1", "€", None),
        ("windows-1252", "€", Some(b"\x80")),
        ("cp1252", "\u{81}", None),
        ("ascii", "é", None),
        ("utf-8-sig", "é", Some(b"\xef\xbb\xbf\xc3\xa9")),
        ("UTF16", "a😀", Some(b"\xff\xfea\0\x3d\xd8\0\xde")),
        ("utf-16-le", "a", Some(b"a\0")),
        ("utf-32-be", "a", Some(b"\0\0\0a")),
        ("shift_jis", "\\表\u{301c}", Some(b"\\\x95\x5c\x81\x60")),
        ("shift_jis", "①", None),
        ("big5", "功\u{2022}", Some(b"\xa5\x5c\xa1\x45")),
        ("big5", "€", None),
        ("cp950", "€", Some(b"\xa3\xe1")),
        ("gb2312", "中", Some(b"\xd6\xd0")),
        ("cp932", "①", Some(b"\x87\x40")),
    ];
    for (name, text, bytes) in cases {
        assert_eq!(encoded(name, text).as_deref(), bytes, "{text} in {name}");
    }
    assert!(named("shift_jis").encode_exactly("¥").is_err());
}

#[test]
fn any_content_is_written_back_as_it_was() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (_, encoding) in Encoding::all() {
        for _ in 0..20 {
            let mut content = encoding.encode("a", Unencodable::Strict).unwrap();
            content.extend(std::iter::repeat_with(|| rng.u8(..)).take(64));
            let (text, as_read) = encoding.read(&content).unwrap();
            assert_eq!(as_read.encode_exactly(&text).unwrap(), content, "{}", encoding.name);
        }
    }
}

#[test]
fn a_mark_decides_the_byte_order_or_shows_a_wrong_name() {
    let big_endian = b"\xfe\xff\0a";
    let (text, as_read) = named("utf-16").read(big_endian).unwrap();
    assert_eq!(as_read.encode_exactly(&(text + "b")).unwrap(), b"\xfe\xff\0a\0b");
    for name in ["utf-8", "latin-1", "utf-16-le", "utf-32"] {
        assert!(named(name).read(big_endian).is_err(), "{name}");
    }
    assert!(named("utf-16").read(b"ab").is_err());
    assert!(named("utf-16-le").read(b"a\0b").is_err());
}

/// What Python writes for each character of the basic plane beyond ASCII, in hexadecimal.
fn pythons_table(names: &str) -> BTreeMap<char, String> {
    let script = "import codecs, sys
name, = {codecs.lookup(name).name for name in sys.argv[1:]}
for code in range(0x80, 0x10000):
    if written := chr(code).encode(name, 'ignore'): print(code, written.hex())";
    let output = Command::new("python3").args(["-c", script]).args(names.split(' ')).output().unwrap();
    assert!(output.status.success(), "{names}: {}", String::from_utf8_lossy(&output.stderr));
    let entry = |line: &str| {
        let (code, bytes) = line.split_once(' ').unwrap();
        (char::from_u32(code.parse().unwrap()).unwrap(), bytes.to_owned())
    };
    String::from_utf8(output.stdout).unwrap().lines().map(entry).collect()
}

/// Where Natron differs from Python: it refuses some rare characters, or writes another valid spelling.
fn is_known_difference(name: &str, character: char, ours: &str, pythons: &str) -> bool {
    let is_private = ('\u{e000}'..='\u{f8ff}').contains(&character);
    match name {
        // IBM's additions are there twice, and Natron writes the copy that Windows does.
        "cp932" => (ours >= "fa" && pythons >= "ed") || (is_private && ours.is_empty()),
        // Kana, Cyrillic and numerals, which vendors put in different places.
        "big5" | "cp950" => ours.is_empty() && ("c6a1"..="c7fc").contains(&pythons),
        // JIS X 0212.
        "euc_jp" => ours.is_empty() && pythons.starts_with("8f"),
        // Syllables that Python spells out letter by letter.
        "euc_kr" => ours.is_empty() && pythons.starts_with("a4d4"),
        // Python has the standard's edition of 2000, and Natron that of 2022.
        "gb18030" => is_private || matches!(character, '\u{1e3f}' | '\u{9fb4}'..='\u{9fbb}' | '\u{fe10}'..='\u{fe19}'),
        _ => false,
    }
}

#[test]
#[ignore = "needs python3"]
fn code_pages_agree_with_python() {
    let mut differences = Vec::new();
    for (names, page) in &code_page::ALL {
        let name = names.split(' ').next().unwrap();
        let table = pythons_table(names);
        for character in '\u{80}'..='\u{ffff}' {
            let mut bytes = Vec::new();
            page.encode(character, &mut bytes);
            let ours: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            let pythons = table.get(&character).map_or("", String::as_str);
            let agrees = ours == pythons || is_known_difference(name, character, &ours, pythons);
            if !agrees {
                differences.push(format!("{character:?} in {name} is '{ours}', and in Python '{pythons}'"));
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
