//! Decrypting with the `gpg` program, for the renderer of that name.

mod claims;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_host::{Command, Output, View};
use natron_model::{CallError, CallResult, ContentHash, Secrecy, arguments};
use natron_value::{Map, Value, map};
use parking_lot::Mutex;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long a process remembers what gpg said, so that a fleet's compiles share one run of it.
const PLAINTEXT_LIFE: Duration = Duration::from_secs(3600);
const FAILURE_LIFE: Duration = Duration::from_secs(5);
const MOST_REMEMBERED_BYTES: usize = 64 << 20;

const CLAIMED: &str = "the message comes from the minion's grains, its pillar= or the mine, which are never decrypted";

arguments! {
    /// Decrypts PGP messages with the keys in `gpg_keydir`. The renderer `gpg` calls this. It returns a list with
    /// each plaintext, which ends with `{error: reason}` at the first message that fails.
    #[nature(is_plumbing, returns_secret(Secrecy::Decrypted))]
    pub struct Render for "gpg.render" {
        /// The messages, in ASCII armour.
        messages: Vec<String>,
        /// Data whose messages are refused.
        untrusted: Map = Map::new(),
    }
}

/// `claims` is what minions have said, and must not get decrypted by way of a template that repeats it.
pub fn render(view: &View, opts: &Map, args: Render, mut claims: Vec<Value>) -> CallResult<Vec<Value>> {
    let keyring = Keyring::at(opts.get_str("gpg_keydir").ok_or_else(|| CallError::failed("gpg_keydir is not set"))?);
    claims.push(args.untrusted.into());
    let bodies: Vec<_> = args.messages.iter().map(|message| body(message)).collect();
    let claimed = claims::found_in(&claims, bodies.iter().map(|body| body.as_deref().unwrap_or_default()));
    let mut results = Vec::new();
    for (at, body) in bodies.into_iter().enumerate() {
        let body = if claimed.contains(&at) { Err(CLAIMED.to_owned()) } else { body };
        match body.and_then(|body| keyring.decrypt(view, &body)) {
            Ok(plaintext) => results.push(plaintext),
            Err(reason) => {
                results.push(map! { "error" => reason }.into());
                break;
            }
        }
    }
    Ok(results)
}

/// A message's base64. gpg gets only this, so that what is decrypted is exactly what was checked.
fn body(message: &str) -> Result<String, String> {
    let message = message.replace("\\n", "\n");
    let inner = message.strip_prefix("-----BEGIN PGP MESSAGE-----").ok_or("it is not a PGP message")?;
    let inner = inner.strip_suffix("-----END PGP MESSAGE-----").ok_or("the message lacks its END line")?;
    let lines = inner.lines().map(str::trim).skip_while(|line| line.is_empty() || line.contains(':'));
    let is_checksum = |word: &str| word.len() == 5 && word.starts_with('=');
    Ok(lines.flat_map(str::split_whitespace).filter(|word| !is_checksum(word)).collect())
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Keyring {
    folder: PathBuf,
    /// Changes when a key is imported or deleted.
    changed: [Option<SystemTime>; 3],
}

#[derive(Default)]
struct Memory {
    answers: HashMap<(Keyring, ContentHash), (Instant, Result<Value, String>)>,
    bytes: usize,
}

static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);

impl Keyring {
    fn at(folder: &str) -> Keyring {
        let changed = |name| Path::new(folder).join(name).metadata().and_then(|metadata| metadata.modified()).ok();
        Keyring { folder: folder.into(), changed: ["private-keys-v1.d", "pubring.kbx", "pubring.gpg"].map(changed) }
    }

    fn decrypt(&self, view: &View, body: &str) -> Result<Value, String> {
        let key = (self.clone(), ContentHash::of(body.as_bytes()));
        if let Some((_, answer)) = MEMORY.lock().answers.get(&key).filter(|(end, _)| Instant::now() < *end) {
            return answer.clone();
        }
        let plaintext = self.run_gpg(view, body);
        let mut memory = MEMORY.lock();
        memory.bytes += 512 + plaintext.as_ref().map_or(0, Vec::len);
        if memory.bytes > MOST_REMEMBERED_BYTES {
            *memory = Memory::default();
        }
        let life = if plaintext.is_ok() { PLAINTEXT_LIFE } else { FAILURE_LIFE };
        let as_value = |bytes| String::from_utf8(bytes).map_or_else(|it| Value::Bytes(it.into_bytes()), Value::Str);
        let answer = plaintext.map(as_value);
        memory.answers.insert(key, (Instant::now() + life, answer.clone()));
        answer
    }

    fn run_gpg(&self, view: &View, body: &str) -> Result<Vec<u8>, String> {
        let packets = BASE64_STANDARD.decode(body).ok().filter(|packets| !packets.is_empty());
        let packets =
            packets.ok_or("the message is damaged, or has lost its line breaks; in YAML write it under `|`")?;
        let folder = self.folder.display();
        std::fs::read_dir(&self.folder).map_err(|error| format!("cannot read {folder} (`gpg_keydir`): {error}"))?;
        let command = Command::tool("gpg").arg("--homedir").arg(&self.folder).timeout(TIME_LIMIT).stdin(packets);
        let command = command.args(["--batch", "--no-tty", "--no-armor", "--status-fd", "2", "--decrypt"]);
        let output = view.query(&command).map_err(|error| error.to_string())?;
        if output.timed_out {
            Err(format!("gpg passed its limit of {TIME_LIMIT:?}"))
        } else if has_decrypted(&output) {
            Ok(output.binary.unwrap_or(output.stdout.into_bytes()))
        } else {
            let said = output.stderr.lines().filter_map(|line| line.strip_prefix("gpg: "));
            Err(format!("gpg, with the keys in {folder}, says: {}", said.collect::<Vec<_>>().join("; ")))
        }
    }
}

/// gpg also fails for a signature whose key it lacks, which is no reason to refuse the text.
fn has_decrypted(output: &Output) -> bool {
    let says =
        |word| output.stderr.lines().any(|line| line.strip_prefix("[GNUPG:] ").is_some_and(|it| it.starts_with(word)));
    output.success() || says("DECRYPTION_OKAY") && !["DECRYPTION_FAILED", "BADMDC", "BADSIG"].into_iter().any(says)
}
