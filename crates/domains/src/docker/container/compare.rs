//! Telling whether a container is what some settings would create, without creating one.
//!
//! For a container that Natron created, its [`Stamp`] tells which settings were changed since. Any other is judged
//! by what the engine reports, against the settings and the image's defaults.

use indexmap::{IndexMap, IndexSet};
use natron_host::View;
use natron_value::{Map, Value, map};

use super::settings::{CONFIG, HOST_CONFIG, Settings};
use super::{ContainerState, fingerprinted};
use crate::docker::client::{Document, to_json};
use crate::docker::names::Name;
use crate::docker::stamp::{LABEL, Stamp};

/// Unless these are asked for, the engine fills them in from its own configuration.
const ENGINE_CHOOSES: &[&str] = &[
    "CgroupParent",
    "CgroupnsMode",
    "Hostname",
    "IpcMode",
    "Isolation",
    "LogConfig",
    "MacAddress",
    "MemorySwap",
    "MemorySwappiness",
    "Runtime",
    "SecurityOpt",
    "ShmSize",
    "Ulimits",
];
const PODMAN_CHOOSES: &[&str] =
    &["CapAdd", "CapDrop", "CpuShares", "OomScoreAdj", "PidsLimit", "StopSignal", "StopTimeout", "UTSMode"];
const PODMAN_VARIABLES: &[&str] = &["PATH", "TERM", "container", "HOSTNAME", "HOME"];
/// `docker update` can change these after creation.
const UPDATABLE: &[&str] =
    &["CpuPeriod", "CpuQuota", "CpuShares", "CpusetCpus", "CpusetMems", "Memory", "MemoryReservation", "NanoCpus"];

pub struct Comparison<'a> {
    container: &'a ContainerState,
    stamp: Option<Stamp>,
    is_podman: bool,
    /// `Config` and `HostConfig` together: as asked for, then with the image's defaults, then as reported.
    wanted: Map,
    expected: Map,
    actual: Map,
}

impl<'a> Comparison<'a> {
    /// `image` is the image's `Config`.
    pub fn new(container: &'a ContainerState, settings: &Settings, image: &Map, is_podman: bool) -> Comparison<'a> {
        let mut wanted = settings.config.clone();
        wanted.update(&settings.host_config);
        let mut actual = container.config.clone();
        actual.update(&container.host_config);

        // An image that was committed from a container has that one's stamp, and hands it down.
        let mut labels = actual.section("Labels");
        let is_inherited = labels.get(LABEL) == image.section("Labels").get(LABEL);
        let stamp = Stamp::take_from(&mut labels).filter(|_| !is_inherited);
        actual.insert("Labels", labels);
        if is_podman {
            reword_podman(&mut actual);
        }
        Comparison { container, stamp, is_podman, expected: with_defaults(&wanted, image), wanted, actual }
    }

    /// The fields that differ, as Salt reports them.
    pub fn changes(&self, view: &View) -> Map {
        let mut fields: IndexSet<String> =
            CONFIG.iter().chain(HOST_CONFIG).map(|(_, field, _)| (*field).to_owned()).collect();
        fields.extend(self.wanted.keys().map(Value::to_string));
        fields.extend(self.stamp.iter().flat_map(Stamp::fields));

        let mut sections: IndexMap<&str, Map> = IndexMap::new();
        for field in fields.iter().filter(|field| self.differs(field)) {
            let shown = |fields: &Map| match field.as_str() {
                "Env" => fingerprinted(view, &fields.field(field)),
                _ => fields.field(field),
            };
            let section = if CONFIG.iter().any(|(_, known, _)| known == field) { "Config" } else { "HostConfig" };
            let change = map! { "old" => shown(&self.actual), "new" => shown(&self.expected) };
            sections.entry(section).or_default().insert(field, change);
        }
        sections.into_iter().collect()
    }

    fn differs(&self, field: &str) -> bool {
        let is_expected = self.expected.contains_key(field);
        let Some(stamp) = &self.stamp else {
            let is_chosen = ENGINE_CHOOSES.contains(&field) || (self.is_podman && PODMAN_CHOOSES.contains(&field));
            let is_open = is_chosen && !self.wanted.contains_key(field);
            return !is_open && !self.looks_right(field);
        };
        let holds = stamp.holds(field, self.wanted.get(field));
        match field {
            "Env" if holds => !self.has_variables(&self.wanted),
            "RestartPolicy" => !self.is_equal(field),
            _ if holds => {
                let is_updatable = UPDATABLE.contains(&field) && !self.is_podman;
                is_updatable && self.actual.flag(field) && !self.is_equal(field)
            }
            // To spell out a default, or to stop doing so, changes nothing.
            _ => !(is_expected && self.is_equal(field)),
        }
    }

    fn is_equal(&self, field: &str) -> bool {
        canonical(field, &self.actual) == canonical(field, &self.expected)
    }

    /// Like [`Comparison::is_equal`], but allows for what an engine adds.
    fn looks_right(&self, field: &str) -> bool {
        let expected = self.expected.field(field);
        match field {
            "Env" => {
                let expected = variables(&self.expected);
                let is_added = |name: &str| self.is_podman && PODMAN_VARIABLES.contains(&name);
                let is_explained = |name: &String| expected.contains_key(name) || is_added(name);
                self.has_variables(&self.expected) && variables(&self.actual).keys().all(is_explained)
            }
            "Healthcheck" | "LogConfig" if expected.is_truthy() => covers(&self.actual.field(field), &expected),
            "NetworkMode" if self.is_podman && self.actual.text(field) == "bridge" && expected.is_truthy() => {
                Name::parse(&expected.to_string()).is_ok_and(|network| self.container.networks.contains_key(&network))
            }
            // Which container it is cannot be told from here: see `shared_namespaces`.
            _ if is_shared(&expected) => is_shared(&self.actual.field(field)),
            _ => self.is_equal(field),
        }
    }

    /// A variable without a value asks the engine for none in particular.
    fn has_variables(&self, fields: &Map) -> bool {
        let actual = variables(&self.actual);
        variables(fields).iter().all(|(name, value)| value.is_none() || actual.get(name) == Some(value))
    }

    /// Each field like `network_mode: container:NAME`, with that name and what the engine has made of it.
    pub fn shared_namespaces(&self) -> impl Iterator<Item = (&'static str, Name, Name)> {
        let owner = |fields: &Map, field| Name::parse(fields.get_str(field)?.strip_prefix("container:")?).ok();
        let fields = ["NetworkMode", "PidMode", "IpcMode"].into_iter();
        fields.filter_map(move |field| Some((field, owner(&self.wanted, field)?, owner(&self.actual, field)?)))
    }
}

fn is_shared(mode: &Value) -> bool {
    mode.as_str().is_some_and(|mode| mode.starts_with("container:"))
}

fn variables(fields: &Map) -> IndexMap<String, Option<String>> {
    let split = |entry: String| match entry.split_once('=') {
        Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
        None => (entry, None),
    };
    fields.texts("Env").into_iter().map(split).collect()
}

/// Whether `whole` has all that `part` has.
fn covers(whole: &Value, part: &Value) -> bool {
    match part.as_map() {
        Some(part) => part.iter().all(|(key, value)| covers(&whole.field(&key.to_string()), value)),
        None => whole == part || !part.is_truthy(),
    }
}

/// Adds what a container takes over from its image.
pub fn with_defaults(wanted: &Map, image: &Map) -> Map {
    let mut expected = wanted.clone();
    for field in ["User", "WorkingDir", "StopSignal", "Entrypoint", "Cmd"] {
        // An entry point of one's own also drops the image's command.
        let is_dropped = field == "Cmd" && wanted.contains_key("Entrypoint");
        if image.flag(field) && !wanted.contains_key(field) && !is_dropped {
            expected.insert(field, image.field(field));
        }
    }
    for field in ["Labels", "ExposedPorts", "Volumes", "Healthcheck"] {
        let mut merged = image.section(field);
        merged.remove(LABEL);
        merged.update(&wanted.section(field));
        if !merged.is_empty() {
            expected.insert(field, merged);
        }
    }
    let mut environment = variables(image);
    environment.extend(variables(wanted));
    if !environment.is_empty() {
        let entry =
            |(name, value): (String, Option<String>)| value.map_or(name.clone(), |value| format!("{name}={value}"));
        expected.insert("Env", environment.into_iter().map(entry).collect::<Value>());
    }
    expected
}

/// A field in a form that is equal for all that means the same.
fn canonical(field: &str, fields: &Map) -> Value {
    let value = fields.field(field);
    let each =
        |convert: &dyn Fn(&str) -> String| unordered(fields.texts(field).iter().map(|item| convert(item).into()));
    let value = match field {
        "MemorySwappiness" | "StopTimeout" => return value,
        "PidsLimit" if value.as_int().is_some_and(|limit| limit < 0) => Value::Null,
        "Entrypoint" if fields.texts(field) == [""] => Value::Null,
        "Cmd" | "Entrypoint" | "Dns" | "DnsSearch" => value,
        "WorkingDir" => fields.text(field).trim_end_matches('/').into(),
        "NetworkMode" if matches!(value.as_str(), Some("default" | "bridge")) => Value::Null,
        "RestartPolicy" if matches!(value.text("Name").as_str(), "" | "no") => Value::Null,
        "CapAdd" | "CapDrop" => each(&|capability| capability.to_uppercase().trim_start_matches("CAP_").to_owned()),
        "Binds" => each(&|bind| bind.strip_suffix(":rw").unwrap_or(bind).to_owned()),
        // Docker reports `db:alias` as `/db:/web/alias`.
        "Links" => each(&|link| {
            let (name, alias) = link.split_once(':').unwrap_or((link, link));
            format!("{}:{}", name.trim_start_matches('/'), alias.rsplit('/').next().unwrap_or_default())
        }),
        // Salt also lists the target of each bind as a volume, to no effect.
        "Volumes" => {
            let binds = fields.texts("Binds");
            let is_bound = |path: &Value| binds.iter().any(|bind| bind.split(':').nth(1) == path.as_str());
            unordered(fields.section(field).keys().filter(|path| !is_bound(path)).cloned())
        }
        "PortBindings" => {
            let mut ports = fields.section(field);
            ports.retain(|_, bindings| bindings.is_truthy());
            ports
                .iter()
                .map(|(port, bindings)| (port, unordered(bindings.one_or_many().iter().cloned())))
                .collect::<Map>()
                .into()
        }
        _ => value.as_list().map_or(value.clone(), |items| unordered(items.iter().cloned())),
    };
    if value.is_truthy() { value } else { Value::Null }
}

fn unordered(items: impl Iterator<Item = Value>) -> Value {
    let mut items: Vec<Value> = items.collect();
    items.sort_by_cached_key(to_json);
    items.into()
}

/// Brings podman's report closer to Docker's.
fn reword_podman(fields: &mut Map) {
    const USUAL_OPTIONS: [&str; 6] = ["rw", "rprivate", "rbind", "nosuid", "nodev", "noexec"];
    const ANONYMOUS_NAME_LENGTH: usize = 64;

    let mut binds = Vec::new();
    let mut volumes = fields.section("Volumes");
    for bind in fields.texts("Binds") {
        let parts: Vec<&str> = bind.splitn(3, ':').collect();
        let [source, target, options] = parts[..] else {
            binds.push(bind);
            continue;
        };
        if source.len() == ANONYMOUS_NAME_LENGTH && source.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            volumes.insert(target, Map::new());
            continue;
        }
        let options: Vec<&str> = options.split(',').filter(|option| !USUAL_OPTIONS.contains(option)).collect();
        binds.push(format!("{source}:{target}:{}", options.join(",")).trim_end_matches(':').to_owned());
    }
    fields.insert("Binds", binds);
    fields.insert("Volumes", volumes);
    if fields.text("PidMode") == "private" {
        fields.remove("PidMode");
    }
}
