//! What the `beacons` functions ask of the daemon.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use natron_model::{Diagnostic, Diagnostics};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

use super::{KEY, entries_in};
use crate::daemon::Daemon;
use crate::daemon::schedule::{Edit, Edits};

/// How long a request waits for beacons to begin watching. One that hangs must not hold it up for good.
const STARTING_TIME: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub enum BeaconRequest {
    Survey,
    /// It is answered once the new beacons watch. Without any edit, that is all it waits for.
    Edit(Vec<Edit>),
    Save,
}

/// All beacons at one moment.
pub struct Survey {
    /// The config's entries, with the edits.
    pub own: Map,
    pub pillar: Map,
    /// The names whose entry would differ after a restart.
    pub unsaved: Vec<String>,
    /// Those that the edits may hold.
    pub secrets: Vec<String>,
}

impl Survey {
    fn new(config: &Map, edits: &Edits, saved: &Edits, pillar: Map) -> Survey {
        let own = edits.entries_over(config);
        let lasting = saved.entries_over(config);
        let mut unsaved: Vec<_> = edits.names().chain(saved.names()).cloned().collect();
        unsaved.retain(|name| own.get(name) != lasting.get(name));
        unsaved.sort();
        unsaved.dedup();
        Survey { own, pillar, unsaved, secrets: edits.secrets().cloned().collect() }
    }

    /// What a daemon would start with.
    pub fn without_daemon(data_dir: &Path, opts: &Map, pillar: &Map) -> Result<Survey, Diagnostic> {
        let config = entries_in(opts);
        let saved = Edits::load_of(KEY, data_dir)?.in_force(&config);
        Ok(Survey::new(&config, &saved, &saved, entries_in(pillar)))
    }

    pub fn from_value(value: &Value) -> Survey {
        let [own, pillar] = ["own", "pillar"].map(|key| value.get(key).and_then(Value::as_map).cloned());
        let [unsaved, secrets] = ["unsaved", "secrets"]
            .map(|key| value.get(key).into_iter().flat_map(Value::one_or_many).map(Value::to_string).collect());
        Survey { own: own.unwrap_or_default(), pillar: pillar.unwrap_or_default(), unsaved, secrets }
    }

    fn into_value(self) -> Value {
        let Survey { own, pillar, unsaved, secrets } = self;
        map! { "own" => own, "pillar" => pillar, "unsaved" => unsaved, "secrets" => secrets }.into()
    }

    /// The beacon that counts under a name. The switch `enabled` is none.
    pub fn beacon(&self, name: &str) -> Option<&Value> {
        self.own.get(name).or(self.pillar.get(name)).filter(|_| name != "enabled")
    }
}

impl Daemon {
    pub(in crate::daemon) async fn serve_beacons(
        self: &Arc<Self>,
        request: BeaconRequest,
    ) -> Result<Value, Diagnostics> {
        match request {
            BeaconRequest::Survey => {
                let roster = self.beacons.roster.lock();
                let pillar = entries_in(&roster.of_pillar);
                Ok(Survey::new(&roster.config, &roster.edits, &roster.saved, pillar).into_value())
            }
            BeaconRequest::Edit(edits) => {
                // While the master is away they start with its next welcome.
                if self.take_beacon_edits(edits) && self.uplink.is_connected() {
                    // They also start if pillar fails.
                    let _ = self.refresh_schedule().await;
                }
                let _ = tokio::time::timeout(STARTING_TIME, self.beacons_started()).await;
                Ok(Value::Null)
            }
            BeaconRequest::Save => {
                let data_dir = self.profile().data_dir.clone();
                let mut roster = self.beacons.roster.lock();
                roster.edits.save_of(KEY, &data_dir)?;
                roster.saved = roster.edits.clone();
                Ok(data_dir.join(KEY).display().to_string().into())
            }
        }
    }

    /// Tells whether beacons wait for a pillar.
    fn take_beacon_edits(self: &Arc<Self>, edits: Vec<Edit>) -> bool {
        let roster = &mut *self.beacons.roster.lock();
        edits.into_iter().for_each(|edit| roster.edits.set(edit, &roster.config));
        self.align_beacons(roster)
    }

    async fn beacons_started(&self) {
        let starting: Vec<_> =
            self.beacons.roster.lock().running.iter_mut().filter_map(|running| running.starting.take()).collect();
        for started in starting {
            let _ = started.await;
        }
    }
}
