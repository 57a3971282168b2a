//! The settings that decide on a new minion's key without an operator.

use std::path::PathBuf;

use crate::reader::Reader;

#[derive(Clone, Debug, Default)]
pub struct EnrolmentConfig {
    pub auto_accept: bool,
    /// A file of ids whose keys are rejected. It wins over everything that accepts.
    pub autoreject_file: Option<PathBuf>,
    /// A file of ids whose keys are accepted.
    pub autosign_file: Option<PathBuf>,
    /// A folder with a file for each grain, which lists the values that get a key accepted.
    pub autosign_grains_dir: Option<PathBuf>,
    /// Whether those files may be writable by a group that the master's user is in.
    pub permissive_pki_access: bool,
}

pub(crate) fn read(reader: &mut Reader) -> EnrolmentConfig {
    let mut path = |key| reader.optional::<String>(key).filter(|path| !path.is_empty()).map(PathBuf::from);
    EnrolmentConfig {
        autoreject_file: path("autoreject_file"),
        autosign_file: path("autosign_file"),
        autosign_grains_dir: path("autosign_grains_dir"),
        auto_accept: reader.switch("auto_accept", false),
        permissive_pki_access: reader.switch("permissive_pki_access", false),
    }
}
