//! Which value won: `pillar.explain`, `grains.explain` and `config.explain`.

use std::path::Path;
use std::sync::Arc;

use natron_compile::explain::{self, DataLayer};
use natron_config::{Layer, MinionConfig, load_file};
use natron_model::provenance::{ChangedFile, Provenance, Question};
use natron_model::{CallError, CallResult, Minion, Registry, Secrecy, arguments, to_data};
use natron_value::{Lists, Map, Value};

use crate::profile::Profile;
use crate::session::Session;

const LONGEST_KEY: usize = 1024;

arguments! {
    /// Shows which file set a pillar key, what it overrode, and the top-file match behind each. For a missing key it
    /// shows the files that were read, near names, and the files that set it for other minions. Secrets are hidden.
    #[nature(returns_secret(Secrecy::Possible))]
    struct ExplainPillar for "pillar.explain" {
        /// A key, or a path such as `app:port`.
        key: String,
        /// What separates the steps of the path.
        delimiter: String = ":",
        /// Pillar data that wins over the tree's, as for `state.apply`.
        pillar: Option<Map>,
        /// Uses only this environment of `pillar_roots`.
        pillarenv: Option<String>,
        /// The environment of a run, for `pillarenv_from_saltenv`.
        saltenv: Option<String>,
    }

    /// Shows whether a grain was detected or set in the `grains` file or the config, what it overrode, and whether
    /// those files have changed since the minion loaded them.
    struct ExplainGrain for "grains.explain" {
        /// A grain, or a path such as `site:rack`.
        key: String,
        /// What separates the steps of the path.
        delimiter: String = ":",
    }

    /// Shows where `config.get` finds a setting, what that overrode, and whether the config has changed since the
    /// minion loaded it.
    struct ExplainConfig for "config.explain" {
        /// A key, or a path such as `app:port`.
        key: String,
        /// What separates the steps of the path.
        delimiter: String = ":",
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(pillar).add(grain).add(config);
}

fn question(session: &Session, key: String, delimiter: String) -> CallResult<Question> {
    if key.is_empty() || key.len() > LONGEST_KEY || delimiter.is_empty() {
        let message = format!("the key must have 1 to {LONGEST_KEY} bytes, and the delimiter cannot be empty");
        return Err(CallError::Arguments(message));
    }
    let secret_keys = crate::job::secret_keys(&session.job.profile.lock(), &session.job.settings);
    Ok(Question { key, delimiter, secret_keys })
}

fn pillar(caller: &Arc<Session>, args: ExplainPillar) -> CallResult<Value> {
    let question = question(caller, args.key, args.delimiter)?;
    let options = [("pillarenv", args.pillarenv), ("saltenv", args.saltenv)];
    let options: Map = options.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    to_data(&caller.nested(&options, args.pillar, false).explain_pillar(&question)?)
}

fn grain(session: &Arc<Session>, args: ExplainGrain) -> CallResult<Value> {
    let question = question(session, args.key, args.delimiter)?;
    let profile = session.job.profile.lock().clone();
    let mut disk = Disk::new(&question);
    let mut layers = vec![DataLayer::new("detected", profile.detected_grains())];
    layers.push(DataLayer::new("_grains", profile.from_tree.clone()));
    let now = disk.readable(load_file(&profile.grains_file.path)).map(Option::unwrap_or_default);
    layers.push(disk.layer("grains file", &profile.grains_file, now.as_ref(), "run saltutil.refresh_grains"));
    let config = disk.config(&profile);
    layers.extend(disk.config_layers(&profile, config.as_ref(), |data| section(data, "grains")));
    layers.push(DataLayer::new("minion id", [("id", &profile.id)].into_iter().collect()));
    disk.answer(&profile.grains, &layers)
}

fn config(session: &Arc<Session>, args: ExplainConfig) -> CallResult<Value> {
    let question = question(session, args.key, args.delimiter)?;
    let profile = session.job.profile.lock().clone();
    let mut disk = Disk::new(&question);
    let opts = session.opts();
    let grains = session.grains();
    // A broken pillar must not hide the config.
    let pillar = disk.readable(session.compiled_pillar()).unwrap_or_default();
    let masters_section = section(&pillar, "master");
    let now = disk.config(&profile);
    let files = disk.config_layers(&profile, now.as_ref(), Map::clone);

    let mut defaults = profile.opts.clone();
    let mut given = profile.opts.clone();
    let read = now.as_ref().map_or(&profile.opts, |now| &now.common.opts);
    let in_files = |key: &Value| files.iter().filter_map(|file| file.data.get(key)).next_back().cloned();
    defaults.retain(|key, value| in_files(key).is_none() && read.get(key) == Some(value));
    given.retain(|key, value| read.get(key) != Some(value) && in_files(key).is_none_or(|_| disk.changed.is_empty()));
    let mut imposed = session.job.settings.clone();
    imposed.retain(|key, value| profile.opts.get(key) != Some(value));
    let imposer = if imposed.contains_key("file_client") { "--local" } else { "the master's config" };

    let mut layers = vec![
        DataLayer::new("pillar, under master", masters_section.clone()),
        DataLayer::new("pillar", pillar.clone()),
        DataLayer::new("grains", grains.clone()),
        DataLayer::new("default", defaults),
    ];
    layers.extend(files);
    layers.extend([DataLayer::new("set at start-up", given), DataLayer::new(imposer, imposed)]);
    // As in `config.get`, the first place that has the whole path gives the value.
    let places = [opts, grains, pillar, masters_section];
    let first = places.iter().find(|place| place.lookup(&question.key, &question.delimiter).is_some());
    let merged = first.cloned().unwrap_or_else(|| {
        let mut all = Map::new();
        places.iter().rev().for_each(|place| all.merge(place, Lists::Replace));
        all
    });
    disk.answer(&merged, &layers)
}

fn section(data: &Map, key: &str) -> Map {
    data.get(key).and_then(Value::as_map).cloned().unwrap_or_default()
}

/// The minion's files as they are now. They give the lines, and show what has changed since it loaded them.
struct Disk<'a> {
    question: &'a Question,
    changed: Vec<ChangedFile>,
    notes: Vec<String>,
}

impl Disk<'_> {
    fn new(question: &Question) -> Disk<'_> {
        Disk { question, changed: Vec::new(), notes: Vec::new() }
    }

    /// The note has the error's first line only, since the others quote the file, secrets and all.
    fn readable<T>(&mut self, read: Result<T, impl ToString>) -> Option<T> {
        let first_line = |error: String| error.lines().next().unwrap_or_default().to_owned();
        read.map_err(|error| self.notes.push(first_line(error.to_string()))).ok()
    }

    fn config(&mut self, profile: &Profile) -> Option<MinionConfig> {
        self.readable(MinionConfig::load(profile.grains_file.path.parent().unwrap_or(Path::new("/"))))
    }

    /// The `part` of each config file that the minion loaded, or would load now.
    fn config_layers(
        &mut self,
        profile: &Profile,
        now: Option<&MinionConfig>,
        part: fn(&Map) -> Map,
    ) -> Vec<DataLayer> {
        let loaded = &profile.config_files;
        let now = now.map(|now| &now.common.layers);
        let added = now.into_iter().flatten().filter(|file| loaded.iter().all(|known| known.path != file.path));
        let layer = |file: &Layer| {
            let part_in = |files: &[Layer]| files.iter().find(|each| each.path == file.path).map(|it| part(&it.data));
            let then = Layer { path: file.path.clone(), data: part_in(loaded).unwrap_or_default() };
            self.layer("config", &then, now.map(|now| part_in(now).unwrap_or_default()).as_ref(), "restart the minion")
        };
        loaded.iter().chain(added).map(layer).collect()
    }

    /// A file as it was loaded. `now` is `None` if it cannot be read.
    fn layer(&mut self, name: &str, loaded: &Layer, now: Option<&Map>, remedy: &str) -> DataLayer {
        let file = loaded.path.display().to_string();
        if let Some(now) = now.filter(|now| **now != loaded.data) {
            let answer = explain::value(self.question, now, &[DataLayer::new(name, now.clone())]);
            let place = answer.settings.first().and_then(|setting| setting.sources.first()?.place.clone());
            self.changed.push(ChangedFile {
                file: file.clone(),
                place,
                value: answer.value,
                remedy: remedy.to_owned(),
            });
        }
        match now {
            Some(now) if *now == loaded.data => DataLayer::new(name, now.clone()),
            _ => DataLayer::new(&format!("{file}, as it was loaded"), loaded.data.clone()),
        }
    }

    fn answer(self, merged: &Map, layers: &[DataLayer]) -> CallResult<Value> {
        let answer = explain::value(self.question, merged, layers);
        to_data(&Provenance { changed_files: self.changed, notes: self.notes, ..answer })
    }
}
