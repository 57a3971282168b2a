//! Target expressions: which minions a command or a top file entry means.

use std::sync::Arc;

use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::{Inputs, Scope};

/// Salt's `tgt_type`, and the `match:` of a top file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub fn from_name(_name: &str) -> Result<TargetKind, TargetError> {
        todo!()
    }

    pub fn name(self) -> &'static str {
        todo!()
    }
}

/// A target as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

impl Candidate for Arc<Inputs> {
    fn id(&self) -> String {
        self.get(Scope::Opts, "id").as_ref().map(Value::to_string).unwrap_or_default()
    }

    fn grains(&self) -> Map {
        self.all(Scope::Grains)
    }

    fn pillar(&self) -> Map {
        self.all(Scope::Pillar)
    }
}

/// A parsed target, to be tried on any number of minions.
pub struct Matcher {}

impl Target {
    pub fn new(kind: TargetKind, expression: impl Into<String>) -> Target {
        Target { kind, expression: expression.into(), delimiter: ":".to_owned() }
    }

    /// `nodegroups` is the config key of that name.
    pub fn parse(&self, _nodegroups: &Map) -> Result<Matcher, TargetError> {
        todo!()
    }
}

impl Matcher {
    pub fn matches(&self, _minion: &dyn Candidate) -> bool {
        todo!()
    }

    pub fn reads_pillar(&self) -> bool {
        todo!()
    }

    pub fn reads_grains(&self) -> bool {
        todo!()
    }

    /// The ids that a list target names, so that one which no minion has can be reported.
    pub fn listed_ids(&self) -> Vec<String> {
        todo!()
    }
}
