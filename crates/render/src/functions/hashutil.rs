//! Digests, signatures and base64, of text.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use md5::Digest;
use natron_model::{CallError, CallResult, FromArgument, Registry, arguments};
use natron_value::Value;
use ring::{digest, hmac};

use super::Context;

arguments! {
    /// Returns the digest of a text, in hexadecimal.
    #[nature(read_only, encodes_text)]
    struct AnyDigest for "hashutil.digest" {
        /// The text.
        instr: Data,
        /// `md5`, `sha1`, `sha256`, `sha384` or `sha512`.
        checksum: String = "md5",
    }

    /// Returns the MD5 digest of a text.
    #[nature(read_only, encodes_text)]
    struct Md5 for "hashutil.md5_digest" {
        /// The text.
        instr: Data,
    }

    /// Returns the SHA-256 digest of a text.
    #[nature(read_only, encodes_text)]
    struct Sha256 for "hashutil.sha256_digest" {
        /// The text.
        instr: Data,
    }

    /// Returns the SHA-512 digest of a text.
    #[nature(read_only, encodes_text)]
    struct Sha512 for "hashutil.sha512_digest" {
        /// The text.
        instr: Data,
    }

    /// Encodes a text as one line of base64.
    #[nature(read_only, encodes_text)]
    struct Encode for "hashutil.base64_b64encode" {
        /// The text.
        instr: Data,
    }

    /// Encodes a text as base64, in lines of 76 characters.
    #[nature(read_only, encodes_text)]
    struct EncodeLines for "hashutil.base64_encodestring" {
        /// The text.
        instr: Data,
    }

    /// Decodes base64.
    #[nature(read_only, encodes_text)]
    struct Decode for "hashutil.base64_b64decode" | "hashutil.base64_decodestring" {
        /// The base64 text. Line breaks are skipped.
        instr: Data,
    }

    /// Returns the HMAC-SHA256 of a message, in hexadecimal.
    #[secret(shared_secret)]
    #[nature(read_only, encodes_text)]
    struct Sign for "hashutil.hmac_compute" {
        /// The message.
        string: Data,
        /// The key.
        shared_secret: Data,
    }

    /// Tells whether a message has an HMAC-SHA256 signature.
    #[secret(shared_secret)]
    #[nature(read_only, encodes_text)]
    struct Verify for "hashutil.hmac_signature" {
        /// The message.
        string: Data,
        /// The key.
        shared_secret: Data,
        /// The signature, in base64.
        challenge_hmac: Data,
    }

    /// Tells whether a message has the signature that GitHub sends with a webhook.
    #[secret(shared_secret)]
    #[nature(read_only, encodes_text)]
    struct VerifyGithub for "hashutil.github_signature" {
        /// The message.
        string: Data,
        /// The key.
        shared_secret: Data,
        /// `sha1=` or `sha256=`, then the signature in hexadecimal.
        challenge_hmac: String,
    }
}

/// Binary data, or text as UTF-8.
pub struct Data(pub Vec<u8>);

impl FromArgument for Data {
    const SPELLING: natron_value::yaml::Spelling = String::SPELLING;
    const EXPECTS: &'static str = "text";

    fn from_value(value: Value) -> Result<Data, String> {
        if let Value::Bytes(bytes) = value {
            Ok(Data(bytes))
        } else {
            String::from_value(value).map(|text| Data(text.into()))
        }
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, AnyDigest { instr, checksum }| instr.hex_digest(&checksum))
        .add(|_, Md5 { instr }| instr.hex_digest("md5"))
        .add(|_, Sha256 { instr }| instr.hex_digest("sha256"))
        .add(|_, Sha512 { instr }| instr.hex_digest("sha512"))
        .add(|_, Encode { instr }| Ok(instr.base64()))
        .add(|_, EncodeLines { instr }| Ok(instr.base64_lines()))
        .add(|_, Decode { instr }| instr.decode_base64())
        .add(|_, Sign { string, shared_secret }| Ok(string.sign(&shared_secret)))
        .add(|_, verify: Verify| Ok(verify.string.is_signed(&verify.shared_secret, &verify.challenge_hmac)))
        .add(verify_github);
}

impl Data {
    pub fn hex_digest(&self, algorithm: &str) -> CallResult<String> {
        let algorithm = match algorithm {
            "md5" => return Ok(hex::encode(md5::Md5::digest(&self.0))),
            "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            "sha256" => &digest::SHA256,
            "sha384" => &digest::SHA384,
            "sha512" => &digest::SHA512,
            other => {
                let known = "md5, sha1, sha256, sha384 or sha512";
                return Err(CallError::arguments(format!("the hash '{other}' is not supported; use {known}")));
            }
        };
        Ok(hex::encode(digest::digest(algorithm, &self.0)))
    }

    pub fn base64(&self) -> String {
        STANDARD.encode(&self.0)
    }

    pub fn base64_lines(&self) -> String {
        self.0.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect()
    }

    /// Text if the result is UTF-8. As in Python, characters outside the alphabet are skipped.
    pub fn decode_base64(mut self) -> CallResult<Value> {
        self.0.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
        let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
        let bytes =
            engine.decode(&self.0).map_err(|_| CallError::failed("the text is not base64: its padding is wrong"))?;
        Ok(String::from_utf8(bytes).map_or_else(|error| Value::Bytes(error.into_bytes()), Value::Str))
    }

    pub fn sign(&self, secret: &Data) -> String {
        hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &secret.0), &self.0))
    }

    pub fn is_signed(&self, secret: &Data, base64_signature: &Data) -> bool {
        STANDARD.decode(&base64_signature.0).is_ok_and(|tag| self.has_tag(hmac::HMAC_SHA256, secret, &tag))
    }

    fn has_tag(&self, algorithm: hmac::Algorithm, secret: &Data, tag: &[u8]) -> bool {
        hmac::verify(&hmac::Key::new(algorithm, &secret.0), &self.0, tag).is_ok()
    }
}

fn verify_github(_: &Context, verify: VerifyGithub) -> CallResult<bool> {
    let (algorithm, tag) = match verify.challenge_hmac.split_once('=') {
        Some(("sha1", tag)) => (hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, tag),
        Some(("sha256", tag)) => (hmac::HMAC_SHA256, tag),
        _ => {
            return Err(CallError::arguments(
                "hashutil.github_signature: the signature must start with sha1= or sha256=",
            ));
        }
    };
    Ok(hex::decode(tag).is_ok_and(|tag| verify.string.has_tag(algorithm, &verify.shared_secret, &tag)))
}
