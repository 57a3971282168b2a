//! What running one chunk gave.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::Offset;
use natron_value::{Map, Origin, Size, Value};
use serde::{Deserialize, Serialize};

use crate::{Change, ResourceId, ResourceState, Undo};

/// Salt's `result`: `True`, `False`, or `None` for a change that a dry run left undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Option<bool>", from = "Option<bool>")]
pub enum Verdict {
    Succeeded,
    Failed,
    Pending,
}

impl From<Verdict> for Option<bool> {
    fn from(verdict: Verdict) -> Option<bool> {
        match verdict {
            Verdict::Succeeded => Some(true),
            Verdict::Failed => Some(false),
            Verdict::Pending => None,
        }
    }
}

impl From<Option<bool>> for Verdict {
    fn from(result: Option<bool>) -> Verdict {
        match result {
            Some(true) => Verdict::Succeeded,
            Some(false) => Verdict::Failed,
            None => Verdict::Pending,
        }
    }
}

impl From<Verdict> for Value {
    fn from(verdict: Verdict) -> Value {
        Option::<bool>::from(verdict).into()
    }
}

/// When a state ran. It is stored to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "(i64, i32, u64)", try_from = "(i64, i32, u64)")]
pub struct Timing {
    pub started: Timestamp,
    /// The host's offset from UTC at that moment.
    pub offset: Offset,
    pub duration: Duration,
}

impl From<Timing> for (i64, i32, u64) {
    fn from(timing: Timing) -> (i64, i32, u64) {
        let duration = timing.duration.as_micros().try_into().unwrap_or(u64::MAX);
        (timing.started.as_microsecond(), timing.offset.seconds(), duration)
    }
}

impl TryFrom<(i64, i32, u64)> for Timing {
    type Error = jiff::Error;

    fn try_from((started, offset, duration): (i64, i32, u64)) -> Result<Timing, jiff::Error> {
        Ok(Timing {
            started: Timestamp::from_microsecond(started)?,
            offset: Offset::from_seconds(offset)?,
            duration: Duration::from_micros(duration),
        })
    }
}

/// One state of a run. The stored names are short, since a run repeats them for every state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateResult {
    #[serde(rename = "mod")]
    pub module: String,
    #[serde(rename = "fun")]
    pub function: String,
    pub id: String,
    /// The name that the state reports.
    pub name: Value,
    /// The name as the SLS has it, if the state reports another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_name: Option<String>,
    pub sls: Option<String>,
    /// A [`RunRecord`](crate::RunRecord) stores it beside the state, and names each file once in a row.
    #[serde(skip)]
    pub origin: Option<Origin>,
    #[serde(rename = "ok")]
    pub verdict: Verdict,
    #[serde(rename = "text")]
    pub comment: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub changes: Map,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(rename = "n")]
    pub run_number: usize,
    /// `None` for a [`StateResult::stand_in`], and for one that was read from Salt's shape.
    #[serde(rename = "time")]
    pub timing: Option<Timing>,
    /// Further keys that Salt reports for some results, such as `skip_watch`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map,
    /// The resources that the state answers for, whether or not it changed them.
    #[serde(rename = "for", default, skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<ResourceId>,
    /// What its actions did, in order. A dry run has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied: Vec<Change>,
    /// Whether `subjects` and `applied` were dropped, because they did not fit into a message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_resources: bool,
    /// Whether its changes only put back what an earlier run had left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_corrective: bool,
    /// In a dry run: why a real one could not be undone, in Natron's own words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub irreversible: Vec<String>,
}

/// Names a state to people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StateLabel {
    pub id: String,
    /// Such as `file.managed`.
    pub function: String,
    pub sls: Option<String>,
    /// Its `file:line`.
    pub place: Option<String>,
}

impl StateLabel {
    /// Labels are repeated in many rows, so each text is cut.
    pub fn new(id: &str, function: &str, sls: Option<&str>, origin: Option<&Origin>) -> StateLabel {
        const LONGEST: usize = 256;
        let cut = |text: &str| text[..text.floor_char_boundary(LONGEST)].to_owned();
        let place = origin.map(|origin| format!("{}:{}", cut(&origin.file), origin.line));
        StateLabel { id: cut(id), function: cut(function), sls: sls.map(cut), place }
    }
}

impl StateResult {
    /// A result that stands among those of states, and tells of the run as a whole.
    pub fn stand_in(module: &str, function: &str, id: &str, name: &str, verdict: Verdict) -> StateResult {
        StateResult {
            module: module.to_owned(),
            function: function.to_owned(),
            id: id.to_owned(),
            name: name.into(),
            declared_name: None,
            sls: None,
            origin: None,
            verdict,
            comment: String::new(),
            changes: Map::new(),
            warnings: Vec::new(),
            run_number: 0,
            timing: None,
            extra: Map::new(),
            subjects: Vec::new(),
            applied: Vec::new(),
            lacks_resources: false,
            is_corrective: false,
            irreversible: Vec::new(),
        }
    }

    pub fn label(&self) -> StateLabel {
        StateLabel::new(&self.id, &self.full_function(), self.sls.as_deref(), self.origin.as_ref())
    }

    /// Such as `file.managed`.
    pub fn full_function(&self) -> String {
        [&self.module, ".", &self.function].concat()
    }

    /// The name by which reports list the state.
    pub fn listed_name(&self) -> Cow<'_, str> {
        match self.declared_name.as_deref().or(self.name.as_str()) {
            Some(name) => name.into(),
            None => self.name.to_string().into(),
        }
    }

    /// Whether it reports changes. Data in Salt's shape may have some that are no mapping.
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty() || self.extra.get("changes").is_some_and(Value::is_truthy)
    }

    /// Whether it succeeded and had nothing to do.
    pub fn is_clean(&self) -> bool {
        self.verdict == Verdict::Succeeded && !self.has_changes()
    }

    /// What it changed on the host. An opaque action counts unless the state itself says that it had nothing to do.
    pub fn host_changes(&self) -> impl Iterator<Item = &Change> {
        let is_real = |change: &&Change| change.before != change.after || !self.is_clean();
        self.applied.iter().filter(|change| change.undo != Undo::NotNeeded).filter(is_real)
    }

    pub fn has_changed_host(&self) -> bool {
        self.host_changes().next().is_some()
    }

    /// At least what it takes in a message, as a part of a record or in Salt's shape.
    pub fn size(&self) -> Size {
        const FIELDS: Size = Size { values: 40, bytes: 200 };
        let listed_name = Size::of_text(&self.listed_name());
        let names = Size::of_text(&self.id).times(2) + Size::of(&self.name) + listed_name;
        let texts = [&self.module, &self.function, &self.comment].into_iter().chain(&self.sls).chain(&self.warnings);
        let texts = texts.chain(&self.irreversible);
        let texts: Size = texts.map(|text| Size::of_text(text)).sum();
        let file = self.origin.as_ref().map(|origin| Size::of_text(&origin.file)).unwrap_or_default();
        FIELDS + names + texts + file + Size::of_map(&self.changes) + Size::of_map(&self.extra) + self.resources_size()
    }

    /// The part of [`StateResult::size`] that `subjects` and `applied` take.
    pub fn resources_size(&self) -> Size {
        let subjects: Size = self.subjects.iter().map(size_of_resource).sum();
        subjects + self.applied.iter().map(size_of_change).sum()
    }

    /// Every text and value that can be long.
    pub fn for_each_text(&mut self, visit: &impl Fn(&mut String)) {
        let own = [&mut self.id, &mut self.comment].into_iter().chain(&mut self.declared_name);
        own.chain(&mut self.warnings).for_each(visit);
        for_each_text(&mut self.name, visit);

        let mut maps = vec![&mut self.changes, &mut self.extra];
        let mut resources: Vec<_> = self.subjects.iter_mut().collect();
        for Change { resource, before, after, .. } in &mut self.applied {
            resources.push(resource);
            for state in [before, after] {
                if let ResourceState::Present(attributes) = state {
                    maps.push(attributes);
                }
            }
        }
        for resource in resources {
            visit(&mut resource.name);
            resource.scope.iter_mut().for_each(visit);
        }
        for map in maps.into_iter().filter(|map| !map.is_empty()) {
            map.iter_mut().for_each(|(_, value)| for_each_text(value, visit));
        }
    }
}

pub(crate) fn for_each_text(value: &mut Value, visit: &impl Fn(&mut String)) {
    match value {
        Value::Str(text) => visit(text),
        Value::List(items) => items.iter_mut().for_each(|item| for_each_text(item, visit)),
        Value::Map(map) => map.iter_mut().for_each(|(_, inner)| for_each_text(inner, visit)),
        _ => {}
    }
}

fn size_of_resource(resource: &ResourceId) -> Size {
    const FIELDS: Size = Size { values: 4, bytes: 20 };
    let scope = resource.scope.as_deref().map(Size::of_text).unwrap_or_default();
    FIELDS + Size::of_text(&resource.kind) + Size::of_text(&resource.name) + scope
}

fn size_of_change(change: &Change) -> Size {
    const FIELDS: Size = Size { values: 11, bytes: 64 };
    let of_state = |state: &ResourceState| match state {
        ResourceState::Present(attributes) => Size::of_map(attributes),
        ResourceState::Absent | ResourceState::Unknown => Size::default(),
    };
    let reason = match &change.undo {
        Undo::BestEffort(reason) | Undo::Impossible(reason) => Size::of_text(reason),
        Undo::Exact | Undo::NotNeeded => Size::default(),
    };
    FIELDS + size_of_resource(&change.resource) + of_state(&change.before) + of_state(&change.after) + reason
}
