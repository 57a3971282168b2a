//! The settings of the beacons that need no Python.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use natron_model::{FromArgument, OneOrMany};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value};

use super::options::{Options, Parsed, entries, named_items};
use super::{Beacon, COMMON_SETTINGS, Inotify, merged, without};

const DEFAULT_NOTIFY_DAYS: i64 = 45;
const DEFAULT_STATUS: [&str; 5] = ["loadavg", "cpustats", "meminfo", "vmstats", "time"];

pub enum BuiltInBeacon {
    CertInfo(Vec<CertificateFile>),
    /// Patterns of mount points, each with its limit in per cent.
    DiskUsage(Vec<(Regex, f64)>),
    Inotify(Inotify),
    Load(Load),
    Log(Log),
    /// The limit in per cent.
    MemUsage(f64),
    Pkg(Pkg),
    /// Names of processes, each with whether its running is what to report.
    Ps(Vec<(String, bool)>),
    Service(Vec<Service>),
    Status(Vec<StatusQuery>),
}

pub struct CertificateFile {
    pub path: PathBuf,
    /// Below 0 it is always reported.
    pub notify_days: i64,
}

pub struct Load {
    /// What is normal for each of [`Load::AVERAGES`].
    pub ranges: [Option<RangeInclusive<f64>>; 3],
    pub on_change_only: bool,
    pub emit_at_startup: bool,
}

pub struct Log {
    pub file: PathBuf,
    pub tags: Vec<(String, Regex)>,
}

pub struct Pkg {
    pub packages: Vec<String>,
    pub refresh: bool,
}

pub struct Service {
    pub name: String,
    pub on_change_only: bool,
    pub emit_at_startup: bool,
    /// For how long a change must last before it is reported.
    pub delay: Duration,
    /// A file that a clean shutdown removes.
    pub unclean_shutdown: Option<PathBuf>,
    /// The only state to report.
    pub is_running_state: Option<bool>,
}

pub struct StatusQuery {
    /// Without `status.`.
    pub function: String,
    /// The keys or indexes to take from its answer, or `all`.
    pub items: Vec<Value>,
}

type Parse = fn(Value) -> Parsed<BuiltInBeacon>;

const MODULES: [(&str, Parse); 10] = [
    ("cert_info", |settings| certificates(settings).map(BuiltInBeacon::CertInfo)),
    ("diskusage", |settings| entries(settings, mount).map(BuiltInBeacon::DiskUsage)),
    ("inotify", |settings| Inotify::parse(settings).map(BuiltInBeacon::Inotify)),
    ("load", |settings| Load::parse(settings).map(BuiltInBeacon::Load)),
    ("log", |settings| Log::parse(settings).map(BuiltInBeacon::Log)),
    ("memusage", |settings| only(settings, "percent", percentage).map(BuiltInBeacon::MemUsage)),
    ("pkg", |settings| Pkg::parse(settings).map(BuiltInBeacon::Pkg)),
    ("ps", |settings| only(settings, "processes", |all| entries(all, process)).map(BuiltInBeacon::Ps)),
    ("service", |settings| only(settings, "services", |all| entries(all, Service::parse)).map(BuiltInBeacon::Service)),
    ("status", |settings| status_queries(settings).map(BuiltInBeacon::Status)),
];

impl BuiltInBeacon {
    pub fn names() -> impl Iterator<Item = &'static str> {
        MODULES.iter().map(|(name, _)| *name)
    }

    /// Its settings or what is wrong with them. `None` if no built-in has the name of its module.
    pub fn of(beacon: &Beacon) -> Option<Result<BuiltInBeacon, String>> {
        let (module, parse) = MODULES.iter().find(|(name, _)| *name == beacon.module)?;
        let own = without(&beacon.written, &COMMON_SETTINGS);
        let parsed = each_once(&own).and_then(|settings| parse(settings.into()));
        Some(parsed.map_err(|reason| format!("{module} {reason}")))
    }
}

/// The settings as one mapping. A second `files` would otherwise hide the first without a word.
fn each_once(written: &[Value]) -> Parsed<Map> {
    let mut keys = Vec::new();
    for item in written {
        let setting = item.as_map().ok_or_else(|| format!("has an item that is {}, not a setting", item.kind()))?;
        keys.extend(setting.keys());
    }
    let mut seen = Map::new();
    match keys.into_iter().find(|key| seen.insert((*key).clone(), ()).is_some()) {
        Some(key) => Err(format!("has '{key}' twice")),
        None => Ok(merged(written)),
    }
}

/// Reads a mapping that has just one key.
fn only<T>(settings: Value, key: &str, parse: impl FnOnce(Value) -> Parsed<T>) -> Parsed<T> {
    Options::new(settings, &[key])?.required(key, parse)
}

pub(super) fn absolute(path: Value) -> Parsed<PathBuf> {
    Some(PathBuf::from_value(path)?).filter(|path| path.is_absolute()).ok_or("must be an absolute path".to_owned())
}

pub(super) fn regex(pattern: &str) -> Parsed<Regex> {
    Regex::new(pattern, Flags::NONE).map_err(|error| format!("is no regular expression: {error}"))
}

fn percentage(value: Value) -> Parsed<f64> {
    let number = value.to_string().trim().trim_end_matches('%').trim().parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("must be a percentage, such as 90%".to_owned())
}

fn mount(pattern: String, limit: Value) -> Parsed<(Regex, f64)> {
    // Salt also reads this as a mount point, and so never finds anything for a setting with a slip in its name.
    if pattern.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_') {
        return Err("is neither a setting nor a mount point".to_owned());
    }
    Ok((regex(&format!("{}$", pattern.trim_end_matches('$')))?, percentage(limit)?))
}

fn process(name: String, state: Value) -> Parsed<(String, bool)> {
    match state.as_str() {
        Some("running") => Ok((name, true)),
        Some("stopped") => Ok((name, false)),
        _ => Err("must be 'running' or 'stopped'".to_owned()),
    }
}

fn certificates(settings: Value) -> Parsed<Vec<CertificateFile>> {
    let options = Options::new(settings, &["files", "notify_days"])?;
    let usual_days = options.optional("notify_days")?.unwrap_or(DEFAULT_NOTIFY_DAYS);
    let parse_file = |path: String, settings| {
        let own_days = Options::new(settings, &["notify_days"])?.optional("notify_days")?;
        Ok(CertificateFile { path: absolute(path.into())?, notify_days: own_days.unwrap_or(usual_days) })
    };
    options.required("files", |files| named_items(files, parse_file))
}

fn status_queries(settings: Value) -> Parsed<Vec<StatusQuery>> {
    if !settings.is_truthy() {
        let whole = |function: &str| StatusQuery { function: function.to_owned(), items: vec!["all".into()] };
        return Ok(DEFAULT_STATUS.map(whole).into());
    }
    entries(settings, |function, items| match OneOrMany::from_value(items)?.0 {
        items if items.is_empty() => Err("must list the items to report, or 'all'".to_owned()),
        items => Ok(StatusQuery { function, items }),
    })
}

impl Load {
    pub const AVERAGES: [&str; 3] = ["1m", "5m", "15m"];

    fn parse(settings: Value) -> Parsed<Load> {
        let options = Options::new(settings, &["averages", "emitatstartup", "onchangeonly"])?;
        Ok(Load {
            ranges: options.required("averages", Load::parse_ranges)?,
            on_change_only: options.switch("onchangeonly")?.unwrap_or(false),
            emit_at_startup: options.switch("emitatstartup")?.unwrap_or(true),
        })
    }

    fn parse_ranges(averages: Value) -> Parsed<[Option<RangeInclusive<f64>>; 3]> {
        let parse_range = |bounds| match Vec::<f64>::from_value(bounds)?[..] {
            [low, high] if low <= high => Ok(low..=high),
            _ => Err("must be two numbers, the lower one first".to_owned()),
        };
        let options = Options::new(averages, &Load::AVERAGES)?;
        let [one, five, fifteen] = Load::AVERAGES.map(|key| options.parsed(key, parse_range));
        match [one?, five?, fifteen?] {
            [None, None, None] => Err("needs '1m', '5m' or '15m'".to_owned()),
            ranges => Ok(ranges),
        }
    }
}

impl Log {
    fn parse(settings: Value) -> Parsed<Log> {
        let options = Options::new(settings, &["file", "tags"])?;
        let parse_tag = |tag, settings| Ok((tag, only(settings, "regex", |text| regex(&String::from_value(text)?))?));
        Ok(Log {
            file: options.required("file", absolute)?,
            tags: options.required("tags", |tags| entries(tags, parse_tag))?,
        })
    }
}

impl Pkg {
    fn parse(settings: Value) -> Parsed<Pkg> {
        let options = Options::new(settings, &["pkgs", "refresh"])?;
        let packages = options.required("pkgs", Vec::from_value)?;
        Ok(Pkg { packages, refresh: options.switch("refresh")?.unwrap_or(false) })
    }
}

impl Service {
    fn parse(name: String, settings: Value) -> Parsed<Service> {
        let known = ["onchangeonly", "emitatstartup", "delay", "uncleanshutdown", "is_running_state"];
        let options = Options::new(settings, &known)?;
        Ok(Service {
            name,
            on_change_only: options.switch("onchangeonly")?.unwrap_or(false),
            emit_at_startup: options.switch("emitatstartup")?.unwrap_or(true),
            delay: options.optional("delay")?.unwrap_or_default(),
            unclean_shutdown: options.parsed("uncleanshutdown", absolute)?,
            is_running_state: options.switch("is_running_state")?,
        })
    }
}
