//! Rendering later files on other cores gives what rendering each in its turn would.

use super::{compile, ids};

const FILES: usize = 60;

/// `main` includes the files in the order of their numbers. The IDs of all their states.
fn ids_of(sls: impl Fn(usize) -> String) -> Vec<String> {
    let names: Vec<_> = (0..FILES).map(|number| format!("s{number}")).collect();
    let mut files: Vec<_> = (0..FILES).map(|number| (format!("s{number}.sls"), sls(number))).collect();
    files.push(("main.sls".to_owned(), format!("include: [{}]", names.join(", "))));
    ids(&compile(&files).unwrap()).into_iter().map(str::to_owned).collect()
}

#[test]
fn a_file_sees_what_the_files_before_it_wrote_and_no_more() {
    // The first file is slow, so that the others are tried before their turn.
    let delay = |number| if number == 0 { "{% for n in range(20000) %}{% endfor %}" } else { "" };
    for scope in ["pillar", "grains", "opts"] {
        for writer in [0, FILES / 2, FILES - 1] {
            let sls = |number| {
                let write = format!("{{% do {scope}.update(mark='after') %}}");
                let write = if number == writer { write.as_str() } else { "" };
                format!("{}{write}s{number}-{{{{ {scope}.get('mark', 'before') }}}}: test.nop", delay(number))
            };
            let expected = |number| format!("s{number}-{}", if number < writer { "before" } else { "after" });
            assert_eq!(ids_of(sls), Vec::from_iter((0..FILES).map(expected)), "{scope}, written by {writer}");
        }
    }
}

#[test]
fn random_values_are_drawn_in_the_order_of_the_files() {
    let draw = "r{{ range(100000) | random }}";
    let in_one_file: String = (0..FILES).map(|number| format!("s{number}-{draw}: test.nop\n")).collect();
    let in_one_file = compile(&[("main.sls", in_one_file)]).unwrap();
    assert_eq!(ids_of(|number| format!("s{number}-{draw}: test.nop")), ids(&in_one_file));
}
