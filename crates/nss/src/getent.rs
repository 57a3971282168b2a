//! Look-ups by glibc's `getent`. It does not tell a source that is out of order from one that lacks the name.

use std::ffi::{CString, OsStr};
use std::io;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::unistd::{Gid, Group, Uid, User};

const PROGRAM: &str = "/usr/bin/getent";
const EXIT_NOT_FOUND: i32 = 2;

pub struct Getent;

/// `getent` takes whatever `strtoul` can read for an id, and no argument can hold a NUL.
pub fn takes_as_name(name: &str) -> bool {
    let trimmed = name.trim_start();
    let digits = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
    !name.contains('\0') && !digits.bytes().all(|byte| byte.is_ascii_digit())
}

impl Getent {
    /// `None` without glibc's, as on Alpine. Such a host has no sources that a static program could not read itself.
    pub fn find() -> Option<Getent> {
        static WORKS: LazyLock<bool> = LazyLock::new(|| Getent.ask("passwd", "0").is_ok());
        WORKS.then_some(Getent)
    }

    /// `key` is a name or an id.
    pub fn user(&self, key: &str) -> nix::Result<Option<User>> {
        self.ask("passwd", key)?.map(|entry| parse_user(&entry).ok_or(Errno::EBADMSG)).transpose()
    }

    /// `key` is a name or an id.
    pub fn group(&self, key: &str) -> nix::Result<Option<Group>> {
        self.ask("group", key)?.map(|entry| parse_group(&entry).ok_or(Errno::EBADMSG)).transpose()
    }

    pub fn groups_of(&self, name: &str, primary: Gid) -> nix::Result<Vec<Gid>> {
        let entry = self.ask("initgroups", name)?.unwrap_or_else(|| name.into());
        let listed = entry.strip_prefix(name.as_bytes()).ok_or(Errno::EBADMSG)?;
        let mut groups = vec![primary];
        for word in text(listed).split_whitespace() {
            let gid = Gid::from_raw(word.parse().map_err(|_| Errno::EBADMSG)?);
            groups.extend(Some(gid).filter(|gid| *gid != primary));
        }
        Ok(groups)
    }

    pub fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let found = parse_addresses(&text(&self.ask("ahosts", host)?.unwrap_or_default()), port);
        if found.is_empty() {
            return Err(io::Error::other("failed to lookup address information: getent finds no such host"));
        }
        Ok(found)
    }

    /// What it prints, without the last newline. `None` if there is no such key.
    fn ask(&self, database: &str, key: &str) -> nix::Result<Option<Vec<u8>>> {
        let mut command = Command::new(PROGRAM);
        command.args(["--", database, key]).stdin(Stdio::null());
        let mut output = command.output().map_err(|error| Errno::try_from(error).unwrap_or(Errno::EINVAL))?;
        output.stdout.pop_if(|last| *last == b'\n');
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(EXIT_NOT_FOUND) => Ok(None),
            _ => Err(Errno::EIO),
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn fields<const N: usize>(entry: &[u8]) -> Option<[&[u8]; N]> {
    entry.splitn(N, |byte| *byte == b':').collect::<Vec<_>>().try_into().ok()
}

fn parse_user(entry: &[u8]) -> Option<User> {
    let [name, passwd, uid, gid, gecos, home, shell] = fields(entry)?;
    Some(User {
        name: text(name),
        passwd: CString::new(passwd).ok()?,
        uid: Uid::from_raw(text(uid).parse().ok()?),
        gid: Gid::from_raw(text(gid).parse().ok()?),
        gecos: CString::new(gecos).ok()?,
        dir: OsStr::from_bytes(home).into(),
        shell: OsStr::from_bytes(shell).into(),
    })
}

fn parse_group(entry: &[u8]) -> Option<Group> {
    let [name, passwd, gid, members] = fields(entry)?;
    Some(Group {
        name: text(name),
        passwd: CString::new(passwd).ok()?,
        gid: Gid::from_raw(text(gid).parse().ok()?),
        mem: text(members).split_terminator(',').map(str::to_owned).collect(),
    })
}

/// Each address has a line for each type of socket.
fn parse_addresses(lines: &str, port: u16) -> Vec<SocketAddr> {
    let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [address, "STREAM", ..] if address.contains(':') => format!("[{address}]:{port}").parse().ok(),
        [address, "STREAM", ..] => format!("{address}:{port}").parse().ok(),
        _ => None,
    };
    lines.lines().filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn names_in(file: &str) -> Vec<String> {
        let entries = std::fs::read_to_string(file).unwrap();
        let names: Vec<_> = entries.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect();
        assert!(names.contains(&"root".to_owned()));
        names
    }

    #[test]
    fn every_account_of_this_machine_is_as_the_c_library_gives_it() {
        for name in names_in("/etc/passwd") {
            let user = User::from_name(&name).unwrap().unwrap();
            assert_eq!(Getent.user(&name), Ok(Some(user.clone())));
            assert_eq!(Getent.user(&user.uid.to_string()), User::from_uid(user.uid));
            let expected = nix::unistd::getgrouplist(&CString::new(name.as_str()).unwrap(), user.gid).unwrap();
            let found = Getent.groups_of(&name, user.gid).unwrap();
            assert_eq!(HashSet::<Gid>::from_iter(found), HashSet::from_iter(expected), "{name}");
        }
        for name in names_in("/etc/group") {
            assert_eq!(Getent.group(&name), Group::from_name(&name));
        }
    }

    #[test]
    fn a_name_is_never_taken_for_an_option_or_an_id() {
        for name in ["--help", "-s", "no such account", "root:x"] {
            assert!(takes_as_name(name));
            assert_eq!((Getent.user(name), Getent.group(name)), (Ok(None), Ok(None)), "{name}");
        }
        assert_eq!(["0", " 0", "+0", "-0", "", "root\0"].map(takes_as_name), [false; 6]);
    }

    #[test]
    fn entries_keep_their_spaces_and_their_bytes() {
        let user = parse_user(b"ann lee:*:70001:513:J\xf6rg,,:/home/J\xf6rg:").unwrap();
        assert_eq!((user.name.as_str(), user.dir.as_os_str().as_bytes()), ("ann lee", &b"/home/J\xf6rg"[..]));
        assert_eq!(parse_group(b"domain users:*:513:ann lee,bo").unwrap().mem, ["ann lee", "bo"]);
        assert_eq!(parse_user(b"ann:*:many:513:::"), None);
    }

    #[test]
    fn each_address_is_given_once_with_the_port() {
        let found = parse_addresses("fe80::1%2 STREAM boss\nfe80::1%2 DGRAM\n192.0.2.7  STREAM \n192.0.2.7  RAW", 80);
        assert_eq!(found, ["[fe80::1%2]:80", "192.0.2.7:80"].map(|text| text.parse().unwrap()));
        let own = Getent.addresses("localhost", 4506).unwrap();
        assert!(own.iter().all(|address| address.ip().is_loopback() && address.port() == 4506), "{own:?}");
    }
}
