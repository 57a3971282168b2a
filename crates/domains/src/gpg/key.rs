//! Keys as gpg lists them, and as Salt returns them.

use jiff::Timestamp;
use natron_host::local_zone;
use natron_model::FromArgument;
use natron_value::{Map, Value, map};

const SECONDS_IN_A_DAY: i64 = 86_400;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key {
    /// The last 16 digits of the fingerprint.
    pub id: String,
    pub fingerprint: String,
    /// The name of the file that would hold its secret part.
    pub keygrip: String,
    pub has_secret: bool,
    pub user_ids: Vec<String>,
    pub length: String,
    pub created: Option<Timestamp>,
    pub expires: Option<Timestamp>,
    /// gpg's letter for how far its holder is trusted to vouch for others.
    pub owner_trust: Option<char>,
    /// gpg's letter for how sure it is that the key belongs to its holder.
    pub validity: Option<char>,
    pub subkeys: Vec<Key>,
}

/// A key's fingerprint, or its last 16 or 8 digits, in gpg's spelling.
pub fn normal_id(id: &str) -> String {
    id.trim().trim_start_matches("0x").replace(' ', "").to_uppercase()
}

impl Key {
    pub fn is_named(&self, id: &str) -> bool {
        let id = normal_id(id);
        id == self.fingerprint || id == self.id || (id.len() == 8 && self.id.ends_with(&id))
    }

    pub fn is_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }

    /// The subkeys that have expired within the last days. With 0 days there are none.
    pub fn lapsed_subkeys(&self, days: i64) -> Vec<&Key> {
        let age = |end: Timestamp| (Timestamp::now().as_second() - end.as_second()) / SECONDS_IN_A_DAY;
        let is_recent = |subkey: &&Key| days > 0 && subkey.expires.is_some_and(|end| age(end) <= days);
        self.subkeys.iter().filter(|subkey| subkey.is_expired()).filter(is_recent).collect()
    }

    pub fn subkey(&self, id: &str) -> Option<&Key> {
        self.subkeys.iter().find(|subkey| subkey.id == id)
    }

    pub fn trust(&self) -> Trust {
        Trust::ALL.into_iter().find(|trust| Some(trust.letter()) == self.owner_trust).unwrap_or(Trust::Unknown)
    }

    /// In Salt's shape.
    pub fn to_map(&self) -> Map {
        let mut shown = map! { "keyid" => &self.id };
        if !self.user_ids.is_empty() {
            shown.insert("uids", self.user_ids.clone());
        }
        if !self.fingerprint.is_empty() {
            shown.insert("fingerprint", &self.fingerprint);
        }
        if let Some(end) = self.expires {
            shown.insert("expires", day(end));
            shown.insert("expired", self.is_expired());
        }
        if let Some(start) = self.created {
            shown.insert("created", day(start));
        }
        if !self.length.is_empty() {
            shown.insert("keyLength", &self.length);
        }
        if let Some(letter) = self.owner_trust {
            shown.insert("ownerTrust", words_for(letter));
        }
        if let Some(letter) = self.validity {
            shown.insert("trust", words_for(letter));
        }
        if !self.subkeys.is_empty() {
            shown.insert("subkeys", self.subkeys.iter().map(Key::to_map).collect::<Vec<_>>());
        }
        shown
    }
}

pub fn day(time: Timestamp) -> String {
    time.to_zoned_datetime(local_zone()).date().to_string()
}

pub fn parse_time(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

fn words_for(letter: char) -> &'static str {
    match letter {
        'e' => "Expired",
        'n' => "Not Trusted",
        'f' => "Fully Trusted",
        'm' => "Marginally Trusted",
        'u' => "Ultimately Trusted",
        'r' => "Revoked",
        _ => "Unknown",
    }
}

/// Reads what `--with-colons` prints.
pub fn parse_listing(listing: &str) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    for line in listing.lines() {
        let fields: Vec<&str> = line.split(':').collect();
        let field = |index: usize| fields.get(index).copied().unwrap_or_default();
        let described = || Key {
            validity: field(1).chars().next(),
            length: field(2).to_owned(),
            id: field(4).to_owned(),
            created: parse_time(field(5)),
            expires: parse_time(field(6)),
            owner_trust: field(8).chars().next(),
            ..Key::default()
        };
        match (field(0), keys.last_mut()) {
            ("pub" | "sec", _) => keys.push(described()),
            ("sub" | "ssb", Some(key)) => key.subkeys.push(described()),
            ("uid", Some(key)) => key.user_ids.push(unescaped(field(9))),
            ("fpr", Some(key)) => newest_part(key).fingerprint = field(9).to_owned(),
            ("grp", Some(key)) => newest_part(key).keygrip = field(9).to_owned(),
            _ => {}
        }
    }
    keys
}

fn newest_part(key: &mut Key) -> &mut Key {
    match key.subkeys.len() {
        0 => key,
        count => &mut key.subkeys[count - 1],
    }
}

/// A listing has `\x3a` for a colon, and likewise for a backslash.
fn unescaped(text: &str) -> String {
    text.replace(r"\x3a", ":").replace(r"\x5c", r"\")
}

/// How far a key's holder is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Expired = 1,
    Unknown,
    Never,
    Marginal,
    Full,
    Ultimate,
}

impl Trust {
    const ALL: [Trust; 6] =
        [Trust::Expired, Trust::Unknown, Trust::Never, Trust::Marginal, Trust::Full, Trust::Ultimate];

    /// As `--import-ownertrust` takes it.
    pub fn number(self) -> u8 {
        self as u8
    }

    pub fn letter(self) -> char {
        self.spellings().0
    }

    /// As an argument has it.
    pub fn name(self) -> &'static str {
        self.spellings().1
    }

    /// As a message has it.
    pub fn title(self) -> &'static str {
        self.spellings().2
    }

    fn spellings(self) -> (char, &'static str, &'static str) {
        match self {
            Trust::Expired => ('e', "expired", "Expired"),
            Trust::Unknown => ('q', "unknown", "Unknown"),
            Trust::Never => ('n', "not_trusted", "Not Trusted"),
            Trust::Marginal => ('m', "marginally", "Marginally"),
            Trust::Full => ('f', "fully", "Fully Trusted"),
            Trust::Ultimate => ('u', "ultimately", "Ultimately Trusted"),
        }
    }
}

impl FromArgument for Trust {
    const EXPECTS: &'static str = "expired, unknown, not_trusted, marginally, fully or ultimately";

    fn from_value(value: Value) -> Result<Trust, String> {
        let named = Trust::ALL.into_iter().find(|trust| value.as_str() == Some(trust.name()));
        named.ok_or_else(|| format!("must be {}, not {}", Self::EXPECTS, value.repr()))
    }
}
