//! What a key's name says about its value.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use natron_model::glob;

use super::looks::{self, is_among};

/// Every telling name has one of these in it, so most names need no closer look.
pub static STEMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let stems = "pass pw psk secret token key cred auth pin community cookie webhook".split(' ');
    AhoCorasick::builder().ascii_case_insensitive(true).build(stems).expect("the stems are few and short")
});

/// These mark a secret wherever they stand in a name, as in `dbpassword` and `token_for_ci`.
const STRONG_STEMS: [&str; 4] = ["password", "secret", "token", "privatekey"];

/// These mark a secret at the end of a name, also when they are joined to another word, as in `rootpw`.
const SECRET_ENDINGS: [&str; 10] =
    ["pass", "passwd", "passphrase", "passcode", "pwd", "pw", "psk", "credential", "cred", "authorization"];

/// Words that only happen to hold one of the above.
const LOOKALIKES: &str = "bypass compass askpass surpass overpass trespass encompass lowpass highpass multipass \
    nopasswd passwordless sacred secretary secretariat tokenize tokenizer tokenization servertoken oldpwd";

/// Under these a secret is as common as a plain setting, as with `auth: ldap`.
const DOUBTFUL_ENDINGS: [&str; 4] = ["auth", "community", "cookie", "webhook"];

/// Before `pass`, these make it a verb or a round.
const NOT_BEFORE_PASS: &str = "proxy fastcgi uwsgi scgi grpc memcached first second single multi fs low high by";

const BEFORE_SECRET_KEY: &str = "api access priv ssl tls encryption encrypt enc crypt cipher signing auth license \
    licence master shared preshared client consumer hmac jwt rndc tsig account admin app application gossip unseal";

const BEFORE_PLAIN_KEY: &str = "public pub sort primary foreign unique partition cache routing lookup index group \
    order hash shard row range map dict config pillar grain gpg pgp apt repo host authorized meta prefix hot shortcut \
    registry id name label tag dedup object search sorting idempotency metadata json yaml redis topology";

/// At the end of a name, these say that the value is about a secret and is not one: `token_server`, `key_file`.
const ATTRIBUTES: &str = "file filename path dir directory folder location url uri endpoint server host hostname \
    address addr port name user username owner group mode type format method algorithm algo cipher curve encryption \
    exchange size length len bit count min max day age ttl timeout lifetime expire expiry expiration interval duration \
    period policy enable enabled required authentication provider backend engine driver store source command cmd \
    script helper prompt header field param prefix label env var variable version fingerprint issuer audience scope \
    realm region namespace mount role usage direction rotation pattern regex package pkg service state ensure status \
    comment description email shell home uid gid pub public cert certificate option";

/// After `password`, these say whose it is.
const ACCOUNTS: &str = "user owner service role email";

/// In a mapping under a secret name, these never name a secret.
const FIELDS: &str = "username owner group mode state ensure type name comment description port format enabled";

/// How much a name says. The variants go from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Ordinary,
    /// Such as `auth` or `keys`: only a value that looks random is a secret.
    Doubtful,
    /// Such as `token_server`: in pillar, also a value like `hunter2` is a secret, which no such setting would have.
    Attribute,
    /// Such as `key`: in pillar, any value that is not plainly something else is a secret.
    Likely,
    /// Such as `password`.
    Secret,
    /// It matches `secret_keys`, so all text under it is secret.
    Listed,
}

/// Where a value was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Pillar, a config or grains, where secrets are kept.
    Settings,
    /// Arguments, results and files, where `key` is mostly the name of something.
    Elsewhere,
}

impl Naming {
    /// Whether `text` under such a name is a secret.
    pub fn marks(self, text: &str, source: Source) -> bool {
        let is_place_or_version = || looks::is_url(text) || looks::is_address(text) || looks::is_version(text);
        match self {
            Naming::Ordinary => false,
            Naming::Listed => true,
            _ if looks::is_harmless(text) => false,
            Naming::Secret => true,
            Naming::Likely | Naming::Doubtful if looks::is_key_id(text) => false,
            Naming::Likely if is_place_or_version() => false,
            Naming::Likely if source == Source::Settings => !is_name_of_something(text),
            Naming::Attribute if source == Source::Settings && !is_place_or_version() => {
                looks::is_random(text) || is_word_with_number(text)
            }
            Naming::Likely | Naming::Attribute | Naming::Doubtful => looks::is_random(text),
        }
    }

    /// Whether a number under such a name is a secret. Small ones are more likely ports, lengths and lifetimes.
    pub fn marks_number(self, number: i64) -> bool {
        match self {
            Naming::Ordinary | Naming::Doubtful | Naming::Attribute => false,
            Naming::Likely => number >= 100_000,
            Naming::Secret | Naming::Listed => number >= 1000,
        }
    }

    /// What holds for the key `inner` of a mapping that has this naming. `own` is what that key says by itself.
    /// `is_record` is what [`is_record`] says of the mapping.
    pub fn passed_to(self, inner: &str, own: Naming, is_record: bool) -> Naming {
        match self {
            Naming::Ordinary => own,
            Naming::Listed => self,
            _ if own == Naming::Ordinary && is_public_key(inner) => own,
            Naming::Attribute => own.max(self),
            Naming::Doubtful | Naming::Likely if own == Naming::Ordinary && is_attribute(inner) => own,
            Naming::Doubtful | Naming::Likely => own.max(Naming::Doubtful),
            Naming::Secret if own >= Naming::Likely => own.max(self),
            Naming::Secret if is_among(inner, FIELDS) || is_record && is_attribute(inner) => Naming::Attribute,
            Naming::Secret => self,
        }
    }
}

/// Whether a mapping with these keys describes one secret, as `{user, host, password}` does, rather than lists several.
pub fn is_record<'a>(mut keys: impl Iterator<Item = &'a str> + Clone) -> bool {
    let has_secret = keys.clone().any(|key| built_in(key) >= Naming::Likely || is_among(key, "value content contents"));
    has_secret && keys.any(|key| is_among(key, "user username login name host state ensure"))
}

/// A short word such as `LANG`, or several such as `vm.swappiness` and `release stable`.
fn is_name_of_something(text: &str) -> bool {
    let is_short_word =
        text.len() < 7 && !text.trim_end_matches(char::is_numeric).contains(|c: char| !c.is_alphabetic());
    is_short_word || text.len() < 4 || text.contains(['.', ':', ' ']) && looks::is_wordy(text)
}

fn is_word_with_number(text: &str) -> bool {
    text.len() >= 7
        && text.starts_with(char::is_alphabetic)
        && text.ends_with(char::is_numeric)
        && !looks::is_wordy(text)
}

/// The built-in rules, and the patterns of `secret_keys` on top of them.
#[derive(Clone, Default)]
pub struct Names {
    patterns: Vec<String>,
}

impl Names {
    pub fn new(patterns: &[String]) -> Names {
        Names { patterns: patterns.iter().map(|pattern| pattern.to_lowercase()).collect() }
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn naming(&self, name: &str) -> Naming {
        if self.patterns.is_empty() {
            return built_in(name);
        }
        let lower = name.to_lowercase();
        let mut exceptions = self.patterns.iter().filter_map(|pattern| pattern.strip_prefix('!'));
        if exceptions.any(|pattern| glob::matches(pattern, &lower)) {
            Naming::Ordinary
        } else if self.patterns.iter().any(|pattern| glob::matches(pattern, &lower)) {
            Naming::Listed
        } else {
            built_in(name)
        }
    }
}

/// What a name says without `secret_keys`.
pub fn built_in(name: &str) -> Naming {
    if !STEMS.is_match(name) {
        return Naming::Ordinary;
    }
    let mut words = words(name);
    let is_plural = name.ends_with(['s', 'S']);
    words.retain(|word| !is_among(word, LOOKALIKES));
    let joined = words.concat();
    let Some((last, before)) = words.split_last().filter(|_| !is_among(&joined, LOOKALIKES)) else {
        return Naming::Ordinary;
    };
    let has_strong_stem =
        joined.contains("privatekey") || words.iter().any(|word| STRONG_STEMS.iter().any(|stem| word.contains(stem)));
    if has_strong_stem {
        let is_whose = before.last().is_some_and(|word| word.ends_with("password")) && is_among(last, ACCOUNTS);
        let is_limit = is_among(&words[0], "max min num");
        return if is_limit || is_among(last, ATTRIBUTES) && !is_whose { Naming::Attribute } else { Naming::Secret };
    }
    match of_word(last, before.last()) {
        // `keys` and `ssh_keys` mostly list names.
        Naming::Likely if is_plural => Naming::Doubtful,
        Naming::Ordinary if !is_among(last, ATTRIBUTES) && last != "id" => {
            let earlier = (0..before.len()).map(|at| of_word(&before[at], before[..at].last()));
            match earlier.max() {
                Some(Naming::Secret) => Naming::Likely,
                Some(Naming::Likely) => Naming::Doubtful,
                _ => Naming::Ordinary,
            }
        }
        naming => naming,
    }
}

/// What one word says, given the word before it.
fn of_word(word: &str, before: Option<&String>) -> Naming {
    let before = before.map_or("", String::as_str);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    match word.strip_suffix("key") {
        Some("") if is_among(before, BEFORE_SECRET_KEY) => Naming::Secret,
        Some("") if is_among(before, BEFORE_PLAIN_KEY) => Naming::Ordinary,
        Some("") => Naming::Likely,
        Some(start) if BEFORE_SECRET_KEY.split(' ').any(|kind| start.ends_with(kind)) => Naming::Secret,
        _ if word == "pass" && is_among(before, NOT_BEFORE_PASS) => Naming::Doubtful,
        _ if word == "pin" => Naming::Likely,
        _ if ends_in(&SECRET_ENDINGS) || is_among(word, "masterauth basicauth rocommunity rwcommunity") => {
            Naming::Secret
        }
        _ if ends_in(&DOUBTFUL_ENDINGS) => Naming::Doubtful,
        _ => Naming::Ordinary,
    }
}

fn is_attribute(name: &str) -> bool {
    words(name).last().is_some_and(|last| is_among(last, ATTRIBUTES) || is_among(last, "login database db id"))
}

fn is_public_key(name: &str) -> bool {
    is_among(&words(name).concat(), "public publickey pubkey pub cert certificate fingerprint")
}

/// The words of a name, in lower case and in the singular: `APIKeys2` has `api` and `key`.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let mut words = vec![String::new()];
    for (at, letter) in letters.iter().enumerate() {
        let follows_lower = at > 0 && letters[at - 1].is_lowercase();
        let ends_capitals =
            matches!(letters[at + 1..], [next, after, ..] if next.is_lowercase() && after.is_lowercase());
        if !letter.is_alphabetic() || letter.is_uppercase() && (follows_lower || ends_capitals) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphabetic()) {
            word.extend(letter.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    for word in &mut words {
        if word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") && word != "status" {
            word.pop();
        }
    }
    words
}
