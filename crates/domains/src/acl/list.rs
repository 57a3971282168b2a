//! A file's access control list, and how it is read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use natron_engine::{Findable, Observer, Resource, fail};
use natron_host::fs::{Links, Stat};
use natron_host::{Command, View};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId};
use natron_value::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tag {
    User,
    Group,
    Mask,
    Other,
}

impl Tag {
    pub fn word(self) -> &'static str {
        match self {
            Tag::User => "user",
            Tag::Group => "group",
            Tag::Mask => "mask",
            Tag::Other => "other",
        }
    }
}

/// Such as `user` or `default:group`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryType {
    /// Whether it is what a folder passes on to new files.
    pub is_default: bool,
    pub tag: Tag,
}

impl EntryType {
    pub fn parse(text: &str) -> Option<EntryType> {
        let inherited = text.strip_prefix("default:").or_else(|| text.strip_prefix("d:"));
        let tag = match inherited.unwrap_or(text) {
            "user" | "u" => Tag::User,
            "group" | "g" => Tag::Group,
            "mask" | "m" => Tag::Mask,
            "other" | "o" => Tag::Other,
            _ => return None,
        };
        Some(EntryType { is_default: inherited.is_some(), tag })
    }
}

/// Whom an entry is for. Without a name it is the file's owner or group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub kind: EntryType,
    pub name: String,
}

impl Holder {
    /// An id becomes the name that `getfacl` shows for it.
    pub fn new(view: &View, kind: &str, name: &str) -> CallResult<Holder> {
        let Some(kind) = EntryType::parse(kind) else { return fail("ACL Type does not exist") };
        let name = match (kind.tag, name.parse()) {
            (Tag::User, Ok(id)) => view.user_by_id(id).map_or_else(|| name.to_owned(), |user| user.name.clone()),
            (Tag::Group, Ok(id)) => view.group_by_id(id).map_or_else(|| name.to_owned(), |group| group.name.clone()),
            (Tag::User | Tag::Group, _) => name.to_owned(),
            _ if name.is_empty() => String::new(),
            _ => return fail(format!("An entry of the type {} has no name", kind.tag.word())),
        };
        Ok(Holder { kind, name })
    }

    pub fn unnamed(is_default: bool, tag: Tag) -> Holder {
        Holder { kind: EntryType { is_default, tag }, name: String::new() }
    }

    /// Whether the mask limits what it may do.
    pub fn is_masked(&self) -> bool {
        self.kind.tag == Tag::Group || !self.name.is_empty()
    }
}

/// In `setfacl`'s syntax. What would end the name there is escaped.
impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}:", if self.kind.is_default { "default:" } else { "" }, self.kind.tag.word())?;
        self.name.chars().try_for_each(|character| match character {
            '\0'..=' ' | ',' | ':' | '\\' | '#' => write!(f, "\\{:03o}", u32::from(character)),
            _ => write!(f, "{character}"),
        })
    }
}

/// The rights to give.
#[derive(Clone, Debug)]
pub struct Permissions {
    bits: u32,
    /// `X`: the right to execute only a folder, or a file that somebody may execute already.
    has_conditional_execute: bool,
    pub written: String,
}

impl FromArgument for Permissions {
    const EXPECTS: &'static str = "permissions such as rwx";

    fn from_value(value: Value) -> Result<Permissions, String> {
        let written = String::from_value(value)?;
        let bits = match written.parse() {
            Ok(digit @ 0..=7) => digit,
            _ if written.chars().all(|letter| "rwxX-".contains(letter)) => bits_of(&written),
            _ => return Err("must be made of r, w, x, X and -, or be one octal digit".to_owned()),
        };
        Ok(Permissions { bits, has_conditional_execute: written.contains('X'), written })
    }
}

impl Permissions {
    pub fn bits_for(&self, list: &List) -> u32 {
        let is_executable = list.is_dir || list.entries.iter().any(|(_, bits)| bits & 1 == 1);
        self.bits | u32::from(self.has_conditional_execute && is_executable)
    }

    /// In `setfacl`'s syntax.
    pub fn text(&self) -> String {
        letters(self.bits) + if self.has_conditional_execute { "X" } else { "" }
    }
}

const RIGHTS: [(char, u32); 3] = [('r', 4), ('w', 2), ('x', 1)];

fn bits_of(letters: &str) -> u32 {
    RIGHTS.iter().filter(|(letter, _)| letters.contains(*letter)).map(|(_, bit)| bit).sum()
}

pub fn letters(bits: u32) -> String {
    RIGHTS.iter().map(|(letter, bit)| if bits & bit == 0 { '-' } else { *letter }).collect()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct List {
    pub is_dir: bool,
    /// `getfacl`'s heading: `file`, `owner`, `group`, and perhaps `flags`.
    pub heading: Vec<(String, String)>,
    pub entries: BTreeMap<Holder, u32>,
}

impl List {
    /// That of a file which has only its mode.
    fn of_mode(stat: &Stat) -> List {
        let classes = [(Tag::User, 6), (Tag::Group, 3), (Tag::Other, 0)];
        let entries = classes.map(|(tag, shift)| (Holder::unnamed(false, tag), (stat.mode >> shift) & 7));
        List { is_dir: stat.is_dir(), heading: Vec::new(), entries: entries.into() }
    }

    /// What an entry allows once the mask has been applied.
    pub fn effective(&self, holder: &Holder) -> Option<u32> {
        let mask = self.entries.get(&Holder::unnamed(holder.kind.is_default, Tag::Mask)).filter(|_| holder.is_masked());
        Some(self.entries.get(holder)? & mask.unwrap_or(&7))
    }
}

pub type Lists = BTreeMap<PathBuf, List>;

/// Undoes the octal escapes in `getfacl`'s names.
fn unescaped(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let code = rest.get(..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        let (byte, length) = match (first, code) {
            (b'\\', Some(code)) => (code, 4),
            (b'\\', None) if rest.starts_with(b"\\") => (b'\\', 2),
            _ => (first, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
    bytes
}

pub fn parse(listing: &[u8]) -> Lists {
    let mut lists: Vec<(PathBuf, List)> = Vec::new();
    let name_of = |text: &str| String::from_utf8_lossy(&unescaped(text.as_bytes())).into_owned();
    for line in listing.split(|byte| *byte == b'\n') {
        if let Some(path) = line.strip_prefix(b"# file: ") {
            lists.push((OsString::from_vec(unescaped(path)).into(), List::default()));
        }
        let Some((_, list)) = lists.last_mut() else { continue };
        let line = String::from_utf8_lossy(line);
        if let Some((label, value)) = line.strip_prefix("# ").and_then(|heading| heading.split_once(": ")) {
            list.heading.push((label.to_owned(), name_of(value)));
        } else if let [rights, name, kind] = line.rsplitn(3, ':').collect::<Vec<_>>()[..]
            && let Some(kind) = EntryType::parse(kind)
        {
            list.entries.insert(Holder { kind, name: name_of(name) }, bits_of(rights));
        }
    }
    lists.into_iter().collect()
}

/// The lists of some paths and, if asked, of all below them. Links below them are left out.
pub fn read(view: &View, paths: &[PathBuf], recursive: bool) -> CallResult<Lists> {
    let command = Command::tool("getfacl").args(["--absolute-names", "--no-effective"]);
    let mut output = view.query(&command.args(recursive.then_some("--recursive")).arg("--").args(paths))?;
    let binary = output.binary.take();
    let text = output.checked()?;
    let mut lists = parse(binary.as_deref().unwrap_or(text.as_bytes()));
    lists.iter_mut().for_each(|(path, list)| list.is_dir = view.is_dir(path));
    Ok(lists)
}

/// Like [`read`], after what the earlier states of a dry run would have done.
pub fn current(state: Observer<'_>, top: &Path, recursive: bool) -> CallResult<Lists> {
    let can_read = state.view.exists(top) && !state.awaits_program("getfacl");
    let mut lists = if can_read { read(state.view, &[top.to_owned()], recursive)? } else { Lists::new() };
    let disk = state.disk();
    if !can_read || disk.is_simulated_at_or_below(top)? {
        let mut stats: Vec<_> = disk.stat(top, Links::Follow)?.map(|stat| (top.to_owned(), stat)).into_iter().collect();
        if recursive && disk.is_dir(top)? {
            stats.extend(disk.walk(top, usize::MAX)?.into_iter().map(|(path, node)| (path, node.stat)));
        }
        stats.retain(|(_, stat)| !stat.is_symlink());
        let mut real = lists;
        let with_list = |(path, stat)| {
            let list = real.remove(&path).unwrap_or_else(|| List::of_mode(&stat));
            (path, list)
        };
        lists = stats.into_iter().map(with_list).collect();
    }
    for (path, list) in &mut lists {
        if let Some(Some(simulated)) = state.simulated(&Acl(path.clone())) {
            *list = simulated;
        }
    }
    Ok(lists)
}

/// The list of one path.
pub struct Acl(pub PathBuf);

impl Resource for Acl {
    type State = List;

    fn id(&self) -> ResourceId {
        ResourceId::new("acl", self.0.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<List>> {
        if view.stat(&self.0)?.is_none() {
            return Ok(None);
        }
        Ok(read(view, std::slice::from_ref(&self.0), false)?.into_values().next())
    }

    fn describe(_: &View, list: &List) -> Map {
        list.entries.iter().map(|(holder, bits)| (holder.to_string(), letters(*bits))).collect()
    }
}

impl Findable for Acl {
    const KIND: &'static str = "acl";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Acl> {
        Some(Acl(id.name.clone().into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_odd_names() {
        let lists =
            parse(b"# file: /a\\012b\\\\c\n# owner: root\nuser::rw-\ndefault:group:a\\040b:r-x\ndefault:mask::r--\n\n");
        let list = &lists[Path::new("/a\nb\\c")];
        let holder = Holder { kind: EntryType::parse("d:g").unwrap(), name: "a b".to_owned() };
        assert_eq!((list.entries[&holder], list.effective(&holder)), (5, Some(4)));
        let hostile = Holder { name: "a:rwx,o:".to_owned(), ..holder };
        assert_eq!(hostile.to_string(), "default:group:a\\072rwx\\054o\\072");
    }
}
