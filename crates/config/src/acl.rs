//! The lists of rules in `external_auth` and `publisher_acl`.

use std::sync::Arc;

use natron_model::Call;
use natron_model::target::{Matcher, Target, TargetKind};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value};

/// The rules of one entry.
#[derive(Clone, Debug)]
pub struct Grant {
    /// A pattern for users' names, or a group's name and `%`.
    pub holder: String,
    pub rules: Vec<Arc<Rule>>,
}

impl Grant {
    /// The group's name, if the holder is one.
    pub fn group(&self) -> Option<&str> {
        self.holder.strip_suffix('%')
    }
}

#[derive(Debug)]
pub struct Rule {
    pub subject: Subject,
    pub written: Value,
    functions: Vec<FunctionRule>,
}

/// Where a rule's functions run.
#[derive(Debug)]
pub enum Subject {
    AllMinions,
    Minions(Arc<Matcher>),
    /// What follows `@`: `runner`, `wheel`, or one of their modules.
    Master(String),
}

#[derive(Debug)]
struct FunctionRule {
    name: Regex,
    /// One of these must hold. `None` takes any arguments.
    conditions: Option<Vec<Condition>>,
}

/// An argument without a pattern must be given, with any value.
#[derive(Debug, Default)]
struct Condition {
    args: Vec<Option<Regex>>,
    kwargs: Vec<(String, Option<Regex>)>,
}

impl Rule {
    /// Whether it allows the function `name` with the arguments of `call`.
    pub fn allows(&self, name: &str, call: &Call) -> bool {
        self.functions.iter().any(|function| {
            starts(&function.name, name)
                && function.conditions.as_ref().is_none_or(|any| any.iter().any(|condition| condition.holds(call)))
        })
    }

    /// Whether it is `.*`, with any arguments.
    pub fn allows_anything(&self) -> bool {
        let is_anything = |name: &Regex| name.as_str().trim_start_matches('^').trim_end_matches('$') == ".*";
        self.functions.iter().any(|function| function.conditions.is_none() && is_anything(&function.name))
    }
}

impl Condition {
    fn holds(&self, call: &Call) -> bool {
        let fits = |pattern: &Option<Regex>, given: Option<&Value>| {
            given.is_some_and(|given| pattern.as_ref().is_none_or(|pattern| starts(pattern, &given.to_string())))
        };
        self.args.iter().enumerate().all(|(index, pattern)| fits(pattern, call.args.get(index)))
            && self.kwargs.iter().all(|(name, pattern)| fits(pattern, call.kwargs.get(name.as_str())))
    }
}

/// Like Python's `re.match`. An expression that gives up allows nothing.
fn starts(pattern: &Regex, text: &str) -> bool {
    pattern.is_at_start(text) == Ok(true)
}

pub(crate) fn grant(holder: &Value, rules: &Value, nodegroups: &Map) -> Result<Grant, String> {
    let rules = items(rules).iter().map(|written| rule(written, nodegroups).map(Arc::new)).collect::<Result<_, _>>();
    let rules = rules.map_err(|reason| format!("has a wrong rule for '{holder}': {reason}"))?;
    Ok(Grant { holder: holder.to_string(), rules })
}

fn items(value: &Value) -> &[Value] {
    if value.is_null() { &[] } else { value.one_or_many() }
}

fn rule(written: &Value, nodegroups: &Map) -> Result<Rule, String> {
    let anything = Value::from(".*");
    let (subject, functions) = match written.as_str() {
        Some(text) if text.starts_with('@') => (subject(text, nodegroups)?, &anything),
        Some(_) => (Subject::AllMinions, written),
        None => {
            let (key, functions) = only_entry(written, "a function, or one target with its functions")?;
            (subject(&key.to_string(), nodegroups)?, functions)
        }
    };
    let functions = items(functions).iter().map(function).collect::<Result<Vec<_>, _>>()?;
    if functions.is_empty() {
        return Err(format!("{} names no function", written.repr()));
    }
    Ok(Rule { subject, written: written.clone(), functions })
}

fn only_entry<'a>(value: &'a Value, expected: &str) -> Result<(&'a Value, &'a Value), String> {
    let entry = value.as_map().filter(|map| map.len() == 1).and_then(Map::first);
    entry.ok_or_else(|| format!("expected {expected}, not {}", value.repr()))
}

fn subject(text: &str, nodegroups: &Map) -> Result<Subject, String> {
    Ok(match text.strip_prefix('@') {
        Some(name) => Subject::Master(name.to_owned()),
        None if text == "*" => Subject::AllMinions,
        None if text.starts_with("ldap(") => return Err(format!("Natron does not look up minions by '{text}'")),
        None => {
            let matcher = Target::new(TargetKind::Compound, text).parse(nodegroups);
            Subject::Minions(matcher.map_err(|error| error.to_string())?.into())
        }
    })
}

fn function(written: &Value) -> Result<FunctionRule, String> {
    if let Some(name) = written.as_str() {
        if name.starts_with('@') {
            return Err(format!("'{name}' must be a rule of its own, not stand under a target"));
        }
        return Ok(FunctionRule { name: pattern(written)?, conditions: None });
    }
    let (name, conditions) = only_entry(written, "a function, or one function with its `args` and `kwargs`")?;
    let conditions = conditions.one_or_many().iter().map(condition).collect::<Result<_, _>>()?;
    Ok(FunctionRule { name: pattern(name)?, conditions: Some(conditions) })
}

fn condition(written: &Value) -> Result<Condition, String> {
    let wrong = || format!("expected a list `args` or a mapping `kwargs`, not {}", written.repr());
    let optional = |value: &Value| (!value.is_null()).then(|| pattern(value)).transpose();
    let mut condition = Condition::default();
    for (key, value) in written.as_map().ok_or_else(wrong)? {
        match (key.as_str(), value) {
            (Some("args"), Value::List(args)) => {
                condition.args = args.iter().map(optional).collect::<Result<_, _>>()?
            }
            (Some("kwargs"), Value::Map(kwargs)) => {
                for (name, value) in kwargs {
                    condition.kwargs.push((name.to_string(), optional(value)?));
                }
            }
            _ => return Err(wrong()),
        }
    }
    Ok(condition)
}

fn pattern(written: &Value) -> Result<Regex, String> {
    let text = written.to_string();
    if written.is_collection() || text.is_empty() {
        return Err(format!("expected a regular expression, not {}", written.repr()));
    }
    let hint = if text.starts_with('*') { ". For anything, write '.*'" } else { "" };
    Regex::new(&text, Flags::NONE).map_err(|error| format!("'{text}' is not a regular expression: {error}{hint}"))
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    fn parse(text: &str) -> Result<Rule, String> {
        rule(&yaml::load(text).unwrap(), &Map::new())
    }

    #[test]
    fn arguments_are_matched_from_their_start() {
        let rule = parse("web*: [{state.apply: [{args: [motd$, null]}, {kwargs: {test: 'True'}}]}]").unwrap();
        let allows = |call: Call| rule.allows(&call.function, &call);
        let apply = || Call::new("state.apply");
        assert!(allows(apply().arg("motd").arg(1)) && allows(apply().arg("users").kwarg("test", true)));
        assert!(!allows(apply()) && !allows(apply().arg("motd")) && !allows(apply().arg("motd,users").arg(1)));
        assert!(!allows(apply().kwarg("test", false)) && !allows(Call::new("state.sls").kwarg("test", true)));
    }

    #[test]
    fn only_the_plain_wildcard_allows_anything() {
        assert!(parse(".*").unwrap().allows_anything());
        for narrower in ["'(?!cmd).*'", "test.*", "'*': [{'.*': {args: [a]}}]"] {
            assert!(!parse(narrower).unwrap().allows_anything(), "{narrower}");
        }
    }

    #[test]
    fn a_rule_that_could_never_apply_is_refused() {
        for (text, reason) in [
            ("'*'", "write '.*'"),
            ("{a: [x], b: [y]}", "one target"),
            ("web*: [{cmd.run: {arg: [ls]}}]", "`args`"),
            ("web*: ['@jobs']", "a rule of its own"),
            ("web*:", "names no function"),
            ("N@none: [x]", "no nodegroup"),
        ] {
            assert!(parse(text).unwrap_err().contains(reason), "{text}: {:?}", parse(text));
        }
    }
}
