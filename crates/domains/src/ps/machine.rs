//! The `ps` functions for the whole machine: processors, memory, disks, traffic and logins. The figures are psutil's.

use std::collections::HashMap;
use std::mem::offset_of;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_engine::Context;
use natron_host::{HostError, View};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};
use nix::libc::{USER_PROCESS, utmpx};

use super::process::{self, page_size, seconds};
use crate::support::procfs::{self, Counters};

/// The columns of a processor's line in `/proc/stat`.
const CPU_TIMES: [&str; 10] =
    ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"];

/// The kernel counts in sectors of this size, whatever the disk's own is.
const SECTOR: u64 = 512;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(cpu_percent).add(cpu_times).add(virtual_memory).add(swap_memory).add(boot_time).add(get_users);
    registry.add(disk_partition_usage).add(network_io_counters).add(disk_io_counters);
    registry.add(|context, NumCpus {}| Ok(processors(&context.host, true)?.len()));
    registry.add(|context, TotalPhysicalMemory {}| total_memory(&context.host));
    registry.add(|context, DiskPartitions { all }| partitions(&context.host, all));
    registry.add(|_, DiskUsage { path }| disk_usage(&path));
}

arguments! {
    /// Returns how busy the processors are, in per cent.
    #[nature(read_only, varies)]
    struct CpuPercent for "ps.cpu_percent" {
        /// For how many seconds to measure.
        interval: Duration = 0.1,
        /// Whether to return a list, with each processor's figure.
        per_cpu: bool = false,
    }

    /// Returns the seconds that the processors have spent in each mode.
    #[nature(read_only, varies)]
    struct CpuTimes for "ps.cpu_times" {
        /// Whether to return a list, with each processor's figures.
        per_cpu: bool = false,
    }

    /// Returns the number of processors that are online.
    #[nature(read_only)]
    struct NumCpus for "ps.num_cpus" {}

    /// Returns the size and use of the memory, in bytes.
    #[nature(read_only, varies)]
    struct VirtualMemory for "ps.virtual_memory" {}

    /// Returns the size and use of the swap space, in bytes.
    #[nature(read_only, varies)]
    struct SwapMemory for "ps.swap_memory" {}

    /// Returns the size of the memory, in bytes.
    #[nature(read_only)]
    struct TotalPhysicalMemory for "ps.total_physical_memory" {}

    /// Returns when the machine started, in seconds since 1970.
    #[nature(read_only)]
    struct BootTime for "ps.boot_time" {
        /// A `strftime` format, to get the local time as text.
        time_format: Option<String>,
    }

    /// Lists the mounted file systems.
    #[nature(read_only)]
    struct DiskPartitions for "ps.disk_partitions" {
        /// Whether to include those without a device, such as `proc` and `tmpfs`.
        all: bool = false,
    }

    /// Returns the size and use of the file system that holds a path, in bytes.
    #[nature(read_only, varies)]
    struct DiskUsage for "ps.disk_usage" {
        /// The path.
        path: String,
    }

    /// Lists the mounted file systems, each with its size and use.
    #[nature(read_only, varies)]
    struct DiskPartitionUsage for "ps.disk_partition_usage" {
        /// Whether to include those without a device, such as `proc` and `tmpfs`.
        all: bool = false,
    }

    /// Returns the traffic of all interfaces together.
    #[nature(read_only, varies)]
    struct NetworkIoCounters for "ps.network_io_counters" {
        /// Only that of this one. If there is none such, the answer is `False`.
        interface: Option<String>,
    }

    /// Returns the reads and writes of all disks together.
    #[nature(read_only, varies)]
    struct DiskIoCounters for "ps.disk_io_counters" {
        /// Only those of a disk or partition, such as `sda1`. If there is none such, the answer is `False`.
        device: Option<String>,
    }

    /// Lists the sessions of the users who are logged in.
    #[nature(read_only, varies)]
    struct GetUsers for "ps.get_users" {}
}

/// To one decimal.
fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 1000.0).round() / 10.0 }
}

/// The line of each processor, or the one line with their sums.
fn processors(view: &View, each: bool) -> CallResult<Vec<Counters>> {
    let mut rows = procfs::counters(&procfs::read(view, "/proc/stat")?);
    rows.retain(|row| row.name.strip_prefix("cpu").is_some_and(|number| number.is_empty() != each));
    if rows.is_empty() { Err(CallError::failed("/proc/stat names no processor")) } else { Ok(rows) }
}

fn list_or_first(mut values: impl Iterator<Item = Value>, is_list: bool) -> Value {
    if is_list { values.collect() } else { values.next().into() }
}

fn cpu_percent(context: &Context, CpuPercent { interval, per_cpu }: CpuPercent) -> CallResult<Value> {
    let before = processors(&context.host, per_cpu)?;
    std::thread::sleep(interval);
    let after = processors(&context.host, per_cpu)?;
    Ok(list_or_first(before.iter().zip(&after).map(|(before, after)| busy_share(before, after).into()), per_cpu))
}

fn busy_share(before: &Counters, after: &Counters) -> f64 {
    let spent = |column: usize| after.column(column).saturating_sub(before.column(column));
    // The last two columns, for guests, are also counted in `user` and `nice`.
    let total: u64 = (0..8).map(spent).sum();
    let waiting = spent(3) + spent(4);
    percent(total - waiting, total)
}

fn cpu_times(context: &Context, CpuTimes { per_cpu }: CpuTimes) -> CallResult<Value> {
    let times = |row: Counters| CPU_TIMES.into_iter().zip(row.figures.into_iter().map(seconds)).collect::<Map>().into();
    Ok(list_or_first(processors(&context.host, per_cpu)?.into_iter().map(times), per_cpu))
}

/// The figures of `/proc/meminfo`.
struct Memory(HashMap<String, u64>);

impl Memory {
    fn read(view: &View) -> CallResult<Memory> {
        procfs::figures(view, "/proc/meminfo").map(Memory)
    }

    fn bytes(&self, key: &str) -> u64 {
        self.0.get(key).map_or(0, |kilobytes| kilobytes.saturating_mul(1024))
    }

    fn describe(&self) -> Map {
        let total = self.bytes("MemTotal");
        // In a container the kernel may give the host's figure, or none.
        let stated = Some(self.bytes("MemAvailable")).filter(|available| (1..=total).contains(available));
        let available = stated.unwrap_or(self.bytes("MemFree"));
        let used = total.saturating_sub(available);
        map! {
            "total" => total,
            "available" => available,
            "percent" => percent(used, total),
            "used" => used,
            "free" => self.bytes("MemFree"),
            "active" => self.bytes("Active"),
            "inactive" => self.bytes("Inactive"),
            "buffers" => self.bytes("Buffers"),
            "cached" => self.bytes("Cached").saturating_add(self.bytes("SReclaimable")),
            "shared" => self.bytes("Shmem"),
            "slab" => self.bytes("Slab"),
        }
    }
}

pub fn total_memory(view: &View) -> CallResult<u64> {
    Ok(Memory::read(view)?.bytes("MemTotal"))
}

pub fn memory_percent(view: &View) -> CallResult<f64> {
    Ok(Memory::read(view)?.describe().get("percent").and_then(Value::as_number).unwrap_or_default())
}

fn virtual_memory(context: &Context, _: VirtualMemory) -> CallResult<Map> {
    Ok(Memory::read(&context.host)?.describe())
}

fn swap_memory(context: &Context, _: SwapMemory) -> CallResult<Map> {
    let memory = Memory::read(&context.host)?;
    let [total, free] = ["SwapTotal", "SwapFree"].map(|key| memory.bytes(key));
    let used = total.saturating_sub(free);
    let paging = procfs::figures(&context.host, "/proc/vmstat")?;
    let moved = |key: &str| paging.get(key).map_or(0, |pages| pages.saturating_mul(page_size()));
    Ok(map! {
        "total" => total,
        "used" => used,
        "free" => free,
        "percent" => percent(used, total),
        "sin" => moved("pswpin"),
        "sout" => moved("pswpout"),
    })
}

fn boot_time(context: &Context, args: BootTime) -> CallResult<Value> {
    let booted = process::boot_time(&context.host)?;
    let Some(format) = args.time_format.filter(|format| !format.is_empty()) else { return Ok(booted.into()) };
    let local = Timestamp::from_second(booted.try_into()?)?.to_zoned_datetime(TimeZone::system());
    let text = jiff::fmt::strtime::format(&format, &local);
    Ok(text.map_err(|error| CallError::arguments(format!("ps.boot_time: the format '{format}': {error}")))?.into())
}

pub fn partitions(view: &View, all: bool) -> CallResult<Vec<Map>> {
    Ok(parse_partitions(&procfs::read(view, "/proc/self/mounts")?, &procfs::read(view, "/proc/filesystems")?, all))
}

fn parse_partitions(mounts: &str, file_systems: &str, all: bool) -> Vec<Map> {
    // ZFS is on disks, though it does not tell the kernel so.
    let is_on_disk = |kind: &str| kind == "zfs" || file_systems.lines().any(|line| line.trim() == kind);
    let unescape =
        |field: &str| field.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\");
    let partition = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let [device, path, kind, options, ..] = words[..] else { return None };
        let device = if device == "none" { "" } else { device };
        (all || (!device.is_empty() && is_on_disk(kind))).then(|| {
            map! { "device" => unescape(device), "mountpoint" => unescape(path), "fstype" => kind, "opts" => options }
        })
    };
    mounts.lines().filter_map(partition).collect()
}

pub fn disk_usage(path: &str) -> CallResult<Map> {
    let stats = nix::sys::statvfs::statvfs(path).map_err(|error| HostError::io(path, error))?;
    let bytes = |blocks: u64| blocks.saturating_mul(stats.fragment_size());
    let used = bytes(stats.blocks().saturating_sub(stats.blocks_free()));
    let free = bytes(stats.blocks_available());
    // As in `df`, what is kept back for root does not count towards the share.
    let share = percent(used, used.saturating_add(free));
    Ok(map! { "total" => bytes(stats.blocks()), "used" => used, "free" => free, "percent" => share })
}

fn disk_partition_usage(context: &Context, args: DiskPartitionUsage) -> CallResult<Vec<Map>> {
    let mut found = partitions(&context.host, args.all)?;
    for partition in &mut found {
        let usage = disk_usage(partition.get_str("mountpoint").unwrap_or_default())?;
        partition.update(&usage);
    }
    Ok(found)
}

/// Adds rows up. Each of `columns` is a name, its place, and the size of its unit.
fn sums(rows: &[Counters], columns: &[(&str, usize, u64)]) -> Value {
    let sum = |index: usize| rows.iter().map(|row| row.column(index)).fold(0, u64::saturating_add);
    columns.iter().map(|&(name, index, unit)| (name, sum(index).saturating_mul(unit))).collect::<Map>().into()
}

fn network_io_counters(context: &Context, args: NetworkIoCounters) -> CallResult<Value> {
    const COLUMNS: [(&str, usize, u64); 8] = [
        ("bytes_sent", 8, 1),
        ("bytes_recv", 0, 1),
        ("packets_sent", 9, 1),
        ("packets_recv", 1, 1),
        ("errin", 2, 1),
        ("errout", 10, 1),
        ("dropin", 3, 1),
        ("dropout", 11, 1),
    ];
    let mut rows = procfs::counters(&procfs::read(&context.host, "/proc/net/dev")?);
    let wanted = args.interface.filter(|name| !name.is_empty());
    rows.retain(|row| wanted.as_ref().is_none_or(|name| *name == row.name));
    Ok(if wanted.is_some() && rows.is_empty() { false.into() } else { sums(&rows, &COLUMNS) })
}

fn disk_io_counters(context: &Context, args: DiskIoCounters) -> CallResult<Value> {
    const COLUMNS: [(&str, usize, u64); 9] = [
        ("read_count", 2, 1),
        ("write_count", 6, 1),
        ("read_bytes", 4, SECTOR),
        ("write_bytes", 8, SECTOR),
        ("read_time", 5, 1),
        ("write_time", 9, 1),
        ("read_merged_count", 3, 1),
        ("write_merged_count", 7, 1),
        ("busy_time", 11, 1),
    ];
    let view = &context.host;
    let mut rows = procfs::disk_counters(&procfs::read(view, "/proc/diskstats")?);
    let wanted = args.device.filter(|name| !name.is_empty());
    // A disk's figures include those of its partitions, which are not in `/sys/block`.
    let is_disk = |name: &str| view.exists(format!("/sys/block/{}", name.replace('/', "!")));
    rows.retain(|row| wanted.as_ref().map_or_else(|| is_disk(&row.name), |name| *name == row.name));
    Ok(if wanted.is_some() && rows.is_empty() { false.into() } else { sums(&rows, &COLUMNS) })
}

fn get_users(context: &Context, _: GetUsers) -> CallResult<Vec<Map>> {
    match context.host.read("/var/run/utmp")? {
        Some(records) => Ok(records.chunks_exact(size_of::<utmpx>()).filter_map(session).collect()),
        // Newer systems leave it to logind to know who is there, and `who` asks that.
        None if context.host.query_tool("who", &[])?.trim().is_empty() => Ok(Vec::new()),
        None => Err(CallError::failed("ps.get_users needs /var/run/utmp, which this machine lacks. Try status.w")),
    }
}

/// A record of utmp, if it is that of a login.
fn session(record: &[u8]) -> Option<Map> {
    let number = |offset: usize| Some(u32::from_ne_bytes(*record.get(offset..)?.first_chunk()?));
    let text = |offset: usize, length: usize| {
        let field = record.get(offset..offset + length)?.split(|byte| *byte == 0).next()?;
        Some(String::from_utf8_lossy(field).into_owned())
    };
    if i16::from_ne_bytes(*record.first_chunk()?) != USER_PROCESS {
        return None;
    }
    let host = text(offset_of!(utmpx, ut_host), 256)?;
    let is_own_display = host == ":0" || host == ":0.0";
    Some(map! {
        "name" => text(offset_of!(utmpx, ut_user), 32)?,
        "terminal" => text(offset_of!(utmpx, ut_line), 32).filter(|line| !line.is_empty()),
        "host" => if is_own_display { "localhost" } else { host.as_str() },
        "started" => f64::from(number(offset_of!(utmpx, ut_tv))?),
        "pid" => number(offset_of!(utmpx, ut_pid))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_and_guests_do_not_count_as_busy() {
        let rows = procfs::counters("cpu 100 0 100 100 100 0 0 0 0 0\ncpu 130 0 110 170 110 0 0 0 25 0\n");
        assert_eq!(busy_share(&rows[0], &rows[1]), 33.3);
        assert_eq!(busy_share(&rows[1], &rows[0]), 0.0);
    }

    #[test]
    fn used_memory_is_what_is_not_available() {
        let figures = [("MemTotal", 1000), ("MemFree", 100), ("MemAvailable", 750), ("Cached", 5), ("SReclaimable", 1)];
        let memory = Memory(figures.map(|(key, size)| (key.to_owned(), size)).into()).describe();
        let found = ["used", "percent", "cached"].map(|key| memory.get(key).unwrap().to_string());
        assert_eq!(found, ["256000", "25.0", "6144"]);
    }

    #[test]
    fn partitions_are_the_file_systems_on_disks() {
        let mounts = "proc /proc proc rw 0 0\n/dev/sda1 /my\\040data ext4 ro 0 0\n";
        let list = |all| parse_partitions(mounts, "nodev\tproc\n\text4\n", all);
        let data = map! { "device" => "/dev/sda1", "mountpoint" => "/my data", "fstype" => "ext4", "opts" => "ro" };
        assert_eq!((list(false), list(true).len()), (vec![data], 2));
    }
}
