//! Looking at all of a path that undo may have to put back.

use std::fs::File;
use std::io;
use std::path::Path;

use nix::fcntl::OFlag;

use super::place::{Handle, Place};
use super::xattr::{self, ExtendedAttributes};
use super::{Links, Stat, attempt, if_present};
use crate::{HostResult, View};

/// Holds on to one file, so that its owner cannot swap it for a link to somebody else's while it is read.
pub struct Inspected {
    place: Place,
    handle: Handle,
}

impl View {
    /// What is at `path`, which is not followed if it is a link. The links on the way to it count as for a change.
    pub fn inspect(&self, path: &Path) -> HostResult<Option<Inspected>> {
        attempt(path, || {
            let Some(place) = if_present(Place::of(path, Links::NoFollow))? else { return Ok(None) };
            Ok(place.handle()?.map(|handle| Inspected { place, handle }))
        })
    }
}

impl Inspected {
    pub fn stat(&self) -> Stat {
        self.handle.stat
    }

    pub fn open(&self) -> io::Result<File> {
        let file = self.place.open(OFlag::O_RDONLY | OFlag::O_NOCTTY)?;
        if !Stat::from(file.metadata()?).is_same_file(&self.handle.stat) {
            return Err(io::Error::other("something else replaced it meanwhile"));
        }
        Ok(file)
    }

    pub fn extended_attributes(&self) -> io::Result<ExtendedAttributes> {
        xattr::restorable(&self.handle)
    }
}
