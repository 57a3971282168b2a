use natron_model::PillarRequest;

use super::{compile, inputs};

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..count).map(item).collect::<Vec<_>>().join(", "))
}

fn states(count: usize, arguments: &str) -> String {
    (0..count).map(|at| format!("s{at}:\n  test.nop:\n    - {arguments}\n")).collect()
}

#[test]
fn data_that_multiplies_is_refused_by_the_limit() {
    let names = list(20_000, |at| format!("n{at}"));
    let large = format!("large:\n  test.nop:\n    - data: {names}\n");
    let repeated = list(20_000, |_| "{data: 1}".to_owned());
    let long_text = "x".repeat(1 << 20);
    let other = (0..2_000).map(|at| format!("other{at}: test.nop\n")).collect::<String>();
    for (main, words) in [
        (format!("{large}    - names: {names}\n"), "the 'names' of the state 'large'"),
        (format!("a:\n  test.nop:\n    - text: {long_text}\n    - names: {names}\n"), "the 'names' of the state 'a'"),
        (format!("a:\n  test.nop:\n    - names: {names}\n    - use: [large]\n{large}"), "the 'names' of the state 'a'"),
        (large.clone() + &states(2_000, "use: [large]"), "'use' of the state"),
        (format!("include: [other]\n{large}    - use_in: [sls: other]\n"), "'use_in' of the state 'large'"),
        (format!("include: [other]\n{}", states(2_000, "require_in: [sls: other]")), "'require_in' of the state"),
        (format!("a:\n  test.nop: {repeated}\nextend:\n  a:\n    test: [data: {names}]\n"), "'extend'"),
        (format!("__data: {{list: &all {names}}}\n{}", states(2_000, "data: *all")), "aliases expand"),
    ] {
        let errors = compile(&[("main.sls", format!("#!yaml\n{main}")), ("other.sls", other.clone())]).unwrap_err().0;
        let said = &errors[0].message;
        assert!(errors.len() == 1 && said.contains(words) && said.contains("the limit of"), "{words}: {said}");
    }
}

#[test]
fn aliases_count_across_files() {
    let doubling: String = (1..17).map(|n| format!("  a{n}: &a{n} {{x: *a{0}, y: *a{0}}}\n", n - 1)).collect();
    let text = format!("#!yaml\n__data:\n  a0: &a0 x\n{doubling}");
    let mut files: Vec<_> = (0..20).map(|at| (format!("part{at}.sls"), text.clone())).collect();
    files.push(("top.sls".to_owned(), "base: {'*': ['part*']}".to_owned()));
    let pillar = crate::pillar(&inputs(&files), &PillarRequest::default());
    for errors in [compile(&files).unwrap_err(), pillar.unwrap_err()] {
        assert!(errors.to_string().contains("the data of this compile passes the limit"), "{errors}");
    }
}

#[test]
fn a_pillar_file_that_includes_itself_with_new_defaults_ends() {
    let counter =
        "{% set n = n | default(0) %}\ninclude: [{count: {key: inner, defaults: {n: {{ n + 1 }}}}}]\nn: {{ n }}";
    let files = [("top.sls", "base: {'*': [count]}"), ("count.sls", counter)];
    let pillar = crate::pillar(&inputs(&files), &PillarRequest::default()).unwrap();
    assert_eq!(natron_value::Value::from(pillar).repr(), "{'inner': {'n': 0}, 'n': 0}");
}
