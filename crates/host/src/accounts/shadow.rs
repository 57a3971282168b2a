//! Passwords and their ageing.

use crate::{Command, Host, HostError, HostResult, View};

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

#[derive(Clone, PartialEq, Eq)]
pub enum ShadowChange {
    Hash(String),
    Empty,
    Locked(bool),
    Days(Ageing, i64),
}

impl Shadow {
    pub fn days(&self, field: Ageing) -> i64 {
        self.days[field as usize]
    }

    pub fn is_locked(&self) -> bool {
        self.hash.starts_with('!')
    }

    fn find(file: &str, name: &str) -> Option<Shadow> {
        let mut fields = file.lines().find(|line| line.split(':').next() == Some(name))?.split(':').skip(1);
        let hash = fields.next()?.to_owned();
        Some(Shadow { hash, days: std::array::from_fn(|_| fields.next().and_then(|n| n.parse().ok()).unwrap_or(-1)) })
    }
}

struct ShadowFile(String);

impl View {
    /// `None` for a user that is not local.
    pub fn shadow(&self, name: &str) -> HostResult<Option<Shadow>> {
        let text =
            |bytes: Option<Vec<u8>>| ShadowFile(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned());
        Ok(Shadow::find(&self.cached(|| self.read("/etc/shadow").map(text))?.0, name))
    }
}

impl Host {
    pub fn change_shadow(&self, name: &str, change: &ShadowChange) -> HostResult<()> {
        let tool = |program, args: &[&str]| Command::tool(program).args(args).args(["--", name]);
        let command = match change {
            ShadowChange::Hash(hash) => {
                // A second line would set another user's password.
                if [name, hash].iter().any(|text| text.contains([':', '\n', '\r', '\0'])) {
                    return Err(HostError::other(format!("The password hash of {name} holds a colon or a line break")));
                }
                // On standard input, since any user can read a command line.
                Command::tool("chpasswd").arg("--encrypted").stdin(format!("{name}:{hash}\n"))
            }
            ShadowChange::Empty => tool("passwd", &["-d"]),
            ShadowChange::Locked(locked) => tool("usermod", &[if *locked { "--lock" } else { "--unlock" }]),
            ShadowChange::Days(field, days) => {
                let option = ["--lastday", "--mindays", "--maxdays", "--warndays", "--inactive", "--expiredate"];
                tool("chage", &[option[*field as usize], &days.to_string()])
            }
        };
        self.run(&command)?.checked().map(drop)
    }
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
        let error = Host::new().change_shadow("no-such-user", &ShadowChange::Hash("a\nb".into())).unwrap_err();
        assert_eq!(error.to_string(), "The password hash of no-such-user holds a colon or a line break");
    }
}
