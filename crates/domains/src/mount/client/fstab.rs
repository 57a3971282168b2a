//! The table of file systems.

use natron_host::Host;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, FromArgument, OneOrMany};
use natron_value::{Map, Value, map};

use super::{MountOptions, MountRequest};
use crate::support::fields::{Edit, one_line, one_word};
use crate::support::text::TextFile;

const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];
const DEVICE: usize = 0;
const POINT: usize = 1;
const FSTYPE: usize = 2;
const OPTIONS: usize = 3;

/// Types whose device may be mounted in several places, or is only a label.
const KNOWN_BY_POINT: &str =
    "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph";

/// Undoes the escapes that keep a path one field, here and in the kernel's tables.
pub(super) fn unescape(field: &str) -> String {
    field.replace("\\040", " ").replace("\\ ", " ").replace("\\011", "\t").replace("\\134", "\\")
}

fn escape(text: &str) -> String {
    text.replace("\\ ", " ").replace(' ', "\\040").replace('\t', "\\011")
}

/// The fields that tell which line is about the same file system. None means that the type decides.
pub struct MatchOn(Vec<usize>);

impl MatchOn {
    pub const AUTO: MatchOn = MatchOn(Vec::new());
}

impl FromArgument for MatchOn {
    const EXPECTS: &'static str = "auto, or one or more of device, name, fstype, opts, dump and pass_num";

    fn from_value(value: Value) -> Result<MatchOn, String> {
        let names = OneOrMany::<String>::from_value(value)?.0;
        let index = |name: &String| FIELDS.iter().position(|field| field == name);
        let indices: Option<_> = names.iter().filter(|name| *name != "auto").map(index).collect();
        indices.map(MatchOn).ok_or_else(|| format!("must be {}", Self::EXPECTS))
    }
}

/// One line's fields, as written.
#[derive(Clone)]
pub struct FstabEntry([String; 6]);

impl FstabEntry {
    pub fn new(mount: &MountRequest, dump: u32, pass: u32) -> CallResult<FstabEntry> {
        let mut fields = [
            mount.device.clone(),
            mount.point.clone(),
            mount.fstype.clone(),
            mount.options.text(),
            dump.to_string(),
            pass.to_string(),
        ];
        for (field, name) in fields.iter_mut().zip(FIELDS) {
            *field = one_word(name, &escape(one_line(name, field)?))?.to_owned();
        }
        Ok(FstabEntry(fields))
    }

    fn parse(line: &str) -> Option<FstabEntry> {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let field = |index| words.get(index).copied().unwrap_or("0").to_owned();
        (4..=6).contains(&words.len()).then(|| FstabEntry(std::array::from_fn(field)))
    }

    fn line(&self) -> String {
        let [device, point, fstype, options, dump, pass] = &self.0;
        format!("{device}\t\t{point}\t{fstype}\t{options}\t{dump} {pass}")
    }

    pub fn options(&self) -> MountOptions {
        MountOptions::parse(&self.0[OPTIONS])
    }

    pub fn has_device(&self, device: &str) -> bool {
        self.0[DEVICE] == escape(device)
    }

    fn is_at(&self, point: &str) -> bool {
        self.0[POINT].trim_end_matches('/') == escape(point).trim_end_matches('/')
    }

    fn agrees(&self, other: &FstabEntry, field: usize) -> bool {
        let sorted = |entry: &FstabEntry| std::collections::BTreeSet::from_iter(entry.options().0);
        match field {
            OPTIONS => sorted(self) == sorted(other),
            POINT => self.is_at(&other.0[POINT]),
            _ => self.0[field] == other.0[field],
        }
    }
}

pub struct Fstab {
    pub file: TextFile,
    lines: Vec<String>,
}

impl Fstab {
    pub fn parse(file: TextFile) -> Fstab {
        Fstab { lines: file.lines(), file }
    }

    pub fn text(&self) -> String {
        self.file.join(&self.lines)
    }

    pub fn save(&self, host: &Host) -> CallResult<()> {
        self.file.write(host, &self.text(), Attributes::KEEP)
    }

    pub fn entries(&self) -> impl Iterator<Item = FstabEntry> {
        self.lines.iter().filter_map(|line| FstabEntry::parse(line))
    }

    pub fn at(&self, point: &str) -> Option<FstabEntry> {
        self.entries().find(|entry| entry.is_at(point))
    }

    /// Adds the entry, or unless `keep_existing` brings the matching lines in line with it.
    pub fn set(&mut self, entry: &FstabEntry, match_on: &MatchOn, keep_existing: bool) -> CallResult<Edit> {
        if !self.file.exists {
            return Err(CallError::failed(format!(
                "Bad config file \"{}\": it does not exist",
                self.file.path.display()
            )));
        }
        let is_known_by_point = KNOWN_BY_POINT.split(' ').any(|fstype| fstype == entry.0[FSTYPE]);
        let automatic = [if is_known_by_point { POINT } else { DEVICE }];
        let keys = if match_on.0.is_empty() { &automatic[..] } else { &match_on.0 };
        let mut is_there = false;
        let mut edit = Edit::None;
        for line in &mut self.lines {
            let Some(old) = FstabEntry::parse(line).filter(|old| keys.iter().all(|key| old.agrees(entry, *key))) else {
                continue;
            };
            is_there = true;
            if !keep_existing && !(0..FIELDS.len()).all(|field| old.agrees(entry, field)) {
                *line = entry.line();
                edit = Edit::Updated;
            }
        }
        if !is_there {
            self.lines.push(entry.line());
            edit = Edit::Added;
        }
        Ok(edit)
    }

    /// Removes the entries of a mount point, or only those with one device. Tells whether there were any.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_it = |entry: FstabEntry| entry.is_at(point) && device.is_none_or(|device| entry.has_device(device));
        self.lines.extract_if(.., |line| FstabEntry::parse(line).is_some_and(is_it)).count() > 0
    }

    /// By mount point. One that repeats gets a trailing `_`.
    pub fn describe(&self) -> Map {
        let mut all = Map::new();
        for entry in self.entries() {
            let options = entry.options().0;
            let [device, mut point, fstype, _, dump, pass] = entry.0;
            while all.contains_key(&point) {
                point.push('_');
            }
            all.insert(
                point,
                map! { "device" => device, "fstype" => fstype, "opts" => options, "dump" => dump, "pass" => pass },
            );
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_in_its_field() {
        let entry = |point: &str| {
            FstabEntry::new(
                &MountRequest {
                    point: point.into(),
                    device: "d".into(),
                    fstype: "xfs".into(),
                    ..MountRequest::default()
                },
                0,
                0,
            )
        };
        assert!(entry("/a\nother /b xfs defaults").is_err());
        let mut fstab = Fstab::parse(TextFile::holding(b"# no newline"));
        let edits = [(); 2].map(|()| fstab.set(&entry("/a b").unwrap(), &MatchOn::AUTO, false).unwrap());
        assert_eq!(edits, [Edit::Added, Edit::None]);
        assert_eq!(fstab.text(), "# no newline\nd\t\t/a\\040b\txfs\tdefaults\t0 0\n");
    }
}
