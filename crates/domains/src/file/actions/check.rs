//! `check_cmd`: a user's commands judge a file's new content before it is written.

use std::path::PathBuf;

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::fs::Attributes;
use natron_host::{Command, View};
use natron_model::{CallResult, Undo};

use super::WriteFile;

/// The arguments `check_cmd`, `tmp_dir` and `tmp_ext`.
#[derive(Clone, Default)]
pub struct CheckCommands {
    pub commands: Vec<String>,
    pub folder: Option<PathBuf>,
    pub suffix: String,
}

/// Fails unless each command accepts a temporary file like the one that `write` would leave.
pub struct CheckContent {
    pub check: CheckCommands,
    pub write: WriteFile,
}

impl Action for CheckContent {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    /// A dry run runs no command, and takes the content to pass.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let CheckContent { check, write } = self;
        let host = actor.host;
        let old_attributes = host.stat(&write.path)?.map_or(Attributes::KEEP, |old| old.attributes());
        let attributes = write.attributes.or(old_attributes);
        let content = write.content.open(host)?;
        let candidate = host.temporary_file(check.folder.as_deref(), &check.suffix, content, attributes)?;
        for line in &check.commands {
            let words = shlex::split(line).unwrap_or_default();
            let Some((program, arguments)) = words.split_first() else {
                return fail("check_cmd is empty, or has a quote that is never closed");
            };
            let output = host.query(&Command::new(program).args(arguments).arg(&candidate))?;
            if !output.success() {
                let mut lines = vec!["check_cmd execution failed", output.stdout.trim_end(), output.stderr.trim_end()];
                lines.retain(|line| !line.is_empty());
                return fail(lines.join("\n"));
            }
        }
        Ok(())
    }
}
