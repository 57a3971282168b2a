//! The `status` functions for the kernel's counters.

use natron_engine::Context;
use natron_model::{Registry, arguments};
use natron_value::{Map, Value, map};

use crate::support::procfs::{self, Counters};

const CPU_COLUMNS: &str = "user nice system idle iowait irq softirq steal";
const DISK_COLUMNS: &str = "major minor reads_issued reads_merged sectors_read ms_spent_reading writes_completed \
                            writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io \
                            weighted_ms_spent_in_io";
const INTERFACE_COLUMNS: &str = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
                                 tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(|context, Cpustats {}| Ok(cpustats(&procfs::read(&context.host, "/proc/stat")?)));
    registry.add(|context, Diskstats {}| Ok(diskstats(&procfs::read(&context.host, "/proc/diskstats")?)));
    registry.add(|context, Vmstats {}| Ok(vmstats(&procfs::read(&context.host, "/proc/vmstat")?)));
    registry.add(|context, Netdev {}| Ok(netdev(&procfs::read(&context.host, "/proc/net/dev")?)));
    registry.add(|context, Netstats {}| Ok(netstats(&procfs::read(&context.host, "/proc/net/netstat")?)));
}

arguments! {
    /// Returns the kernel's counters of processor time, interrupts and processes.
    #[nature(read_only, varies)]
    struct Cpustats for "status.cpustats" {}

    /// Returns the reads and writes of each disk and partition.
    #[nature(read_only, varies)]
    struct Diskstats for "status.diskstats" {}

    /// Returns the kernel's counters of virtual memory.
    #[nature(read_only, varies)]
    struct Vmstats for "status.vmstats" {}

    /// Returns the traffic of each interface.
    #[nature(read_only, varies)]
    struct Netdev for "status.netdev" {}

    /// Returns the kernel's extended counters of TCP and IP.
    #[nature(read_only, varies)]
    struct Netstats for "status.netstats" {}
}

fn named(row: &Counters, columns: &str) -> Map {
    columns.split_whitespace().zip(row.figures.iter().copied()).collect()
}

/// Each row by its name, which it also holds under `name_key`.
fn table(rows: &[Counters], name_key: &str, columns: &str) -> Map {
    let describe = |row: &Counters| {
        let mut described = map! { name_key => &row.name };
        described.update(&named(row, columns));
        described
    };
    rows.iter().map(|row| (&row.name, describe(row))).collect()
}

fn cpustats(text: &str) -> Map {
    let describe = |row: &Counters| -> Value {
        let parts = || row.figures.iter().skip(1).copied().collect::<Value>();
        match row.name.as_str() {
            "cpu" => named(row, CPU_COLUMNS).into(),
            "intr" => map! { "total" => row.column(0), "irqs" => parts() }.into(),
            "softirq" => map! { "total" => row.column(0), "softirqs" => parts() }.into(),
            _ => row.column(0).into(),
        }
    };
    procfs::counters(text).iter().map(|row| (&row.name, describe(row))).collect()
}

fn diskstats(text: &str) -> Map {
    table(&procfs::disk_counters(text), "device", DISK_COLUMNS)
}

fn vmstats(text: &str) -> Map {
    procfs::counters(text).iter().map(|row| (&row.name, row.column(0))).collect()
}

fn netdev(text: &str) -> Map {
    table(&procfs::counters(text), "iface", INTERFACE_COLUMNS)
}

/// Each group has a line of names, and then one of figures.
fn netstats(text: &str) -> Map {
    let group = |(names, figures): (&str, &str)| {
        let row = procfs::counters(figures).pop()?;
        Some((row.name.clone(), named(&row, names.split_once(':')?.1)))
    };
    text.lines().step_by(2).zip(text.lines().skip(1).step_by(2)).filter_map(group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(data: &Map, path: &str) -> String {
        data.lookup(path, ":").unwrap().to_string()
    }

    #[test]
    fn counters_get_salts_names() {
        let cpu = cpustats("cpu  1 2 3 4 5 6 7 8 9 10\ncpu0 11 2\nintr 9 4 5\nctxt 77\n");
        assert_eq!(["cpu:steal", "cpu0", "intr:irqs", "ctxt"].map(|path| at(&cpu, path)), ["8", "11", "[4, 5]", "77"]);
        let disks = diskstats(" 8 1 sda1 1 2 3 4 5 6 7 8 9 10 11 12 13\n");
        let paths = ["sda1:device", "sda1:minor", "sda1:sectors_written", "sda1:weighted_ms_spent_in_io"];
        assert_eq!(paths.map(|path| at(&disks, path)), ["sda1", "1", "7", "11"]);
        let traffic = netdev(" face |bytes\n  eth0:1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
        assert_eq!(
            ["eth0:rx_bytes", "eth0:tx_bytes", "eth0:tx_colls"].map(|path| at(&traffic, path)),
            ["1", "9", "14"]
        );
        let groups = netstats("TcpExt: A B\nTcpExt: 1 2\nIpExt: C\nIpExt: 3\n");
        assert_eq!(groups, map! { "TcpExt" => map! { "A" => 1, "B" => 2 }, "IpExt" => map! { "C" => 3 } });
    }
}
