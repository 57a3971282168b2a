use std::sync::Arc;

use natron_inputs::{HostAccess, Inputs};
use natron_model::{Answer, Call, Facts, MemoryFiles, Moment, TextTemplate};
use natron_value::{Map, Value, map, yaml};

use super::lower::lower;
use super::options::Options;
use crate::{DataFile, Renderer};

fn renderer_with(files: &[(&str, &str)], answers: Vec<Answer>) -> Renderer {
    let data = |text| yaml::load(text).unwrap().as_map().unwrap().clone();
    let facts = Facts {
        overridden: Vec::new(),
        grains: data("{os: Debian, os_family: Debian, claim: '{{ 6 * 7 }}'}"),
        pillar: data("{web: {port: 80}, users: [ann]}"),
        opts: Map::new(),
    };
    let files = Arc::new(MemoryFiles::new(files.iter().copied()));
    Renderer::new(Inputs::new(files, facts, HostAccess::Recorded(answers), Moment::default()))
}

fn text_by(renderer: &Renderer, source: &str) -> String {
    let template = TextTemplate { source: source.into(), environment: "base".into(), ..TextTemplate::default() };
    renderer.text(&template).unwrap_or_else(|problem| problem.to_string())
}

/// The output, or else the error.
fn text(source: &str) -> String {
    text_by(&renderer_with(&[], Vec::new()), source)
}

/// Renders the first file.
fn data(files: &[(&str, &str)]) -> Result<Value, String> {
    let file =
        DataFile { environment: "base".into(), path: files[0].0.into(), sls: Some("a".into()), context: Map::new() };
    renderer_with(files, Vec::new()).data(&file).map_err(|problem| problem.to_string())
}

#[test]
fn agrees_with_answers_recorded_from_salt() {
    let recorded = natron_value::json::load(include_str!("../../recorded/outputs.json")).unwrap();
    let files = recorded.get("files").unwrap().as_map().unwrap();
    let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str().unwrap(), text.as_str().unwrap())).collect();
    let context = recorded.get("context").unwrap().as_map().unwrap();
    for (source, output) in recorded.get("outputs").unwrap().as_map().unwrap() {
        let template = TextTemplate {
            source: source.to_string(),
            environment: "base".into(),
            context: context.clone(),
            ..TextTemplate::default()
        };
        // `null` stands for an error.
        assert_eq!(renderer_with(&files, Vec::new()).text(&template).ok().as_deref(), output.as_str(), "{source}");
    }
}

#[test]
fn an_error_shows_its_line_its_chain_and_a_near_name() {
    let files = [
        ("a.sls", "# one\n{% from 'lib.jinja' import port %}\n{% include 'part.jinja' %}\n"),
        ("lib.jinja", "{% macro port() %}\n{{ pillar.web.prot }}\n{% endmacro %}"),
        ("part.jinja", "\n\n\na: {{ port() }}"),
    ];
    let expected = "\
salt://lib.jinja:2: the mapping has no key 'prot'
    1 | {% macro port() %}
  > 2 | {{ pillar.web.prot }}
    3 | {% endmacro %}
  called from salt://part.jinja:4
  included from salt://a.sls:3
  hint: did you mean 'port'?";
    assert_eq!(data(&files).unwrap_err(), expected);
}

#[test]
fn errors_name_their_cause() {
    for (source, wanted) in [
        ("{% set colour = 1 %}\n{{ color }}", &[":2: the variable 'color' is not defined", "mean 'colour'"][..]),
        ("{{ grains['os_famly'] }}", &["grains has no key 'os_famly'", "mean 'os_family'"]),
        ("{{ 1|uper }}", &["no filter 'uper'", "mean 'upper'"]),
        ("\n{% for a in b %}\n{% if a %}\n{% endif %}", &[":2: Jinja syntax error: this 'for' has no 'endfor'"]),
        ("{% if a %}\n{% endfor %}", &[":2:", "the 'if' of line 1 needs its 'endif'"]),
        ("{% inculde 'a' %}", &["no tag 'inculde'", "mean 'include'"]),
        ("#jinja2: {\"trim_blocks\": true}\n\n{{ nope }}", &[":3: the variable 'nope'"]),
        ("{% load_yaml as a %}\na: 1\na: 2\n{% endload %}", &[":1: YAML error", "in the rendered text", "> 3 | a: 2"]),
    ] {
        let message = text(source);
        assert!(wanted.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn errors_in_imported_files_point_into_them() {
    let importer = ("a.sls", "\n{% import_yaml 'web/defaults.yaml' as defaults %}");
    let message = data(&[importer, ("web/defaults.yaml", "a: 1\n\na: 2\n")]).unwrap_err();
    assert!(
        message.starts_with("salt://web/defaults.yaml:3: YAML error") && message.contains("from salt://a.sls:2"),
        "{message}"
    );
    let message = data(&[importer, ("web/defaults.yaml", "{% set\nb = 1 -%}\na: {{ b }}\na: 2\n")]).unwrap_err();
    assert!(message.starts_with("salt://web/defaults.yaml:4: YAML error"), "{message}");
    let message = data(&[importer, ("web/default.yaml", "")]).unwrap_err();
    assert!(
        message.starts_with("salt://a.sls:2: there is no template") && message.contains("'web/default.yaml'?"),
        "{message}"
    );
}

#[test]
fn a_yaml_error_shows_the_template_line_and_the_rendered_lines() {
    let message = data(&[("a.sls", "{% for n in [1, 2] %}\n{# same #}\nid: {{ n }}\n{% endfor %}\n")]).unwrap_err();
    assert!(message.starts_with("salt://a.sls:3: YAML error"), "{message}");
    assert!(message.contains("> 3 | id: {{ n }}") && message.contains("> 6 | id: 2"), "{message}");
}

#[test]
fn keys_come_from_template_lines_however_the_file_was_saved() {
    let source =
        "{% set a = [\n1] -%}\n{% for n in [1, 2] %}\nkey{{ n }}: é\n{%- endfor %}\n{% include 'b' %}\nlast: 1";
    for source in [source.to_owned(), format!("\u{feff}{}\r\n", source.replace('\n', "\r\n"))] {
        let loaded = data(&[("a.sls", &source), ("b", "\nincluded: 1\n")]).unwrap();
        let loaded = loaded.as_map().unwrap();
        let origins: Vec<String> = loaded.keys().map(|key| loaded.origin(key).unwrap().to_string()).collect();
        assert_eq!(origins, ["salt://a.sls:4", "salt://a.sls:4", "salt://b:2", "salt://a.sls:7"]);
    }
}

#[test]
fn the_first_line_chooses_the_renderers() {
    let of = |source| data(&[("a.sls", source)]);
    assert_eq!(of("#!jinja|json\n{\"a\": {{ 1 + 1 }}}"), Ok(map! { "a" => 2 }.into()));
    assert_eq!(of("#!yaml\na: '{{ 1 }}'"), Ok(map! { "a" => "{{ 1 }}" }.into()));
    assert_eq!(of("{# nothing #}"), Ok(Map::new().into()));
    assert!(
        of("#!mako|yaml\na: 1").unwrap_err().starts_with("salt://a.sls:1: Natron does not support the renderer 'mako'")
    );
    assert_eq!(text("{{ salt['slsutil.renderer'](string='a: {{ b }}', b=[1]) }}"), "{'a': [1]}");
}

#[test]
fn grains_are_never_template_source() {
    assert_eq!(text("{{ grains.claim }} {{ salt['grains.get']('claim') }}"), "{{ 6 * 7 }} {{ 6 * 7 }}");
}

#[test]
fn changes_to_pillar_last_until_the_pillar_itself_changes() {
    let renderer = renderer_with(&[], Vec::new());
    let show = || text_by(&renderer, "{{ pillar.users }} {{ salt['pillar.get']('users') }}");
    text_by(&renderer, "{% do pillar.users.append('bo') %}{% do salt['pillar.get']('users').append('cy') %}");
    assert_eq!(show(), "['ann', 'bo'] ['ann', 'cy']");
    renderer.inputs().set_pillar(map! { "users" => vec!["di"] });
    assert_eq!(show(), "['di'] ['di']");
}

#[test]
fn functions_return_parts_of_their_arguments() {
    let source = "{% set table = {'Debian': {'a': {}}, 'RedHat': {'a': nope}} %}\
        {% do salt['grains.filter_by'](table, merge={'b': 1}).update(c=2) %}\
        {% do (table|traverse('Debian:a')).update(d=3) %}{{ table.Debian }}";
    assert_eq!(text(source), "{'a': {'d': 3}, 'b': 1, 'c': 2}");
}

#[test]
fn what_is_not_pure_is_asked_of_the_host() {
    let source = "{{ 'pillar.get' in salt }} {{ 'cmd.run' in salt }} {{ salt.cmd.run('id', cwd='/') }}";
    let calls = [Call::new("sys.list_functions").arg("cmd.run"), Call::new("cmd.run").arg("id").kwarg("cwd", "/")];
    let mut answers = Vec::new();
    for (call, result) in calls.into_iter().zip([Value::from(vec!["cmd.run"]), "root".into()]) {
        let renderer = renderer_with(&[], answers.clone());
        text_by(&renderer, source);
        assert_eq!(renderer.inputs().waiting_for().as_ref(), Some(&call));
        answers.push(Answer::new(call, Ok(result)));
    }
    assert_eq!(text_by(&renderer_with(&[], answers), source), "True True root");
}

#[test]
fn an_edit_is_seen_in_spite_of_the_cache() {
    for port in [1, 2, 1] {
        let defaults = format!("port: {port}");
        let files =
            [("a.sls", "{% import_yaml 'd' as d %}{% do d.update(port=d.port * 10) %}{{ d }}"), ("d", &defaults)];
        assert_eq!(data(&files), Ok(map! { "port" => port * 10 }.into()));
    }
}

#[test]
fn each_limit_says_which_it_is() {
    let nested =
        "{% set ns = namespace(a=[]) %}{% for _ in range(20000) %}{% set ns.a = [ns.a] %}{% endfor %}{{ ns.a }}";
    let cases = [
        ("{{ 'a' * 10 ** 12 }}".to_owned(), "64 MiB"),
        ("{{ '{:9999999999}'.format('a') }}".into(), "64 MiB"),
        (format!("{{% for _ in range(99999) %}}{}{{% endfor %}}", "x".repeat(9000)), "64 MiB"),
        ("{{ [1] * 10 ** 12 }}".into(), "2000000 items"),
        ("{{ range(10 ** 12) }}".into(), "100000 numbers"),
        (
            "{% set a = 'a' * 60000000 %}{% for _ in range(99) %}{% if a is none %}{% endif %}{% endfor %}".into(),
            "steps",
        ),
        ("{% set a, b = [], [] %}{% do a.append(a), b.append(b) %}{{ a == b }}".into(), "holds itself"),
        (nested.into(), "128 levels"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(), "recursion"),
        ("{% block a %}{{ self.a() }}{% endblock %}".into(), "recursion"),
        (format!("{{{{ 1{} }}}}", " + 1".repeat(9999)), "1000 parts"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(9999)), "500 'elif'"),
    ];
    let check = move || cases.iter().for_each(|(source, limit)| assert!(text(source).contains(limit), "{source:.80}"));
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}

/// Random statements on which Jinja and stock minijinja agree, with line breaks wherever they are allowed.
fn random_template(random: &mut fastrand::Rng, depth: u32) -> String {
    fn number(random: &mut fastrand::Rng, depth: u32) -> String {
        let gap = ["", " ", "\n"][random.usize(..3)];
        if depth == 0 {
            return format!("{gap}{}", ["1", "2", "7", "a", "b"][random.usize(..5)]);
        }
        let choice = random.u32(..7);
        let mut part = || number(random, depth - 1);
        match choice {
            0 => format!("{} +{gap}{}", part(), part()),
            1 => format!("({} - {})|abs % 5", part(), part()),
            2 => format!("({} if {} < {} and not {} else {})", part(), part(), part(), part(), part()),
            3 => format!("[{},{gap}{}][1:][0]", part(), part()),
            4 => format!("{{'k}}}}':{gap}{} }}['k}}}}']", part()),
            5 => format!("(({}) ~ \"\\\"%}}\n\")|length", part()),
            _ => format!("({} or {})", part(), part()),
        }
    }
    let statement = |_| {
        let trim = ["", "-"][random.usize(..2)];
        let value = number(random, 2);
        let choice = random.u32(..if depth == 0 { 5 } else { 10 });
        let mut body = || random_template(random, depth - 1);
        match choice {
            0 => " text }\n\n é".to_owned(),
            1 => format!("{{{{{trim} {value} {trim}}}}}"),
            2 => format!("{{#{trim} note\n #}}\n"),
            3 => format!("{{% raw {trim}%}} {{{{ {{%\n{{{{% endraw %}}"),
            4 => format!("{{%{trim} set a = {value} %}}"),
            5 => format!("{{% if {value} > 3 {trim}%}}{}{{% elif\nb %}}{}{{% else %}}\n{{% endif %}}", body(), body()),
            6 => format!("{{% for b in [{value}, 0] {trim}%}}{}{{{{ loop.index }}}}{{% endfor %}}", body()),
            7 => format!("{{% with b = {value} %}}{}{{%{trim} endwith %}}", body()),
            8 => format!("{{% macro m(a, b=2) %}}{}{{% endmacro %}}{{{{ m({value}) }}}}", body()),
            _ => format!("{{% filter upper %}}{{% with %}}{}{{% endwith %}}{{% endfilter %}}", body()),
        }
    };
    (0..3).map(statement).collect()
}

#[test]
fn lowering_keeps_the_output_and_the_lines() {
    let mut random = fastrand::Rng::with_seed(3008);
    let stock = minijinja::Environment::new();
    for _ in 0..150 {
        let source = format!("{{% set a, b = 1, 2 %}}{}.", random_template(&mut random, 2));
        assert_eq!(text(&source), stock.render_str(&source, ()).unwrap(), "{source}");
        let line = source.matches('\n').count() + 1;
        assert!(
            text(&format!("{source}{{{{ nope }}}}")).starts_with(&format!("<inline template>:{line}: ")),
            "{source}"
        );
    }
}

#[test]
fn damaged_templates_are_refused_or_lowered_to_valid_ones() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..1500 {
        let mut chars: Vec<char> = random_template(&mut random, 1).chars().collect();
        let place = random.usize(..chars.len());
        chars[place] = random.choice("{}%#()[]'\"\\,:+é ".chars().collect::<Vec<_>>()).unwrap();
        let source: String = chars.into_iter().collect();
        if let Ok(lowered) = lower(&source, &Options::default(), None) {
            assert!(minijinja::machinery::parse(&lowered.text, "", Default::default()).is_ok(), "{source}");
        }
    }
}
