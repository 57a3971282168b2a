//! What a drive tells of itself, through `hdparm` and `smartctl`.

use natron_engine::command::CommaList;
use natron_engine::{Context, fail};
use natron_host::{Command, View};
use natron_model::{CallError, CallResult, Registry, Unsupported, arguments};
use natron_value::{Map, Value, map};

/// The letters of `hdparm` that only read, as long as no number follows them.
const READING_FLAGS: &str = "aAbBcCdgHiIJkMmNnQrRuW";
/// The bits of `smartctl`'s exit code that say that it could not ask. The others tell of the drive's health.
const SMARTCTL_FAILURES: i32 = 0b11;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(hdparms).add(hpa).add(smart_attributes);
}

arguments! {
    /// Returns the settings of drives, as `hdparm` reads them.
    #[nature(read_only, needs_program("hdparm"))]
    struct Hdparms for "disk.hdparms" {
        /// The drives, such as `sda` or `/dev/sda`.
        disks: CommaList<String>,
        /// The letters of the options. Only those that read are allowed.
        args: CommaList<String> = "aAbBcCdgHiJkMmNnQrRuW",
    }

    /// Returns the `total` sectors of drives, and if a protected area hides some, the `visible` and `hidden` ones.
    #[nature(read_only, needs_program("hdparm"))]
    struct Hpa for "disk.hpa" {
        /// The drives.
        disks: CommaList<String>,
        _size: Unsupported,
    }

    /// Returns an ATA drive's SMART attributes by their numbers.
    #[nature(read_only, varies, needs_program("smartctl"))]
    struct SmartAttributes for "disk.smart_attributes" {
        /// The drive.
        dev: String,
        /// Only those with these numbers.
        attributes: CommaList<i64>,
        /// Only these columns, such as `raw_value`.
        values: CommaList<String>,
    }
}

fn device_path(name: &str) -> String {
    if name.starts_with("/dev/") { name.to_owned() } else { format!("/dev/{name}") }
}

fn number_or_text(text: &str) -> Value {
    text.parse::<i64>().map_or_else(|_| text.into(), Value::from)
}

fn hdparms(context: &Context, Hdparms { disks, args }: Hdparms) -> CallResult<Map> {
    let flags = args.0.concat();
    if flags.is_empty() || !flags.chars().all(|flag| READING_FLAGS.contains(flag)) {
        return Err(CallError::arguments(format!("disk.hdparms: 'args' must be letters among {READING_FLAGS}")));
    }
    for_each_drive(&disks.0, |path| settings(&context.host, path, &flags))
}

fn for_each_drive(names: &[String], describe: impl Fn(&str) -> CallResult<Map>) -> CallResult<Map> {
    if names.is_empty() {
        return Err(CallError::arguments("the argument 'disks' is required"));
    }
    names.iter().map(|name| device_path(name)).map(|path| Ok((path.clone(), describe(&path)?))).collect()
}

/// No drive has every setting, so `hdparm` counts as failed only if it has told none.
fn settings(view: &View, path: &str, flags: &str) -> CallResult<Map> {
    let output = view.query(&Command::tool("hdparm").arg(format!("-{flags}")).arg(path))?;
    let found: Map = output.stdout.lines().filter_map(setting).collect();
    if found.is_empty() {
        output.checked()?;
    }
    Ok(found)
}

/// Reads lines such as `readahead = 256 (on)`, `drive state is: active/idle` and `geometry = 1/2/3, sectors = 6`.
fn setting(line: &str) -> Option<(String, Value)> {
    let (key, text) = line.split_once(':').or_else(|| line.split_once('='))?;
    let key = key.trim().trim_end_matches(" is").to_lowercase().replace(' ', "_");
    let text = text.trim();
    if let Some((number, remark)) = text.split_once(" (")
        && let Ok(number) = number.parse::<i64>()
    {
        return Some((key, vec![Value::from(number), remark.trim_end_matches(')').into()].into()));
    }
    let mut parts = Vec::new();
    let mut named = Map::new();
    for part in text.split(['/', ',']).map(str::trim).filter(|part| !part.is_empty()) {
        match part.split_once('=') {
            Some((_, "")) => {}
            Some((name, value)) => drop(named.insert(name.trim(), value.trim())),
            None => parts.push(number_or_text(part)),
        }
    }
    parts.extend((!named.is_empty()).then(|| named.into()));
    Some((key, if parts.len() > 1 { parts.into() } else { parts.pop()? }))
}

fn hpa(context: &Context, args: Hpa) -> CallResult<Map> {
    for_each_drive(&args.disks.0, |path| {
        let found = settings(&context.host, path, "N")?;
        let Some([Value::Int(visible), Value::Int(total), status]) = found.get("max_sectors").and_then(Value::as_list)
        else {
            return fail(format!("{path} does not tell its number of sectors"));
        };
        Ok(if visible == total || status.to_string().contains("disabled") {
            map! { "total" => *total }
        } else {
            map! { "total" => *total, "visible" => *visible, "hidden" => total.saturating_sub(*visible) }
        })
    })
}

fn smart_attributes(context: &Context, args: SmartAttributes) -> CallResult<Map> {
    let path = device_path(&args.dev);
    let output = context.host.query(&Command::tool("smartctl").args(["--attributes", &path]).merge_stderr(true))?;
    let mut lines = output.stdout.lines().skip_while(|line| !line.starts_with("ID#"));
    let Some(heading) = lines.next().filter(|_| output.code & SMARTCTL_FAILURES == 0).map(str::to_lowercase) else {
        let last_words = output.stdout.trim_end().lines().last().unwrap_or_default();
        return fail(format!("smartctl shows no table of attributes for {path}: {last_words}"));
    };
    let columns: Vec<_> = heading.split_whitespace().skip(1).collect();
    let is_wanted = |column: &str| args.values.0.is_empty() || args.values.0.iter().any(|wanted| wanted == column);
    let rows = lines.map_while(|line| attribute(line, columns.len()));
    let rows = rows.filter(|(id, _)| args.attributes.0.is_empty() || args.attributes.0.contains(id));
    let describe = |cells: Vec<Value>| -> Map {
        columns.iter().copied().zip(cells).filter(|(column, _)| is_wanted(column)).collect()
    };
    Ok(rows.map(|(id, cells)| (id, describe(cells))).collect())
}

/// A row's number and cells. The last cell may hold spaces.
fn attribute(line: &str, columns: usize) -> Option<(i64, Vec<Value>)> {
    let mut words = line.split_whitespace();
    let id = words.next()?.parse().ok()?;
    let mut cells: Vec<_> = words.by_ref().take(columns.checked_sub(1)?).map(number_or_text).collect();
    let rest: Vec<_> = words.collect();
    let numbers: Option<Vec<i64>> = rest.iter().map(|word| word.parse().ok()).collect();
    cells
        .push(numbers.filter(|numbers| numbers.len() > 1).map_or_else(|| number_or_text(&rest.join(" ")), Value::from));
    Some((id, cells))
}
