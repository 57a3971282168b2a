//! `status.*`.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use natron_engine::Context;
use natron_model::{Call, CallError, CallResult, Registry, Rest, arguments, glob};
use natron_value::{Map, Value, map};

use crate::support::procfs::read;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(uptime).add(time).add(loadavg).add(meminfo).add(cpuinfo).add(nproc).add(version).add(diskusage);
    registry.add(custom);
}

arguments! {
    /// Returns when the machine started, and how long ago that is.
    #[nature(read_only, varies)]
    struct Uptime for "status.uptime" {}

    /// Returns the local time.
    #[nature(read_only, varies)]
    struct Time for "status.time" {
        /// A `strftime` format.
        format: String = "%A, %d. %B %Y %I:%M%p",
    }

    /// Returns chosen figures of other `status` functions. A setting such as `status.meminfo.custom: [MemFree]` names
    /// them, and one that its function lacks is `UNKNOWN`.
    #[nature(read_only, varies)]
    struct Custom for "status.custom" {}

    /// Returns the load averages.
    #[nature(read_only, varies)]
    struct Loadavg for "status.loadavg" {}

    /// Returns the kernel's memory figures.
    #[nature(read_only, varies)]
    struct Meminfo for "status.meminfo" {}

    /// Returns the kernel's description of a processor.
    #[nature(read_only)]
    struct Cpuinfo for "status.cpuinfo" {}

    /// Returns the number of processors.
    #[nature(read_only)]
    struct Nproc for "status.nproc" {}

    /// Returns the kernel's version line.
    #[nature(read_only)]
    struct Version for "status.version" {}

    /// Returns the total and available bytes of file systems.
    #[nature(read_only)]
    struct Diskusage for "status.diskusage" {
        /// Paths, or globs of file system types. By default every file system.
        args: Rest<String>,
    }
}

/// The lines of the form `key: value`.
fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim(), value.trim()))
}

fn uptime(context: &Context, _: Uptime) -> CallResult<Map> {
    let text = read(&context.host, "/proc/uptime")?;
    let seconds: i64 = text.split('.').next().unwrap_or_default().parse()?;
    let since = Timestamp::now().checked_sub(SignedDuration::from_secs(seconds))?;
    let mut uptime = map! {
        "seconds" => seconds,
        "since_iso" => since.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
        "since_t" => since.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    if let Ok(sessions) = context.host.query_tool("who", &["-s"]) {
        uptime.insert("users", sessions.lines().count());
    }
    Ok(uptime)
}

fn time(_: &Context, args: Time) -> CallResult<String> {
    // To Python `%f` is always six digits.
    let parts: Vec<_> = args.format.split("%%").map(|part| part.replace("%f", "%6f")).collect();
    jiff::fmt::strtime::format(parts.join("%%"), &ZonedDateTime::now())
        .map_err(|error| CallError::arguments(format!("status.time: the format '{}': {error}", args.format)))
}

fn custom(context: &Context, _: Custom) -> CallResult<Map> {
    let minion = context.minion_view();
    let settings = minion.query(&Call::new("config.dot_vals").arg("status"))?;
    let mut chosen = Map::new();
    for (setting, names) in settings.as_map().into_iter().flatten() {
        let function = setting.as_str().and_then(|setting| setting.rsplit_once('.')).map(|(function, _)| function);
        let Some(function) = function.filter(|function| !matches!(*function, "status" | "status.custom")) else {
            continue;
        };
        let figures = minion.query(&Call::new(function))?;
        for name in names.one_or_many().iter().map(Value::to_string) {
            chosen.insert(&name, figures.get(name.as_str()).cloned().unwrap_or_else(|| "UNKNOWN".into()));
        }
    }
    Ok(chosen)
}

fn loadavg(context: &Context, _: Loadavg) -> CallResult<Map> {
    let text = read(&context.host, "/proc/loadavg")?;
    let averages = ["1-min", "5-min", "15-min"].into_iter().zip(text.split_whitespace());
    averages.map(|(name, load)| Ok((name, load.parse::<f64>()?))).collect()
}

fn meminfo(context: &Context, _: Meminfo) -> CallResult<Map> {
    let figure = |text: &str| ["value", "unit"].into_iter().zip(text.split_whitespace()).collect::<Map>();
    let text = read(&context.host, "/proc/meminfo")?;
    Ok(fields(&text).map(|(key, value)| (key, figure(value))).collect())
}

fn cpuinfo(context: &Context, _: Cpuinfo) -> CallResult<Map> {
    let data = |key, value: &str| if key == "flags" { value.split_whitespace().collect() } else { Value::from(value) };
    let text = read(&context.host, "/proc/cpuinfo")?;
    Ok(fields(&text).map(|(key, value)| (key, data(key, value))).collect())
}

fn nproc(context: &Context, _: Nproc) -> CallResult<Value> {
    Ok(context.minion.grains().get("num_cpus").cloned().unwrap_or(0.into()))
}

fn version(context: &Context, _: Version) -> CallResult<String> {
    Ok(read(&context.host, "/proc/version")?.trim().to_owned())
}

fn diskusage(context: &Context, args: Diskusage) -> CallResult<Map> {
    let (mut paths, types): (Vec<_>, Vec<_>) = args.args.0.iter().cloned().partition(|arg| arg.starts_with('/'));
    for line in read(&context.host, "/proc/mounts")?.lines() {
        let words: Vec<_> = line.split(' ').collect();
        if let [_, path, kind, ..] = words[..]
            && (args.args.0.is_empty() || types.iter().any(|pattern| glob::matches(pattern, kind)))
        {
            paths.push(path.replace("\\040", " "));
        }
    }
    let space = |path: String| {
        let stats = nix::sys::statvfs::statvfs(path.as_str()).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(stats.fragment_size());
        Some((path, map! { "available" => bytes(stats.blocks_available()), "total" => bytes(stats.blocks()) }))
    };
    Ok(paths.into_iter().filter_map(space).collect())
}
