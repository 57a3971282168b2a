//! `file.patch`.
//!
//! The program `patch` only ever works on copies, in a private folder. What it made of them becomes ordinary file
//! actions. So a patch that fails in part changes nothing, and a dry run knows the patched content.

mod names;
mod options;
mod rehearsal;

use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, Sources, parent_of};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::Output;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use self::options::PatchOptions;
use self::rehearsal::{Direction, Rehearsal};
use super::managed::sourced::{self, access_variables};
use crate::file::actions::WriteFile;
use crate::file::planning::plan_path;
use crate::support::source::{Fetcher, SourceResult, Verify};

arguments! {
    /// Applies a patch to a file or a folder with the program `patch`, wholly or not at all.
    #[nature(may_install_code, reads_tree_files(&["source_hash"]))]
    pub struct Patch for "file.patch" {
        /// The absolute path of the file or folder.
        name: String,
        /// The patch's URL or path. Of a list, the first that exists.
        source: Sources,
        /// Its digest, or the URL or path of a file of digests. A download needs this or `skip_verify`.
        source_hash: Option<String>,
        /// The name to look for in a file of digests.
        source_hash_name: Option<String>,
        /// Whether to download without checking a hash.
        skip_verify: bool = false,
        /// `jinja` renders the patch as a template.
        template: Option<String>,
        /// Variables for the template.
        context: Option<Map>,
        /// Variables for the template, which `context` overrides.
        defaults: Option<Map>,
        /// Options for `patch`, other than `-N`, `-r`, `-o`, `-d`, `-i`, `-B` and `-Y`.
        options: PatchOptions = "",
        /// Where a real run keeps the hunks that do not apply.
        reject_file: Option<PathBuf>,
        /// For a folder, how many leading parts to take off the patch's paths.
        strip: Option<usize>,
        /// The environment of a `salt://` URL.
        _saltenv: Option<String>,
        /// Has no effect, and gives a warning.
        hash: Option<Value>,
        /// Has no effect, and gives a warning.
        dry_run_first: Option<Value>,
    }
}

pub fn patch(state: Observer<'_>, args: Patch) -> Planned<'_> {
    let text = args.fetch(state);
    plan_path(state, &args.name, |disk, name| {
        let mut proposal = args.propose(disk, name, &text)?;
        for (argument, given) in [("hash", &args.hash), ("dry_run_first", &args.dry_run_first)] {
            if given.is_some() {
                proposal = proposal.warn(format!("The '{argument}' argument is no longer used and has been ignored."));
            }
        }
        Ok(proposal)
    })
}

impl Patch {
    fn fetch(&self, state: Observer<'_>) -> SourceResult<Vec<u8>> {
        let disk = state.disk();
        let local_files = |path: &Path| disk.source(path);
        let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
        let names = self.source_hash_name.iter().cloned().collect();
        let verify = Verify { names, ..Verify::by(self.source_hash.clone(), self.skip_verify) };
        let source = fetcher.locate(&self.source, &verify)?;
        let content = match sourced::engine(self.template.as_deref()) {
            Some(engine) => {
                let given = map! { "name" => &self.name, "source" => &source.url };
                let access = access_variables(None, None, None, None);
                let layers = [Some(&given), Some(&access), self.defaults.as_ref(), self.context.as_ref()];
                fetcher.render(&source, engine, sourced::layered(layers))?
            }
            None => fetcher.fetch(&source)?,
        };
        Ok(content.read(state.view)?.into_owned())
    }

    fn check_paths(&self, disk: &Disk<'_>, name: &str) -> CallResult<()> {
        if !name.starts_with('/') {
            return fail(format!("{name} is not an absolute path"));
        }
        if !disk.exists(Path::new(name))? {
            return fail(format!("{name} does not exist"));
        }
        match &self.reject_file {
            Some(file) if file.is_relative() => fail(format!("'{}' is not an absolute path", file.display())),
            Some(file) if !disk.is_dir(parent_of(file))? => fail(format!(
                "Parent directory for reject_file '{}' either does not exist, or is not a directory",
                file.display()
            )),
            _ => Ok(()),
        }
    }

    fn propose(&self, disk: &Disk<'_>, name: &str, text: &SourceResult<Vec<u8>>) -> CallResult<Proposal<'static>> {
        if disk.state.view.which("patch").is_none() {
            return fail("patch executable not found on minion");
        }
        self.check_paths(disk, name)?;
        let text = text.as_ref().or_else(|error| fail(format!("Unable to manage file: {error}")))?;
        let rehearse = |direction| Rehearsal::run(disk, Path::new(name), text, self, direction);
        let forward = rehearse(Direction::AsGiven)?;
        if forward.output.success() {
            let changes = shown(&forward.output);
            let done = Outcome::changed("Patch successfully applied", changes.clone());
            let proposal =
                forward.add_actions(disk, Proposal::pending("The patch would be applied", changes).done(done))?;
            // An empty patch succeeds on every run.
            return Ok(if proposal.makes_changes() { proposal } else { already_applied() });
        }
        if rehearse(Direction::Opposite)?.output.success() {
            return Ok(already_applied());
        }
        self.rejected(disk, &forward)
    }

    fn rejected(&self, disk: &Disk<'_>, forward: &Rehearsal) -> CallResult<Proposal<'static>> {
        let Output { stdout, stderr, .. } = &forward.output;
        let printed = [stdout.trim_end(), stderr.trim_end()].join("\n");
        let rejects = forward.rejects(disk.state.view)?;
        if rejects.is_empty() {
            return fail(if stderr.is_empty() { stdout } else { stderr }.trim_end());
        }
        let mut comment = "Patch would not apply cleanly, no changes made. Results of dry-run are below.".to_owned();
        if self.reject_file.is_none() {
            comment += " Run state again using the reject_file option to save rejects to a persistent file.";
        }
        let save = |path: &PathBuf| WriteFile {
            path: path.clone(),
            content: rejects.into(),
            attributes: Attributes::KEEP,
            links: Links::Follow,
        };
        let failure = Outcome::failed(format!("{comment}\n\n{}", printed.trim_end()));
        Ok(Proposal::report(failure).then_all(self.reject_file.as_ref().map(save)))
    }
}

fn already_applied() -> Proposal<'static> {
    Proposal::nothing("Patch was already applied")
}

/// What `cmd.run_all` would give for it.
pub fn shown(output: &Output) -> Map {
    let stdout = output.stdout.trim_end();
    map! { "pid" => output.pid, "retcode" => output.code, "stdout" => stdout, "stderr" => output.stderr.trim_end() }
}
