//! `file.mknod`: a named pipe or a device node.

use std::path::Path;

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{DeviceNumber, Links, Stat};
use natron_model::{CallResult, arguments};
use natron_value::Map;

use super::access::OwnerAndMode;
use crate::file::actions::{MakeNode, SetAttributes};
use crate::file::nodes::{NodeType, cannot_overwrite};
use crate::file::planning::{ParentFolder, absolute, plan_path};
use crate::file::{Account, Mode};

arguments! {
    /// Keeps a named pipe or a device node, and makes missing parent folders. It replaces nothing.
    #[nature(strict_arguments)]
    pub struct Mknod for "file.mknod" {
        /// The node's absolute path.
        name: String,
        /// The kind of node.
        ntype: NodeType,
        /// A device's major number.
        major: u32 = 0,
        /// A device's minor number.
        minor: u32 = 0,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// The permissions.
        mode: Mode = "0600",
    }
}

pub fn mknod(state: Observer<'_>, args: Mknod) -> Planned<'_> {
    let access = OwnerAndMode::new(state, args.user.clone(), args.group.clone(), Some(args.mode));
    plan_path(state, &args.name, |disk, name| {
        let proposal = match disk.stat(absolute(name)?, Links::Follow)? {
            Some(stat) if stat.kind == args.ntype.kind => args.correct(name, &stat, &access)?,
            Some(stat) if stat.is_file() => {
                let kind = args.ntype.title.to_lowercase();
                return fail(format!("File {name} exists and is not a {kind}. Refusing to continue"));
            }
            _ => args.create(disk, name, &access)?,
        };
        Ok(proposal.blocked_by(access.unavailable()))
    })
}

impl Mknod {
    fn device(&self) -> DeviceNumber {
        match self.ntype {
            NodeType::PIPE => DeviceNumber::default(),
            _ => DeviceNumber { major: self.major, minor: self.minor },
        }
    }

    fn create(&self, disk: &Disk<'_>, name: &str, access: &OwnerAndMode) -> CallResult<Proposal<'static>> {
        let path = Path::new(name);
        let preview = Outcome::pending(format!("{} {name} is set to be created", self.ntype.title), Map::new());
        let proposal = Proposal::new(preview, Outcome::changed("", self.ntype.created(name)));
        let makedirs = Some(access.with_mode(None).attributes());
        let parent = ParentFolder { path, links: Links::NoFollow, makedirs, complaint: String::new() };
        let attributes = access.attributes();
        let make = MakeNode { path: path.to_owned(), kind: self.ntype.kind, device: self.device(), attributes };
        let obstacle = disk.node(path, Links::NoFollow)?.map(|_| cannot_overwrite(name));
        Ok(parent.ensure(disk, proposal)?.then(make).blocked_by(obstacle))
    }

    fn correct(&self, name: &str, stat: &Stat, access: &OwnerAndMode) -> CallResult<Proposal<'static>> {
        let title = self.ntype.title;
        if stat.device != self.device() {
            let DeviceNumber { major, minor } = stat.device;
            return fail(format!(
                "{title} {name} exists and has a different major/minor {major}/{minor}. Refusing to continue"
            ));
        }
        let changes = access.differences(stat);
        if changes.is_empty() {
            return Ok(Proposal::nothing(format!("{title} {name} is in the correct state")));
        }
        let action = SetAttributes { path: name.into(), attributes: access.attributes(), links: Links::Follow };
        Ok(Proposal::pending("", changes.clone()).then(action).done(Outcome::changed("", changes)))
    }
}
