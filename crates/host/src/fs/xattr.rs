//! Extended attributes: a file's SELinux label, and carrying them all over to the file that takes its place.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{
    XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr, getxattr, listxattr, removexattr, setxattr,
};
use rustix::io::Errno;

use super::place::{Handle, Place, descriptor_path};
use super::{Links, attempt};
use crate::{Host, HostResult, View};

/// The kernel's limit, for one value and for the list of names.
const LARGEST: usize = 64 << 10;
const ACLS: [&[u8]; 2] = [b"system.posix_acl_access", b"system.posix_acl_default"];
const SELINUX: &[u8] = b"security.selinux";
const OTHERS: [&[u8]; 3] = [b"system.nfs4_acl", SELINUX, b"security.SMACK64"];

const CAPABILITIES: &[u8] = b"security.capability";

/// A path's ACLs, label, capabilities and `user.` attributes, by name.
pub type ExtendedAttributes = BTreeMap<String, Vec<u8>>;

impl View {
    /// The SELinux label of what a path leads to, such as `system_u:object_r:etc_t:s0`, if it has one.
    pub fn selinux_label(&self, path: impl AsRef<Path>) -> HostResult<Option<String>> {
        let path = path.as_ref();
        let label = attempt(path, || Ok(read(|buffer| getxattr(path, SELINUX, buffer))?))?;
        Ok(label.map(|label| String::from_utf8_lossy(&label).trim_end_matches('\0').to_owned()))
    }
}

impl Host {
    /// Sets the SELinux label of what a path leads to.
    pub fn set_selinux_label(&self, path: impl AsRef<Path>, label: &str) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let handle = Place::of(path, Links::Follow)?.existing()?;
            let value = format!("{label}\0");
            Ok(setxattr(descriptor_path(&handle.file), SELINUX, value.as_bytes(), XattrFlags::empty())?)
        })
    }

    /// Gives a path these attributes and no others. A label stays, since the kernel does not let it be removed.
    pub fn set_extended_attributes(&self, path: &Path, wanted: &ExtendedAttributes) -> HostResult<()> {
        self.change(path, || {
            let handle = Place::of(path, Links::NoFollow)?.existing()?;
            let current = restorable(&handle)?;
            let file = descriptor_path(&handle.file);
            for name in current.keys().filter(|name| !wanted.contains_key(*name) && name.as_bytes() != SELINUX) {
                removexattr(&file, name).map_err(|error| failure("remove", name.as_bytes(), error))?;
            }
            for (name, value) in wanted.iter().filter(|(name, value)| current.get(*name) != Some(value)) {
                let set = setxattr(&file, name, value, XattrFlags::empty());
                set.map_err(|error| failure("set", name.as_bytes(), error))?;
            }
            Ok(())
        })
    }
}

pub(super) fn restorable(handle: &Handle) -> io::Result<ExtendedAttributes> {
    let mut attributes = ExtendedAttributes::new();
    if handle.stat.is_symlink() {
        return Ok(attributes);
    }
    let file = descriptor_path(&handle.file);
    let names = read(|buffer| listxattr(&file, buffer))?.unwrap_or_default();
    let names = names.split(|byte| *byte == 0).filter(|name| is_carried(name) || *name == CAPABILITIES);
    for name in names.filter_map(|name| str::from_utf8(name).ok()) {
        attributes.extend(read(|buffer| getxattr(&file, name, buffer))?.map(|value| (name.to_owned(), value)));
    }
    Ok(attributes)
}

/// Capabilities and integrity signatures vouch for the old content, so they stay behind.
fn is_carried(name: &[u8]) -> bool {
    ACLS.contains(&name) || OTHERS.contains(&name) || name.starts_with(b"user.")
}

/// Any failure is an error, since it would change who can read the file, unless the file system has no such attributes.
pub(super) fn carry_over(old: &File, new: &File) -> io::Result<()> {
    let names = read(|buffer| flistxattr(old, buffer))?.unwrap_or_default();
    let names: Vec<&[u8]> = names.split(|byte| *byte == 0).filter(|name| is_carried(name)).collect();
    for name in &names {
        copy(name, old, new).map_err(|error| failure("keep", name, error))?;
    }
    // The new file got its folder's default ACL, which may let in users whom the old file kept out.
    for name in ACLS.into_iter().filter(|name| !names.contains(name)) {
        if_there(fremovexattr(new, name)).map_err(|error| failure("drop the inherited", name, error))?;
    }
    Ok(())
}

fn copy(name: &[u8], old: &File, new: &File) -> Result<(), Errno> {
    let Some(value) = read(|buffer| fgetxattr(old, name, buffer))? else { return Ok(()) };
    // A policy may forbid setting a label even to the value that it has.
    if read(|buffer| fgetxattr(new, name, buffer))?.as_ref() != Some(&value) {
        if_there(fsetxattr(new, name, &value, XattrFlags::empty()))?;
    }
    Ok(())
}

fn read(call: impl FnOnce(&mut [u8]) -> Result<usize, Errno>) -> Result<Option<Vec<u8>>, Errno> {
    let mut buffer = vec![0; LARGEST];
    Ok(if_there(call(&mut buffer))?.map(|length| buffer[..length].to_vec()))
}

/// Turns "not supported" and "no such attribute" into `None`.
fn if_there<T>(result: Result<T, Errno>) -> Result<Option<T>, Errno> {
    match result {
        Err(Errno::NOTSUP | Errno::NODATA) => Ok(None),
        other => other.map(Some),
    }
}

fn failure(verb: &str, name: &[u8], error: Errno) -> io::Error {
    io::Error::other(format!("cannot {verb} attribute {}: {error}", String::from_utf8_lossy(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attribute_that_cannot_be_set_is_an_error() {
        let old = tempfile::tempfile().unwrap();
        let is_supported = if_there(fsetxattr(&old, "user.note", b"kept", XattrFlags::empty())).unwrap().is_some();
        // The kernel refuses a user's attributes on a pipe with "not permitted".
        let (pipe, _writer) = io::pipe().unwrap();
        let refusal = carry_over(&old, &File::from(std::os::fd::OwnedFd::from(pipe))).err();
        assert_eq!(refusal.is_some_and(|error| error.to_string().contains("user.note")), is_supported);
    }
}
