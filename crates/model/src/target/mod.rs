//! Target expressions: which minions a command or a top file entry means.

mod compound;
mod data;
#[cfg(test)]
mod tests;

use indexmap::IndexSet;
use ipnet::IpNet;
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use self::data::DataPattern;
use crate::{did_you_mean, glob, ip};

/// Salt's `tgt_type`, and the `match:` of a top file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TargetKind {
    Glob,
    List,
    Pcre,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Ipcidr,
    Nodegroup,
    Compound,
}

impl TargetKind {
    const ALL: [TargetKind; 11] = {
        use TargetKind::*;
        [Glob, List, Pcre, Grain, GrainPcre, Pillar, PillarPcre, PillarExact, Ipcidr, Nodegroup, Compound]
    };

    pub fn from_name(name: &str) -> Result<TargetKind, TargetError> {
        TargetKind::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
            let names = TargetKind::ALL.map(TargetKind::name);
            let known = names.join(", ");
            let hint = did_you_mean(name, names);
            TargetError::Invalid(format!("the matcher '{name}' is not supported; there are {known}.{hint}"))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            TargetKind::Glob => "glob",
            TargetKind::List => "list",
            TargetKind::Pcre => "pcre",
            TargetKind::Grain => "grain",
            TargetKind::GrainPcre => "grain_pcre",
            TargetKind::Pillar => "pillar",
            TargetKind::PillarPcre => "pillar_pcre",
            TargetKind::PillarExact => "pillar_exact",
            TargetKind::Ipcidr => "ipcidr",
            TargetKind::Nodegroup => "nodegroup",
            TargetKind::Compound => "compound",
        }
    }
}

/// A target as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub kind: TargetKind,
    pub expression: String,
    /// What separates the keys of a grain or pillar path.
    pub delimiter: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    /// Holds the whole message, which says where in the expression the fault is.
    #[error("{0}")]
    Invalid(String),
    #[error("there is no nodegroup '{name}'.{hint}")]
    UnknownNodegroup { name: String, hint: String },
}

/// A minion, as far as a target can ask about it.
pub trait Candidate {
    fn id(&self) -> String;
    fn grains(&self) -> Map;
    fn pillar(&self) -> Map;
}

/// A candidate whose data is all at hand.
pub struct KnownMinion {
    pub id: crate::MinionId,
    pub grains: Map,
    pub pillar: Map,
}

impl Candidate for KnownMinion {
    fn id(&self) -> String {
        self.id.to_string()
    }

    fn grains(&self) -> Map {
        self.grains.clone()
    }

    fn pillar(&self) -> Map {
        self.pillar.clone()
    }
}

/// A parsed target, to be tried on any number of minions.
#[derive(Debug)]
pub struct Matcher(Test);

#[derive(Debug)]
enum Test {
    Glob(String),
    List(IndexSet<String>),
    Pcre(Box<Regex>),
    Grain(DataPattern),
    Pillar(DataPattern),
    Network(IpNet),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Target {
    pub fn new(kind: TargetKind, expression: impl Into<String>) -> Target {
        Target { kind, expression: expression.into(), delimiter: ":".to_owned() }
    }

    /// `nodegroups` is the config key of that name.
    pub fn parse(&self, nodegroups: &Map) -> Result<Matcher, TargetError> {
        compound::Parser::new(nodegroups).target(self.kind, &self.expression, &self.delimiter).map(Matcher)
    }
}

impl Matcher {
    /// A minion on which a regular expression gives up is not matched, even under `not`.
    pub fn matches(&self, minion: &dyn Candidate) -> bool {
        self.try_matches(minion).unwrap_or(false)
    }

    /// Fails if a regular expression gives up.
    pub fn try_matches(&self, minion: &dyn Candidate) -> Result<bool, natron_regex::Error> {
        self.0.matches(minion)
    }

    pub fn reads_pillar(&self) -> bool {
        self.0.has(|test| matches!(test, Test::Pillar(_)))
    }

    pub fn reads_grains(&self) -> bool {
        self.0.has(|test| matches!(test, Test::Grain(_) | Test::Network(_)))
    }

    /// The top-level grains that the verdict rests on, or `None` if it may be any. A name such as `80` also stands
    /// for the key that YAML makes of it.
    pub fn grain_names(&self) -> Option<Vec<&str>> {
        self.0.grain_names()
    }

    /// The ids that a list target names, so that one which no minion has can be reported.
    pub fn listed_ids(&self) -> Vec<String> {
        self.0.listed_ids().into_iter().cloned().collect()
    }
}

impl Test {
    fn list(ids: &str) -> Test {
        Test::List(ids.split(',').filter(|id| !id.is_empty()).map(str::to_owned).collect())
    }

    fn pcre(pattern: &str) -> Result<Test, String> {
        Regex::new(pattern, Flags::NONE).map(|regex| Test::Pcre(Box::new(regex))).map_err(|error| error.to_string())
    }

    fn network(text: &str) -> Result<Test, String> {
        ip::network(text).map(Test::Network).ok_or_else(|| match ip::interface(text) {
            Some(interface) => format!("'{text}' has host bits set; its network is {}", interface.trunc()),
            None => format!("'{text}' is neither an IP address nor a network such as 192.0.2.0/24"),
        })
    }

    fn matches(&self, minion: &dyn Candidate) -> Result<bool, natron_regex::Error> {
        match self {
            Test::Glob(pattern) => Ok(glob::matches(pattern, &minion.id())),
            Test::List(ids) => Ok(ids.contains(&minion.id())),
            Test::Pcre(regex) => regex.is_at_start(&minion.id()),
            Test::Grain(pattern) => pattern.matches(&minion.grains()),
            Test::Pillar(pattern) => pattern.matches(&minion.pillar()),
            Test::Network(network) => {
                let grains = minion.grains();
                let addresses = grains.get(if network.addr().is_ipv4() { "ipv4" } else { "ipv6" });
                let addresses = addresses.map(Value::one_or_many).unwrap_or_default().iter();
                Ok(addresses.filter_map(|text| ip::address(text.as_str()?)).any(|address| network.contains(&address)))
            }
            Test::Not(test) => Ok(!test.matches(minion)?),
            Test::All(tests) => Ok(!any(tests, |test| Ok(!test.matches(minion)?))?),
            Test::Any(tests) => any(tests, |test| test.matches(minion)),
        }
    }

    fn has(&self, is_wanted: fn(&Test) -> bool) -> bool {
        match self {
            Test::Not(test) => test.has(is_wanted),
            Test::All(tests) | Test::Any(tests) => tests.iter().any(|test| test.has(is_wanted)),
            test => is_wanted(test),
        }
    }

    fn grain_names(&self) -> Option<Vec<&str>> {
        match self {
            Test::Grain(pattern) => Some(vec![pattern.first_step()?]),
            Test::Network(_) => Some(vec!["ipv4", "ipv6"]),
            Test::Not(test) => test.grain_names(),
            Test::All(tests) | Test::Any(tests) => {
                Some(tests.iter().map(Test::grain_names).collect::<Option<Vec<_>>>()?.concat())
            }
            Test::Glob(_) | Test::List(_) | Test::Pcre(_) | Test::Pillar(_) => Some(Vec::new()),
        }
    }

    /// Under `and` or `not` a listed minion may well be left out, so those are not searched.
    fn listed_ids(&self) -> IndexSet<&String> {
        match self {
            Test::List(ids) => ids.iter().collect(),
            Test::Any(tests) => tests.iter().flat_map(Test::listed_ids).collect(),
            _ => IndexSet::new(),
        }
    }
}

/// `Iterator::any` for a test that can fail.
fn any<T>(
    items: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> Result<bool, natron_regex::Error>,
) -> Result<bool, natron_regex::Error> {
    items.into_iter().map(test).find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))
}
