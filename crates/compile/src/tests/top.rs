use natron_model::PillarRequest;

use super::{compile, inputs};

#[test]
fn a_malformed_entry_is_an_error_with_its_place_whomever_it_was_meant_for() {
    for (entry, line, words) in [
        ("'os:Arch':\n    - match:grain", 4, "write 'match: grain'"),
        ("'os:Arch':\n    - match = grain", 4, "write 'match: grain'"),
        ("'os:Arch':\n    - match\n    - grain", 4, "'match' is neither an SLS nor an option"),
        ("'os:Arch':\n    - mach: grain", 4, "did you mean 'match'?"),
        ("'os:Arch':\n    - type: grain", 4, "did you mean 'match'?"),
        ("'os:Arch':\n    - match:", 4, "'match' must name a kind of target"),
        ("'os:Arch':\n    - match: grian", 3, "grian"),
        ("'db*':\n    - [main]", 4, "not a list"),
        ("'db*':\n    - main: [other]", 4, "'main' is neither an option nor an environment"),
        ("'db*':\n    - order: early", 4, "'order' must be a number"),
        ("'db*': main", 3, "must be a list"),
        ("'web*':\n    - dve: main", 4, "'dve' is"),
        ("'G@os:Arch and': [main]", 3, "needs a target before the end"),
        ("'(G@os:Arch or db*)': [main]", 3, "parentheses need spaces"),
        ("'N@nobody': [main]", 3, "nobody"),
        ("'S@10.0.0.1/8': [main]", 3, "host bits"),
        ("'db*': []\ninclude: [more]", 4, "there is no top file 'more'"),
    ] {
        let top = format!("base:\n  '*': [main]\n  {entry}\n");
        let files = [("top.sls", top.as_str()), ("main.sls", "a: test.nop")];
        let pillar = crate::pillar(&inputs(&files), &PillarRequest::default());
        for errors in [compile(&files).unwrap_err(), pillar.unwrap_err()] {
            let said = errors.to_string();
            assert!(said.starts_with(&format!("salt://top.sls:{line}: ")) && said.contains(words), "{entry}: {said}");
        }
    }
}

#[test]
fn an_entry_for_others_may_name_what_this_master_lacks() {
    let top = "base:\n  '*': [main, ~]\n  'db*': [absent, {dev: main}, 'a b']\ninclude: ['tops.*']\n";
    assert_eq!(compile(&[("top.sls", top), ("main.sls", "a: test.nop")]).unwrap().chunks.len(), 1);
}
