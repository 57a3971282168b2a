use natron_value::{json, map, yaml};

use super::*;

fn show(outputter: Outputter, data: &str) -> String {
    format(outputter, &yaml::load(data).unwrap(), &Options::default())
}

const RUN: &str = r"
web1:
  cmd_|-migrate_|-exit 3_|-run:
    {result: false, comment: 'Ran', changes: {retcode: 3}, __run_num__: 1, start_time: 'ten', duration: 1500.5}
  test_|-first_|-first_|-nop:
    {result: true, comment: 'Fine', changes: {}, __run_num__: 0, warnings: [careful]}
";

#[test]
fn nested_is_a_sorted_tree() {
    let expected = "\
web1:
    ----------
    a:
        None
    b:
        - two
          lines
        |_
          ----------
          9:
              True
          10:
";
    assert_eq!(show(Outputter::Nested, r#"web1: {b: ["two\nlines", {10: '', 9: true}], a: ~}"#), expected);
}

#[test]
fn a_warning_follows_its_state_in_every_form() {
    let terse = Options { state_output: StateOutput::from_name("terse").unwrap(), ..Options::default() };
    for options in [Options { state_verbose: false, ..Options::default() }, terse] {
        let text = format(Outputter::Highstate, &yaml::load(RUN).unwrap(), &options);
        let places = ["first", "Warnings: careful", "exit 3"].map(|words| text.find(words));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
    }
}

#[test]
fn highstate_lists_states_in_the_order_they_ran() {
    let expected = "\
web1:
----------
          ID: first
    Function: test.nop
      Result: True
     Comment: Fine
     Changes:   \n    Warnings: careful
----------
          ID: migrate
    Function: cmd.run
        Name: exit 3
      Result: False
     Comment: Ran
     Started: ten
    Duration: 1500.5 ms
     Changes:   \n              ----------
              retcode:
                  3

Summary for web1
------------
Succeeded: 1 (changed=1)
Failed:    1
Warnings:  1
------------
Total states run:     2
Total run time:   1.500 s
";
    assert_eq!(show(Outputter::Highstate, RUN), expected);
}

#[test]
fn highstate_can_be_brief() {
    let state_output = StateOutput::from_name("terse_id").unwrap();
    let options = Options { state_output, state_verbose: false, ..Options::default() };
    let without_warnings = RUN.replace(", warnings: [careful]", "");
    let text = format(Outputter::Highstate, &yaml::load(&without_warnings).unwrap(), &options);
    let line = "  Name: migrate - Function: cmd.run - Result: Failed - Started: ten - Duration: 1500.5 ms";
    assert!(text.starts_with(&format!("web1:\n{line}\n\nSummary")), "{text}");
}

#[test]
fn highstate_hides_nothing_that_is_not_a_state_run() {
    assert_eq!(show(Outputter::Highstate, "a: [oops]"), "a:\n    Data failed to compile:\n----------\n    oops\n");
    for data in ["5", "a: text", "a: []", "a: [1]", "a: {x: {result: true}}", "a: {a_|-b_|-c_|-d: {result: 7}}"] {
        assert_eq!(show(Outputter::Highstate, data), show(Outputter::Nested, data));
    }
}

#[test]
fn formats_for_programs() {
    let data = r#"{b: "x\ny", a: [é, 'no']}"#;
    assert_eq!(show(Outputter::Txt, data), "b: x\nb: y\na: ['é', 'no']\n");
    assert_eq!(show(Outputter::NewlineValuesOnly, data), "x\ny\né\nno\n");
    assert_eq!(show(Outputter::Yaml, "{b: 1, a: [é, 'no']}"), "a:\n- é\n- 'no'\nb: 1\n");
    assert_eq!(show(Outputter::Json, "a: é"), "{\n    \"a\": \"é\"\n}\n");
    assert_eq!(show(Outputter::Quiet, data), "");
}

#[test]
fn grouped_puts_the_odd_answer_last() {
    assert_eq!(show(Outputter::Grouped, "{a: '1', c: 1, b: 1}"), "b, c (2 minions):\n    1\na (1 minion):\n    1\n");
    let two_runs = RUN.to_owned() + &RUN.replace("web1", "web2").replace("1500", "7");
    assert!(
        show(Outputter::Grouped, &two_runs).starts_with("web1, web2 (2 minions):\n----------\n          ID: first")
    );
}

#[test]
fn csv_keeps_formulas_as_text() {
    let data = "{b: {os: '=1+1', ip: {v4: [x, y]}}, a: {os: 'say \"hi\"', minion: -5}}";
    assert_eq!(show(Outputter::Csv, data), "minion,os,minion,ip:v4\na,\"say \"\"hi\"\"\",-5,\nb,'=1+1,,\"x, y\"\n");
    assert!(show(Outputter::Csv, RUN).ends_with("web1,migrate,cmd.run,exit 3,False,True,Ran\n"));
}

#[test]
fn table_lines_up_its_columns() {
    let expected = "\
------------------
| minion | value |
------------------
| a      | é     |
|        | two   |
| b      | True  |
------------------
";
    assert_eq!(show(Outputter::Table, r#"{a: "é\ntwo", b: true}"#), expected);
}

#[test]
fn no_control_character_gets_through() {
    for hostile in ["\x1b]0;title\x07 \r\x08\x7f\u{9b}2J", "a\u{85}b"] {
        let fields = ["comment", "changes", "warnings", "start_time", "duration", "__run_num__"];
        let mut result: natron_value::Map = fields.into_iter().map(|field| (field, hostile)).collect();
        result.insert("result", false);
        let run = map! { [hostile; 4].join("_|-") => result };
        let returns = [hostile.into(), vec![hostile].into(), map! { hostile => hostile }.into(), Value::from(run)];
        for data in returns.iter().flat_map(|value| [value.clone(), map! { hostile => value }.into()]) {
            for (name, outputter) in Outputter::NAMES {
                for mode in ["full", "terse"] {
                    let options = Options { state_output: StateOutput::from_name(mode).unwrap(), ..Options::default() };
                    let text = format(outputter, &data, &options);
                    assert!(!text.contains(page::is_unprintable), "{name}: {text:?}");
                }
            }
            assert_eq!(json::load(&format(Outputter::Json, &data, &Options::default())).unwrap(), data);
            assert_eq!(yaml::load(&format(Outputter::Yaml, &data, &Options::default())).unwrap(), data);
        }
    }
}
