//! Why a request to Vault gave nothing.

use natron_model::CallError;

pub type VaultResult<T> = Result<T, VaultError>;

/// No message holds a token, or any of a secret's values.
#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    /// Vault itself says that nothing is there. No other failure may pass for this.
    #[error("Vault has nothing at '{path}'")]
    Absent {
        path: String,
        /// The version that was deleted, if there was one.
        deleted_version: Option<i64>,
    },
    #[error("Vault denies access to '{path}': {reason}")]
    Denied { path: String, reason: String },
    #[error("Vault at {url} answers HTTP {status} for '{path}': {reason}")]
    Status { url: String, path: String, status: u16, reason: String },
    #[error("cannot reach Vault at {url}: {reason}")]
    Unreachable { url: String, reason: String },
    #[error("{0}")]
    Other(String),
}

impl From<String> for VaultError {
    fn from(reason: String) -> VaultError {
        VaultError::Other(reason)
    }
}

impl From<CallError> for VaultError {
    fn from(error: CallError) -> VaultError {
        VaultError::Other(error.to_string())
    }
}

/// Turns [`VaultError::Absent`], and no other error, into `None`.
pub fn if_present<T>(result: VaultResult<T>) -> VaultResult<Option<T>> {
    match result {
        Err(VaultError::Absent { .. }) => Ok(None),
        other => other.map(Some),
    }
}
