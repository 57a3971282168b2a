//! What a folder passes on to the files that are made in it: a default ACL, a security label and perhaps its group.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
use rustix::io::Errno;

use crate::accounts::is_root;
use crate::fs::Stat;

const DEFAULT_ACL: &str = "system.posix_acl_default";
const LABELS: [&str; 3] = ["security.selinux", "security.SMACK64", "security.SMACK64TRANSMUTE"];
const LARGEST_ATTRIBUTE: usize = 64 << 10;

/// Makes `stand_in` like the folder `real`, so that the kernel treats new files in both alike.
pub(super) fn imitate(real: &Path, stat: Stat, stand_in: &Path) -> io::Result<()> {
    match lchown(stand_in, is_root().then_some(stat.uid), Some(stat.gid)) {
        // Only root and a group's members can give it a folder, and a user namespace cannot name every owner.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => {}
        owned => owned?,
    }
    let writable = if is_root() { 0 } else { 0o700 };
    fs::set_permissions(stand_in, Permissions::from_mode(stat.mode | writable))?;
    for name in LABELS.into_iter().chain([DEFAULT_ACL]) {
        match (attribute(real, name)?, attribute(stand_in, name)?) {
            (Some(wanted), present) if present.as_ref() != Some(&wanted) => {
                match setxattr(stand_in, name, &wanted, XattrFlags::empty()) {
                    // The real folder is on another file system. Files are copied there, and so made anew.
                    Err(Errno::NOTSUP) => {}
                    set => set?,
                }
            }
            (None, Some(_)) if name == DEFAULT_ACL => removexattr(stand_in, name)?,
            _ => {}
        }
    }
    Ok(())
}

fn attribute(path: &Path, name: &str) -> io::Result<Option<Vec<u8>>> {
    let mut value = Vec::with_capacity(LARGEST_ATTRIBUTE);
    match getxattr(path, name, rustix::buffer::spare_capacity(&mut value)) {
        Ok(_) => Ok(Some(value)),
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
