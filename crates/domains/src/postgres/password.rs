//! Passwords. They are hashed here, so the server only ever sees a verifier.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

/// The server's own default.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

/// A role can set its own verifier. One that would take long to check counts as different, and is replaced.
const MOST_ITERATIONS: u32 = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Md5,
    Scram,
    /// Whichever the server's `password_encryption` names. A password that is stored either way is left alone.
    ServerDefault,
}

impl FromArgument for Method {
    const EXPECTS: &'static str = "'scram-sha-256', 'md5' or a boolean";

    fn from_value(value: Value) -> Result<Method, String> {
        match value.as_str() {
            Some("md5") => Ok(Method::Md5),
            Some("scram-sha-256") => Ok(Method::Scram),
            None if value.as_bool().is_some() => Ok(Method::ServerDefault),
            _ => Err(format!("must be {}", Self::EXPECTS)),
        }
    }
}

#[derive(Clone)]
pub struct Password {
    /// The password, or a verifier that the user made. Empty text means that the role has no password.
    pub text: String,
    pub method: Method,
}

impl Password {
    /// `False` asks for no password, and empty text for nothing.
    pub fn from_argument(value: Option<Value>, method: Option<Method>) -> CallResult<Option<Password>> {
        let text = match value {
            None => return Ok(None),
            Some(Value::Str(text)) if text.is_empty() => return Ok(None),
            Some(Value::Bool(false)) => String::new(),
            Some(value @ (Value::Str(_) | Value::Int(_) | Value::Float(_))) => value.to_string(),
            Some(other) => return Err(CallError::arguments(format!("A password must be text, not {}", other.kind()))),
        };
        Ok(Some(Password { text, method: method.unwrap_or(Method::ServerDefault) }))
    }

    fn is_verifier(&self) -> bool {
        is_md5(&self.text) || scram_parameters(&self.text).is_some()
    }

    /// Whether a role with this stored verifier has the password, in the form that was asked for.
    pub fn matches(&self, role: &str, stored: Option<&str>) -> bool {
        let Some(stored) = stored else { return self.text.is_empty() };
        if self.text.is_empty() || self.is_verifier() {
            return stored == self.text;
        }
        match scram_parameters(stored) {
            Some((iterations, _)) if self.method == Method::Md5 || iterations.get() > MOST_ITERATIONS => false,
            Some((iterations, salt)) => stored == scram(&self.text, iterations, &salt),
            None => self.method != Method::Scram && stored == md5(&self.text, role),
        }
    }

    /// What to store. `server_uses_md5` is asked only if the choice is the server's.
    pub fn verifier(
        &self,
        role: &str,
        server_uses_md5: impl FnOnce() -> CallResult<bool>,
    ) -> CallResult<Option<String>> {
        if self.text.is_empty() {
            return Ok(None);
        }
        if self.is_verifier() {
            return Ok(Some(self.text.clone()));
        }
        if self.method == Method::Md5 || (self.method == Method::ServerDefault && server_uses_md5()?) {
            return Ok(Some(md5(&self.text, role)));
        }
        let mut salt = [0; 16];
        SystemRandom::new().fill(&mut salt).map_err(|_| CallError::failed("The system gave no random numbers"))?;
        Ok(Some(scram(&self.text, ITERATIONS, &salt)))
    }
}

fn is_md5(text: &str) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("md5").is_some_and(|digits| digits.len() == 32 && digits.bytes().all(is_digit))
}

fn md5(password: &str, role: &str) -> String {
    format!("md5{}", hex::encode(Md5::digest(format!("{password}{role}"))))
}

/// The iterations and the salt of `SCRAM-SHA-256$iterations:salt$stored key:server key`.
fn scram_parameters(verifier: &str) -> Option<(NonZeroU32, Vec<u8>)> {
    let (parameters, keys) = verifier.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
    let (iterations, salt) = parameters.split_once(':')?;
    let (stored_key, server_key) = keys.split_once(':')?;
    let is_key = |key| STANDARD.decode(key).is_ok_and(|key| key.len() == digest::SHA256_OUTPUT_LEN);
    (is_key(stored_key) && is_key(server_key)).then_some((iterations.parse().ok()?, STANDARD.decode(salt).ok()?))
}

/// RFC 5802. Like PostgreSQL, it takes a password as it is if SASLprep refuses it.
fn scram(password: &str, iterations: NonZeroU32, salt: &[u8]) -> String {
    let prepared = stringprep::saslprep(password).ok().filter(|prepared| !prepared.is_empty());
    let password = prepared.as_deref().unwrap_or(password);
    let mut salted = [0; digest::SHA256_OUTPUT_LEN];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, salt, password.as_bytes(), &mut salted);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &salted);
    let stored_key = STANDARD.encode(digest::digest(&digest::SHA256, hmac::sign(&key, b"Client Key").as_ref()));
    let server_key = STANDARD.encode(hmac::sign(&key, b"Server Key"));
    format!("SCRAM-SHA-256${iterations}:{}${stored_key}:{server_key}", STANDARD.encode(salt))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn password(text: &str, method: Method) -> Password {
        Password { text: text.to_owned(), method }
    }

    fn stored(text: &str, method: Method) -> Option<String> {
        password(text, method).verifier("app", || Ok(false)).unwrap()
    }

    #[test]
    fn a_verifier_matches_only_its_password_and_the_method_asked_for() {
        for (made_by, other) in [(Method::Md5, Method::Scram), (Method::Scram, Method::Md5)] {
            let verifier = stored("pencil", made_by);
            assert!(password("pencil", made_by).matches("app", verifier.as_deref()));
            assert!(password("pencil", Method::ServerDefault).matches("app", verifier.as_deref()));
            assert!(!password("pencil", other).matches("app", verifier.as_deref()));
            assert!(!password("pen", made_by).matches("app", verifier.as_deref()));
            assert!(!password("", made_by).matches("app", verifier.as_deref()));
            assert_eq!(stored(verifier.as_deref().unwrap(), other), verifier);
        }
    }

    #[test]
    fn a_password_that_only_begins_like_a_verifier_is_hashed() {
        for text in ["md5secret", "SCRAM-SHA-256$1:YQ==$secret"] {
            assert!(!stored(text, Method::Scram).unwrap().contains("secret"));
        }
    }
}
