//! What `archive.extracted` takes.

use std::path::PathBuf;

use natron_engine::command::CommaList;
use natron_engine::fail;
use natron_engine::files::Sources;
use natron_host::archive::ArchiveFormat;
use natron_model::{CallResult, OneOrMany, arguments};

use super::options::{Trim, split_options};
use crate::file::Account;
use crate::support::source::Signature;

arguments! {
    /// Unpacks a tar or zip archive if any of its members is missing. No member can land outside the folder.
    #[nature(reads_tree_files(&["source_hash"]))]
    pub struct Extracted for "archive.extracted" {
        /// The folder to unpack in.
        name: String,
        /// The archive's URL or path, or a list of which the first that exists is taken.
        source: Sources,
        /// Its digest, or the URL or path of a file of digests. A download needs this or `skip_verify`.
        source_hash: Option<String>,
        /// The name to look for in a file of digests.
        source_hash_name: Option<String>,
        /// Whether to unpack again when `source_hash` has changed.
        source_hash_update: bool = false,
        /// With `source_hash_update`, whether an unchanged `source_hash` is enough to leave the folder alone.
        skip_files_list_verify: bool = false,
        /// Whether to take the archive unchecked.
        skip_verify: bool = false,
        /// A zip file's password.
        password: Option<String>,
        /// Options for `tar` or `unzip`, such as `--strip-components=1`.
        options: Option<String>,
        /// Has no effect: `tar` lists the archive with `options`.
        _list_options: Option<String>,
        /// Whether to remove what is in a member's place and of another type.
        force: bool = false,
        /// Whether to unpack on every run.
        overwrite: bool = false,
        /// Whether to remove the archive's top-level files and folders before unpacking.
        clean: bool = false,
        /// Whether to remove the whole folder before unpacking.
        clean_parent: bool = false,
        /// The owner of the archive's top-level files and folders, and of all below them.
        user: Option<Account>,
        /// Their group.
        group: Option<Account>,
        /// A path whose existence means that there is nothing to do.
        if_missing: Option<PathBuf>,
        /// How many unpacked names to report. `True` means 100.
        trim_output: Trim = false,
        /// Whether to unpack a zip file with `unzip`, as `options` implies.
        use_cmd_unzip: Option<bool>,
        /// Whether a zip file's members get the modes that it holds.
        extract_perms: bool = true,
        /// Whether the archive must hold one folder and nothing beside it.
        enforce_toplevel: bool = true,
        /// The one path within the folder that `user` and `group` apply to.
        enforce_ownership_on: Option<PathBuf>,
        /// `tar` or `zip`. By default the source's ending tells.
        archive_format: Option<String>,
        /// Whether to do without a hash and follow the server's current archive, by its `ETag`.
        use_etag: bool = false,
        /// `True` if the source holds its own signature, or else the URL or path of a detached one, or a list of them.
        signature: Signature = false,
        /// The signature of the file that `source_hash` names: `True` if it holds its own, or a URL or path.
        source_hash_sig: Signature = false,
        /// Keys of which one must have signed: fingerprints, or for `asymmetric` public keys or their URLs.
        signed_by_any: OneOrMany<String>,
        /// Keys that must all have signed.
        signed_by_all: OneOrMany<String>,
        /// The keyring that holds the keys.
        keyring: Option<String>,
        /// GnuPG's home folder.
        gnupghome: Option<String>,
        /// `gpg`, or `asymmetric` for bare RSA, ECDSA and Edwards signatures.
        sig_backend: String = "gpg",
        /// The names of a zip file's members to leave out.
        excludes: CommaList<String>,
        /// Whether the archive stays in the cache, as it does by default.
        keep_source: Option<bool>,
        /// An older name of `keep_source`.
        keep: Option<bool>,
    }
}

impl Extracted {
    /// With a final slash, as results show it.
    pub fn folder(&self) -> String {
        format!("{}/", self.name.trim_end_matches('/'))
    }

    pub fn target(&self) -> PathBuf {
        PathBuf::from(&self.name).components().collect()
    }

    /// Fails if the arguments are wrong in themselves.
    pub fn check(&self) -> CallResult<()> {
        let is_relative = |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| path.is_relative());
        let is_outside = |path: &PathBuf| !path.starts_with(&self.name) || path.iter().any(|part| part == "..");
        if self.skip_files_list_verify && self.skip_verify {
            return fail(r#"Only one of "skip_files_list_verify" and "skip_verify" can be set to True"#);
        }
        if !self.name.starts_with('/') {
            return fail(format!("{} is not an absolute path", self.name));
        }
        if is_relative(&self.if_missing) {
            return fail("Value for 'if_missing' is not an absolute path");
        }
        if is_relative(&self.enforce_ownership_on) {
            return fail("Value for 'enforce_ownership_on' is not an absolute path");
        }
        if self.enforce_ownership_on.as_ref().is_some_and(is_outside) {
            return fail(format!("Value for 'enforce_ownership_on' must be within {}", self.folder()));
        }
        if self.clean && self.clean_parent {
            return fail("Only one of 'clean' and 'clean_parent' can be set to True");
        }
        Ok(())
    }

    /// The options for `tar` or `unzip`. `None` leaves the archive to Natron's own unpacker.
    pub fn program_options(&self, format: ArchiveFormat) -> CallResult<Option<Vec<String>>> {
        let options = self.options.as_deref().map(split_options).transpose()?;
        let has_options = options.as_ref().is_some_and(|options| !options.is_empty());
        match (format, self.use_cmd_unzip) {
            (ArchiveFormat::Tar, _) if self.password.is_some() => {
                fail("The 'password' argument is only supported for zip archives")
            }
            (ArchiveFormat::Tar, _) if !self.excludes.0.is_empty() => {
                fail("The 'excludes' argument is only supported for zip archives; give tar --exclude in 'options'")
            }
            (ArchiveFormat::Tar, _) => Ok(options),
            (ArchiveFormat::Zip, Some(false)) if has_options => fail(
                "'use_cmd_unzip' cannot be set to False if CLI options are being specified (via the 'options' argument). \
                 Either remove 'use_cmd_unzip', or set it to True.",
            ),
            (ArchiveFormat::Zip, unzip) => {
                Ok((has_options || unzip == Some(true)).then(|| options.unwrap_or_default()))
            }
        }
    }
}
