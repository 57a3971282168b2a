//! Filters that take a regular expression.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use natron_model::{CallResult, OneOrMany, Registry, arguments, glob};
use natron_regex::{Captures, Flags, Regex};
use natron_value::Value;

use super::Context;

arguments! {
    struct Escape for "regex_escape" { value: String }
    struct Search for "regex_search" { txt: String, rgx: String, ignorecase: bool = false, multiline: bool = false }
    struct Match for "regex_match" { txt: String, rgx: String, ignorecase: bool = false, multiline: bool = false }
    struct Replace for "regex_replace" {
        txt: String,
        rgx: String,
        val: String,
        ignorecase: bool = false,
        multiline: bool = false,
    }
    struct Screen for "check_whitelist_blacklist" {
        value: String,
        whitelist: OneOrMany<String>,
        blacklist: OneOrMany<String>,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, Escape { value }| Ok(natron_regex::escape(&value)))
        .add(|_, Search { txt, rgx, ignorecase, multiline }| {
            Ok(compiled(rgx, ignorecase, multiline)?.search(&txt)?.as_ref().map(groups))
        })
        .add(|_, Match { txt, rgx, ignorecase, multiline }| {
            Ok(compiled(rgx, ignorecase, multiline)?.match_start(&txt)?.as_ref().map(groups))
        })
        .add(|_, Replace { txt, rgx, val, ignorecase, multiline }| {
            let regex = compiled(rgx, ignorecase, multiline)?;
            Ok(regex.replace(&txt, &regex.template(&val)?, 0)?.0)
        })
        .add(|_, Screen { value, whitelist, blacklist }| {
            let is_open = whitelist.0.iter().all(String::is_empty);
            Ok(!is_listed(&value, &blacklist.0)? && (is_open || is_listed(&value, &whitelist.0)?))
        });
}

/// Templates use a few patterns many times, and compiling costs far more than matching.
fn compiled(pattern: String, ignorecase: bool, multiline: bool) -> CallResult<Rc<Regex>> {
    const MOST_KEPT: usize = 128;
    thread_local! {
        static KEPT: RefCell<HashMap<(String, Flags), Rc<Regex>>> = RefCell::default();
    }
    let key = (pattern, Flags::IGNORECASE.when(ignorecase) | Flags::MULTILINE.when(multiline));
    KEPT.with_borrow_mut(|kept| {
        if let Some(regex) = kept.get(&key) {
            return Ok(regex.clone());
        }
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        let regex = Rc::new(Regex::new(&key.0, key.1)?);
        kept.insert(key, regex.clone());
        Ok(regex)
    })
}

/// The groups, or the whole match if the pattern has none.
fn groups(captures: &Captures<'_>) -> Value {
    captures.iter().skip(usize::from(captures.len() > 1)).map(|group| group.map(|group| group.as_str())).collect()
}

/// Each entry is tried as a glob, then as a regular expression if it is one.
fn is_listed(value: &str, entries: &[String]) -> CallResult<bool> {
    for entry in entries {
        let as_regex = || compiled(format!(r"\A{entry}\Z"), false, false).map_or(Ok(false), |it| it.is_at_start(value));
        if glob::matches(entry, value) || as_regex()? {
            return Ok(true);
        }
    }
    Ok(false)
}
