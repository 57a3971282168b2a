//! `gpg.*`.

mod keys;
mod messages;

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry};
use natron_value::{Map, Value, map};

use super::client::Gpg;

const NO_PASSPHRASE: &str = "gpg_passphrase not available in pillar.";

pub fn register(registry: &mut Registry<Context>) {
    keys::register(registry);
    messages::register(registry);
}

fn open(context: &Context, user: &Option<String>, home: &Option<String>, keyring: &Option<String>) -> CallResult<Gpg> {
    Gpg::new(&context.host, context.minion_view(), user.as_deref(), home.as_deref(), keyring.as_deref())
}

fn pillar_passphrase(context: &Context) -> CallResult<Option<String>> {
    Ok(context.minion.pillar()?.get("gpg_passphrase").filter(|value| value.is_truthy()).map(Value::to_string))
}

/// The passphrase from pillar, which must be there if it is wanted.
fn passphrase(context: &Context, is_wanted: bool) -> CallResult<Option<String>> {
    if !is_wanted {
        return Ok(None);
    }
    pillar_passphrase(context)?.map(Some).ok_or_else(|| CallError::arguments(NO_PASSPHRASE))
}

fn answer(has_succeeded: bool, message: impl Into<Value>) -> Map {
    map! { "res" => has_succeeded, "message" => message.into() }
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// A list, or one text with commas between its items.
fn split_commas(items: &[String]) -> Vec<String> {
    items.iter().flat_map(|item| item.split(',')).map(str::to_owned).collect()
}
