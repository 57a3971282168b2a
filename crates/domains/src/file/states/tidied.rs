//! `file.tidied`: removing what is old or large, or has certain names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Links, Stat};
use natron_model::{CallResult, FromArgument, OneOrMany, arguments};
use natron_regex::{Flags, Regex};
use natron_value::yaml::Spelling;
use natron_value::{Value, map};

use crate::file::actions::RemoveBelow;
use crate::file::planning::{absolute_without_slash, plan_path};
use crate::file::pruning::{Found, walk_bottom_up};

arguments! {
    /// Removes what is below a folder and matches by name, and by age or size. It enters no symbolic link.
    pub struct Tidied for "file.tidied" {
        /// The folder's absolute path.
        name: String,
        /// How many calendar days old a path must be. 0 sets no such limit.
        age: Days = 0,
        /// Regular expressions, of which one must match the start of the name. The default is any name.
        matches: Option<Patterns>,
        /// Whether to remove matching folders too, with all that they hold.
        rmdirs: bool = false,
        /// How large a file must be: bytes, or text such as `10MB` or `1GiB`. 0 sets no such limit.
        size: Size = 0,
        /// Regular expressions for names that stay, and keep the folders above them.
        exclude: Option<Patterns>,
        /// Whether the expressions are for the whole path.
        full_path_match: bool = false,
        /// Gives a warning for each link that leads to a folder outside, which is left alone.
        followlinks: bool = false,
        /// Which time gives the age: `atime`, `mtime` or `ctime`.
        time_comparison: String = "atime",
        /// With both `age` and `size`, whether one is enough (`OR`) or both are needed (`AND`).
        age_size_logical_operator: String = "OR",
        /// `age` or `size` has only that one count.
        age_size_only: Option<String>,
        /// Whether to remove symbolic links.
        rmlinks: bool = true,
    }
}

/// Regular expressions. Empty text stands for none, and not for the one that matches every name.
pub struct Patterns(Vec<String>);

impl FromArgument for Patterns {
    const EXPECTS: &'static str = OneOrMany::<String>::EXPECTS;
    const SPELLING: Spelling = OneOrMany::<String>::SPELLING;

    fn from_value(value: Value) -> Result<Patterns, String> {
        if value.as_str() == Some("") {
            return Ok(Patterns(Vec::new()));
        }
        OneOrMany::<String>::from_value(value).map(|OneOrMany(patterns)| Patterns(patterns))
    }
}

/// A number of days.
#[derive(Clone, Copy)]
pub struct Days(f64);

impl FromArgument for Days {
    const EXPECTS: &'static str = "a number";
    /// So that it is refused. A value that a template has left empty must not lift the limit.
    const TAKES_NULL: bool = true;

    fn from_value(value: Value) -> Result<Days, String> {
        f64::from_value(value).map(Days)
    }
}

/// A number of bytes.
#[derive(Clone, Copy)]
pub struct Size(f64);

impl FromArgument for Size {
    const EXPECTS: &'static str = "a number of bytes, or a size such as 10MB";
    /// So that it is refused, as for [`Days`].
    const TAKES_NULL: bool = true;

    /// `kB` and its kin count in thousands, and `k` and `KiB` in 1024s.
    fn from_value(value: Value) -> Result<Size, String> {
        let text = value.to_string().to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let factor = match unit.trim().split_at_checked(1) {
            _ if matches!(unit.trim(), "" | "b") => Some(1.0),
            Some((prefix, ending @ ("" | "b" | "ib"))) => {
                let base: f64 = if ending == "b" { 1000.0 } else { 1024.0 };
                "kmgtpezy".find(prefix).map(|index| base.powi(index as i32 + 1))
            }
            _ => None,
        };
        match (number.trim().parse::<f64>(), factor) {
            (Ok(number @ 0.0..), Some(factor)) => Ok(Size((number * factor).floor())),
            _ => Err(format!("must be {}, not {}", Self::EXPECTS, value.repr())),
        }
    }
}

/// The limits on age and size. One that is `None` takes no part.
struct Limits {
    days: Option<f64>,
    bytes: Option<f64>,
    needs_both: bool,
    time_of: fn(&Stat) -> f64,
    zone: TimeZone,
    today: Date,
}

impl Limits {
    fn of(args: &Tidied) -> CallResult<Limits> {
        let time_of: fn(&Stat) -> f64 = match args.time_comparison.to_lowercase().as_str() {
            "atime" => |stat| stat.atime,
            "mtime" => |stat| stat.mtime,
            "ctime" => |stat| stat.ctime,
            other => return fail(format!("time_comparison must be atime, mtime or ctime, not '{other}'")),
        };
        let needs_both = match args.age_size_logical_operator.to_uppercase().as_str() {
            "AND" => true,
            "OR" => false,
            other => return fail(format!("age_size_logical_operator must be AND or OR, not '{other}'")),
        };
        let mut days = Some(args.age.0).filter(|days| *days > 0.0);
        let mut bytes = Some(args.size.0).filter(|bytes| *bytes > 0.0);
        match args.age_size_only.as_deref().unwrap_or_default().to_lowercase().as_str() {
            "age" => bytes = None,
            "size" => days = None,
            "" | "false" => {}
            other => return fail(format!("age_size_only must be age or size, not '{other}'")),
        }
        let zone = natron_host::local_zone();
        let today = zone.to_datetime(Timestamp::now()).date();
        Ok(Limits { days, bytes, needs_both, time_of, zone, today })
    }

    fn are_reached_by(&self, stat: &Stat) -> bool {
        let size = if stat.is_dir() || stat.is_symlink() { 0 } else { stat.size };
        let is_old = self.days.map(|days| self.age_in_days(stat) >= days);
        let is_large = self.bytes.map(|bytes| size as f64 >= bytes);
        match (is_old, is_large) {
            (Some(is_old), Some(is_large)) if self.needs_both => is_old && is_large,
            (Some(is_old), Some(is_large)) => is_old || is_large,
            (only, None) | (None, only) => only.unwrap_or(true),
        }
    }

    /// What a dry run has only simulated has no time yet, and is of today.
    fn age_in_days(&self, stat: &Stat) -> f64 {
        let seconds = Some((self.time_of)(stat)).filter(|seconds| !seconds.is_nan());
        let time = seconds.and_then(|seconds| Timestamp::from_second(seconds as i64).ok());
        let date = time.map_or(self.today, |time| self.zone.to_datetime(time).date());
        self.today.duration_since(date).abs().as_hours() as f64 / 24.0
    }
}

struct Tidier<'a> {
    args: &'a Tidied,
    limits: Limits,
    /// `None` matches every name.
    matches: Option<Vec<Regex>>,
    excluded: Vec<Regex>,
}

fn compile(patterns: &Patterns) -> CallResult<Vec<Regex>> {
    Ok(patterns.0.iter().map(|pattern| Regex::new(pattern, Flags::NONE)).collect::<Result<_, _>>()?)
}

pub fn tidied(state: Observer<'_>, args: Tidied) -> Planned<'_> {
    let tidier = Tidier {
        args: &args,
        limits: Limits::of(&args)?,
        matches: args.matches.as_ref().map(compile).transpose()?,
        excluded: args.exclude.as_ref().map(compile).transpose()?.unwrap_or_default(),
    };
    plan_path(state, &args.name, |disk, name| {
        let top = absolute_without_slash(name)?;
        if !disk.is_dir(top)? {
            return fail(format!("{name} does not exist or is not a directory."));
        }
        let (real_top, _) = disk.resolve(top, Links::Follow)?;
        if real_top.parent().is_none() {
            return fail("Refusing to tidy the root folder");
        }
        let below = walk_bottom_up(disk, top)?;
        let removals = tidier.removals(disk, top, &below)?;
        let mut proposal = report(name, removals.iter().map(|removal| removal.path.clone()).collect());
        for link in below.iter().filter(|found| args.followlinks && found.stat.is_symlink() && found.folder.is_some()) {
            if !disk.resolve(&link.path, Links::Follow)?.0.starts_with(&real_top) {
                proposal =
                    proposal.warn(format!("The link {} leads out of {name}, and is not followed", link.path.display()));
            }
        }
        Ok(proposal.then_all(removals))
    })
}

fn report(name: &str, removed: Vec<PathBuf>) -> Proposal<'static> {
    if removed.is_empty() {
        return Proposal::nothing(format!("Nothing to remove from directory {name}"));
    }
    let comment = format!("Removed {} files or directories from directory {name}", removed.len());
    let changes = map! { "removed" => removed };
    Proposal::pending(format!("{name} is set for tidy"), changes.clone()).done(Outcome::changed(comment, changes))
}

impl Tidier<'_> {
    fn removals(&self, disk: &Disk<'_>, top: &Path, below: &[Found]) -> CallResult<Vec<RemoveBelow>> {
        let mut removals = Vec::new();
        // The excluded paths and the folders above them. Each path comes before its folder, so one pass finds them.
        let mut spared = HashSet::new();
        for Found { path, stat, .. } in below {
            if spared.contains(path.as_path()) || self.is_matched(&self.excluded, path)? {
                spared.extend(path.parent());
                continue;
            }
            let may_go = if stat.is_dir() { self.args.rmdirs } else { self.args.rmlinks || !stat.is_symlink() };
            if !may_go || !self.matches.as_ref().map_or(Ok(true), |matches| self.is_matched(matches, path))? {
                continue;
            }
            // The walk has read each folder and link, which can set its time of access. Any run goes by that new time.
            let was_read = stat.is_dir() || stat.is_symlink();
            let current = if was_read { disk.stat(path, Links::NoFollow)? } else { Some(*stat) };
            if current.is_some_and(|stat| self.limits.are_reached_by(&stat)) {
                removals.push(RemoveBelow { top: top.to_owned(), path: path.clone(), with_content: stat.is_dir() });
            }
        }
        Ok(removals)
    }

    fn is_matched(&self, patterns: &[Regex], path: &Path) -> CallResult<bool> {
        let name = if self.args.full_path_match { path.as_os_str() } else { path.file_name().unwrap_or_default() };
        for pattern in patterns {
            if pattern.is_at_start(&name.to_string_lossy())? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes_and_refuses_what_is_none() {
        let read = |text: &str| Size::from_value(text.into()).ok().map(|size| size.0);
        let sizes = ["7", "2 kB", "2K", "1.5MiB", "9b"].map(read);
        assert_eq!(sizes, [7.0, 2000.0, 2048.0, 1_572_864.0, 9.0].map(Some));
        assert_eq!(["", "big", "1 xb", "-1", "1é"].map(read), [None; 5]);
    }
}
