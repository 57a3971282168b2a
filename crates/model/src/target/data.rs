//! Matching `path:pattern` against grains or pillar.
//!
//! Both a path and a pattern may hold the delimiter, so every way to split the two is tried.

use std::collections::BTreeMap;

use natron_regex::{Error, Flags, Regex};
use natron_value::{Map, Value};

use super::any;
use crate::glob;

const MOST_DELIMITERS: usize = 32;

/// How a value is compared with the pattern. Case never matters.
#[derive(Debug)]
pub enum Comparison {
    Glob,
    Exact,
    Regex,
}

#[derive(Debug)]
pub struct DataPattern {
    expression: String,
    delimiter: String,
    /// Each tail of the expression that can be a pattern, by its length.
    tails: BTreeMap<usize, Tail>,
}

/// In lower case, like the values that it is compared with.
#[derive(Debug)]
enum Tail {
    Glob(String),
    Exact(String),
    Regex(Box<Regex>),
}

impl DataPattern {
    pub fn new(expression: &str, delimiter: &str, comparison: &Comparison) -> Result<DataPattern, String> {
        if delimiter.is_empty() || !expression.contains(delimiter) {
            return Err(format!("'{expression}' needs a key and a value, as in 'os{delimiter}Debian'"));
        }
        let cuts = |delimiter| expression.match_indices(delimiter).map(|(at, found): (_, &str)| at + found.len());
        if cuts(delimiter).count().max(cuts(":").count()) > MOST_DELIMITERS {
            return Err(format!("a grain or pillar target may have at most {MOST_DELIMITERS} delimiters"));
        }
        let mut tails = BTreeMap::new();
        let mut fault = None;
        for cut in cuts(delimiter).chain(cuts(":")) {
            let pattern = expression[cut..].to_lowercase();
            let length = expression.len() - cut;
            let tail = match comparison {
                _ if tails.contains_key(&length) => continue,
                Comparison::Glob => Ok(Tail::Glob(pattern)),
                Comparison::Exact => Ok(Tail::Exact(pattern)),
                Comparison::Regex => Regex::new(&pattern, Flags::NONE).map(|regex| Tail::Regex(Box::new(regex))),
            };
            // A cut through `(?:a|b)` gives no valid pattern, but another cut does.
            tails.extend(tail.map_err(|error| fault = Some(error)).map(|tail| (length, tail)));
        }
        match fault {
            Some(error) if tails.is_empty() => Err(error.to_string()),
            _ => Ok(DataPattern { expression: expression.to_owned(), delimiter: delimiter.to_owned(), tails }),
        }
    }

    /// The one top-level key that is read, unless all are.
    pub fn first_step(&self) -> Option<&str> {
        self.expression.split(self.delimiter.as_str()).next().filter(|step| *step != "*")
    }

    pub fn matches(&self, data: &Map) -> Result<bool, Error> {
        self.matches_path(data, &self.expression, &self.delimiter)
    }

    fn matches_path(&self, data: &Map, expression: &str, delimiter: &str) -> Result<bool, Error> {
        any(expression.match_indices(delimiter), |(at, _)| {
            let path = &expression[..at];
            let pattern = &expression[at + delimiter.len()..];
            if path == "*" {
                return self.matches_mapping(data, expression);
            }
            match data.lookup(path, delimiter) {
                None => Ok(false),
                Some(Value::Map(map)) => Ok(!map.is_empty() && self.matches_mapping(map, pattern)?),
                Some(Value::List(items)) => any(items, |item| match item {
                    Value::Map(map) if self.matches_mapping(map, pattern)? => Ok(true),
                    _ => self.matches_value(item, pattern),
                }),
                Some(value) => self.matches_value(value, pattern),
            }
        })
    }

    /// A mapping matches by any of its keys, by a path into it, or after `*:` by any of its values.
    fn matches_mapping(&self, map: &Map, whole: &str) -> Result<bool, Error> {
        let pattern = whole.strip_prefix("*:").unwrap_or(whole);
        let by_value = |value: &Value| match value {
            Value::Map(inner) => self.matches_mapping(inner, pattern),
            other => any(other.one_or_many(), |item| self.matches_value(item, pattern)),
        };
        Ok(pattern == "*"
            || map.contains_key(pattern)
            || any(map.keys(), |key| self.matches_value(key, pattern))?
            || self.matches_path(map, pattern, ":")?
            || (pattern != whole && any(map.values(), by_value)?))
    }

    fn matches_value(&self, value: &Value, pattern: &str) -> Result<bool, Error> {
        let text = value.as_str().map_or_else(|| value.to_string().to_lowercase(), str::to_lowercase);
        match self.tails.get(&pattern.len()) {
            Some(Tail::Glob(pattern)) => Ok(glob::matches(pattern, &text)),
            Some(Tail::Exact(pattern)) => Ok(*pattern == text),
            Some(Tail::Regex(regex)) => regex.is_at_start(&text),
            None => Ok(false),
        }
    }
}
