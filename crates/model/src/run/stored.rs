//! How a record is written to a message, the journal or the store.

use natron_value::Value;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Return, RunRecord};

/// A record is written as data: a mapping with this one key. So a daemon that knows nothing of records, as after a job
/// has put an earlier release in place, still passes it on whole.
const KEY: &str = "natron_run";

impl Serialize for Return {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Return::Data(data) => data.serialize(serializer),
            Return::Run(record) => serializer.collect_map([(KEY, record)]),
        }
    }
}

impl<'de> Deserialize<'de> for Return {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Return, D::Error> {
        #[derive(Deserialize)]
        enum Keyed {
            #[serde(rename = "natron_run")]
            Run(Box<RunRecord>),
        }

        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            Record(Keyed),
            Data(Value),
        }

        Ok(match Either::deserialize(deserializer)? {
            Either::Record(Keyed::Run(record)) => Return::Run(record),
            Either::Data(data) => Return::Data(data),
        })
    }
}

/// Each state comes after its file and line. The file is left out if it is the last one that was named.
pub mod states {
    use std::sync::Arc;

    use natron_value::Origin;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::StateResult;

    pub fn serialize<S: Serializer>(states: &[StateResult], serializer: S) -> Result<S::Ok, S::Error> {
        let mut last_file = None;
        serializer.collect_seq(states.iter().map(|state| {
            let Some(Origin { file, line }) = &state.origin else { return (None, None, state) };
            let is_repeated = last_file.replace(file) == Some(file);
            ((!is_repeated).then_some(file), Some(line), state)
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<StateResult>, D::Error> {
        let stored = Vec::<(Option<Arc<str>>, Option<u32>, StateResult)>::deserialize(deserializer)?;
        let mut last_file = None;
        let place = |(file, line, state): (Option<_>, _, _)| {
            last_file = file.or(last_file.take());
            let origin = last_file.clone().zip(line).map(|(file, line)| Origin { file, line });
            StateResult { origin, ..state }
        };
        Ok(stored.into_iter().map(place).collect())
    }
}
