use super::*;
use crate::{MAX_DEPTH, Origin, arbitrary};

fn loaded(text: &str) -> String {
    load(text).unwrap().repr()
}

#[test]
fn scalars_mean_what_they_mean_to_salt() {
    assert_eq!(loaded("[0644, -010, 089, 0x1f, 0b11, 1_000, 12:30]"), "[644, -8, '089', 31, 3, 1000, 750]");
    assert_eq!(loaded("[1e3, 1.0e+3, .5, -.5, 1:30.5, -.inf]"), "['1e3', 1000.0, 0.5, '-.5', 90.5, -inf]");
    assert_eq!(loaded("[yes, Off, y, ~, 'no', 2024-01-02]"), "[True, False, 'y', None, 'no', '2024-01-02']");
    assert_eq!(
        loaded("[-9223372036854775808, 18446744073692774399]"),
        "[-9223372036854775808, '18446744073692774399']"
    );
    assert_eq!(loaded("[!!str 1, !!int '2', !!binary aGk, !!set {a}]"), "['1', 2, b'hi', ['a']]");
}

#[test]
fn merged_keys_come_first_and_yield_to_the_mappings_own() {
    let data = load("a: &a {x: 1, y: 1}\nb: &b {z: 1}\nc: {y: 2, <<: [*a, *b], '<<': 3}").unwrap();
    assert_eq!(data.get("c").unwrap().repr(), "{'z': 1, 'x': 1, 'y': 2, '<<': 3}");
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    assert_eq!(load("\u{feff}a: |\r\n  é\r\n  b\r\nc: 1"), load("a: |\n  é\n  b\nc: 1\n"));
    assert_eq!(loaded("\u{feff}# nothing\r\n"), "None");
}

#[test]
fn keys_and_items_know_their_lines() {
    let data = load_located("a: 1\nb:\n  - x\n\n  - y\n", &|line| Origin { file: "f".into(), line }).unwrap();
    let map = data.as_map().unwrap();
    assert_eq!((map.origin("b").unwrap().line, map.item_origin("b", 1).unwrap().line), (2, 5));
}

#[test]
fn errors_name_the_cause_and_the_line() {
    for (text, line, words) in [
        ("a:\n\tb: 1\n", 2, "tab is used"),
        ("a:\n  b: 1\n\tc: 1\n", 3, "tab is used"),
        ("a: 1\nb: 2\na: 3\n", 3, "conflicting ID 'a'"),
        ("a:\n  - b: echo x: y\n", 2, "contains ': '"),
        ("a:\n  pkg.installed\n    - name: x\n", 3, "lack its ':'"),
        ("a:\n  b:\n    - c\n   - d\n", 4, "not indented like"),
        ("a: 1\nb\nc: 2\n", 2, "needs ': '"),
        ("a: 'open\nb: 2\n", 1, "never closed"),
        ("a: [1, 2\n", 1, "closing bracket"),
        ("a: */5\n", 1, "must be quoted"),
        ("a: %s\n", 1, "starts with '%'"),
        ("a: \"\\d\"\n", 1, "backslash"),
        ("a: \"x\" y\n", 1, "closing quote"),
        ("a: {{ b }}\n", 1, "Jinja"),
        ("a: 1\nb: \x1b\n", 2, "U+001B"),
        ("a: 1\n---\nb: 2\n", 2, "single document"),
        ("a: !!python/object:os.system x\n", 1, "not supported"),
        ("a: &a [*a]\n", 1, "undefined alias"),
    ] {
        let error = load(text).unwrap_err();
        let said = format!("{error} {}", error.hint.as_deref().unwrap_or_default());
        assert!(error.line == line && said.contains(words), "{text:?}: {said}");
    }
    assert_eq!(load("x: 0\na: 1\na: 3").unwrap_err().related, Some(("first set here".into(), 2)));
}

#[test]
fn nesting_and_expansion_are_limited() {
    let nested = |depth, core| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    let refusal = |text: &str| load(text).unwrap_err().message;
    assert!(load(&nested(MAX_DEPTH, "")).is_ok());
    assert!(refusal(&nested(100_000, "")).contains("deeper"));
    assert!(refusal(&format!("- &a {}\n- {}", nested(100, ""), nested(100, "*a"))).contains("deeper"));

    let doubling: String = (1..40).map(|n| format!("- &a{n} {{x: *a{0}, y: *a{0}}}\n", n - 1)).collect();
    assert!(refusal(&format!("- &a0 x\n{doubling}")).contains("aliases expand"));
    assert!(refusal(&format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000))).contains("aliases expand"));
}

#[test]
fn arguments_stay_text_unless_they_are_clearly_data() {
    for text in ["", "a: b", "- a", "echo # not a comment", "1_000", "a\tb", "*", "|", "---", "{{ x }}"] {
        assert_eq!(load_argument(text), text.into());
    }
    let data = ["None", "True", "0644", "'1'", "[a, 1]", "{a: b}"].map(load_argument);
    assert_eq!(format!("{data:?}"), "[None, True, 644, '1', ['a', 1], {'a': 'b'}]");
}

#[test]
fn text_arguments_keep_their_spelling() {
    for text in ["1.10", "0644", "yes", "12:30", "0x1F", "1.0e+3", "+7", "[a]", "{a: 1}"] {
        assert_eq!(respell_argument(text, Spelling::Whole), Some(text.into()));
        assert_eq!(respell_argument(text, Spelling::Ignored), None);
    }
    for text in ["word", "'1.10'", "7", "None", "1e3"] {
        assert_eq!(respell_argument(text, Spelling::Whole), None, "{text}");
    }
    let packages = respell_argument("[{a: 1.10}, 007, {b: ~}]", Spelling::Scalars).unwrap();
    assert_eq!(packages.repr(), "[{'a': '1.10'}, '007', {'b': None}]");
}

#[test]
fn a_false_space_in_the_structure_of_a_file_is_named() {
    let load_file = |text: &str| load_located(text, &|line| crate::Origin { file: "a.sls".into(), line });
    for space in ['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}'] {
        for text in ["a:\n__b: 1", "a:\n  _b: 1", "a:\n  -_b: 1", "a:\n  - _b: 1", "a:\n  b:_1", "a:\n  - b:_1"] {
            let error = load_file(&text.replace('_', &space.to_string())).unwrap_err();
            let said = format!("{error} {:?}", error.hint);
            assert!(error.line == 2 && said.contains(&format!("U+{:04X}", u32::from(space))), "{text}: {said}");
        }
        for text in ["a: 10_km", "a: Note:_b", "a: |\n  _b", "- '_b'", "a: 1 #_b"] {
            assert!(load_file(&text.replace('_', &space.to_string())).is_ok(), "{text}");
        }
        let data = crate::Value::from(vec![format!("{space}a"), format!("a:{space}b")]);
        assert_eq!(load_file(&dump(&data, &Style { allow_unicode: true, ..Style::default() })), Ok(data));
    }
}

#[test]
fn dump_quotes_what_another_reader_would_misread_and_sorts_plain_mappings() {
    let text = "{b: ['089', '0644', 'on', '2024-01-02', '=', '', 1.0e+17], a: 1}";
    let style = Style { flow: Flow::Leaves, ..Style::default() };
    let list = "b: [089, '0644', 'on', '2024-01-02', '=', '', 1.0e+17]\n";
    assert_eq!(dump(&load(text).unwrap(), &style), format!("{list}a: 1\n"));
    assert_eq!(dump(&load_unordered(text).unwrap(), &style), format!("a: 1\n{list}"));
}

#[test]
fn whatever_is_dumped_loads_back_the_same() {
    let mut rng = fastrand::Rng::with_seed(1);
    for flow in [Flow::Never, Flow::Always, Flow::Leaves].repeat(700) {
        let value = arbitrary::value(&mut rng, 3);
        let indent = Some(rng.usize(..12));
        let width = Some(rng.usize(..100));
        let style =
            Style { flow, indent, width, allow_unicode: rng.bool(), explicit_start: rng.bool(), sort: Sort::All };
        let text = dump(&value, &style);
        assert_eq!(load(&text), Ok(value), "{text}");
    }
}

#[test]
fn any_text_gives_a_value_or_an_error_with_a_place() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..10_000 {
        let text = arbitrary::text(&mut rng, 12);
        match load(&text) {
            Ok(value) => assert_eq!(load(&dump(&value, &Style::default())), Ok(value), "{text:?}"),
            Err(error) => assert!((1..=text.lines().count()).contains(&(error.line as usize)), "{text:?}"),
        }
    }
}
