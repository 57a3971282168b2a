//! Following secrets through templates.
//!
//! A template can encode or hash a secret, and no search finds the result. Nor can a render tell what is secret: it
//! may be shared among minions with different secrets, or be part of the pillar that will say so. So it leaves a trail
//! of the conversions that it made, and whoever knows the secrets follows that afterwards.

use std::collections::HashSet;
use std::ops::Range;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::names::{self, Naming, Source};
use super::{Redactor, SHORTEST_WITHIN_TEXT, Secrets, escapes, lines_of, looks};

/// How many of the newest derived secrets each input is searched for, before a round has taken them up.
const RECENT: usize = 16;

/// What renders did that bears on secrets, in order. It holds them in clear.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trail {
    steps: Vec<TrailStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum TrailStep {
    /// Text that is secret whatever becomes of it.
    Secret(String),
    /// The command of a state with `no_log`.
    Command(String),
    /// A filter, method or function made `outputs` from `inputs`.
    Conversion { inputs: Vec<String>, outputs: Vec<String> },
}

/// A trail while it grows.
#[derive(Default)]
pub struct Tracer {
    steps: IndexSet<TrailStep>,
    bytes: usize,
}

impl Trail {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn append(&mut self, mut other: Trail) {
        self.steps.append(&mut other.steps);
    }

    pub fn of_conversion(inputs: Vec<String>, mut outputs: Vec<String>) -> Trail {
        outputs.retain(|output| output.len() >= SHORTEST_WITHIN_TEXT);
        let is_of_use = !inputs.is_empty() && !outputs.is_empty();
        Trail { steps: Vec::from_iter(is_of_use.then_some(TrailStep::Conversion { inputs, outputs })) }
    }

    /// The trail of a template that takes `text` from under the key `name`, which may be in a file of its own.
    pub fn of_look_up(name: &str, text: &str) -> Trail {
        let is_secret = names::STEMS.is_match(name)
            && !looks::is_wordy(text)
            && names::built_in(name).min(Naming::Secret).marks(text, Source::Elsewhere);
        Trail { steps: Vec::from_iter(is_secret.then(|| TrailStep::Secret(text.to_owned()))) }
    }
}

impl From<Secrets> for Trail {
    fn from(secrets: Secrets) -> Trail {
        let texts = secrets.texts.into_iter().map(TrailStep::Secret);
        Trail { steps: texts.chain(secrets.commands.into_iter().map(TrailStep::Command)).collect() }
    }
}

impl Tracer {
    pub fn add(&mut self, trail: Trail) {
        for step in trail.steps {
            let bytes = match &step {
                TrailStep::Secret(_) | TrailStep::Command(_) => 0,
                TrailStep::Conversion { inputs, outputs } => {
                    inputs.iter().chain(outputs).map(|text| size_of::<TrailStep>() + text.len()).sum()
                }
            };
            if self.steps.insert(step) {
                self.bytes += bytes;
            }
        }
    }

    /// About the memory that the conversions take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn trail(&self) -> Trail {
        Trail { steps: self.steps.iter().cloned().collect() }
    }

    pub fn finish(self) -> Trail {
        Trail { steps: self.steps.into_iter().collect() }
    }
}

impl Secrets {
    /// Learns all that templates made of the secrets which are known by now.
    pub fn follow(&mut self, trail: &Trail) {
        let mut open = Vec::new();
        for step in &trail.steps {
            match step {
                TrailStep::Secret(text) => self.add(text),
                TrailStep::Command(command) => _ = self.commands.insert(command.clone()),
                TrailStep::Conversion { inputs, outputs } => open.push((inputs, outputs)),
            }
        }
        // A conversion's input may hold the output of another, so this goes on until a round finds nothing new.
        while !open.is_empty() {
            let mut round = Round { redactor: self.redactor(), derived: Vec::new(), seen: HashSet::new() };
            open.retain(|(inputs, outputs)| !round.takes_up(inputs, outputs));
            let derived = round.derived;
            let known = self.texts.len();
            derived.into_iter().for_each(|text| self.add(text));
            if self.texts.len() == known {
                break;
            }
        }
    }
}

/// One pass over the conversions.
struct Round<'s, 't> {
    redactor: Redactor<'s>,
    derived: Vec<&'t str>,
    seen: HashSet<&'t str>,
}

impl<'t> Round<'_, 't> {
    /// Notes what a conversion made of secrets, and tells whether it is wholly dealt with.
    fn takes_up(&mut self, inputs: &'t [String], outputs: &'t [String]) -> bool {
        let mut is_settled = false;
        for input in inputs {
            let places = self.places(input);
            if places.is_empty() {
                continue;
            }
            is_settled |= places[0].len() == input.len();
            let mut searched = 0;
            for output in outputs {
                // The pieces of a split come in order, so each is looked for after the last.
                let piece = input[searched..].find(output.as_str()).map(|at| searched + at);
                let parts = match piece {
                    Some(start) => secret_pieces(input, &places, start..start + output.len()),
                    None => converted_parts(input, &places, output),
                };
                searched = piece.unwrap_or(searched);
                let is_secret = |part: &&str| part.len() >= SHORTEST_WITHIN_TEXT && !looks::is_harmless(part);
                for part in parts.into_iter().map(str::trim).filter(is_secret) {
                    if self.seen.insert(part) {
                        self.derived.push(part);
                    }
                }
            }
        }
        is_settled
    }

    fn places(&self, input: &str) -> Vec<Range<usize>> {
        if self.seen.contains(input.trim()) {
            return std::iter::once(0..input.len()).collect();
        }
        let mut places = self.redactor.places(input);
        let recent = self.derived.iter().rev().take(RECENT);
        places.extend(recent.filter_map(|secret| input.find(secret).map(|start| start..start + secret.len())));
        super::redactor::merged(places)
    }
}

/// The parts of secrets in a piece that was cut from `input`.
fn secret_pieces<'t>(input: &'t str, places: &[Range<usize>], piece: Range<usize>) -> Vec<&'t str> {
    let later = &places[places.partition_point(|place| place.end <= piece.start)..];
    let inside = later.iter().take_while(|place| place.start < piece.end);
    inside.map(|place| &input[place.start.max(piece.start)..place.end.min(piece.end)]).collect()
}

/// The parts of `output` that stand for the secrets in `input`. Lines and words that came through as they were do not.
fn converted_parts<'t>(input: &str, places: &[Range<usize>], output: &'t str) -> Vec<&'t str> {
    let plain_output = escapes::plain_bytes(output);
    let is_recognisable = |secret: &str| {
        let is_escaped = || {
            let plain = escapes::plain_bytes(secret);
            plain.len() >= SHORTEST_WITHIN_TEXT && memchr::memmem::find(&plain_output, &plain).is_some()
        };
        output.contains(secret) || escapes::has_special_characters(secret) && is_escaped()
    };
    let secrets = places.iter().flat_map(|place| lines_of(&input[place.clone()]));
    let lost: Vec<Range<usize>> =
        secrets.filter(|secret| !is_recognisable(secret)).map(|secret| looks::range_in(input, secret)).collect();
    let (Some(first), Some(last)) = (lost.first(), lost.last()) else { return Vec::new() };
    if input.lines().count() == output.lines().count() && input.trim().contains('\n') {
        let converted = |(old, new): (&str, &'t str)| {
            let line = looks::range_in(input, old);
            let secret = lost.get(lost.partition_point(|place| place.end <= line.start))?;
            (secret.start < line.end).then(|| between(&input[line.start..secret.start], "", new))
        };
        return input.lines().zip(output.lines()).filter_map(converted).collect();
    }
    let unchanged: HashSet<&str> = input.lines().map(str::trim).collect();
    let changed = between(&input[..first.start], &input[last.end..], output);
    changed.lines().filter(|line| !unchanged.contains(line.trim())).collect()
}

/// What is left of `output` without the start that it shares with `before` and the end that it shares with `after`.
fn between<'t>(before: &str, after: &str, output: &'t str) -> &'t str {
    let rest = &output[looks::shared_start(before, output)..];
    &rest[..rest.len() - looks::shared_end(rest, after)]
}
