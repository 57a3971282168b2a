//! The built-in returners, `syslog` and `rawfile_json`, for both daemons. Each writes a record as one line of JSON, and
//! fails unless it has been taken. Trying again is the caller's job. The tests are in `tests/fleet/returners.rs`.

mod rawfile;
mod syslog;

use natron_value::{Map, Value, json};

use self::rawfile::RawFile;
use self::syslog::Syslog;

pub const NAMES: [&str; 2] = ["rawfile_json", "syslog"];

pub enum Returner {
    RawFile(RawFile),
    Syslog(Syslog),
}

/// Where the settings of one returner are looked for.
struct Settings<'a> {
    returner: &'a str,
    /// The strongest first.
    sources: &'a [&'a Map],
}

impl Returner {
    /// `None` if no built-in one has this name. `sources` are the config, and then whatever else may have settings.
    pub fn configure(name: &str, sources: &[&Map]) -> Option<Result<Returner, String>> {
        let settings = Settings { returner: name, sources };
        match name {
            "rawfile_json" => Some(RawFile::configure(&settings).map(Returner::RawFile)),
            "syslog" => Some(Syslog::configure(&settings).map(Returner::Syslog)),
            _ => None,
        }
    }

    /// After a failure, some of the records may have been taken all the same.
    pub fn send(&self, records: &[Value]) -> Result<(), String> {
        let lines = records.iter().map(|record| json::dump(record, &json::Style::default()));
        match self {
            Returner::RawFile(file) => file.append(lines).map_err(|error| format!("{}: {error}", file.path.display())),
            Returner::Syslog(log) => log.send(lines).map_err(|error| format!("{}: {error}", log.socket.display())),
        }
    }
}

/// Whether `source` has any setting of this returner.
pub fn has_settings(name: &str, source: &Map) -> bool {
    source.keys().filter_map(Value::as_str).any(|key| key.split('.').next() == Some(name))
}

impl Settings<'_> {
    /// As in Salt, `syslog: {level: …}` wins over `syslog.level: …`.
    fn get(&self, key: &str) -> Option<&Value> {
        let dotted = format!("{}.{key}", self.returner);
        let nested = self.sources.iter().filter_map(|source| source.get(self.returner)?.get(key));
        let flat = self.sources.iter().filter_map(|source| source.get(dotted.as_str()));
        nested.chain(flat).find(|value| !value.is_null() && value.as_str() != Some(""))
    }

    fn text(&self, key: &str) -> Result<Option<&str>, String> {
        let text = |value| Value::as_str(value).ok_or_else(|| self.problem(key, value, "text"));
        self.get(key).map(text).transpose()
    }

    /// One of the daemon's own settings.
    fn of_daemon(&self, key: &str) -> &str {
        self.sources.first().and_then(|config| config.get_str(key)).unwrap_or_default()
    }

    fn problem(&self, key: &str, value: &Value, expected: &str) -> String {
        format!("'{}.{key}' must be {expected}, not {}", self.returner, value.repr())
    }
}
