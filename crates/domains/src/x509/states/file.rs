//! What the states share: the arguments of `file.managed`, and the words for writing a document.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_engine::files::{Content, Disk, Node};
use natron_engine::{Observer, Outcome, Planned, Proposal, Reports};
use natron_host::fs::Links;
use natron_model::{CallResult, Verdict};
use natron_value::{Map, map};

use crate::file::actions::{CheckCommands, WriteFile};
use crate::file::{Account, FileBody, FileWriter, Mode, OwnerAndMode, absolute, backup_folder, not_created, plan_path};
use crate::x509::authority::{RequestCertificate, SigningRequest};
use crate::x509::key::{self, PRIVATE_MODE, holds_private_key};
use crate::x509::reader::Reader;

/// Declares a state's arguments, followed by those of `file.managed` that it takes, and then by its `rest`.
macro_rules! file_state {
    (
        $(#[doc = $doc:literal])*
        $(#[secret $secret:tt])?
        $(#[nature $nature:tt])?
        pub struct $name:ident for $function:literal { $($field:tt)* } $(rest { $($rest:tt)* })?
    ) => {
        natron_model::arguments! {
            $(#[doc = $doc])*
            #[unsupported(attrs, selinux, file_encoding, encoding_errors)]
            $(#[secret $secret])?
            $(#[nature $nature])?
            pub struct $name for $function {
                $($field)*
                /// The owner.
                user: Option<crate::file::Account>,
                /// The group.
                group: Option<crate::file::Account>,
                /// The permissions. A file that gets a private key has 0400 by default.
                mode: Option<crate::file::Mode>,
                /// Whether to make missing parent folders.
                makedirs: bool = false,
                /// Their mode. The default is `mode` with the right to enter added.
                dir_mode: Option<crate::file::Mode>,
                /// `minion` keeps replaced content under `file_backup` in the cache folder.
                backup: Option<String>,
                /// Whether to create a file that is missing.
                create: bool = true,
                /// Whether to write through a symbolic link at `name` instead of replacing it.
                follow_symlinks: bool = true,
                /// A command that must accept the new content first. It gets a temporary file as its last argument.
                check_cmd: natron_model::OneOrMany<String>,
                /// The folder for that file.
                tmp_dir: Option<std::path::PathBuf>,
                /// How that file's name ends.
                tmp_ext: String = "",
                /// Has no effect: it is for Windows.
                _win_owner: Option<natron_value::Value>,
                /// Has no effect: it is for Windows.
                _win_perms: Option<natron_value::Value>,
                /// Has no effect: it is for Windows.
                _win_deny_perms: Option<natron_value::Value>,
                /// Has no effect: it is for Windows.
                _win_inheritance: Option<natron_value::Value>,
                /// Has no effect: it is for Windows.
                _win_perms_reset: Option<natron_value::Value>,
                $($($rest)*)?
            }
        }

        impl $name {
            fn file(&self) -> super::file::ManagedFile {
                super::file::ManagedFile {
                    user: self.user.clone(),
                    group: self.group.clone(),
                    mode: self.mode,
                    makedirs: self.makedirs.then_some(self.dir_mode),
                    backup: self.backup.clone(),
                    create: self.create,
                    links: natron_host::fs::Links::follow_if(self.follow_symlinks),
                    check_commands: self.check_cmd.0.clone(),
                    tmp_dir: self.tmp_dir.clone(),
                    tmp_ext: self.tmp_ext.clone(),
                    warnings: Vec::new(),
                }
            }
        }
    };
}
pub(super) use file_state;

/// How a state's file is to be kept.
pub struct ManagedFile {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub mode: Option<Mode>,
    pub makedirs: Option<Option<Mode>>,
    pub backup: Option<String>,
    pub create: bool,
    pub links: Links,
    pub check_commands: Vec<String>,
    pub tmp_dir: Option<PathBuf>,
    pub tmp_ext: String,
    /// About the state's arguments.
    pub warnings: Vec<String>,
}

/// What is at a state's path.
pub enum Existing<'a> {
    Nothing,
    /// A symbolic link that is not to be followed.
    Link,
    File(&'a [u8]),
}

impl<'a> Existing<'a> {
    pub fn content(&self) -> Option<&'a [u8]> {
        if let Existing::File(content) = self { Some(content) } else { None }
    }

    /// Salt's changes, where there is no document to compare with.
    pub fn changes(&self, name: &str) -> Map {
        match self {
            Existing::Nothing => map! { "created" => name },
            Existing::Link => map! { "created" => name, "replaced" => name },
            Existing::File(_) => map! { "replaced" => name },
        }
    }

    /// For a state that is about to write something else than a key.
    pub fn refuse_to_lose_key(&self, name: &str) -> CallResult<()> {
        key::refuse_to_lose(Path::new(name), self.content().unwrap_or_default())
    }
}

/// A state's decision to write its file.
pub struct Rewrite {
    pub changes: Map,
    /// Whether the file had an earlier version of the document.
    pub is_renewal: bool,
    /// An error here fails a real run. A dry run only warns of it, since a command may yet make a missing key.
    pub content: CallResult<NewContent>,
}

pub struct NewContent {
    pub bytes: Vec<u8>,
    /// A further file to write.
    pub copy: Option<WriteFile>,
    /// With this, `bytes` only stand in for what another minion is yet to sign.
    pub request: Option<SigningRequest>,
}

impl From<Vec<u8>> for NewContent {
    fn from(bytes: Vec<u8>) -> NewContent {
        NewContent { bytes, copy: None, request: None }
    }
}

/// A state's file, as it is.
pub struct Target<'t, 'a> {
    file: &'t ManagedFile,
    pub disk: &'t Disk<'a>,
    pub name: &'t str,
    node: Option<Node>,
    content: Option<Vec<u8>>,
    is_link: bool,
}

impl ManagedFile {
    pub fn plan<'a>(
        &self,
        state: Observer<'a>,
        name: &str,
        decide: impl Fn(&Target<'_, 'a>) -> CallResult<Proposal<'static>>,
    ) -> Planned<'a> {
        plan_path(state, name, |disk, name| {
            let path = absolute(name)?;
            let node = FileWriter::current(disk, name)?;
            if node.is_none() && !self.create {
                return Ok(not_created(name));
            }
            let is_link = disk.stat(path, self.links)?.is_some_and(|stat| stat.is_symlink());
            let content = if is_link { None } else { disk.read_for_edit(path)? };
            let proposal = decide(&Target { file: self, disk, name, node, content, is_link })?;
            Ok(self.warnings.iter().fold(proposal, Proposal::warn))
        })
    }

    /// Plans a state whose file holds one `noun`. `decide` gives `None` if that is as it should be.
    pub fn plan_document<'a>(
        &self,
        state: Observer<'a>,
        name: &str,
        noun: &str,
        decide: impl Fn(&Reader<'_>, &str, Existing<'_>) -> CallResult<Option<Rewrite>>,
    ) -> Planned<'a> {
        self.plan(state, name, |target| match decide(&Reader::of_disk(target.disk), target.name, target.existing())? {
            Some(rewrite) => target.rewrite(noun, rewrite),
            None => target.keep(noun),
        })
    }
}

impl Target<'_, '_> {
    pub fn existing(&self) -> Existing<'_> {
        match &self.content {
            Some(content) => Existing::File(content),
            None if self.is_link => Existing::Link,
            None => Existing::Nothing,
        }
    }

    /// What `file.managed` would do with this content, or with none.
    pub fn write(&self, content: Option<Vec<u8>>) -> CallResult<Proposal<'static>> {
        let has_key = content.as_deref().is_some_and(holds_private_key);
        self.write_body(content.map_or(FileBody::Any, |content| FileBody::Inline(content.into())), has_key)
    }

    fn write_body(&self, body: FileBody, has_key: bool) -> CallResult<Proposal<'static>> {
        let file = self.file;
        let state = self.disk.state;
        let had_key = self.content.as_deref().is_some_and(holds_private_key);
        let gets_key = has_key && !had_key;
        let mode = file.mode.or(gets_key.then_some(Mode(PRIVATE_MODE)));

        let owner_and_mode = OwnerAndMode::new(state, file.user.clone(), file.group.clone(), mode);
        let unavailable = owner_and_mode.unavailable();
        let mut writer = FileWriter::new(owner_and_mode);
        writer.makedirs = file.makedirs;
        writer.links = file.links;
        writer.show_changes = false;
        writer.backups = backup_folder(state, file.backup.as_deref());
        writer.check = CheckCommands {
            commands: file.check_commands.clone(),
            folder: file.tmp_dir.clone(),
            suffix: file.tmp_ext.clone(),
        };
        Ok(writer.propose(self.disk, self.name, self.node.as_ref(), &body)?.blocked_by(unavailable))
    }

    /// Only the owner and the mode may need a change.
    fn keep(&self, noun: &str) -> CallResult<Proposal<'static>> {
        let mut proposal = Proposal::of_parts();
        let of_file = proposal.absorb(self.write(None)?);
        let changes = of_file.preview.changes;
        let (preview, done) = if changes.is_empty() {
            let outcome = Outcome::unchanged(format!("The {noun} is in the correct state"));
            (outcome.clone(), outcome)
        } else {
            let preview = format!("The owner or mode of the {noun} would have been changed");
            let done = format!("The owner or mode of the {noun} has been changed");
            (Outcome::pending(preview, changes.clone()), Outcome::changed(done, changes))
        };
        Ok(proposal.reported_as(Reports { preview, done }).blocked_by(refusal(&of_file.done, "update")))
    }

    fn rewrite(&self, noun: &str, rewrite: Rewrite) -> CallResult<Proposal<'static>> {
        let verb = if rewrite.is_renewal { "recreated" } else { "created" };
        let preview = Outcome::pending(format!("The {noun} would have been {verb}"), rewrite.changes.clone());
        let done = Outcome::changed(format!("The {noun} has been {verb}"), rewrite.changes);
        let content = match rewrite.content {
            Ok(content) => content,
            Err(error) => return Ok(Proposal::new(preview, done).blocked_by(Some(error.to_string()))),
        };
        let mut proposal = Proposal::of_parts();
        // The copy comes first, so that no certificate is in use without one.
        if let Some(copy) = content.copy {
            let folder = copy.path.parent().unwrap_or(Path::new("/"));
            if !self.disk.is_dir(folder)? {
                let reason = format!("The copypath {} is not a directory", folder.display());
                return Ok(Proposal::new(preview, done).blocked_by(Some(reason)));
            }
            proposal.push(copy);
        }
        let write = match content.request {
            Some(request) => {
                let spool = Arc::new(self.disk.state.view.spool(&std::env::temp_dir(), &content.bytes[..])?);
                proposal.push(RequestCertificate { request, spool: spool.clone() });
                let body = FileBody::Inline(Content::Spooled(spool, content.bytes.len() as u64));
                self.write_body(body, holds_private_key(&content.bytes))?
            }
            None => self.write(Some(content.bytes))?,
        };
        let of_file = proposal.absorb(write);
        let refusal = refusal(&of_file.done, if rewrite.is_renewal { "update" } else { "create" });
        Ok(proposal.reported_as(Reports { preview, done }).blocked_by(refusal))
    }
}

fn refusal(of_file: &Outcome, verb: &str) -> Option<String> {
    let has_failed = of_file.verdict == Verdict::Failed;
    has_failed.then(|| format!("Could not {verb} file, see file.managed output: {}", of_file.comment.trim_end()))
}
