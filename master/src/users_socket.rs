//! The socket for other users of the master's machine. Anybody can open it; `access` decides what they get.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use natron_bus::local;
use natron_config::MasterConfig;
use tokio::net::UnixListener;

use crate::{Master, clients};

/// Removed on drop, if the master's user may. Otherwise the next start replaces it.
pub struct UsersSocket {
    path: PathBuf,
    listener: Option<UnixListener>,
}

impl UsersSocket {
    /// `None` unless the config gives other users any rights.
    pub fn bind(config: &MasterConfig) -> anyhow::Result<Option<UsersSocket>> {
        let Some(path) = config.users_socket_path() else { return Ok(None) };
        let open_to_all = |listener| natron_fs::set_mode(&path, 0o666).map(|()| listener);
        let listener = local::listen(&path).and_then(open_to_all);
        let listener = listener.with_context(|| format!("cannot listen on {}", path.display()))?;
        let is_closed =
            |folder: &&std::path::Path| folder.metadata().is_ok_and(|it| it.permissions().mode() & 0o011 == 0);
        if let Some(folder) = path.ancestors().skip(1).find(is_closed) {
            tracing::warn!("other users cannot reach {}, since they cannot enter {}", path.display(), folder.display());
        }
        Ok(Some(UsersSocket { path, listener: Some(listener) }))
    }

    /// Serves in the background.
    pub fn serve(&mut self, master: &Arc<Master>) {
        if let Some(listener) = self.listener.take() {
            tokio::spawn(clients::serve(listener, master.clone()));
        }
    }
}

impl Drop for UsersSocket {
    fn drop(&mut self) {
        let _ = natron_fs::remove_file(&self.path);
    }
}
