//! What the snapshots of the programs' output do not reach: merging options, and chains through `prereq`.

use natron_inputs::Compiled;
use natron_model::plan::{Reason, RunOrder};
use natron_model::provenance::{Effect, Question};
use natron_model::{CompileRequest, Layer, PillarRequest, Selection};
use natron_value::{Map, map};

use super::{inputs, inputs_with};
use crate::explain;

/// The effect and the file of each source of `key`, when `b` comes after `a` and includes `c`.
fn sources(opts: Map, key: &str, [a, b, c]: [&str; 3]) -> Vec<(Effect, String)> {
    let b = format!("include: [c]\n{b}");
    let files = [("top.sls", "base: {'*': [a, b]}"), ("a.sls", a), ("b.sls", &b), ("c.sls", c)];
    let question = Question { key: key.into(), delimiter: ":".into(), secret_keys: Vec::new() };
    let (answer, _) = explain::pillar(&inputs_with(&files, opts), &PillarRequest::default(), &question).unwrap();
    let sources = answer.settings.iter().flat_map(|setting| &setting.sources);
    let stem = |file: &str| file.trim_end_matches(".sls").rsplit('/').next().unwrap().to_owned();
    sources.map(|source| (source.effect, stem(&source.place.as_ref().unwrap().file))).collect()
}

#[test]
fn sources_follow_the_merging_options() {
    use Effect::*;
    let expect = |opts, key, files, expected: &[(Effect, &str)]| {
        let expected: Vec<_> = expected.iter().map(|(effect, file)| (*effect, file.to_string())).collect();
        assert_eq!(sources(opts, key, files), expected);
    };
    let same = ["k: 1"; 3];
    let lists = ["k: [x]", "k: [y]", "k: [x, z]"];
    expect(map! {}, "k", same, &[(Wins, "b"), (Overridden, "c"), (Overridden, "a")]);
    let includes_win = map! { "pillar_includes_override_sls" => true };
    expect(includes_win, "k", same, &[(Wins, "c"), (Overridden, "b"), (Overridden, "a")]);
    expect(map! {}, "k:0", lists, &[(Wins, "b"), (Overridden, "c"), (Overridden, "a")]);
    expect(map! { "pillar_merge_lists" => true }, "k", lists, &[(Merged, "b"), (Merged, "c"), (Merged, "a")]);
    let overwrite = map! { "pillar_source_merging_strategy" => "overwrite" };
    expect(overwrite, "k:x", ["k: {x: 1}", "k: {y: 2}", ""], &[(Removes, "b"), (Overridden, "a")]);
}

fn plan(text: &str) -> RunOrder {
    let request = CompileRequest::new(Selection::Sls(vec!["main".to_owned()]), Layer::Plan);
    match crate::states(&inputs(&[("main.sls", text)]), &request).unwrap() {
        Compiled::Plan(plan) => plan,
        other => panic!("asked for a plan, got {other:?}"),
    }
}

#[test]
fn a_chain_passes_through_a_dry_run_but_not_through_listen() {
    let plan = plan(
        "drain: {test.nop: [prereq: [deploy]]}\ndeploy: {test.nop: [require: [fetch]]}\nfetch: test.nop\n\
         notify: {test.nop: [listen: [test: fetch]]}\nwarn: {test.nop: [prereq: [deploy]]}",
    );
    let why = explain::why_order(&plan, "drain", "fetch").unwrap();
    let links: Vec<_> = why.chain.iter().map(|wait| format!("{} < {}", wait.target.id, wait.step.id)).collect();
    assert_eq!(links, ["fetch < deploy", "deploy < drain"]);
    for (one, other) in [("notify", "fetch"), ("drain", "warn")] {
        assert_ne!(explain::why_order(&plan, one, other).unwrap().reason, Reason::Requisites);
    }
}
