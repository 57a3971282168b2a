//! Parsing targets: compound expressions, and the nodegroups that they name.

use natron_value::{Map, Value};

use super::data::{Comparison, DataPattern};
use super::{TargetError, TargetKind, Test};
use crate::did_you_mean;

/// Of parentheses, `not`s and nodegroups together.
const DEEPEST: usize = 64;
/// With nodegroups expanded, since groups that name each other twice double at every level.
const MOST_TERMS: usize = 100_000;
const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

type Parsed = Result<Test, TargetError>;

pub struct Parser<'a> {
    nodegroups: &'a Map,
    /// The nodegroups that are being expanded, outermost first.
    chain: Vec<String>,
    depth: usize,
    terms: usize,
}

struct Words<'a> {
    all: &'a [&'a str],
    next: usize,
}

impl<'a> Words<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.all.get(self.next).copied()
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.peek() == Some(word);
        self.next += usize::from(found);
        found
    }
}

impl<'a> Parser<'a> {
    pub fn new(nodegroups: &'a Map) -> Parser<'a> {
        Parser { nodegroups, chain: Vec::new(), depth: 0, terms: 0 }
    }

    pub fn target(&mut self, kind: TargetKind, text: &str, delimiter: &str) -> Parsed {
        let data = |comparison| DataPattern::new(text, delimiter, &comparison);
        let test = match kind {
            TargetKind::Compound => return self.expression(&text.split_whitespace().collect::<Vec<_>>()),
            TargetKind::Nodegroup => return self.nodegroup(text),
            TargetKind::Glob => Ok(Test::Glob(text.to_owned())),
            TargetKind::List => Ok(Test::list(text)),
            TargetKind::Pcre => Test::pcre(text),
            TargetKind::Ipcidr => Test::network(text),
            TargetKind::Grain => data(Comparison::Glob).map(Test::Grain),
            TargetKind::GrainPcre => data(Comparison::Regex).map(Test::Grain),
            TargetKind::Pillar => data(Comparison::Glob).map(Test::Pillar),
            TargetKind::PillarPcre => data(Comparison::Regex).map(Test::Pillar),
            TargetKind::PillarExact => data(Comparison::Exact).map(Test::Pillar),
        };
        test.map_err(|reason| self.invalid(&reason))
    }

    fn expression(&mut self, all: &[&str]) -> Parsed {
        let mut words = Words { all, next: 0 };
        let test = self.alternatives(&mut words)?;
        if words.peek().is_some() { Err(self.expected("'and' or 'or'", &words)) } else { Ok(test) }
    }

    fn alternatives(&mut self, words: &mut Words<'_>) -> Parsed {
        let mut tests = vec![self.conditions(words)?];
        while words.eat("or") {
            tests.push(self.conditions(words)?);
        }
        Ok(if tests.len() == 1 { tests.remove(0) } else { Test::Any(tests) })
    }

    fn conditions(&mut self, words: &mut Words<'_>) -> Parsed {
        let mut tests = vec![self.operand(words)?];
        // `a not b` is short for `a and not b`.
        while words.eat("and") || words.peek() == Some("not") {
            tests.push(self.operand(words)?);
        }
        Ok(if tests.len() == 1 { tests.remove(0) } else { Test::All(tests) })
    }

    fn operand(&mut self, words: &mut Words<'_>) -> Parsed {
        (self.depth, self.terms) = (self.depth + 1, self.terms + 1);
        if self.depth > DEEPEST || self.terms > MOST_TERMS {
            let limits = format!("a target may nest {DEEPEST} levels deep and have {MOST_TERMS} terms");
            return Err(TargetError::Invalid(format!("the target is too large: {limits}")));
        }
        let test = if words.eat("not") {
            Test::Not(Box::new(self.operand(words)?))
        } else if words.eat("(") {
            let inner = self.alternatives(words)?;
            if !words.eat(")") {
                return Err(self.expected("'and', 'or' or ')'", words));
            }
            inner
        } else {
            let word = words.peek().filter(|word| !OPERATORS.contains(word));
            let word = word.ok_or_else(|| self.expected("a target", words))?;
            words.next += 1;
            self.term(word)?
        };
        self.depth -= 1;
        Ok(test)
    }

    /// A glob, or a letter, an optional delimiter, `@` and a pattern.
    fn term(&mut self, word: &str) -> Parsed {
        // As a glob, such a word would match no minion, and nobody would be told.
        if word.starts_with('(') {
            return Err(self.invalid(&format!("in '{word}', parentheses need spaces around them")));
        }
        let Some((letter, rest)) = word.split_at_checked(1) else { return Ok(Test::Glob(word.to_owned())) };
        let own_delimiter = rest.chars().next().filter(|_| "GPIJ".contains(letter)).and_then(|delimiter| {
            let (delimiter, rest) = rest.split_at(delimiter.len_utf8());
            Some((delimiter, rest.strip_prefix('@')?))
        });
        let Some((delimiter, pattern)) = own_delimiter.or_else(|| Some((":", rest.strip_prefix('@')?))) else {
            return Ok(Test::Glob(word.to_owned()));
        };
        let kind = match letter {
            "G" => TargetKind::Grain,
            "P" => TargetKind::GrainPcre,
            "I" => TargetKind::Pillar,
            "J" => TargetKind::PillarPcre,
            "L" => TargetKind::List,
            "N" => TargetKind::Nodegroup,
            "S" => TargetKind::Ipcidr,
            "E" => TargetKind::Pcre,
            "R" | "T" | "M" => return Err(self.invalid(&format!("the matcher {letter}@ in '{word}' is not supported"))),
            _ => return Ok(Test::Glob(word.to_owned())),
        };
        if pattern.is_empty() {
            return Err(self.invalid(&format!("'{word}' needs a pattern after the @")));
        }
        self.target(kind, pattern, delimiter)
    }

    fn nodegroup(&mut self, name: &str) -> Parsed {
        let Some(definition) = self.nodegroups.step(name) else {
            let hint = did_you_mean(name, self.nodegroups.keys().filter_map(Value::as_str));
            return Err(TargetError::UnknownNodegroup { name: name.to_owned(), hint });
        };
        if self.chain.iter().any(|outer| outer == name) {
            let cycle = self.chain.join(" -> ");
            return Err(TargetError::Invalid(format!("the nodegroup '{name}' contains itself: {cycle} -> {name}")));
        }
        self.chain.push(name.to_owned());
        let words: Vec<String> = match definition {
            Value::Str(text) => text.split_whitespace().map(str::to_owned).collect(),
            Value::List(items) => items.iter().map(Value::to_string).collect(),
            other => return Err(self.invalid(&format!("it must be text or a list, not {}", other.kind()))),
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let test = match plain_kind(&words) {
            Some(kind) => self.target(kind, &words.join(","), ":"),
            None => self.expression(&words),
        };
        self.chain.pop();
        test
    }

    fn expected(&self, wanted: &str, words: &Words<'_>) -> TargetError {
        let found = words.peek().map_or("the end".to_owned(), |word| format!("'{word}' (word {})", words.next + 1));
        self.invalid(&format!("the target '{}' needs {wanted} before {found}", words.all.join(" ")))
    }

    fn invalid(&self, reason: &str) -> TargetError {
        let place = self.chain.last().map(|name| format!("in the nodegroup '{name}': ")).unwrap_or_default();
        TargetError::Invalid(format!("{place}{reason}"))
    }
}

/// A nodegroup with no operator, `*` or matcher letter is a list of ids, or a regular expression if it looks like one.
fn plain_kind(words: &[&str]) -> Option<TargetKind> {
    let is_compound = |word: &&str| {
        OPERATORS.contains(word)
            || word.contains('*')
            || matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..] | [b'G' | b'P' | b'I' | b'J', _, b'@', ..])
    };
    let is_regex = words.iter().any(|word| word.contains(['(', ')', '[', ']', '{', '}', '\\', '?']));
    (!words.iter().any(is_compound)).then_some(if is_regex { TargetKind::Pcre } else { TargetKind::List })
}
