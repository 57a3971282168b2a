//! The console's URLs. All that a view depends on is in its address, so that it can be shared.

use std::fmt;

use natron_model::{Jid, MinionId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A query, or the fields of a form. One that is empty counts as left out.
#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn read(encoded: &[u8]) -> Fields {
        Fields(form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn all<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.retain(|(other, _)| other != name);
        self.0.extend(Some((name.to_owned(), value.to_string())).filter(|(_, value)| !value.is_empty()));
    }

    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.iter()).finish()
    }
}

/// Relative to the console's root, which each page names as its base.
#[derive(Clone, Default)]
pub struct Address {
    pub path: String,
    pub query: Fields,
}

impl Address {
    pub fn to(path: &str) -> Address {
        Address { path: path.to_owned(), query: Fields::default() }
    }

    pub fn of_request(uri: &axum::http::Uri) -> Address {
        let query = Fields::read(uri.query().unwrap_or_default().as_bytes());
        Address { path: uri.path().trim_start_matches('/').to_owned(), query }
    }

    pub fn of_minion(id: &MinionId) -> Address {
        Address::to("minions").below(id.as_str())
    }

    pub fn of_job(jid: &Jid) -> Address {
        Address::to("jobs").below(jid.as_str())
    }

    pub fn below(&self, step: &str) -> Address {
        Address::to(&format!("{}/{}", self.path, utf8_percent_encode(step, ESCAPED_IN_PATH)))
    }

    /// An empty value takes the field away. Any other change leads back to the first page.
    pub fn with(&self, name: &str, value: impl ToString) -> Address {
        let mut changed = self.clone();
        changed.query.set("page", "");
        changed.query.set(name, value);
        changed
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.query.encoded() {
            query if query.is_empty() => f.write_str(&self.path),
            query => write!(f, "{}?{query}", self.path),
        }
    }
}

impl maud::Render for Address {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}
