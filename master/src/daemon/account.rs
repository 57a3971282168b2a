//! The account that the master runs as: the setting `user`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, bail};
use natron_config::Common;
use nix::unistd::{self, Gid, Uid, User};

use super::hand_over::hand_over;

/// An account that this process, being root's, can become.
pub struct Account {
    user: User,
    groups: Vec<Gid>,
}

/// While this lives, the whole process has only an account's rights.
pub struct Acting {
    own_group: Gid,
    own_groups: Vec<Gid>,
}

impl Account {
    /// `None` if the master is to stay who it is.
    pub fn for_daemon(config: &Common) -> anyhow::Result<Option<Account>> {
        let Some(user) = configured_user(config)? else { return Ok(None) };
        let current = Uid::effective();
        if current.is_root() {
            return Account::of(user).map(Some);
        }
        // `user: root` is Salt's default, which a unit with `User=` overrides.
        if user.uid != current && !user.uid.is_root() {
            bail!("{}'user' is '{1}', so only root or {1} can start the master", place(config), user.name);
        }
        Ok(None)
    }

    fn of(user: User) -> anyhow::Result<Account> {
        let groups = natron_nss::groups_of(&user.name, user.gid);
        let groups = groups.with_context(|| format!("cannot look up the groups of {}", user.name))?;
        Ok(Account { user, groups })
    }

    pub fn owns(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|found| found.uid() == self.user.uid.as_raw())
    }

    /// Gives the account the data folder, with whatever root has left in it, and acts as the account.
    pub fn enter(&self, data_dir: &Path) -> anyhow::Result<Acting> {
        let name = &self.user.name;
        let handed = hand_over(data_dir, self.user.uid, self.user.gid);
        handed.with_context(|| format!("cannot give {} to the user {name}", data_dir.display()))?;
        let acting = self.act()?;
        let reached = std::fs::read_dir(data_dir);
        reached.with_context(|| format!("the user {name} cannot enter the folders above {}", data_dir.display()))?;
        Ok(acting)
    }

    pub fn act(&self) -> anyhow::Result<Acting> {
        let acting = Acting { own_group: Gid::effective(), own_groups: unistd::getgroups()? };
        let switch = || {
            self.join_groups()?;
            unistd::setegid(self.user.gid)?;
            unistd::seteuid(self.user.uid)
        };
        switch().with_context(|| format!("cannot act as the user {}", self.user.name))?;
        Ok(acting)
    }

    /// Gives up root in all threads, with no way back.
    pub fn assume_for_good(&self) -> anyhow::Result<()> {
        let User { uid, gid, name, .. } = &self.user;
        if uid.is_root() {
            return Ok(());
        }
        let switch = || {
            // Commands would fail in a working folder that the user cannot enter.
            unistd::chdir("/")?;
            self.join_groups()?;
            unistd::setresgid(*gid, *gid, *gid)?;
            unistd::setresuid(*uid, *uid, *uid)
        };
        switch().with_context(|| format!("cannot become the user {name}"))?;
        tracing::info!("running as {name}");
        Ok(())
    }

    /// Root keeps the groups that it has, since a container may not let it set them.
    fn join_groups(&self) -> nix::Result<()> {
        if self.user.uid.is_root() { Ok(()) } else { unistd::setgroups(&self.groups) }
    }
}

impl Drop for Acting {
    fn drop(&mut self) {
        // A failure leaves fewer rights, and whatever needs more then reports its own error.
        let _ = unistd::seteuid(Uid::from_raw(0));
        let _ = unistd::setegid(self.own_group);
        let _ = unistd::setgroups(&self.own_groups);
    }
}

/// Has root's tools use the data folder as the master does, so that they leave nothing in it that only root can open.
pub fn enter_for_tool(config: &Common) -> anyhow::Result<Option<Acting>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    // Without `user`, the master's unit may still name one, who then owns the folder.
    let owner = || natron_nss::user_by_id(config.data_dir.metadata().ok()?.uid().into()).ok().flatten();
    let configured = configured_user(config)?.filter(|user| !user.uid.is_root());
    let Some(user) = configured.or_else(owner).filter(|user| !user.uid.is_root()) else { return Ok(None) };
    Account::of(user)?.enter(&config.data_dir).map(Some)
}

fn configured_user(config: &Common) -> anyhow::Result<Option<User>> {
    let Some(name) = &config.user else { return Ok(None) };
    let found = natron_nss::user_by_name(name).with_context(|| format!("cannot look up the user {name}"))?;
    found.with_context(|| format!("{}'user' is '{name}', and there is no such user", place(config))).map(Some)
}

/// Where `user` is written, as the start of a message.
fn place(config: &Common) -> String {
    config.opts.origin("user").map(|origin| format!("{origin}: ")).unwrap_or_default()
}
