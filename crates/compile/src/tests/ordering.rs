use natron_inputs::Compiled;
use natron_model::{CompileRequest, Layer, LowState, RequisiteKind, Selection};

use super::{compile, ids, inputs, targets};

/// States whose number is an order that satisfies every requisite, declared in another.
fn random_states(rng: &mut fastrand::Rng, count: usize) -> (String, Vec<(usize, usize)>) {
    const BACKWARDS: [&str; 6] = ["require", "watch", "onchanges", "onfail", "require_any", "onfail_all"];
    const FORWARDS: [&str; 3] = ["require_in", "watch_in", "onchanges_in"];
    let mut states = Vec::new();
    let mut pairs = Vec::new();
    for own in 0..count {
        let mut arguments = vec![format!("order: {}", rng.choice(["first", "last", "-2", "7", "~"]).unwrap())];
        match rng.usize(..5) {
            0 if own >= 10 => {
                let tens = rng.usize(..own / 10);
                arguments.push(format!("{}: [test: 's{tens}?']", rng.choice(BACKWARDS).unwrap()));
                pairs.extend((0..10).map(|ones| (tens * 10 + ones, own)));
            }
            1 if own > 0 => {
                let earlier = rng.usize(..own);
                arguments.push(format!("{}: [s{earlier:02}]", rng.choice(BACKWARDS).unwrap()));
                pairs.push((earlier, own));
            }
            2 if own + 2 < count => {
                let later = rng.usize(own + 2..count);
                arguments.push(format!("{}: [test: s{later:02}]", rng.choice(FORWARDS).unwrap()));
                pairs.push((own, later));
            }
            _ => arguments.push(format!("names: [b{own}, a{own}]")),
        }
        states.push(format!("s{own:02}: {{test.nop: [{}]}}\n", arguments.join(", ")));
    }
    rng.shuffle(&mut states);
    (states.concat(), pairs)
}

#[test]
fn every_requisite_precedes_its_dependant() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        let (text, pairs) = random_states(&mut rng, 60);
        let low = compile(&[("main.sls", &text)]).unwrap();
        let ids = ids(&low);
        for (first, second) in pairs {
            let first = format!("s{first:02}");
            let second = format!("s{second:02}");
            let end = ids.iter().rposition(|id| *id == first);
            let start = ids.iter().position(|id| *id == second);
            assert!(end.unwrap() < start.unwrap(), "{first} before {second} in\n{text}");
            assert!(targets(&low, &second).contains(&first.as_str()), "{second} names {first} in\n{text}");
        }
    }
}

#[test]
fn a_prereq_runs_after_what_its_target_needs_and_before_the_target() {
    let main = "drain: {test.nop: [prereq: [deploy]]}\ndeploy: {test.nop: [require: [build]]}\nbuild: test.nop";
    let low = compile(&[("main.sls", main)]).unwrap();
    assert_eq!(ids(&low), ["build", "drain", "deploy"]);
    let kinds: Vec<_> = low.chunks.iter().flat_map(|chunk| &chunk.requisites).map(|each| each.kind).collect();
    assert_eq!(kinds, [RequisiteKind::Prereq, RequisiteKind::Require, RequisiteKind::Prerequired]);
}

#[test]
fn only_the_included_states_that_would_close_a_cycle_are_left_out() {
    let low = compile(&[
        ("main.sls", "include: [service, repo]\nconfig: test.nop"),
        ("service.sls", "service: {test.nop: [require: [sls: main]]}\ncheck: {test.nop: [require: [service]]}"),
        ("repo.sls", "repo: test.nop"),
    ]);
    assert_eq!(targets(&low.unwrap(), "service"), ["repo", "config"]);
}

#[test]
fn an_sls_of_includes_that_others_loaded_first_still_orders() {
    let low = compile(&[
        ("main.sls", "include: [real, bundle]\nuser: {test.nop: [order: 1, require: [sls: bundle]]}"),
        ("bundle.sls", "include: [real]"),
        ("real.sls", "real: test.nop"),
    ]);
    assert_eq!(targets(&low.unwrap(), "user"), ["real"]);
}

#[test]
fn a_chain_gives_shared_files_to_the_first_link_that_needs_them() {
    let low = compile(&[
        ("main.sls", "include: [b]\n__chain__: [a, b]"),
        ("a.sls", "__require__: [shared]\ninclude: [b]\na: test.nop"),
        ("b.sls", "include: [shared, part]\nb: test.nop"),
        ("shared.sls", "shared: test.nop"),
        ("part.sls", "part: test.nop"),
    ]);
    assert_eq!(ids(&low.unwrap()), ["shared", "a", "part", "b"]);
}

#[test]
fn a_slot_requires_its_state_unless_another_requisite_names_it() {
    let main = "\
reader: {test.nop: [lines: ['__slot__:state:/etc/a.conf.changes.diff ~ x']]}
rescue: {test.nop: [name: '__slot__:state:/etc/a.conf.comment', onfail: [/etc/a.conf]]}
/etc/a: test.nop
/etc/a.conf: test.nop";
    let low = compile(&[("main.sls", main)]).unwrap();
    assert_eq!([targets(&low, "reader"), targets(&low, "rescue")], [["/etc/a.conf"]; 2]);
}

#[test]
fn one_id_brings_what_it_needs_and_nothing_else() {
    let main = "a: test.nop\nb: test.nop\nc: {test.nop: [require: [b], listen: [a]]}\nd: {test.nop: [require: [c]]}";
    let mut request = CompileRequest::new(Selection::Sls(vec!["main".to_owned()]), Layer::Low);
    request.only_ids = vec!["c".to_owned()];
    let Ok(Compiled::Low(low)) = crate::states(&inputs(&[("main.sls", main)]), &request) else { panic!() };
    assert_eq!((ids(&low), targets(&low, "c")), (vec!["b", "c"], vec!["b"]));
}

#[test]
fn the_layer_as_written_leaves_out_what_states_say_about_each_other() {
    let main = "exclude: [id: a]\nextend: {a: {test: [x: 1]}}\na: test.nop\nb: {test.nop: [require_in: [a]]}";
    let request = CompileRequest::new(Selection::Sls(vec!["main".to_owned()]), Layer::LowAsWritten);
    let Ok(Compiled::Low(low)) = crate::states(&inputs(&[("main.sls", main)]), &request) else { panic!() };
    assert_eq!((ids(&low), low.chunks[0].args.get("x")), (vec!["a", "b"], None));
}

#[test]
fn chunks_know_where_they_and_their_arguments_were_written() {
    let main = "include: [stock]\nextend:\n  a:\n    test:\n      - mode: 2\n";
    let stock = "a:\n  test.nop:\n    - name: x\n    - mode: 1\n";
    let low = compile(&[("main.sls", main), ("stock.sls", stock)]).unwrap();
    let places = ["name", "mode", "other"].map(|key| low.chunks[0].origin_of(key).unwrap().to_string());
    assert_eq!(places, ["salt://stock.sls:3", "salt://main.sls:5", "salt://stock.sls:1"]);
}

fn edge_count(low: &LowState) -> usize {
    low.groups.iter().map(Vec::len).chain(low.chunks.iter().map(|chunk| chunk.requisites.len())).sum()
}

#[test]
fn long_chains_of_files_need_no_stack_and_few_edges() {
    const COUNT: usize = 3000;
    for (link, most) in
        [("__require__: [NEXT]\nID: test.nop", 3), ("include: [NEXT]\nID: {test.nop: [require: [sls: NEXT]]}", 12)]
    {
        let file = |at: usize| link.replace("NEXT", &format!("f{}", at + 1)).replace("ID", &format!("s{at}"));
        let mut files: Vec<_> = (0..COUNT).map(|at| (format!("f{at}.sls"), format!("#!yaml\n{}", file(at)))).collect();
        files.extend([(format!("f{COUNT}.sls"), String::new()), ("main.sls".into(), "include: [f0]".into())]);
        let low = compile(&files).unwrap();
        assert!(low.chunks.iter().rev().enumerate().all(|(at, chunk)| chunk.id == format!("s{at}")));
        assert!(edge_count(&low) < most * COUNT, "{} edges", edge_count(&low));
    }
}

#[test]
fn all_who_name_one_glob_share_its_group() {
    let pair = |at| format!("a{at}: test.nop\nb{at}: {{test.nop: [require: [test: 'a*']]}}\n");
    let low = compile(&[("main.sls", (0..200).map(pair).collect::<String>())]).unwrap();
    assert_eq!(edge_count(&low), 400);
}
