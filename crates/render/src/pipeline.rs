//! The renderers that a file goes through, as its `#!jinja|yaml` line names them.

use natron_model::salt_modules::{ModuleKind, explain_missing};
use natron_model::{Call, Diagnostic, Scope};
use natron_secrets::Secrets;
use natron_value::{Map, Origin, Value};

use crate::jinja::{self, RenderRequest};
use crate::rendered::Rendered;
use crate::{Renderer, gpg, pillar_secrets, stateconf};

/// What kind of file is rendered.
#[derive(Clone, Copy, PartialEq)]
pub enum Document {
    Data,
    Top,
}

/// What one renderer hands to the next.
enum Stage {
    Text(Rendered),
    Data(Value),
}

#[derive(Clone, Copy)]
enum Pass {
    Jinja,
    Yaml,
    Yamlex,
    Json,
    Py,
    Text,
    Gpg,
    Stateconf,
    /// One of the tree's `_renderers`, or of `salt_python`.
    InPython,
}

const PASSES: [(&str, Pass); 8] = [
    ("jinja", Pass::Jinja),
    ("yaml", Pass::Yaml),
    ("yamlex", Pass::Yamlex),
    ("json", Pass::Json),
    ("py", Pass::Py),
    ("text", Pass::Text),
    ("gpg", Pass::Gpg),
    ("stateconf", Pass::Stateconf),
];

impl Renderer {
    /// The names that a pipeline can have without any Python of the tree's or of Salt's.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        PASSES.into_iter().map(|(name, _)| name)
    }

    /// What a render's facts list as overridden if the tree has a renderer of this name.
    pub fn override_mark(name: &str) -> String {
        format!("_renderers/{name}")
    }
}

/// The pipeline that the first line names. `#!/bin/sh` names none.
pub fn shebang(source: &str) -> Option<&str> {
    source.strip_prefix("#!")?.split(['\n', '\r']).next().filter(|pipeline| !pipeline.starts_with('/'))
}

/// One renderer of a pipeline.
struct Named<'a> {
    name: &'a str,
    pass: Pass,
    /// What follows its name.
    options: &'a str,
}

fn parse<'a>(renderer: &Renderer, pipeline: &'a str) -> Result<Vec<Named<'a>>, Diagnostic> {
    let pipeline = match pipeline.trim() {
        "yaml_jinja" => "jinja|yaml",
        "yamlex_jinja" => "jinja|yamlex",
        "json_jinja" => "jinja|json",
        "yaml_mako" => "mako|yaml",
        "json_mako" => "mako|json",
        other => other,
    };
    pipeline.split('|').map(|part| parse_one(renderer, part)).collect()
}

fn parse_one<'a>(renderer: &Renderer, part: &'a str) -> Result<Named<'a>, Diagnostic> {
    let (name, options) = part.trim().split_once(' ').unwrap_or((part.trim(), ""));
    let inputs = renderer.inputs();
    let in_python = Named { name, pass: Pass::InPython, options };
    if inputs.is_overridden(&Renderer::override_mark(name)) {
        return Ok(in_python);
    }
    match PASSES.into_iter().find(|(known, _)| *known == name) {
        Some((_, Pass::Jinja)) if !["", "-s"].contains(&options.trim()) => {
            Err(Diagnostic::new(format!("the renderer 'jinja' has no option '{options}'")))
        }
        Some((name, pass)) => Ok(Named { name, pass, options }),
        None if inputs.get(Scope::Opts, "salt_python").is_some() => Ok(in_python),
        None => {
            let hint = match explain_missing(ModuleKind::Renderer, name, Renderer::built_in_names()).trim() {
                "" => format!("the renderers are {}", PASSES.map(|(name, _)| name).join(", ")),
                explanation => explanation.to_owned(),
            };
            Err(Diagnostic::new(format!("Natron does not support the renderer '{name}'")).with_hint(hint))
        }
    }
}

/// Renders `source` through the pipeline that it names, or else through `default`.
pub fn run(
    renderer: &Renderer,
    source: &str,
    default: &str,
    document: Document,
    job: &RenderRequest,
) -> Result<Value, Diagnostic> {
    let pipeline = shebang(source).unwrap_or(default);
    run_passes(renderer, source, pipeline, document, job).inspect_err(|_| pillar_secrets::note_failed(source))
}

/// Renders `source` through `pipeline`, whatever its first line says.
pub fn run_passes(
    renderer: &Renderer,
    source: &str,
    pipeline: &str,
    document: Document,
    job: &RenderRequest,
) -> Result<Value, Diagnostic> {
    let at_top = |problem: Diagnostic| problem.at(Origin { file: job.file.clone(), line: 1 }).quoting(source);
    if source.trim().is_empty() {
        return Ok(Map::new().into());
    }
    let mut stage = Stage::Text(Rendered::literal(source.to_owned(), job.file.clone()));
    let mut encrypted_text = None;
    for Named { name, pass, options } in parse(renderer, pipeline).map_err(at_top)? {
        check_allowed(renderer, name).map_err(at_top)?;
        if let Pass::Stateconf = pass {
            let options = stateconf::Options::parse(options).map_err(at_top)?;
            stage = Stage::Data(match stage {
                Stage::Text(rendered) => options.render(renderer, &rendered.text, job)?,
                Stage::Data(high) => options.take_high(renderer, high, job)?,
            });
            continue;
        }
        if let Pass::InPython = pass {
            let input = match stage {
                Stage::Text(rendered) => rendered.text.into(),
                Stage::Data(data) => data,
            };
            let call = Call::new("python.renderer").arg(name).arg(input).arg(options.trim());
            stage = ask_python(renderer, call, false, job)?;
            continue;
        }
        if let (Pass::Gpg, Stage::Data(data)) = (pass, &mut stage) {
            gpg::decrypt(renderer.inputs(), data, "", Some(Origin { file: job.file.clone(), line: 1 }))?;
            continue;
        }
        let Stage::Text(rendered) = stage else {
            return Err(at_top(Diagnostic::new(format!(
                "the renderer '{name}' needs text, but the one before it gives data"
            ))));
        };
        stage = match pass {
            Pass::Jinja => Stage::Text(jinja::render(renderer, &rendered.text, job, jinja::Purpose::Data)?),
            Pass::Yaml | Pass::Yamlex => {
                let data = match (pass, document) {
                    (_, Document::Top) => rendered.top_yaml(),
                    (Pass::Yamlex, _) => rendered.yamlex(),
                    _ => rendered.yaml(),
                };
                if let (Ok(Value::Map(states)), true) = (&data, rendered.text.contains("no_log")) {
                    note_hidden_commands(renderer, states);
                }
                Stage::Data(Some(data?).filter(Value::is_truthy).unwrap_or_else(|| Map::new().into()))
            }
            Pass::Json => Stage::Data(json(rendered, job)?),
            Pass::Py => {
                let is_as_written = rendered.text == source;
                ask_python(renderer, Call::new("python.render").arg(rendered.text), is_as_written, job)?
            }
            Pass::Text | Pass::Stateconf | Pass::InPython => Stage::Text(rendered),
            Pass::Gpg => decrypted(renderer, encrypted_text.insert(rendered.text), job)?,
        };
    }
    if let (Some(text), Stage::Data(data)) = (encrypted_text, &stage) {
        renderer.inputs().keep_private();
        gpg::note_parsed(&text, data);
    }
    Ok(match stage {
        Stage::Text(rendered) => rendered.text.into(),
        Stage::Data(data) => data,
    })
}

/// Salt skips a renderer that its config bars, which turns a template's source into data. Natron fails instead.
fn check_allowed(renderer: &Renderer, name: &str) -> Result<(), Diagnostic> {
    let lists = |key| {
        let names = renderer.inputs().get(Scope::Opts, key).filter(Value::is_truthy)?;
        Some(names.one_or_many().iter().any(|listed| listed.as_str() == Some(name)))
    };
    let setting = match (lists("renderer_blacklist"), lists("renderer_whitelist")) {
        (Some(true), _) => "renderer_blacklist",
        (_, Some(false)) => "renderer_whitelist",
        _ => return Ok(()),
    };
    Err(Diagnostic::new(format!("the renderer '{name}' is not allowed by `{setting}`")))
}

/// Not every layer of a compile has the states' arguments, but each has their names.
fn note_hidden_commands(renderer: &Renderer, states: &Map) {
    let mut secrets = Secrets::default();
    secrets.learn_high(states);
    renderer.inputs().leave_trail(secrets.into_commands().into());
}

fn decrypted(renderer: &Renderer, text: &str, job: &RenderRequest) -> Result<Stage, Diagnostic> {
    let mut value = text.into();
    gpg::decrypt(renderer.inputs(), &mut value, "", Some(Origin { file: job.file.clone(), line: 1 }))?;
    Ok(match value {
        Value::Str(text) => Stage::Text(Rendered::literal(text, job.file.clone())),
        bytes => Stage::Data(bytes),
    })
}

/// Python can do anything, so the whole file is one host-bound call.
/// `is_as_written` says that Python runs the file's own text, so that a traceback has the file's lines.
fn ask_python(renderer: &Renderer, call: Call, is_as_written: bool, job: &RenderRequest) -> Result<Stage, Diagnostic> {
    let answer = renderer.inputs().call_host(call.arg(job.file.as_ref()).arg(job.variables.clone()));
    renderer.scopes().refresh();
    match answer {
        Ok(Value::Str(text)) => Ok(Stage::Text(Rendered::literal(text, job.file.clone()))),
        Ok(data) => Ok(Stage::Data(at_first_line(data, job))),
        Err(error) => {
            let message = error.to_string();
            let frame = message.rsplit_once(&format!("File \"{}\", line ", job.file)).filter(|_| is_as_written);
            let line = frame.and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
            Err(Diagnostic::new(message)
                .caused_by(&error)
                .at(Origin { file: job.file.clone(), line: line.unwrap_or(1) }))
        }
    }
}

fn json(mut rendered: Rendered, job: &RenderRequest) -> Result<Value, Diagnostic> {
    if rendered.text.starts_with("#!") {
        // The line itself stays, so that the others keep their numbers.
        rendered.text.replace_range(..rendered.text.find('\n').unwrap_or(rendered.text.len()), "");
    }
    if rendered.text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    let data = rendered.json()?;
    // JSON's parser keeps no places. YAML's does, and reads nearly all JSON to the same data.
    Ok(rendered.yaml().ok().filter(|located| *located == data).unwrap_or_else(|| at_first_line(data, job)))
}

fn at_first_line(data: Value, job: &RenderRequest) -> Value {
    match data {
        Value::List(items) => items.into_iter().map(|item| at_first_line(item, job)).collect(),
        Value::Map(entries) => {
            let mut placed = Map::new();
            for (key, value) in entries {
                placed.insert_at(
                    key,
                    at_first_line(value, job),
                    Origin { file: job.file.clone(), line: 1 },
                    Vec::new(),
                );
            }
            placed.into()
        }
        scalar => scalar,
    }
}
