//! The master's and the minion's settings, read from Salt's config files.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod access;
mod acl;
mod addresses;
mod api;
pub mod beacons;
mod classes;
mod common;
mod data_dir;
mod declared;
mod drift;
mod enrolment;
mod ext_pillar;
mod git;
mod keys;
mod layers;
mod ldap;
mod master;
mod minion;
mod naming;
mod python;
mod reactor;
mod reader;
mod receivers;
mod schedule;
mod ssh;

pub use access::{AccessConfig, BackEnd, Blacklist, LoginMethod, PamConfig, is_name_barred, is_name_match};
pub use acl::{Grant, Rule, Subject};
pub use api::{API_CLIENTS, ApiConfig, DEFAULT_WEBHOOK_PATH, TlsFiles};
pub use beacons::{Beacon, Beacons};
pub use common::{Common, Roots};
pub use data_dir::{create_data_dir, lock_data_dir};
pub use drift::{DriftConfig, DriftMode};
pub use enrolment::EnrolmentConfig;
pub use git::{Backend, EnvironmentOverride, GitConfig, GitRemote, PillarRemote, StateRemote};
pub use keys::ignored_in_data;
pub use layers::{Layer, expand, load_file};
pub use ldap::{GroupSearch, LdapConfig, NameTemplate, SearchScope, Searcher, UserSearch};
pub use master::{DatabaseUrl, MasterConfig};
pub use minion::{MasterAddress, MinionConfig};
pub use naming::Naming;
pub use python::returner_names;
pub use reactor::{ReactorConfig, ReactorRule};
pub use receivers::{Feed, Receiver, ReceiversConfig};
pub use schedule::{Rhythm, Schedule, ScheduledJob, SkipReason, Timetable, TurnError, When, Window};
pub use ssh::SSH_KEYS;

/// Where config is read from without `-c`.
pub const DEFAULT_DIR: &str = "/etc/salt";

/// The one TCP port of a master.
const DEFAULT_PORT: u16 = 4506;

/// Which daemon's files to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Master,
    Minion,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Role::Master => "master",
            Role::Minion => "minion",
        }
    }
}

#[cfg(test)]
mod tests;
