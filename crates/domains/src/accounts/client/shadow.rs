//! Passwords and their ageing.

use natron_host::{Command, Host, HostError, HostResult, View};

use super::run_on_account;

const SECONDS_IN_A_DAY: i64 = 86_400;

/// A user's line of `/etc/shadow`. It has no `Debug`, since it holds the password's hash.
#[derive(Clone, PartialEq, Eq)]
pub struct Shadow {
    pub hash: String,
    days: [i64; 6],
}

/// The numbers of a shadow entry, in the file's order. They count days, and -1 is an empty field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ageing {
    LastChange,
    Minimum,
    Maximum,
    Warning,
    Inactive,
    Expiry,
}

impl Ageing {
    /// Each field with the name that `shadow.info` gives it.
    pub const NAMED: [(&str, Ageing); 6] = [
        ("lstchg", Ageing::LastChange),
        ("min", Ageing::Minimum),
        ("max", Ageing::Maximum),
        ("warn", Ageing::Warning),
        ("inact", Ageing::Inactive),
        ("expire", Ageing::Expiry),
    ];

    fn chage_option(self) -> &'static str {
        match self {
            Ageing::LastChange => "--lastday",
            Ageing::Minimum => "--mindays",
            Ageing::Maximum => "--maxdays",
            Ageing::Warning => "--warndays",
            Ageing::Inactive => "--inactive",
            Ageing::Expiry => "--expiredate",
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum ShadowChange {
    Hash(String),
    Empty,
    Locked(bool),
    Days(Ageing, i64),
}

impl Shadow {
    /// The entry that `useradd` makes with the usual `login.defs`. A system user's password does not age.
    pub fn of_new_user(is_system: bool) -> Shadow {
        let days = if is_system { [today(), -1, -1, -1, -1, -1] } else { [today(), 0, 99_999, 7, -1, -1] };
        Shadow { hash: "!".to_owned(), days }
    }

    pub fn days(&self, field: Ageing) -> i64 {
        self.days[field as usize]
    }

    pub fn is_locked(&self) -> bool {
        self.hash.starts_with('!')
    }

    /// The entry as [`change_shadow`] leaves it.
    pub fn after(mut self, change: &ShadowChange) -> Shadow {
        match change {
            ShadowChange::Hash(hash) => {
                self.hash.clone_from(hash);
                self.days[Ageing::LastChange as usize] = today();
            }
            ShadowChange::Empty => self.hash.clear(),
            ShadowChange::Locked(true) if !self.is_locked() => self.hash.insert(0, '!'),
            // `usermod` does not unlock an account that would be left with no password.
            ShadowChange::Locked(false) if self.is_locked() && self.hash != "!" => {
                self.hash.remove(0);
            }
            ShadowChange::Locked(_) => {}
            ShadowChange::Days(field, days) => self.days[*field as usize] = *days,
        }
        self
    }

    fn find(file: &str, name: &str) -> Option<Shadow> {
        let line = file.lines().find(|line| line.split(':').next() == Some(name))?;
        let mut fields = line.split(':').skip(1);
        let hash = fields.next()?.to_owned();
        let days = std::array::from_fn(|_| fields.next().and_then(|number| number.parse().ok()).unwrap_or(-1));
        Some(Shadow { hash, days })
    }
}

/// In days since 1970.
fn today() -> i64 {
    jiff::Timestamp::now().as_second() / SECONDS_IN_A_DAY
}

/// The text of `/etc/shadow`, which a run keeps until something changes.
struct ShadowFile(String);

/// `None` for a user that is not local.
pub fn read_shadow(view: &View, name: &str) -> HostResult<Option<Shadow>> {
    let file = view.cached(|| -> HostResult<ShadowFile> {
        let content = view.read("/etc/shadow")?.unwrap_or_default();
        Ok(ShadowFile(String::from_utf8_lossy(&content).into_owned()))
    })?;
    Ok(Shadow::find(&file.0, name))
}

pub fn change_shadow(host: &Host, name: &str, change: &ShadowChange) -> HostResult<()> {
    let tool = match change {
        ShadowChange::Hash(hash) => return set_hash(host, name, hash),
        ShadowChange::Empty => Command::tool("passwd").arg("-d"),
        ShadowChange::Locked(true) => Command::tool("usermod").arg("--lock"),
        ShadowChange::Locked(false) => Command::tool("usermod").arg("--unlock"),
        ShadowChange::Days(field, days) => Command::tool("chage").args([field.chage_option(), &days.to_string()]),
    };
    run_on_account(host, tool, name)
}

/// Refuses a hash that would not stay one field of one line. A second line would set another user's password.
pub fn check_hash(name: &str, hash: &str) -> HostResult<()> {
    if [name, hash].iter().any(|text| text.contains([':', '\n', '\r', '\0'])) {
        return Err(HostError::other(format!("The password hash of {name} holds a colon or a line break")));
    }
    Ok(())
}

/// The hash goes on standard input, since any user can read a command line.
fn set_hash(host: &Host, name: &str, hash: &str) -> HostResult<()> {
    check_hash(name, hash)?;
    let chpasswd = Command::tool("chpasswd").arg("--encrypted").stdin(format!("{name}:{hash}\n"));
    host.run(&chpasswd)?.checked()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_an_entry() {
        let file = "idaho:*:1::::::\nida:!$6$s$h:19000:0:90:7:::\n";
        let entry = Shadow::find(file, "ida").unwrap();
        assert_eq!((entry.is_locked(), entry.days(Ageing::Maximum), entry.days(Ageing::Expiry)), (true, 90, -1));
        assert!(Shadow::find(file, "id").is_none());
    }

    #[test]
    fn refuses_a_hash_of_two_lines() {
        let error = change_shadow(&Host::new(), "no-such-user", &ShadowChange::Hash("a\nb".into())).unwrap_err();
        assert_eq!(error.to_string(), "The password hash of no-such-user holds a colon or a line break");
    }
}
