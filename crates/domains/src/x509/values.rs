//! The small values that documents are made of, as users write them and as Salt shows them.

use std::time::Duration;

use natron_model::{CallError, FromArgument};
use natron_value::Value;
use ring::rand::{SecureRandom, SystemRandom};
use x509_cert::der::asn1::{GeneralizedTime, ObjectIdentifier, UtcTime};
use x509_cert::der::{self, DateTime};
use x509_cert::time::Time;

pub const SECONDS_IN_A_DAY: i64 = 86_400;

/// Why a value cannot stand in a document.
pub struct Invalid(pub String);

pub type Checked<T> = Result<T, Invalid>;

pub fn invalid<T>(reason: impl Into<String>) -> Checked<T> {
    Err(Invalid(reason.into()))
}

impl From<der::Error> for Invalid {
    fn from(error: der::Error) -> Invalid {
        Invalid(error.to_string())
    }
}

impl From<Invalid> for CallError {
    fn from(Invalid(reason): Invalid) -> CallError {
        CallError::failed(reason)
    }
}

/// Converts a part of an argument. `what` names it in an error.
pub fn convert<T: FromArgument>(what: &str, value: &Value) -> Checked<T> {
    T::from_value(value.clone()).map_err(|reason| Invalid(format!("{what} {reason}")))
}

pub const fn oid(dotted: &str) -> ObjectIdentifier {
    ObjectIdentifier::new_unwrap(dotted)
}

/// One of `names`, or else an identifier in dotted form.
pub fn parse_oid(text: &str, names: &[(&str, ObjectIdentifier)]) -> Checked<ObjectIdentifier> {
    if let Some((_, known)) = names.iter().find(|(name, _)| *name == text) {
        return Ok(*known);
    }
    // The crate's parser does not check that a number fits in its 32 bits.
    let fits = text.split('.').all(|number| number.parse::<u32>().is_ok());
    let parsed = fits.then(|| ObjectIdentifier::new(text).ok()).flatten();
    parsed.filter(|oid| oid.to_string() == text).ok_or_else(|| Invalid(format!("Invalid oid: {text}")))
}

pub fn oid_name(oid: ObjectIdentifier, names: &[(&str, ObjectIdentifier)]) -> String {
    let known = names.iter().find(|(_, known)| *known == oid);
    known.map_or_else(|| oid.to_string(), |(name, _)| (*name).to_owned())
}

/// Bytes as `DE:AD:BE:EF`.
pub fn pretty_hex(bytes: &[u8]) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))).join(":")
}

pub fn parse_hex(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.replace(':', "")).ok()
}

/// A serial number or a list's number: big-endian, without leading zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Serial(Vec<u8>);

impl Serial {
    pub fn new(bytes: &[u8]) -> Serial {
        let first = bytes.iter().position(|byte| *byte != 0);
        Serial(first.map_or_else(|| vec![0], |first| bytes[first..].to_vec()))
    }

    /// 159 random bits, the most that a positive number of 20 bytes holds.
    pub fn random() -> Checked<Serial> {
        let mut bytes = [0; 20];
        SystemRandom::new().fill(&mut bytes).map_err(|_| Invalid("The system gave no random numbers".into()))?;
        bytes[0] &= 0x7f;
        Ok(Serial::new(&bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn pretty(&self) -> String {
        pretty_hex(&self.0)
    }

    pub fn as_int(&self) -> Option<i64> {
        i64::from_str_radix(&hex::encode(&self.0), 16).ok()
    }

    /// An integer, or hexadecimal text if it is too large for one.
    pub fn to_value(&self) -> Value {
        self.as_int().map_or_else(|| self.pretty().into(), Value::from)
    }
}

impl FromArgument for Serial {
    const EXPECTS: &'static str = "a positive integer below 2^63, or hexadecimal bytes such as DE:AD:BE:EF";

    fn from_value(value: Value) -> Result<Serial, String> {
        // An integer that is too large arrives as text, and must not be taken for hexadecimal.
        let may_be_decimal = |text: &str| text.len() > 18 && text.bytes().all(|byte| byte.is_ascii_digit());
        let bytes = match value {
            Value::Int(number @ 1..) => Some(number.to_be_bytes().to_vec()),
            Value::Str(text) if !may_be_decimal(&text) => parse_hex(text.trim_start_matches("0x")),
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        };
        let positive = bytes.filter(|bytes| bytes.iter().any(|byte| *byte != 0));
        positive.map(|bytes| Serial::new(&bytes)).ok_or_else(|| format!("must be {}", Self::EXPECTS))
    }
}

/// A time, in seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub i64);

impl Date {
    pub fn now() -> Date {
        Date(jiff::Timestamp::now().as_second())
    }

    pub fn in_days(days: f64) -> Date {
        Date(Date::now().0.saturating_add((days * SECONDS_IN_A_DAY as f64) as i64))
    }

    pub fn of(time: Time) -> Date {
        Date(time.to_unix_duration().as_secs() as i64)
    }

    pub fn date_time(self) -> Checked<DateTime> {
        let duration = u64::try_from(self.0).ok().map(Duration::from_secs);
        let date_time = duration.and_then(|duration| DateTime::from_unix_duration(duration).ok());
        date_time.ok_or_else(|| Invalid("A date must lie between the years 1970 and 9999".into()))
    }

    /// RFC 5280 asks for the short form up to 2049.
    pub fn encode(self) -> Checked<Time> {
        let date_time = self.date_time()?;
        Ok(UtcTime::from_date_time(date_time).map_or(GeneralizedTime::from_date_time(date_time).into(), Time::from))
    }
}

impl FromArgument for Date {
    const EXPECTS: &'static str = "a UTC time from 1970 on, such as 2030-12-31 23:59:59";

    fn from_value(value: Value) -> Result<Date, String> {
        let parsed = format!("{}Z", value.to_string().replace(' ', "T")).parse::<DateTime>();
        let date_time = parsed.map_err(|_| format!("must be {}", Self::EXPECTS))?;
        Ok(Date(date_time.unix_duration().as_secs() as i64))
    }
}

/// A time in the form that [`Date`] takes.
pub fn show_time(time: impl Into<Time>) -> String {
    time.into().to_date_time().to_string().replace('T', " ").replace('Z', "")
}

/// Declares an argument that is one of some words.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident, $expects:literal { $($variant:ident = $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            pub fn name(self) -> &'static str {
                match self {
                    $($name::$variant => $word),*
                }
            }
        }

        impl natron_model::FromArgument for $name {
            const EXPECTS: &'static str = $expects;

            fn from_value(value: natron_value::Value) -> Result<$name, String> {
                match value.as_str() {
                    $(Some($word) => Ok($name::$variant),)*
                    _ => Err(format!("must be {}", $expects)),
                }
            }
        }
    };
}
pub(super) use keywords;
