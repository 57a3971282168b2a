//! Owners, modes and paths as users write them.

use std::fmt;
use std::path::PathBuf;

use natron_host::View;
use natron_model::FromArgument;
use natron_value::Value;

/// A user or a group, by name or by number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Account {
    Name(String),
    Id(u32),
}

impl Account {
    /// The user's name, or the number if it has none.
    pub fn of_uid(view: &View, uid: u32) -> Account {
        view.user_by_id(uid).map_or(Account::Id(uid), |user| Account::Name(user.name.clone()))
    }

    /// The group's name, or the number if it has none.
    pub fn of_gid(view: &View, gid: u32) -> Account {
        view.group_by_id(gid).map_or(Account::Id(gid), |group| Account::Name(group.name.clone()))
    }

    pub fn uid(&self, view: &View) -> Option<u32> {
        self.id(|name| Some(view.user(name)?.uid))
    }

    pub fn gid(&self, view: &View) -> Option<u32> {
        self.id(|name| Some(view.group(name)?.gid))
    }

    /// A name that `look_up` does not know may still be a number.
    pub(super) fn id(&self, look_up: impl FnOnce(&str) -> Option<u32>) -> Option<u32> {
        match self {
            Account::Name(name) => look_up(name).or_else(|| name.parse().ok()),
            Account::Id(id) => Some(*id),
        }
    }

    /// Drops an argument that names nobody, as `user: ''` does.
    pub fn unless_blank(account: Option<Account>) -> Option<Account> {
        account.filter(|account| !matches!(account, Account::Name(name) if name.is_empty()))
    }
}

impl FromArgument for Account {
    const EXPECTS: &'static str = "a name or a numeric id";

    fn from_value(value: Value) -> Result<Account, String> {
        match value {
            Value::Str(name) => Ok(Account::Name(name)),
            Value::Bool(false) => Ok(Account::Name(String::new())),
            Value::Int(_) => u32::from_value(value).map(Account::Id),
            other => Self::mismatch(&other),
        }
    }
}

impl From<Account> for Value {
    fn from(account: Account) -> Value {
        match account {
            Account::Name(name) => name.into(),
            Account::Id(id) => id.into(),
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from(self.clone()).fmt(f)
    }
}

/// Permission bits. The digits are octal even when YAML has made a number of them, and print as `0644`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl FromArgument for Mode {
    const EXPECTS: &'static str = "an octal mode such as 0644";

    fn from_value(value: Value) -> Result<Mode, String> {
        let text = value.to_string();
        let digits = text.trim().trim_matches(['"', '\'']);
        match u32::from_str_radix(digits.strip_prefix("0o").unwrap_or(digits), 8) {
            Ok(bits @ ..=0o7777) => Ok(Mode(bits)),
            _ => Err(format!("must be {}, not {}", Self::EXPECTS, value.repr())),
        }
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Value {
        format!("{:04o}", mode.0).into()
    }
}

/// Replaces a leading `~` or `~user` with that home folder, if there is one.
pub fn expand_home(view: &View, path: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else { return path.to_owned() };
    let (user, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = match user {
        "" => view.env("HOME").map(PathBuf::from).or_else(|| Some(view.current_user()?.home.clone())),
        _ => view.user(user).map(|user| user.home.clone()),
    };
    let Some(home) = home else { return path.to_owned() };
    let expanded = format!("{}{below}", home.to_string_lossy().trim_end_matches('/'));
    if expanded.is_empty() { "/".to_owned() } else { expanded }
}
