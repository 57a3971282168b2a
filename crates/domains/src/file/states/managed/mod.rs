//! `file.managed`: its arguments here, its content in `inline` and `sourced`, its changes in `write`.

pub mod cosmetic;
pub mod inline;
pub mod sourced;
pub mod write;

use std::path::{Path, PathBuf};

use natron_engine::files::{IntendedContent, IntendedFile, IntendedTemplate, PathResource, Sources};
use natron_engine::{Observer, Planned, Proposal, fail};
use natron_host::fs::Links;
use natron_inputs::Inputs;
use natron_model::{CallResult, Keywords, OneOrMany, Scope, arguments};
use natron_value::{Map, Value};

use self::cosmetic::Cosmetics;
use self::sourced::{FetchOptions, FileMode, FileSource, access_variables};
use self::write::{FileBody, FileWriter};
use super::access::OwnerAndMode;
use crate::file::actions::CheckCommands;
use crate::file::marks::{Attrs, LabelParts, Marks};
use crate::file::planning::{absolute, plan_path};
use crate::file::{Account, Mode};
use crate::support::source::{Signature, Verify, signing_of};
use crate::support::text::{Encoding, Unencodable};

arguments! {
    /// Keeps a file's content, owner and mode.
    #[nature(may_install_code_if(is_python_module), reads_tree_files(&["source_hash"]))]
    pub struct Managed for "file.managed" {
        /// The file's absolute path.
        name: String,
        /// A `salt://`, `http://`, `https://` or `file://` URL or a local path. Of a list, the first that exists.
        source: Option<Sources>,
        /// The digest of a source outside the tree: bare, as `sha256=…`, or the path or URL of a file of digests.
        source_hash: Option<String>,
        /// The name to look for in that file of digests.
        source_hash_name: Option<String>,
        /// Whether the cache keeps a copy of the source. By default it keeps only a download without a hash.
        keep_source: Option<bool>,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// The permissions. `keep` takes those of the source.
        mode: Option<FileMode>,
        /// All the flags that it is to have, as the letters of `chattr`.
        attrs: Option<Attrs>,
        /// `jinja` renders the content as a template.
        template: Option<String>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// Their mode. The default is `mode` with the right to enter added.
        dir_mode: Option<Mode>,
        /// Variables for the template.
        context: Option<Map>,
        /// Whether to change the content of a file that exists.
        replace: bool = true,
        /// Variables for the template, which `context` overrides.
        defaults: Option<Map>,
        /// `minion` keeps replaced content under `file_backup` in the cache folder.
        backup: Option<String>,
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// Whether to create a file that is missing.
        create: bool = true,
        /// The content, as text or a list of lines.
        contents: Option<Value>,
        /// The folder for the file that `check_cmd` is given.
        tmp_dir: Option<PathBuf>,
        /// How that file's name ends.
        tmp_ext: String = "",
        /// The pillar key that holds the content, or a list of keys.
        contents_pillar: Option<Value>,
        /// The grain that holds the content, or a list of grains.
        contents_grains: Option<Value>,
        /// Whether such content ends in a newline.
        contents_newline: bool = true,
        /// What separates the levels of those keys.
        contents_delimiter: String = ":",
        /// The encoding of such content, by default UTF-8.
        encoding: Option<Encoding>,
        /// What becomes of a character that the encoding lacks. With `strict` the state fails.
        encoding_errors: Unencodable = "strict",
        /// Whether such content may be empty.
        allow_empty: bool = true,
        /// Whether to write through a symbolic link at `name` instead of replacing it.
        follow_symlinks: bool = true,
        /// A command that must accept the new content first. It gets a temporary file as its last argument.
        check_cmd: OneOrMany<String>,
        /// Whether to download without checking a hash.
        skip_verify: bool = false,
        /// Parts of the SELinux context: `seuser`, `serole`, `setype` and `serange`. They are added to the policy too.
        selinux: Option<LabelParts>,
        /// Has no effect on Linux.
        _win_owner: Option<Value>,
        /// Has no effect on Linux.
        _win_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_deny_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_inheritance: Option<Value>,
        /// Has no effect on Linux.
        _win_perms_reset: Option<Value>,
        /// Whether to check an HTTPS server's certificate.
        verify_ssl: bool = true,
        /// Whether to do without a hash and follow the server's current content, by its `ETag`.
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
        /// Whether a change that only reorders lines sets off no requisite. It is still written.
        ignore_ordering: bool = false,
        /// The same, and also for blank lines and the white space around lines.
        ignore_whitespace: bool = false,
        /// The same, and also for comments that start with one of these.
        ignore_comment_characters: OneOrMany<String>,
        /// Whether a new file's content is shown as a diff.
        new_file_diff: bool = false,
        /// `gpg`, or `asymmetric` for bare RSA, ECDSA and Edwards signatures.
        sig_backend: String = "gpg",
        /// Stands for `user`.
        owner: Option<Account>,
        /// Further variables for the template.
        variables: Keywords,
    }
}

impl Managed {
    fn template(&self) -> Option<&str> {
        sourced::engine(self.template.as_deref())
    }

    fn check_combination(&self) -> CallResult<()> {
        const INLINE: &str = "'contents', 'contents_pillar', or 'contents_grains'";
        let signing = signing_of!(self, self.signature.clone());
        signing.require_signature()?;
        if signing.is_asked() && self.source.is_none() {
            return fail("'signature' and 'source_hash_sig' need a 'source', since nothing else can be checked");
        }
        let inline_arguments = [&self.contents, &self.contents_pillar, &self.contents_grains];
        match inline_arguments.into_iter().flatten().count() {
            1.. if self.source.is_some() => fail(format!("'source' cannot be used in combination with {INLINE}")),
            1.. if self.mode == Some(FileMode::Keep) => {
                fail(format!("Mode preservation cannot be used in combination with {INLINE}"))
            }
            2.. => fail("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"),
            _ => Ok(()),
        }
    }

    fn writer(&self, state: Observer<'_>) -> FileWriter {
        let user = self.user.clone().or(self.owner.clone());
        FileWriter {
            access: OwnerAndMode::new(state, user, self.group.clone(), self.mode.and_then(FileMode::bits)),
            makedirs: self.makedirs.then_some(self.dir_mode),
            links: Links::follow_if(self.follow_symlinks),
            show_changes: self.show_changes,
            new_file_diff: self.new_file_diff,
            backups: write::backup_folder(state, self.backup.as_deref()),
            check: CheckCommands {
                commands: self.check_cmd.0.clone(),
                folder: self.tmp_dir.clone(),
                suffix: self.tmp_ext.clone(),
            },
            marks: Marks { attrs: self.attrs.clone(), label: self.selinux.clone() },
            cosmetics: Cosmetics::of(self.ignore_ordering, self.ignore_whitespace, &self.ignore_comment_characters.0),
        }
    }

    fn fetching(&self) -> FetchOptions<'_> {
        let own_name = Path::new(&self.name).file_name().map(|name| name.to_string_lossy().into_owned());
        let names = self.source_hash_name.clone().into_iter().chain(own_name).collect();
        FetchOptions {
            verify: Verify {
                source_hash: self.source_hash.clone(),
                names,
                skip: self.skip_verify,
                use_etag: self.use_etag,
                signing: signing_of!(self, self.signature.clone()),
            },
            insecure: !self.verify_ssl,
            keep_source: self.keep_source,
            keeps_mode: self.mode == Some(FileMode::Keep),
            engine: self.template(),
            variables: sourced::layered([Some(&self.variables.0), self.defaults.as_ref(), self.context.as_ref()]),
        }
    }
}

pub fn managed(state: Observer<'_>, mut args: Managed) -> Planned<'_> {
    args.source.take_if(|source| source.is_empty());
    args.check_combination()?;
    let sourced = args.source.take().map(FileSource::new);
    let writer = args.writer(state);
    let fetching = args.fetching();
    let inline = inline::content(state, &args, &fetching.variables)?.map_or(FileBody::Any, FileBody::Inline);
    let sets_content = args.replace && (sourced.is_some() || !matches!(inline, FileBody::Any));
    plan_path(state, &args.name, |disk, name| {
        if !args.create && !disk.stat(Path::new(name), Links::Follow)?.is_some_and(|stat| stat.is_file()) {
            return Ok(write::not_created(name));
        }
        absolute(name)?;
        let current = FileWriter::current(disk, name)?;
        let proposal = match &sourced {
            _ if current.is_some() && !args.replace => writer.propose(disk, name, current.as_ref(), &FileBody::Any),
            Some(sourced) => sourced.propose(disk, name, current.as_ref(), &writer, &fetching),
            None => writer.propose(disk, name, current.as_ref(), &inline),
        };
        // A missing account is what a real run complains of first.
        let proposal = proposal.unwrap_or_else(|error| Proposal::report(error.into()));
        Ok(proposal.blocked_by(writer.access.unavailable()))
    })
    .map(|plan| plan.ignoring(if sets_content { &[] } else { PathResource::CONTENT }))
}

pub fn intent(mut args: Managed, inputs: &Inputs) -> CallResult<Vec<IntendedFile>> {
    args.source.take_if(|source| source.is_empty());
    args.check_combination()?;
    let inline = inline::as_written(&args, || Ok(inputs.all(Scope::Pillar)), || inputs.all(Scope::Grains))?;
    let (content, mut variables) = match (inline, args.source.take()) {
        (Some(bytes), _) => (IntendedContent::Bytes(bytes), Map::new()),
        (None, Some(source)) => {
            let user = args.user.take().or(args.owner.take());
            let mode = args.mode.and_then(FileMode::bits);
            (IntendedContent::Source(source), access_variables(user, args.group.take(), mode, args.attrs.as_ref()))
        }
        (None, None) => return Ok(Vec::new()),
    };
    let template = args.template().map(|engine| {
        variables.update(&args.fetching().variables);
        IntendedTemplate { engine: engine.to_owned(), variables }
    });
    Ok(vec![IntendedFile { path: args.name, content, template }])
}

fn is_python_module(path: &str) -> bool {
    [".py", ".pyc", ".so"].iter().any(|extension| path.ends_with(extension))
}
