//! The `gpg` program with a folder of keys, and a cache of what it has decrypted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_host::{Command, Output, View};
use natron_model::ContentHash;
use natron_value::Value;
use parking_lot::Mutex;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long a process remembers what gpg said, so that a fleet's compiles share one run of it.
const PLAINTEXT_LIFE: Duration = Duration::from_secs(3600);
const FAILURE_LIFE: Duration = Duration::from_secs(5);
const LARGEST_CACHE: usize = 64 << 20;
/// What an answer takes in the cache besides its plaintext.
const BYTES_FOR_AN_ENTRY: usize = 512;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keyring {
    folder: PathBuf,
    /// Changes when a key is imported or deleted.
    changed: [Option<SystemTime>; 3],
}

#[derive(Default)]
struct PlaintextCache {
    /// Each answer with the time at which it expires.
    answers: HashMap<(Keyring, ContentHash), (Instant, Result<Value, String>)>,
    bytes: usize,
}

static CACHE: LazyLock<Mutex<PlaintextCache>> = LazyLock::new(Mutex::default);

impl Keyring {
    pub fn at(folder: &str) -> Keyring {
        let changed = |name| Path::new(folder).join(name).metadata().and_then(|metadata| metadata.modified()).ok();
        Keyring { folder: folder.into(), changed: ["private-keys-v1.d", "pubring.kbx", "pubring.gpg"].map(changed) }
    }

    /// `body` is a message's base64.
    pub fn decrypt(&self, view: &View, body: &str) -> Result<Value, String> {
        let key = (self.clone(), ContentHash::of(body.as_bytes()));
        if let Some((_, answer)) = CACHE.lock().answers.get(&key).filter(|(end, _)| Instant::now() < *end) {
            return answer.clone();
        }
        let plaintext = self.run_gpg(view, body);
        let mut cache = CACHE.lock();
        cache.bytes += BYTES_FOR_AN_ENTRY + plaintext.as_ref().map_or(0, Vec::len);
        if cache.bytes > LARGEST_CACHE {
            *cache = PlaintextCache::default();
        }
        let life = if plaintext.is_ok() { PLAINTEXT_LIFE } else { FAILURE_LIFE };
        let as_value = |bytes| String::from_utf8(bytes).map_or_else(|it| Value::Bytes(it.into_bytes()), Value::Str);
        let answer = plaintext.map(as_value);
        cache.answers.insert(key, (Instant::now() + life, answer.clone()));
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
pub fn has_decrypted(output: &Output) -> bool {
    let statuses = || output.stderr.lines().filter_map(|line| line.strip_prefix("[GNUPG:] "));
    let says = |word: &str| statuses().any(|status| status.starts_with(word));
    let is_damaged = ["DECRYPTION_FAILED", "BADMDC", "BADSIG"].into_iter().any(says);
    output.success() || (says("DECRYPTION_OKAY") && !is_damaged)
}
