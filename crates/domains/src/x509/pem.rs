//! PEM: base64 between `-----BEGIN LABEL-----` and `-----END LABEL-----`.
//!
//! Reading is lenient, since such text comes through YAML and pillars, and loses or gains white space on the way.

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_model::{CallError, CallResult};
use natron_regex::{Flags, Regex};

use super::values::keywords;

const BEGIN: &str = "-----BEGIN ";
const LINE_LENGTH: usize = 64;

keywords! {
    /// How a signing request or a revocation list is stored.
    Encoding, "pem or der" { Pem = "pem", Der = "der" }
}

impl Encoding {
    pub fn encode(self, label: &str, der: &[u8]) -> Vec<u8> {
        match self {
            Encoding::Pem => encode(label, der).into_bytes(),
            Encoding::Der => der.to_vec(),
        }
    }

    /// The first entry whose label ends in `label`, or all of `content` if that is no PEM.
    pub fn decode(label: &str, content: &[u8]) -> Option<(Vec<u8>, Encoding)> {
        if !is_pem(content) {
            return Some((content.to_vec(), Encoding::Der));
        }
        let entry = entries(content).into_iter().find(|entry| entry.label.ends_with(label))?;
        Some((entry.decode()?, Encoding::Pem))
    }
}

/// One block. It has no `Debug`, since it may be a key.
pub struct Entry {
    pub label: String,
    /// The `Proc-Type` and `DEK-Info` lines of a key that is encrypted in the old way.
    headers: Vec<String>,
    base64: String,
}

impl Entry {
    fn parse(label: &str, body: &str) -> Option<Entry> {
        let mut entry = Entry { label: label.to_owned(), headers: Vec::new(), base64: String::new() };
        let mut words = body.split_whitespace();
        while let Some(word) = words.next() {
            if word.ends_with(':') {
                entry.headers.push(format!("{word} {}\n", words.next()?));
            } else {
                entry.base64.push_str(word);
            }
        }
        let is_base64 = entry.base64.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        (is_base64 && !entry.base64.is_empty()).then_some(entry)
    }

    pub fn decode(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(&self.base64).ok()
    }

    pub fn is_private_key(&self) -> bool {
        self.label.ends_with("PRIVATE KEY")
    }

    pub fn is_encrypted(&self) -> bool {
        self.label.starts_with("ENCRYPTED") || !self.headers.is_empty()
    }

    /// In the usual layout.
    pub fn text(&self) -> String {
        let mut text = format!("{BEGIN}{}-----\n", self.label);
        if !self.headers.is_empty() {
            text += &self.headers.concat();
            text.push('\n');
        }
        for line in self.base64.as_bytes().chunks(LINE_LENGTH) {
            text += &String::from_utf8_lossy(line);
            text.push('\n');
        }
        text + &format!("-----END {}-----\n", self.label)
    }
}

pub fn is_pem(content: &[u8]) -> bool {
    contains(content, BEGIN)
}

/// Also true of a key that is damaged.
pub fn mentions_private_key(content: &[u8]) -> bool {
    contains(content, "PRIVATE KEY-----")
}

fn contains(content: &[u8], text: &str) -> bool {
    content.windows(text.len()).any(|window| window == text.as_bytes())
}

/// The well-formed entries. A written-out `\n` counts as a line break.
pub fn entries(content: &[u8]) -> Vec<Entry> {
    let text = String::from_utf8_lossy(content).replace("\\n", "\n");
    let parse = |block: &str| {
        let (label, rest) = block.split_once("-----")?;
        let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
        Entry::parse(label, body)
    };
    text.split(BEGIN).skip(1).filter_map(parse).collect()
}

pub fn encode(label: &str, der: &[u8]) -> String {
    Entry { label: label.to_owned(), headers: Vec::new(), base64: BASE64_STANDARD.encode(der) }.text()
}

/// The first entry whose whole label matches a regular expression. An error does not quote the text.
pub fn find_entry(content: &[u8], label: Option<&str>) -> CallResult<Entry> {
    let mut entries = entries(content).into_iter();
    let Some(label) = label else {
        return entries.next().ok_or_else(|| CallError::failed("PEM text not valid"));
    };
    let unusable = |error| CallError::failed(format!("pem_type is not usable: {error}"));
    let pattern = Regex::new(&format!("^(?:{label})$"), Flags::default()).map_err(unusable)?;
    for entry in entries {
        if pattern.is_found(&entry.label).map_err(unusable)? {
            return Ok(entry);
        }
    }
    Err(CallError::failed(format!("PEM does not contain a single entry of type {label}")))
}
