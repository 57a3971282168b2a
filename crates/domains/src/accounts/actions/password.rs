//! Changing a password or its ageing.

use natron_engine::{Action, Actor, Observer, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};

use crate::accounts::client::shadow::{ShadowChange, change_shadow, check_hash};
use crate::accounts::resources::PasswordResource;

pub struct ChangePassword {
    pub user: String,
    pub change: ShadowChange,
}

impl ChangePassword {
    pub fn refusal(&self, state: Observer<'_>) -> Option<String> {
        match &self.change {
            ShadowChange::Hash(hash) => check_hash(&self.user, hash).err().map(|error| error.to_string()),
            ShadowChange::Locked(false) => {
                let shadow = state.current(&self.resource()).ok()??;
                let stays_locked = shadow.after(&self.change).is_locked();
                stays_locked.then(|| format!("{} has no password to unlock", self.user))
            }
            _ => None,
        }
    }

    fn resource(&self) -> PasswordResource {
        PasswordResource(self.user.clone())
    }
}

impl Action for ChangePassword {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.resource())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if self.refusal(simulator.state).is_none()
            && let Some(shadow) = simulator.state.current(&self.resource())?
        {
            simulator.set(&self.resource(), shadow.after(&self.change));
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(change_shadow(actor.host, &self.user, &self.change)?)
    }
}
