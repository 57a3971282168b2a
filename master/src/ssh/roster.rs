//! The flat roster: a file of hosts by id, which is rendered like a file of pillar.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use natron_catalogue::PillarPlace;
use natron_config::MasterConfig;
use natron_inputs::{HostAccess, Inputs};
use natron_model::target::{KnownMinion, Matcher, Target, TargetError, TargetKind};
use natron_model::{Call, CallError, Diagnostic, Facts, Functions, MemoryFiles, MinionId, Moment, OneOrMany};
use natron_render::Renderer;
use natron_value::{Map, Origin, Value, decode_text, map};

use super::{Host, Settings};

pub struct Roster<'a> {
    pub path: PathBuf,
    entries: BTreeMap<MinionId, Entry>,
    settings: &'a Settings,
    /// What the file's templates can call. They run on this machine.
    functions: Arc<PillarPlace>,
}

struct Entry {
    /// With the `roster_defaults`.
    keys: Map,
    origin: Option<Origin>,
}

impl<'a> Roster<'a> {
    /// The file in the config folder may be absent, but one that was asked for may not.
    pub fn load(config: &MasterConfig, settings: &'a Settings) -> anyhow::Result<Roster<'a>> {
        if let Some(kind) = settings.get::<String>("roster")?.filter(|kind| kind != "flat") {
            bail!("the roster '{kind}' is not supported by natron-ssh, which has only 'flat'");
        }
        let given = settings.path("roster_file")?;
        let path = given.clone().unwrap_or_else(|| config.common.dir.join("roster"));
        let name = path.display().to_string();
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && given.is_none() => Vec::new(),
            read => read.with_context(|| format!("cannot read the roster {name}"))?,
        };
        let source = decode_text(bytes).map_err(|error| anyhow::anyhow!("{name}:{error}"))?;

        let facts = Facts::new(Map::new(), Map::new(), config.common.opts.clone());
        let files = Arc::new(MemoryFiles::new([]));
        let no_mine = Box::new(|_: &Call| Err(CallError::failed("the mine is not supported by natron-ssh")));
        let functions = PillarPlace::new(facts.clone(), files.clone(), no_mine, Box::new(|| Ok(Default::default())));
        let inputs = Inputs::new(files, facts, HostAccess::Live(functions.clone()), Moment::now());
        let rendered = Renderer::new(inputs).data_from_elsewhere(&name, &source, Map::new());
        let hosts = match rendered.map_err(without_passwords)? {
            Value::Map(hosts) => hosts,
            Value::Null => Map::new(),
            other => bail!("{name} must hold hosts by id, but it holds {}", other.kind()),
        };
        let mut roster = Roster { path, entries: BTreeMap::new(), settings, functions };
        for (id, entry) in &hosts {
            roster.add(&id.to_string(), entry, hosts.origin(id).cloned())?;
        }
        Ok(roster)
    }

    fn add(&mut self, id: &str, entry: &Value, origin: Option<Origin>) -> Result<MinionId, Diagnostic> {
        let problem = |message: String| Diagnostic::new(message).at(origin.clone());
        let id: MinionId = id.parse().map_err(problem)?;
        let mut keys: Map = self.settings.get("roster_defaults")?.unwrap_or_default();
        match entry {
            Value::Map(own) => keys.update(own),
            Value::Str(address) => drop(keys.insert("host", address)),
            other => return Err(problem(format!("{id} must be an address or a mapping, not {}", other.kind()))),
        }
        self.entries.insert(id.clone(), Entry { keys, origin });
        Ok(id)
    }

    /// The roster's own file, and the keys that any of its entries names.
    pub fn private_files(&self) -> impl Iterator<Item = PathBuf> {
        let keys = self.entries.values().filter_map(|entry| Settings(entry.keys.clone()).path("priv").ok()?);
        keys.chain(self.settings.path("ssh_priv").ok().flatten()).chain([self.path.clone()])
    }

    /// Each host's address, by id.
    pub fn addresses(&self) -> Map {
        self.entries.iter().map(|(id, entry)| (id, entry.keys.get("host"))).collect()
    }

    /// The hosts that a target means, and the ids that it lists and the roster lacks.
    /// A target of the form `user@host` that matches nothing stands for that host.
    pub fn select(&mut self, target: &Target) -> anyhow::Result<(Vec<Host>, Vec<MinionId>)> {
        let matcher = self.matcher(target)?;
        let is_meant = |id: &&MinionId| {
            matcher.matches(&KnownMinion { id: (*id).clone(), grains: Map::new(), pillar: Map::new() })
        };
        let mut ids: Vec<_> = self.entries.keys().filter(is_meant).cloned().collect();
        let listed = matcher.listed_ids().into_iter().filter_map(|id| id.parse().ok());
        let unknown = listed.filter(|id| !self.entries.contains_key(id)).collect();
        if let Some((user, address)) = target.expression.split_once('@')
            && ids.is_empty()
            && target.kind == TargetKind::Glob
            && !natron_model::glob::is_pattern(address)
        {
            let mut keys = map! { "host" => address };
            if let Some(known) = address.parse().ok().and_then(|id: MinionId| self.entries.get(&id)) {
                keys = known.keys.clone();
            }
            keys.insert("user", user);
            ids.push(self.add(address, &keys.into(), None)?);
        }
        Ok((ids.into_iter().map(|id| self.host(id)).collect::<Result<_, _>>()?, unknown))
    }

    fn matcher(&self, target: &Target) -> anyhow::Result<Matcher> {
        let mut groups: Map = self.settings.get("nodegroups")?.unwrap_or_default();
        let lists = Settings(self.settings.get("ssh_list_nodegroups")?.unwrap_or_default());
        for name in lists.0.keys().map(Value::to_string) {
            let ids: Vec<String> = lists.get(&name)?.map_or_else(Vec::new, |OneOrMany(ids)| ids);
            groups.insert(name, format!("L@{}", ids.join(",").replace(' ', "")));
        }
        let matcher = target.parse(&groups)?;
        if matcher.reads_grains() || matcher.reads_pillar() {
            let reason = "natron-ssh can target only by id, since it knows no grains or pillar before it connects";
            return Err(TargetError::Invalid(reason.to_owned()).into());
        }
        Ok(matcher)
    }

    fn host(&self, id: MinionId) -> Result<Host, Diagnostic> {
        let Entry { keys, origin } = &self.entries[&id];
        let in_entry = |error: Diagnostic| Diagnostic {
            message: format!("{id}: {}", error.message),
            origin: error.origin.or(origin.clone()),
            ..error
        };
        let mut keys = keys.clone();
        for (_, value) in keys.iter_mut().filter(|(_, value)| value.as_str().is_some_and(|it| it.starts_with("sdb://")))
        {
            let found = self.functions.call(&Call::new("sdb.get").arg(value.clone()).kwarg("strict", true));
            *value = found.map_err(|error| in_entry(Diagnostic::new(error.to_string())))?.value;
        }
        Host::new(id.clone(), keys, self.settings).map_err(in_entry)
    }
}

/// An error in a file with passwords. One that starts with `*` or `!` is a mistake in YAML, which the message would quote.
pub fn without_passwords(error: Diagnostic) -> Diagnostic {
    let message = match error.message.split_once(['\'', '"', '`']) {
        Some((start, _)) => format!("{start}… A password needs quotes around it."),
        None => error.message,
    };
    Diagnostic { message, excerpts: Vec::new(), hint: None, ..error }
}
