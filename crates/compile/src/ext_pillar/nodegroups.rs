//! The kind `nodegroups`: the names of the nodegroups that a minion is in.

use natron_model::target::{Candidate, Matcher, Target, TargetKind};
use natron_model::{Diagnostic, Scope, arguments};
use natron_value::{Map, Value, map};

use super::Context;

arguments! {
    pub struct Options for "nodegroups" {
        pillar_name: Option<String>,
    }
}

pub fn load(context: &Context, options: Options) -> Result<Map, Diagnostic> {
    let key = options.pillar_name.filter(|name| !name.is_empty()).unwrap_or_else(|| "nodegroups".to_owned());
    let groups = memberships(context, |_| true)?;
    Ok(map! { key => groups.into_iter().map(|group| group.name).collect::<Value>() })
}

pub struct Membership {
    pub name: String,
    pub is_by_grain: bool,
}

/// The minion's nodegroups among those that are wanted, in the config's order.
pub fn memberships(context: &Context, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Membership>, Diagnostic> {
    let groups = context.tree.setting("nodegroups").and_then(|groups| groups.as_map().cloned()).unwrap_or_default();
    let mut memberships = Vec::new();
    for name in groups.keys().map(Value::to_string).filter(|name| is_wanted(name)) {
        let subject = format!("the nodegroup '{name}'");
        let broken = |reason: String| Diagnostic::new(format!("{subject} cannot be tried: {reason}"));
        let matcher: Matcher =
            Target::new(TargetKind::Nodegroup, &name).parse(&groups).map_err(|error| broken(error.to_string()))?;
        if matcher.reads_grains() {
            context.allow_grain_matching(&subject)?;
        }
        if matcher.try_matches(context).map_err(|error| broken(error.to_string()))? {
            memberships.push(Membership { name, is_by_grain: matcher.reads_grains() });
        }
    }
    Ok(memberships)
}

impl Candidate for Context<'_> {
    fn id(&self) -> String {
        Context::id(self)
    }

    fn grains(&self) -> Map {
        self.tree.inputs().all(Scope::Grains)
    }

    fn pillar(&self) -> Map {
        self.assigned.clone()
    }
}
