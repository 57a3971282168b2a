//! Trying a target on this minion.

use natron_model::target::{Candidate, Target, TargetKind};
use natron_model::{CallError, CallResult, OneOrMany, Registry, Rest, Scope, arguments};
use natron_value::{Lists, Map, Value};

use super::Context;
use super::grains::merged_over;

/// Declares the matchers that take `minion_id`, and those that take `delimiter`.
macro_rules! matchers {
    (ids { $($(#[doc = $id_doc:literal])* $id:ident for $id_name:literal;)* }
     data { $($(#[doc = $data_doc:literal])* $data:ident for $data_name:literal;)* }) => {
        arguments! {
            $($(#[doc = $id_doc])* #[nature(read_only, reads_pillar)] struct $id for $id_name {
                /// The target.
                tgt: OneOrMany<String>,
                /// An id to try in place of this minion's.
                minion_id: Option<String>,
            })*
            $($(#[doc = $data_doc])* #[nature(read_only, reads_pillar)] struct $data for $data_name {
                /// A path and a pattern, such as `app:tier:gold`.
                tgt: String,
                /// What separates the steps of the path.
                delimiter: String = ":",
            })*
        }

        fn register_matchers(registry: &mut Registry<Context>) {
            $(registry.add(|inputs, $id { tgt, minion_id: id }| Asker { inputs, id }.matches_words(TargetKind::$id, &tgt.0));)*
            $(registry.add(|inputs, $data { tgt: expression, delimiter }| {
                Asker { inputs, id: None }.matches(&Target { kind: TargetKind::$data, expression, delimiter })
            });)*
        }
    };
}

matchers! {
    ids {
        /// Tells whether the minion's id matches a glob.
        Glob for "match.glob";
        /// Tells whether the minion's id is in a list, or in text separated by commas.
        List for "match.list";
        /// Tells whether the start of the minion's id matches a regular expression.
        Pcre for "match.pcre";
        /// Tells whether the minion matches a compound target.
        Compound for "match.compound";
    }
    data {
        /// Tells whether a grain matches a glob.
        Grain for "match.grain";
        /// Tells whether a grain matches a regular expression.
        GrainPcre for "match.grain_pcre";
        /// Tells whether a pillar value matches a glob.
        Pillar for "match.pillar";
        /// Tells whether a pillar value matches a regular expression.
        PillarPcre for "match.pillar_pcre";
    }
}

arguments! {
    /// Tells whether the minion has an address, or one within a network.
    #[nature(read_only, reads_pillar)]
    struct Ipcidr for "match.ipcidr" {
        /// An address, or a network such as `192.0.2.0/24`.
        tgt: String,
    }

    /// Picks the first entry of a table whose key is a target that matches the minion.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct FilterBy for "match.filter_by" {
        /// The table.
        lookup: Map,
        /// The kind of target that its keys are.
        tgt_type: String = "compound",
        /// An id to try in place of this minion's.
        minion_id: Option<String>,
        /// A mapping to merge over an entry that matched.
        merge: Value = (),
        /// Whether that merge joins lists.
        merge_lists: bool = false,
        /// The key of the entry to use when none matches.
        default: Value = "default",
    }

    /// Lists the keys of a table under which a target matches the minion, or returns `None`.
    #[nature(read_only, reads_pillar)]
    struct SearchBy for "match.search_by" {
        /// A mapping from names to lists of targets.
        lookup: Map,
        /// The kind of the targets.
        tgt_type: String = "compound",
        /// An id to try in place of this minion's.
        minion_id: Option<String>,
    }

    /// Returns the value after the first target that matches the minion, or else the last argument.
    #[nature(read_only, reads_pillar)]
    struct IfElse for "match.ifelse" {
        /// Pairs of a target or boolean and a value, then the value for all other minions.
        args: Rest<Value>,
        /// The kind of the targets.
        tgt_type: String = "compound",
        /// An id to try in place of this minion's.
        minion_id: Option<String>,
        /// A mapping to merge over a value whose target matched.
        merge: Value = (),
        /// Whether that merge joins lists.
        merge_lists: bool = false,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    register_matchers(registry);
    registry
        .add(|inputs, Ipcidr { tgt }| Asker { inputs, id: None }.matches(&Target::new(TargetKind::Ipcidr, tgt)))
        .add(filter_by)
        .add(search_by)
        .add(if_else);
}

/// The minion that a render is for, perhaps under another id.
struct Asker<'a> {
    inputs: &'a Context,
    id: Option<String>,
}

impl Candidate for Asker<'_> {
    fn id(&self) -> String {
        self.id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| self.inputs.id())
    }

    fn grains(&self) -> Map {
        self.inputs.grains()
    }

    fn pillar(&self) -> Map {
        self.inputs.pillar()
    }
}

impl Asker<'_> {
    /// A malformed target matches nothing, as trees written for Salt expect, and is logged.
    fn matches(&self, target: &Target) -> CallResult<bool> {
        let verdict = if self.id.is_none() {
            self.inputs.matches(target)
        } else {
            let nodegroups = self.inputs.get(Scope::Opts, "nodegroups");
            let matcher = target.parse(nodegroups.as_ref().and_then(Value::as_map).unwrap_or(&Map::new()));
            matcher.map(|matcher| matcher.try_matches(self))
        };
        match verdict {
            Ok(verdict) => Ok(verdict?),
            Err(error) => {
                crate::warn(self.inputs, &format!("match.{} matches nothing: {error}", target.kind.name()));
                Ok(false)
            }
        }
    }

    fn matches_words(&self, kind: TargetKind, words: &[String]) -> CallResult<bool> {
        self.matches(&Target::new(kind, words.join(if kind == TargetKind::List { "," } else { " " })))
    }

    fn matches_value(&self, tgt_type: &str, target: &Value) -> CallResult<bool> {
        let words: Vec<String> = target.one_or_many().iter().map(Value::to_string).collect();
        self.matches_words(TargetKind::from_name(tgt_type.trim_end_matches('_'))?, &words)
    }
}

fn filter_by(inputs: &Context, by: FilterBy) -> CallResult<Value> {
    let asker = Asker { inputs, id: by.minion_id };
    for (target, entry) in &by.lookup {
        if asker.matches_value(&by.tgt_type, target)? {
            return merged_over(entry.clone(), by.merge, Lists::extend_if(by.merge_lists));
        }
    }
    Ok(by.lookup.get(&by.default).into())
}

fn search_by(inputs: &Context, by: SearchBy) -> CallResult<Option<Vec<Value>>> {
    let asker = Asker { inputs, id: by.minion_id };
    let mut names = Vec::new();
    for (name, targets) in &by.lookup {
        for target in targets.one_or_many() {
            names.extend(asker.matches_value(&by.tgt_type, target)?.then(|| name.clone()));
        }
    }
    Ok((!names.is_empty()).then_some(names))
}

fn if_else(inputs: &Context, choice: IfElse) -> CallResult<Value> {
    let (pairs, [otherwise]) = choice.args.0.as_chunks::<2>() else {
        return Err(CallError::arguments("ifelse needs an odd number of arguments: the last is the default"));
    };
    let asker = Asker { inputs, id: choice.minion_id };
    for [target, value] in pairs {
        if target.as_bool().map_or_else(|| asker.matches_value(&choice.tgt_type, target), Ok)? {
            return merged_over(value.clone(), choice.merge, Lists::extend_if(choice.merge_lists));
        }
    }
    Ok(otherwise.clone())
}
