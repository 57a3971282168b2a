//! `notation` needs no program. `states` has the real `openssl` judge what the states made.

mod notation;
mod states;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use natron_model::{Chunk, StateResult, Verdict};
use natron_value::{Map, yaml};
use tempfile::TempDir;

use crate::testing::{TestMinion, chunk, run};

/// A folder, and a minion whose states keep files in it.
struct Site {
    folder: TempDir,
    minion: TestMinion,
}

impl Site {
    fn new() -> Site {
        Site { folder: TempDir::new().unwrap(), minion: TestMinion::default() }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// `~/` stands for the folder.
    fn expand(&self, text: &str) -> String {
        text.replace("~/", &format!("{}/", self.folder.path().display()))
    }

    fn state(&self, id: usize, function: &str, file: &str, arguments: &str) -> Chunk {
        chunk(id, &format!("x509.{function}_managed"), self.expand(&format!("~/{file}")), &self.expand(arguments))
    }

    fn attempt(&self, function: &str, file: &str, arguments: &str) -> StateResult {
        run(&self.minion, &[self.state(0, function, file, arguments)], false).remove(0)
    }

    /// Applies a state that must succeed, and gives the keys of its changes.
    fn apply(&self, function: &str, file: &str, arguments: &str) -> Vec<String> {
        let result = self.attempt(function, file, arguments);
        assert_eq!(result.verdict, Verdict::Succeeded, "{arguments}: {}", result.comment);
        result.changes.keys().map(ToString::to_string).collect()
    }

    /// Applies a state that must fail and change nothing, and gives its comment.
    fn refusal(&self, function: &str, file: &str, arguments: &str) -> String {
        let before = self.snapshot();
        let result = self.attempt(function, file, arguments);
        assert_eq!(result.verdict, Verdict::Failed, "{arguments}: {}", result.comment);
        assert_eq!(self.snapshot(), before, "{arguments}");
        result.comment
    }

    /// The mode and the content of each file.
    fn snapshot(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let paths = std::fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), (mode_of(&path), std::fs::read(path).unwrap_or_default()))).collect()
    }
}

fn mode_of(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

/// From a YAML mapping without its braces.
fn mapping(text: &str) -> Map {
    yaml::load(&format!("{{{text}}}")).unwrap().as_map().unwrap().clone()
}
