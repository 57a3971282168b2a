//! The settings of `natron-ssh`. It reads them itself, since its flags and its roster can replace them.

use std::path::PathBuf;

use crate::MasterConfig;

/// Those keys of the master's config.
pub const SSH_KEYS: [&str; 23] = [
    "known_hosts_file",
    "roster",
    "roster_defaults",
    "roster_file",
    "ssh_agent_files",
    "ssh_identities_only",
    "ssh_keepalive",
    "ssh_keepalive_count_max",
    "ssh_keepalive_interval",
    "ssh_list_nodegroups",
    "ssh_max_procs",
    "ssh_minion_opts",
    "ssh_options",
    "ssh_passwd",
    "ssh_port",
    "ssh_priv",
    "ssh_priv_passwd",
    "ssh_remote_port_forwards",
    "ssh_sudo",
    "ssh_sudo_user",
    "ssh_timeout",
    "ssh_user",
    "ssh_wipe",
];

impl MasterConfig {
    /// The config of the master within `natron-ssh`. It has the same trees, and a folder and a store of its own, so
    /// it neither needs nor disturbs the daemon.
    pub fn for_ssh(mut self) -> MasterConfig {
        let beside_masters = self.common.data_dir.with_file_name("ssh");
        let is_out_of_reach = beside_masters.starts_with("/var/lib") && !nix::unistd::geteuid().is_root();
        let in_home = std::env::var_os("HOME").map(|home| PathBuf::from(home).join(".local/state/natron/ssh"));
        let data_dir = in_home.filter(|_| is_out_of_reach).unwrap_or(beside_masters);
        for (key, name) in [("cachedir", "cache"), ("__salt_python_dir", "salt_python")] {
            if let Some(path) = self.common.opts.get_mut(key) {
                *path = data_dir.join(name).into();
            }
        }
        self.common.data_dir = data_dir;
        MasterConfig { database: None, is_for_ssh: true, ..self }
    }
}
