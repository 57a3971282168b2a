//! The state tree and the pillar of one job, which must come from one moment.

use natron_model::FileError;

use crate::Edition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeKind {
    States,
    Pillar,
}

impl TreeKind {
    pub const BOTH: [TreeKind; 2] = [TreeKind::States, TreeKind::Pillar];

    /// The name in messages and in the store.
    pub fn name(self) -> &'static str {
        match self {
            TreeKind::States => "states",
            TreeKind::Pillar => "pillar",
        }
    }

    fn other(self) -> TreeKind {
        match self {
            TreeKind::States => TreeKind::Pillar,
            TreeKind::Pillar => TreeKind::States,
        }
    }
}

/// The editions that a job has taken so far. A job that needs one tree is spared the scan of the other.
#[derive(Clone, Default)]
pub struct Release {
    editions: [Option<Edition>; 2],
    expects_both: bool,
}

impl Release {
    /// For work that is likely to need both trees, and so takes them at once.
    pub fn of_both() -> Release {
        Release { expects_both: true, ..Release::default() }
    }

    pub fn for_function(function: &str) -> Release {
        Release { expects_both: function.split(',').any(|part| part.starts_with("state.")), ..Release::default() }
    }

    pub fn expects_both(&self) -> bool {
        self.expects_both
    }

    pub fn get(&self, kind: TreeKind) -> Option<&Edition> {
        self.editions[kind as usize].as_ref()
    }

    /// Whether the tree must come from [`Release::take_both`], and not from a scan of its own.
    pub fn needs_both_for(&self, kind: TreeKind) -> bool {
        self.expects_both || self.get(kind.other()).is_some()
    }

    pub fn take_alone(&mut self, kind: TreeKind, edition: Edition) -> Edition {
        self.editions[kind as usize].insert(edition).clone()
    }

    /// Takes the states and pillar of one moment, and gives the wanted one. It fails if the job already has the other
    /// as it was at another moment.
    pub fn take_both(&mut self, kind: TreeKind, both: [Result<Edition, FileError>; 2]) -> Result<Edition, FileError> {
        let other = kind.other();
        let wanted = both[kind as usize].clone()?;
        match (self.get(other), &both[other as usize]) {
            (None, now) => self.editions[other as usize] = now.clone().ok(),
            (Some(_), Err(error)) => return Err(error.clone()),
            (Some(earlier), Ok(now)) if earlier.snapshot.digests() != now.snapshot.digests() => {
                let changed = other.name();
                let unread = kind.name();
                let reason = format!("the {changed} changed before the job had read its {unread}; run the job again");
                return Err(FileError(reason));
            }
            (Some(_), Ok(_)) => {}
        }
        Ok(self.take_alone(kind, wanted))
    }
}
