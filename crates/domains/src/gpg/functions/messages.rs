//! The functions that sign, verify, encrypt and decrypt.

use std::path::Path;

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_host::{Command, Output};
use natron_model::{CallError, CallResult, OneOrMany, Registry, Secrecy, arguments};
use natron_value::{Map, Value, map};

use super::{answer, given, open, passphrase};
use crate::gpg::client::{Gpg, complaint, statuses, with_input};
use crate::gpg::keyring::has_decrypted;
use crate::gpg::verify::{Signature, Signatures, Signed};

const NO_INPUT: &str = "filename or text must be passed.";
const TRUST_MODELS: [&str; 7] = ["pgp", "classic", "tofu", "tofu+pgp", "direct", "always", "auto"];

pub fn register(registry: &mut Registry<Context>) {
    registry.add(sign).add(verify).add(encrypt).add(decrypt);
}

arguments! {
    /// Returns a text or a file with a signature around it.
    #[nature(varies, needs_program("gpg"))]
    struct Sign for "gpg.sign" {
        /// The user whose keys these are. `salt` means the folder `gpgkeys` beside the config.
        user: Option<String>,
        /// The key to sign with, by default the first.
        keyid: Option<String>,
        /// The text.
        text: Option<String>,
        /// The file.
        filename: Option<String>,
        /// A file to write the result to.
        output: Option<String>,
        /// Whether to unlock the key with `gpg_passphrase` from pillar.
        use_passphrase: bool = false,
        /// gpg's home folder, in place of the user's.
        gnupghome: Option<String>,
        /// A file of public keys, in place of the home folder's own.
        keyring: Option<String>,
    }

    /// Checks the signatures of a text or a file. One from an expired, revoked or distrusted key does not count.
    #[nature(read_only, needs_program("gpg"))]
    struct Verify for "gpg.verify" {
        /// A text that holds its own signature.
        text: Option<String>,
        /// The user whose keys these are. `salt` means the folder `gpgkeys` beside the config.
        user: Option<String>,
        /// The file.
        filename: Option<String>,
        /// gpg's home folder, in place of the user's.
        gnupghome: Option<String>,
        /// The file's detached signature.
        signature: Option<String>,
        /// gpg's trust model.
        trustmodel: Option<String>,
        /// Fingerprints, of which one must have signed.
        signed_by_any: OneOrMany<String>,
        /// Fingerprints, all of which must have signed.
        signed_by_all: OneOrMany<String>,
        /// A file of public keys, in place of the home folder's own.
        keyring: Option<String>,
    }

    /// Encrypts a text or a file.
    #[secret(text)]
    #[nature(varies, needs_program("gpg"))]
    struct Encrypt for "gpg.encrypt" {
        /// The user whose keys these are. `salt` means the folder `gpgkeys` beside the config.
        user: Option<String>,
        /// The keys to encrypt for.
        recipients: OneOrMany<String>,
        /// The text.
        text: Option<String>,
        /// The file.
        filename: Option<String>,
        /// A file to write the result to.
        output: Option<String>,
        /// A key to sign with, or `True` for the first.
        sign: Option<Value>,
        /// Whether to unlock that key with `gpg_passphrase` from pillar.
        use_passphrase: bool = false,
        /// Whether to encrypt also for keys that nobody vouches for.
        always_trust: bool = false,
        /// gpg's home folder, in place of the user's.
        gnupghome: Option<String>,
        /// Whether to return only the message, or `False`.
        bare: bool = false,
        /// A file of public keys, in place of the home folder's own.
        keyring: Option<String>,
    }

    /// Decrypts a text or a file.
    #[nature(returns_secret(Secrecy::Certain), needs_program("gpg"))]
    struct Decrypt for "gpg.decrypt" {
        /// The user whose keys these are. `salt` means the folder `gpgkeys` beside the config.
        user: Option<String>,
        /// The message.
        text: Option<String>,
        /// The file.
        filename: Option<String>,
        /// A file to write the result to, which only its owner can read.
        output: Option<String>,
        /// Whether to unlock the key with `gpg_passphrase` from pillar.
        use_passphrase: bool = false,
        /// gpg's home folder, in place of the user's.
        gnupghome: Option<String>,
        /// Whether to return only the plaintext, or `False`.
        bare: bool = false,
        /// A file of public keys, in place of the home folder's own.
        keyring: Option<String>,
    }
}

/// One run of gpg on a text or a file.
struct Conversion {
    gpg: Gpg,
    text: Option<String>,
    filename: Option<String>,
    passphrase: Option<String>,
}

impl Conversion {
    fn run(self, context: &Context, command: Command) -> CallResult<Output> {
        let passphrase = self.passphrase.as_deref();
        let command = match (given(self.text), given(self.filename)) {
            (Some(text), _) => with_input(command, passphrase, text.as_bytes())?,
            // That user may not be able to read the file.
            (None, Some(path)) if self.gpg.runs_as_other_user() => {
                let content = context.host.read(&path)?;
                let content = content.ok_or_else(|| CallError::failed(format!("{path}: No such file or directory")))?;
                with_input(command, passphrase, &content)?
            }
            (None, Some(path)) => {
                context.host.open(&path)?;
                with_input(command, passphrase, b"")?.arg("--output=-").arg(std::path::absolute(path)?)
            }
            (None, None) => return Err(CallError::arguments(NO_INPUT)),
        };
        self.gpg.run(&context.host, &command)
    }
}

/// Writes what gpg printed to the file `output`, if there is one.
fn save(context: &Context, printed: &Output, output: Option<&str>, attributes: Attributes) -> CallResult<()> {
    let content = printed.binary.as_deref().unwrap_or(printed.stdout.as_bytes());
    output.map_or(Ok(()), |path| Ok(context.host.write_file(path, content, attributes)?))
}

/// gpg's exit code says too little: it also fails for trouble with keys that the work did not need.
fn having_said(status: &str, printed: Output) -> CallResult<Output> {
    let has_said = statuses(&printed.stderr).any(|(word, _)| word == status);
    if has_said { Ok(printed) } else { Err(CallError::failed(complaint(&printed))) }
}

fn data(printed: Output) -> Value {
    printed.binary.map_or(Value::Str(printed.stdout), Value::Bytes)
}

/// Salt's return for an encryption or a decryption. `done` is the word for what became of the data.
fn report(result: CallResult<Output>, output: Option<String>, is_bare: bool, done: &str) -> Value {
    match (result, output) {
        (Err(_), _) if is_bare => false.into(),
        (Err(error), _) => map! { "res" => false, "comment" => error.to_string() }.into(),
        (Ok(_), Some(_)) if is_bare => "".into(),
        (Ok(printed), None) if is_bare => data(printed),
        (Ok(_), Some(path)) => {
            map! { "res" => true, "comment" => format!("{done} data has been written to {path}") }.into()
        }
        (Ok(printed), None) => map! { "res" => true, "comment" => data(printed) }.into(),
    }
}

fn sign(context: &Context, args: Sign) -> CallResult<Value> {
    let gpg = open(context, &args.user, &args.gnupghome, &args.keyring)?;
    // Unlike `--default-key`, this never falls back on another key.
    let command = gpg.command().arg("--clearsign").args(given(args.keyid).map(|key| format!("--local-user={key}")));
    let passphrase = passphrase(context, args.use_passphrase)?;
    let conversion = Conversion { gpg, text: args.text, filename: args.filename, passphrase };
    let printed = having_said("SIG_CREATED", conversion.run(context, command)?)?;
    save(context, &printed, given(args.output).as_deref(), Attributes::KEEP)?;
    Ok(data(printed))
}

fn encrypt(context: &Context, args: Encrypt) -> CallResult<Value> {
    if args.recipients.0.is_empty() {
        return Err(CallError::arguments("gpg.encrypt: the argument 'recipients' is required"));
    }
    let gpg = open(context, &args.user, &args.gnupghome, &args.keyring)?;
    let signer = args.sign.filter(Value::is_truthy);
    let named_signer = signer.as_ref().filter(|signer| signer.as_bool().is_none());
    let command = gpg
        .command()
        .args(["--encrypt", "--armor"])
        .args(args.recipients.0.iter().map(|recipient| format!("--recipient={recipient}")))
        .args(signer.is_some().then_some("--sign"))
        .args(named_signer.map(|key| format!("--local-user={key}")))
        .args(args.always_trust.then_some("--trust-model=always"));
    let passphrase = passphrase(context, signer.is_some() && args.use_passphrase)?;
    let conversion = Conversion { gpg, text: args.text, filename: args.filename, passphrase };
    let result = having_said("END_ENCRYPTION", conversion.run(context, command)?);
    let output = given(args.output);
    if let Ok(printed) = &result {
        save(context, printed, output.as_deref(), Attributes::KEEP)?;
    }
    Ok(report(result, output, args.bare, "Encrypted"))
}

fn decrypt(context: &Context, args: Decrypt) -> CallResult<Value> {
    let gpg = open(context, &args.user, &args.gnupghome, &args.keyring)?;
    let command = gpg.command().arg("--decrypt");
    let passphrase = passphrase(context, args.use_passphrase)?;
    let conversion = Conversion { gpg, text: args.text, filename: args.filename, passphrase };
    let printed = conversion.run(context, command)?;
    let output = given(args.output);
    let result = if has_decrypted(&printed) {
        save(context, &printed, output.as_deref(), Attributes::mode(0o600))?;
        Ok(printed)
    } else {
        Err(CallError::failed(complaint(&printed)))
    };
    Ok(report(result, output, args.bare, "Decrypted"))
}

fn verify(context: &Context, args: Verify) -> CallResult<Map> {
    let trust_model = given(args.trustmodel);
    if let Some(model) = trust_model.as_deref().filter(|model| !TRUST_MODELS.contains(model)) {
        return Ok(answer(
            false,
            format!("Invalid trustmodel defined: {model}. Use one of: {}", TRUST_MODELS.join(", ")),
        ));
    }
    let gpg = open(context, &args.user, &args.gnupghome, &args.keyring)?;
    let text = given(args.text);
    let filename = given(args.filename);
    let signature = given(args.signature);
    let signed = match (&text, &filename) {
        (Some(text), _) => Signed::Text(text),
        (None, Some(path)) => Signed::File { path: Path::new(path), signature: signature.as_deref().map(Path::new) },
        (None, None) => return Err(CallError::arguments(NO_INPUT)),
    };
    let option = trust_model.map(|model| format!("--trust-model={model}"));
    let signatures = Signatures::of(&context.host, &gpg, signed, option.as_slice())?;
    let verdict = signatures.check(&args.signed_by_any.0, &args.signed_by_all.0);

    if args.signed_by_any.0.is_empty() && args.signed_by_all.0.is_empty() {
        return Ok(match (verdict, signatures.good().last()) {
            (Ok(()), Some(signature)) => map! {
                "res" => true,
                "username" => &signature.username,
                "key_id" => &signature.key_id,
                "trust_level" => signature.trust_level,
                "message" => "The signature is verified.",
            },
            (verdict, _) => answer(false, verdict.err()),
        });
    }
    let mut result = match verdict {
        Ok(()) => answer(true, "All required keys have provided a signature"),
        Err(message) => answer(false, message),
    };
    result.insert("signatures", signatures.matching.iter().map(describe).collect::<Vec<_>>());
    Ok(result)
}

fn describe(signature: &Signature) -> Map {
    map! {
        "username" => &signature.username,
        "key_id" => &signature.key_id,
        "fingerprint" => &signature.fingerprint,
        "trust_level" => signature.trust_level,
        "status" => "signature valid",
    }
}
