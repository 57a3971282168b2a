use natron_model::PillarRequest;

use super::{compile, inputs};

fn errors(files: &[(&str, &str)]) -> Vec<String> {
    compile(files).unwrap_err().0.iter().map(ToString::to_string).collect()
}

#[test]
fn an_error_has_its_place_source_chain_and_suggestion() {
    let errors = errors(&[
        ("top.sls", "base:\n  'web*':\n    - site\n"),
        ("site.sls", "include:\n  - web\n"),
        ("web.sls", "nginx:\n  pkg.installed: []\n  service.running:\n    - require:\n      - pkg: ngnix\n"),
    ]);
    let expected = "\
salt://web.sls:5: Referenced state does not exist for requisite [require: (pkg: ngnix)] in state [nginx] in SLS [web]
    4 |     - require:
  > 5 |       - pkg: ngnix
  in the SLS 'web'
  included from salt://site.sls:2
  listed for 'web*' in salt://top.sls:3
  hint: did you mean 'nginx'?";
    assert_eq!(errors, [expected]);
}

#[test]
fn independent_errors_come_together_and_their_consequences_do_not() {
    let main = "\
include: [broken, comon, common]
twice: test.nop
colon:
  test.nop:
follower:
  test.nop:
    - require: [in-broken, colon, {sls: comon}, nowhere]
";
    let files = [("main.sls", main), ("broken.sls", "in-broken: [\n"), ("common.sls", "twice: test.nop\n")];
    let errors = compile(&files).unwrap_err().0;
    let places: Vec<_> = errors.iter().map(|error| error.origin.as_ref().unwrap().file.to_string()).collect();
    assert_eq!(places, ["main", "broken", "main", "common", "main"].map(|name| format!("salt://{name}.sls")));
    assert_eq!(errors[2].hint.as_deref(), Some("did you mean 'common'?"));
    assert!(errors[3].to_string().contains("first declared at salt://main.sls:2"), "{}", errors[3]);
    assert!(errors[4].message.contains("(id: nowhere)"), "{}", errors[4]);
}

#[test]
fn a_cycle_lists_its_links_where_they_were_written() {
    let main = "a:\n  test.nop:\n    - watch: [b]\n    - require_in:\n      - test: b\nb: test.nop\n\
                c:\n  test.nop:\n    - require: [c]\n";
    let errors = errors(&[("main.sls", main)]);
    let expected = "\
salt://main.sls:3: the requisites form a cycle: a -> b -> a
  'test: a' (SLS main) waits for 'test: b' (SLS main), by watch at salt://main.sls:3:
  > 3 |     - watch: [b]
  'test: b' (SLS main) waits for 'test: a' (SLS main), by require at salt://main.sls:5:
  > 5 |       - test: b
  in the SLS 'main'";
    assert_eq!(errors[0], expected);
    assert!(errors[1].contains("c -> c"), "{}", errors[1]);
}

#[test]
fn a_cycle_of_whole_sls_names_them() {
    let errors =
        errors(&[("main.sls", "__require__: [db]\na: test.nop"), ("db.sls", "__require__: [main]\nb: test.nop")]);
    assert!(errors[0].contains("(SLS main) waits for 'test: b' (SLS db), by __require__"), "{}", errors[0]);
}

#[test]
fn a_cycle_through_an_sls_without_states_is_one_too() {
    let errors = errors(&[("main.sls", "__require__: [db]\na: test.nop"), ("db.sls", "__require__: [main]")]);
    assert!(errors[0].contains("the SLS 'main' and 'db' form a cycle"), "{}", errors[0]);
}

#[test]
fn an_extended_requisite_is_blamed_on_the_extending_file() {
    let main = "include: [stock]\nextend:\n  a:\n    test:\n      - require:\n        - absent\n";
    let errors = errors(&[("main.sls", main), ("stock.sls", "a:\n  test.nop:\n    - require: []\n")]);
    assert!(errors[0].starts_with("salt://main.sls:6: "), "{}", errors[0]);
}

#[test]
fn pillar_errors_show_the_includes_that_led_there() {
    let files =
        [("top.sls", "base:\n  '*': [app]\n"), ("app.sls", "include: [users]\n"), ("users.sls", "include: [ap]\n")];
    let errors = crate::pillar(&inputs(&files), &PillarRequest::default()).unwrap_err();
    let expected = "\
salt://users.sls:1: No matching sls found for 'ap' in env 'base'
  > 1 | include: [ap]
  included from salt://app.sls:1
  listed for '*' in salt://top.sls:2
  hint: did you mean 'app'?";
    assert_eq!(errors.to_string(), expected);
}

#[test]
fn a_no_break_space_is_named_wherever_it_breaks_a_file() {
    let clean =
        "{% if true %}\napp:\n  test.nop:\n    - name: a\n    - require:\n      - test: b\n{% endif %}\nb: test.nop\n";
    let replaced = clean.match_indices(' ').map(|(at, _)| format!("{}\u{a0}{}", &clean[..at], &clean[at + 1..]));
    let added = clean.match_indices(":\n").skip(1).map(|(at, _)| format!("{}\u{a0}{}", &clean[..at], &clean[at..]));
    let expected = crate::show_chunks(compile(&[("main.sls", clean)]).unwrap(), &|_| false);
    for text in replaced.chain(added) {
        match compile(&[("main.sls", &text)]) {
            Ok(low) => assert_eq!(crate::show_chunks(low, &|_| false), expected, "{text:?}"),
            Err(errors) => assert!(errors.to_string().contains("no-break space (U+00A0)"), "{text:?}: {errors}"),
        }
    }
}

#[test]
fn a_malformed_exclusion_is_an_error() {
    let errors = errors(&[("main.sls", "exclude: [{ids: a}]\na: test.nop\n")]);
    assert!(errors[0].starts_with("salt://main.sls:1: an item of 'exclude' must be"), "{}", errors[0]);
}

#[test]
fn a_host_call_stops_the_compile() {
    let files = [("main.sls", "a: {{ salt['cmd.run']('hostname') }}\n")];
    let inputs = inputs(&files);
    let selection = natron_model::Selection::Sls(vec!["main".to_owned()]);
    assert!(crate::states(&inputs, &natron_model::CompileRequest::new(selection, natron_model::Layer::Low)).is_err());
    assert_eq!(inputs.waiting_for().unwrap().function, "cmd.run");
}

#[test]
fn no_shape_of_data_panics() {
    fn value(rng: &mut fastrand::Rng, depth: usize) -> String {
        const WORDS: &str = "a b main other . '*' '' ~ 1 -9223372036854775808 9223372036854775807 .nan test.nop \
            test sls id include extend exclude names name order require require_in prereq prereq_in use use_in \
            listen listen_in __require__ __chain__ __sls__ '__slot__:state:a.b' key defaults base match";
        let word = |rng: &mut fastrand::Rng| rng.choice(WORDS.split_whitespace().collect::<Vec<_>>()).unwrap();
        match rng.usize(..if depth == 0 { 1 } else { 4 }) {
            0 => word(rng).to_owned(),
            1 => format!("{{{}: {}}}", word(rng), value(rng, depth - 1)),
            _ => format!("[{}]", (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect::<Vec<_>>().join(", ")),
        }
    }
    const ARGUMENTS: [&str; 9] =
        ["names", "order", "require", "require_in", "prereq", "use", "use_in", "listen_in", "x"];
    let mut rng = fastrand::Rng::with_seed(11);
    let mut compiled = 0;
    for _ in 0..400 {
        let mut text = format!(
            "#!yaml\n{}: {}\n",
            rng.choice(["c", "include", "extend", "exclude", "__chain__"]).unwrap(),
            value(&mut rng, 4)
        );
        for id in ["a", "b"] {
            text += &format!("{id}: {{test.nop: [{}: {}]}}\n", rng.choice(ARGUMENTS).unwrap(), value(&mut rng, 3));
        }
        let files = [("top.sls", "#!yaml\nbase: {'*': [main]}"), ("main.sls", &text), ("other.sls", "")];
        compiled += usize::from(compile(&files).is_ok())
            + usize::from(crate::pillar(&inputs(&files), &PillarRequest::default()).is_ok());
    }
    assert!((1..800).contains(&compiled), "{compiled} compiled");
}
