//! Text on its way to becoming data, which knows the template line behind each of its lines.

use std::cmp::Reverse;
use std::sync::Arc;

use natron_model::{Diagnostic, Excerpt};
use natron_value::{Origin, Value, json, yaml};

use crate::jinja::Template;

pub struct Rendered {
    pub text: String,
    source: Source,
}

enum Source {
    /// The text is this file's own.
    Literal(Arc<str>),
    /// What wrote each line.
    Mapped(Vec<Line>),
    /// It was captured as a value, from this template if that is known.
    Captured(Option<Arc<Template>>),
}

#[derive(Clone)]
pub struct Line {
    pub template: Arc<Template>,
    pub number: u32,
}

impl Rendered {
    pub fn literal(text: String, file: Arc<str>) -> Rendered {
        Rendered { text, source: Source::Literal(file) }
    }

    pub fn mapped(text: String, lines: Vec<Line>) -> Rendered {
        Rendered { text, source: Source::Mapped(lines) }
    }

    pub fn captured(text: String, template: Option<Arc<Template>>) -> Rendered {
        Rendered { text, source: Source::Captured(template) }
    }

    fn written_by(&self, line: u32) -> Option<Line> {
        let index = line.saturating_sub(1) as usize;
        match &self.source {
            Source::Mapped(lines) => lines.get(index).or(lines.last()).cloned(),
            // The engine does not track captured text, so the template's most similar line stands in.
            Source::Captured(Some(template)) => {
                let wanted = self.text.lines().nth(index).unwrap_or_default();
                let shared = |text: &str| text.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
                let likeness =
                    |(number, text): &(u32, &str)| (*text == wanted, shared(text), Reverse(number.abs_diff(line)));
                let number = (1..).zip(template.source.lines()).max_by_key(likeness).map_or(1, |(number, _)| number);
                Some(Line { template: template.clone(), number })
            }
            _ => None,
        }
    }

    fn origin(&self, line: u32) -> Option<Origin> {
        match &self.source {
            Source::Literal(file) => Some(Origin { file: file.clone(), line }),
            _ => self.written_by(line).map(|by| Origin { file: by.template.file.clone(), line: by.number }),
        }
    }

    /// The text as YAML, with the origin of every key.
    pub fn yaml(&self) -> Result<Value, Diagnostic> {
        yaml::load_located(&self.text, &|line| self.locate(line)).map_err(|error| self.yaml_problem(error))
    }

    pub fn yamlex(&self) -> Result<Value, Diagnostic> {
        yaml::load_yamlex(&self.text, &|line| self.locate(line)).map_err(|error| self.yaml_problem(error))
    }

    /// Like [`Rendered::yaml`], where all is a name but the values of a top file's options.
    pub fn top_yaml(&self) -> Result<Value, Diagnostic> {
        let holds_names = |path: &[Value]| !matches!(path, [_, _, option] if matches!(option.as_str(), Some("order" | "ignore_missing")));
        yaml::load_as_written(&self.text, Some(&|line| self.locate(line)), &holds_names)
            .map_err(|error| self.yaml_problem(error))
    }

    fn locate(&self, line: u32) -> Origin {
        self.origin(line).unwrap_or_else(|| Origin { file: "the rendered text".into(), line })
    }

    /// The text as YAML that a template loads for its own use.
    pub fn unordered_yaml(&self) -> Result<Value, Diagnostic> {
        yaml::load_unordered(&self.text).map_err(|error| self.yaml_problem(error))
    }

    pub fn json(&self) -> Result<Value, Diagnostic> {
        json::load(&self.text).map_err(|error| {
            let message = error.to_string();
            let reason = message.rsplit_once(" at line ").map_or(message.as_str(), |(reason, _)| reason);
            self.problem(format!("JSON error: {reason}"), error.line() as u32)
        })
    }

    fn yaml_problem(&self, error: yaml::Error) -> Diagnostic {
        let mut problem = self.problem(format!("YAML error: {}", error.message), error.line).with_hint(error.hint);
        if let Some((note, line)) = error.related {
            let caption = match self.origin(line) {
                Some(origin) => format!("{note} ({origin})"),
                None => note,
            };
            problem.excerpts.push(Excerpt::of(&self.text, line, 0).captioned(caption));
        }
        problem
    }

    fn problem(&self, message: String, line: u32) -> Diagnostic {
        crate::pillar_secrets::note_failed(&self.text);
        let mut problem = Diagnostic::new(message).at(self.origin(line));
        if let Source::Literal(_) = self.source {
            return problem.quoting(&self.text);
        }
        problem.excerpts.push(Excerpt::of(&self.text, line, 2).captioned("in the rendered text"));
        match self.written_by(line) {
            Some(by) => problem.quoting(&by.template.source),
            None => problem,
        }
    }
}
