//! The `x509` execution functions.

mod create;
mod encode;
mod read;
mod signing;
mod verify;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_engine::Context;
use natron_host::Host;
use natron_host::fs::Attributes;
use natron_model::{CallResult, Registry};
use natron_value::Value;

use super::key::{self, PRIVATE_MODE, holds_private_key};
use super::pem;

pub fn register(registry: &mut Registry<Context>) {
    create::register(registry);
    encode::register(registry);
    read::register(registry);
    signing::register(registry);
    verify::register(registry);
}

/// PEM as text, and anything else as base64. With `raw`, both are bytes.
fn returned(content: Vec<u8>, raw: bool) -> Value {
    if raw {
        Value::Bytes(content)
    } else if content.starts_with(b"-----") {
        String::from_utf8_lossy(&content).into_owned().into()
    } else {
        BASE64_STANDARD.encode(content).into()
    }
}

/// A file that gets a key is private, unless it is closed to others already. Any other new PEM file has Salt's 0600.
fn write(host: &Host, path: &Path, content: &[u8]) -> CallResult<()> {
    let old_mode = host.stat(path)?.map(|stat| stat.mode);
    let attributes = match old_mode {
        _ if holds_private_key(content) && old_mode.is_none_or(|mode| mode & 0o007 != 0) => {
            Attributes::mode(PRIVATE_MODE)
        }
        None if pem::is_pem(content) => Attributes::mode(0o600),
        _ => Attributes::KEEP,
    };
    Ok(host.write_file(path, content, attributes)?)
}

/// Writes a new `noun` to `path` and says so, or else returns it.
fn deliver(host: &Host, noun: &str, content: Vec<u8>, path: Option<&Path>, raw: bool) -> CallResult<Value> {
    let Some(path) = path else { return Ok(returned(content, raw)) };
    if !holds_private_key(&content) {
        key::refuse_to_lose(path, &host.read(path)?.unwrap_or_default())?;
    }
    write(host, path, &content)?;
    let noun = if content.starts_with(b"-----") { "PEM" } else { noun };
    Ok(format!("{noun} written to {}", path.display()).into())
}
