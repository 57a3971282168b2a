//! Makes the pages under `docs/reference` from the argument declarations, and checks that they are current.

mod salt_modules;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use natron_model::{ParameterKind, Signature};

const UPDATE: &str = "NATRON_UPDATE_REFERENCE";

fn page(title: &str, signatures: impl IntoIterator<Item = (&'static str, &'static Signature)>) -> String {
    let mut modules: BTreeMap<&str, BTreeMap<&str, &Signature>> = BTreeMap::new();
    for (name, signature) in signatures {
        modules.entry(name.split('.').next().unwrap()).or_default().insert(name, signature);
    }
    let links: Vec<_> = modules.keys().map(|module| format!("[{module}](#{module})")).collect();
    let mut text = format!(
        "# {title}\n\nGenerated from the argument declarations by `{UPDATE}=1 cargo test -p natron-cli reference`.\n\
         Arguments stand in positional order. One that is listed as not supported fails by name.\n\n{}\n",
        links.join(" · ")
    );
    for (module, functions) in modules {
        write!(text, "\n## {module}\n").unwrap();
        for (name, signature) in functions {
            write!(text, "\n### `{name}`\n\n").unwrap();
            if name == signature.name() {
                describe(&mut text, signature);
            } else {
                writeln!(text, "The same as `{}`.", signature.name()).unwrap();
            }
        }
    }
    text
}

fn describe(text: &mut String, signature: &Signature) {
    assert!(!signature.doc.is_empty(), "{} has no documentation", signature.name());
    signature.doc.lines().for_each(|line| writeln!(text, "{}", line.trim_start()).unwrap());
    let supported: Vec<_> = signature.parameters().iter().filter(|p| p.kind != ParameterKind::Unsupported).collect();
    if !supported.is_empty() {
        text.push_str("\n| Argument | Takes | Meaning |\n|---|---|---|\n");
    }
    for parameter in supported {
        let cells = [parameter.terms(), parameter.summary()].map(|cell| cell.replace('|', "\\|"));
        writeln!(text, "| `{}` | {} |", parameter.label(), cells.join(" | ")).unwrap();
    }
    if !signature.lacking().is_empty() {
        writeln!(text, "\nNot supported: `{}`.", signature.lacking().join("`, `")).unwrap();
    }
}

#[test]
fn reference_pages_are_current() {
    for (file, text) in [
        ("states.md", page("State functions", natron_domains::library().states())),
        ("functions.md", page("Execution functions", natron_minion::documented_signatures())),
        ("runners.md", page("Runners", natron_master::runner_signatures())),
        ("modules.md", salt_modules::page()),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(file);
        if std::env::var_os(UPDATE).is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).is_ok_and(|written| written == text);
        assert!(is_current, "docs/reference/{file} is out of date; run this test with {UPDATE}=1");
    }
}
