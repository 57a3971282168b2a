//! Learning the secrets in the text of files.

use natron_model::{Diagnostic, Diagnostics};
use natron_value::{Value, yaml};

use super::assignments::{self, TextKind};
use super::redactor::{hidden, merged};
use super::{SHORTEST_WITHIN_TEXT, Secrets, lines_of, looks, private_keys, shapes};

impl Secrets {
    /// Learns what a text gives away by names and shapes. A plain word is hidden only there, and not wherever it stands.
    pub fn learn_text(&mut self, text: &str) {
        let kind = if text.contains('\n') { TextKind::File } else { TextKind::Message };
        for secret in self.given_away(text, kind) {
            if looks::is_wordy(secret) && secret.len() < 16 || secret.len() < SHORTEST_WITHIN_TEXT {
                self.in_context.insert(secret.to_owned());
            } else {
                self.add(secret);
            }
        }
    }

    /// Learns all that the source of a pillar file gives away, since its data cannot be had.
    pub fn learn_source(&mut self, source: &str) {
        for secret in self.given_away(source, TextKind::File) {
            self.add(secret);
            // Jinja takes such a secret for code, and complains of its words one by one.
            if secret.contains("{{") || secret.contains("{%") {
                let words = secret.split(|c: char| !c.is_alphanumeric() && c != '_');
                words.filter(|word| word.len() >= SHORTEST_WITHIN_TEXT).for_each(|word| self.add(word));
            }
        }
    }

    fn given_away<'t>(&self, text: &'t str, kind: TextKind) -> Vec<&'t str> {
        let mut places = Vec::new();
        private_keys::find(text, false, &mut places);
        shapes::find(text, &mut places);
        assignments::find(text, kind, &self.names, &mut places);
        places.into_iter().map(|place| &text[place]).collect()
    }

    /// Learns what was read from a private file or a vault: each text whole, and the values that a template can parse
    /// out of it.
    pub fn learn_private(&mut self, read: &Value) {
        match read {
            Value::Map(map) if map.contains_key("retcode") => {
                map.get("stdout").into_iter().for_each(|text| self.learn_private(text))
            }
            Value::Map(map) => map.values().for_each(|inner| self.learn_private(inner)),
            Value::List(items) => items.iter().for_each(|item| self.learn_private(item)),
            Value::Bytes(_) | Value::Int(100_000..) => self.add_value(read),
            Value::Str(text) if text.trim().len() >= SHORTEST_WITHIN_TEXT && !looks::is_harmless(text) => {
                self.add(text);
                if let Ok(data @ (Value::Map(_) | Value::List(_))) = yaml::load(text) {
                    self.learn_private(&data);
                }
                let values = lines_of(text).filter_map(|line| line.split_once('=')).map(|(_, value)| value);
                let values = values.map(|value| value.trim().trim_matches(['"', '\'']));
                values.filter(|value| looks::is_random(value)).for_each(|value| self.add(value));
            }
            _ => {}
        }
    }

    /// Redacts the errors of a pillar that failed. Not all of its secrets can be known, so this also hides words that
    /// look random, and quotations that are only a piece of a secret.
    pub fn redact_pillar_errors(&self, errors: &mut Diagnostics) {
        let redactor = self.redactor();
        let is_piece = |quotation: &&str| {
            let is_in = |secret: &String| secret.contains(quotation) && !secret.contains('\n');
            // YAML takes an unquoted password that starts like this for an alias, an anchor or a tag.
            let is_misread = quotation.starts_with(['*', '&', '!']) && !quotation.starts_with("!!");
            quotation.len() >= SHORTEST_WITHIN_TEXT - 1 && (is_misread || self.texts.iter().any(is_in))
        };
        for text in errors.0.iter_mut().flat_map(Diagnostic::texts_mut) {
            let mut places = redactor.places(text);
            places.extend(looks::random_words(text));
            let quotations = text.split('\'').skip(1);
            places.extend(quotations.filter(is_piece).map(|quotation| looks::range_in(text, quotation)));
            if let Some(shown) = hidden(text, &merged(places)) {
                *text = shown;
            }
        }
    }
}
