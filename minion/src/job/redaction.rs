//! Taking the secrets out of what leaves a job, and remembering them for the day when they are the old ones.

use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use natron_model::Return;
use natron_secrets::{PastSecrets, Secrets};

use super::JobContext;

/// In the minion's own folder. It has salted hashes, and no secret in clear.
const FILE_NAME: &str = "past-secrets";

impl JobContext {
    /// The secrets so far, with all that this host's templates have made of them.
    pub fn all_secrets(&self) -> Secrets {
        let mut secrets = self.secrets.lock();
        secrets.follow(&std::mem::take(&mut self.trail.lock()));
        secrets.clone()
    }

    /// The secrets to hide in `result`: those of today, and the old ones that it shows.
    pub fn secrets_for(&self, result: &Return) -> Secrets {
        let (mut secrets, past) = self.remember_secrets();
        secrets.learn_result(result, &past);
        secrets
    }

    /// Notes today's secrets for the day when they are the old ones. Gives them, and all that are noted.
    pub fn remember_secrets(&self) -> (Secrets, PastSecrets) {
        let secrets = self.all_secrets();
        let path = self.data_dir.join(FILE_NAME);
        let past = remember(&path, &secrets).unwrap_or_else(|error| {
            // Whoever runs `natron-call --local` without root may have no folder to write to.
            if !matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) {
                tracing::warn!("cannot use {}: {error}", path.display());
            }
            PastSecrets::from_bytes(&std::fs::read(&path).unwrap_or_default())
        });
        (secrets, past)
    }
}

/// Adds `secrets` to the file, and gives all that it then holds. Jobs that run at once take turns.
fn remember(path: &Path, secrets: &Secrets) -> io::Result<PastSecrets> {
    let mut file = natron_fs::open_private(path, !secrets.is_empty())?;
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut past = PastSecrets::from_bytes(&bytes);
    // The file never shrinks and its records have one size, so a write that is cut short leaves one that can be read.
    if past.remember(secrets) {
        file.write_all_at(&past.to_bytes(), 0)?;
    }
    Ok(past)
}
