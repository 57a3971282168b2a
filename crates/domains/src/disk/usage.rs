//! The `disk` functions that read the tables of `df`.

use natron_engine::Context;
use natron_host::{Command, View};
use natron_model::{CallError, CallResult, Registry, Unsupported, arguments};
use natron_value::{Map, Value, map};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(usage).add(inodeusage).add(percent).add(fstype);
}

arguments! {
    /// Returns the size and use of each file system, in kilobytes.
    #[nature(read_only)]
    struct Usage for "disk.usage" {
        _args: Unsupported,
    }

    /// Returns the inodes of each file system.
    #[nature(read_only)]
    struct Inodeusage for "disk.inodeusage" {
        _args: Unsupported,
    }

    /// Returns how full each file system is.
    #[nature(read_only)]
    struct Percent for "disk.percent" {
        /// Only the one at this mount point.
        args: Option<String>,
    }

    /// Returns the type of the file system on a device or at a path, or empty text.
    #[nature(read_only)]
    struct Fstype for "disk.fstype" {
        /// The device or path.
        device: String,
    }
}

fn usage(context: &Context, _: Usage) -> CallResult<Map> {
    df(&context.host, "-Pk", ["1K-blocks", "used", "available", "capacity"])
}

fn inodeusage(context: &Context, _: Inodeusage) -> CallResult<Map> {
    df(&context.host, "-Pi", ["inodes", "used", "free", "use"])
}

fn percent(context: &Context, args: Percent) -> CallResult<Value> {
    let usage = usage(context, Usage { _args: Unsupported })?;
    let all: Map = usage.iter().map(|(path, figures)| (path, figures.get("capacity"))).collect();
    let Some(path) = args.args else { return Ok(all.into()) };
    all.get(&path).cloned().ok_or_else(|| CallError::failed(format!("No file system is mounted at {path}")))
}

fn fstype(context: &Context, Fstype { device }: Fstype) -> CallResult<String> {
    let first_word =
        |text: String, heading_lines| text.lines().nth(heading_lines).unwrap_or_default().trim().to_owned();
    let on_device = context.host.query_tool("lsblk", &["--nodeps", "--noheadings", "--output=FSTYPE", "--", &device]);
    let found = match on_device.map(|text| first_word(text, 0)) {
        Ok(name) if !name.is_empty() => return Ok(name),
        // For a device that is not mounted, `df` would name the file system that holds `/dev`.
        Ok(_) => context.host.query_tool("findmnt", &["--noheadings", "--output=FSTYPE", "--source", &device]),
        Err(_) => context.host.query_tool("df", &["--output=fstype", "--", &device]).map(|text| first_word(text, 1)),
    };
    Ok(first_word(found.unwrap_or_default(), 0))
}

/// `df` fails if one file system cannot be read, and still lists the others.
fn df(view: &View, flags: &str, columns: [&str; 4]) -> CallResult<Map> {
    let output = view.query(&Command::tool("df").arg(flags))?;
    let table = if output.stdout.is_empty() { output.checked()? } else { output.stdout };
    Ok(table.lines().filter_map(|line| df_row(line, columns)).collect())
}

/// The device before the four figures, and the mount point after them, may hold spaces.
fn df_row(line: &str, columns: [&str; 4]) -> Option<(String, Map)> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_figure = |word: &&str| *word == "-" || word.trim_end_matches('%').parse::<i128>().is_ok();
    let start = 1 + words.get(1..)?.windows(4).position(|figures| figures.iter().all(is_figure))?;
    let mut row = map! { "filesystem" => words[..start].join(" ") };
    row.update(&columns.into_iter().zip(words[start..].iter().copied()).collect());
    Some((words[start + 4..].join(" "), row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_row_of_df_with_spaces_in_names() {
        let columns = ["size", "used", "free", "full"];
        let (path, row) = df_row("//nas/My Files  100  40  60  40% /mnt/my files", columns).unwrap();
        assert_eq!((&*path, row.get_str("filesystem")), ("/mnt/my files", Some("//nas/My Files")));
        assert_eq!(row.get_str("full"), Some("40%"));
        assert!(df_row("Filesystem 1024-blocks Used Available Capacity Mounted on", columns).is_none());
    }
}
