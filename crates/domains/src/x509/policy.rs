//! Signing policies: named sets of arguments that override a request's, from `x509_signing_policies`.

use natron_engine::fail;
use natron_model::{Call, CallResult, MinionView, glob};
use natron_value::{Map, Value};

use super::name::ATTRIBUTES;
use super::properties::with_short_names;

const SETTING: &str = "x509_signing_policies";
pub const NOT_PERMITTED: &str = "minion not permitted to use specified signing policy";

#[derive(Default)]
pub struct Policy {
    pub arguments: Map,
    /// The minions that may use it through `ca_server`.
    pub minions: Option<String>,
}

impl Policy {
    /// From the pillar, or else from the configuration.
    pub fn find(minion: MinionView<'_>, name: &str) -> CallResult<Option<Policy>> {
        let look_in = |data: Map| data.get(SETTING)?.get(name).filter(|policy| policy.is_truthy()).cloned();
        let Some(written) = look_in(minion.pillar()?).or_else(|| look_in(minion.opts())) else { return Ok(None) };
        let mut arguments = Map::new();
        for part in written.one_or_many() {
            match part {
                Value::Map(part) => arguments.update(part),
                _ => return fail(format!("The signing policy '{name}' must be a mapping, or a list of mappings")),
            }
        }
        let minions = match arguments.remove("minions") {
            // As text, a list would be a glob of single characters.
            Some(Value::List(_) | Value::Map(_)) => {
                return fail(format!(
                    "'minions' in the signing policy '{name}' must be one glob or compound target, such as L@web1,web2"
                ));
            }
            target => target.map(|target| target.to_string()),
        };
        Ok(Some(Policy { arguments: with_short_names(arguments), minions }))
    }

    /// This minion's policy that a request names. It is empty if the request names none.
    pub fn requested(minion: MinionView<'_>, name: Option<&str>, ca_server: Option<&str>) -> CallResult<Policy> {
        let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(Policy::default()) };
        let Some(policy) = Policy::find(minion, name)? else {
            return fail(format!(
                "The signing policy '{name}' is not in {SETTING}, in the pillar or the configuration"
            ));
        };
        let matches = |target: &str| Ok(minion.query(&Call::new("match.compound").arg(target))?.is_truthy());
        if let Some(own_id) = ca_server.filter(|server| !server.is_empty())
            && !policy.permits(own_id, matches)?
        {
            return fail(format!("ca_server reported errors:\n{NOT_PERMITTED}"));
        }
        Ok(policy)
    }

    /// `matches` tells whether a compound target holds for that minion.
    pub fn permits(&self, minion: &str, matches: impl FnOnce(&str) -> CallResult<bool>) -> CallResult<bool> {
        match &self.minions {
            None => Ok(true),
            Some(target) if target.contains('@') => matches(target),
            Some(target) => Ok(glob::matches(target, minion)),
        }
    }

    /// A request's arguments under this policy. A `subject` of the same form in both is merged.
    pub fn apply_to(&self, request: &Map) -> Map {
        let mut merged = with_short_names(request.clone());
        // A `subject` would hide the policy's own attributes.
        if ATTRIBUTES.iter().any(|(key, _)| self.arguments.contains_key(*key)) {
            merged.remove("subject");
        }
        let subject = match (self.arguments.get("subject"), merged.get("subject")) {
            (Some(Value::Map(fixed)), Some(Value::Map(asked))) => Some(Value::Map(asked.iter().chain(fixed).collect())),
            (Some(Value::List(fixed)), Some(Value::List(asked))) => Some(Value::List([&fixed[..], asked].concat())),
            _ => None,
        };
        merged.update(&self.arguments);
        if let Some(subject) = subject {
            merged.insert("subject", subject);
        }
        merged
    }
}
