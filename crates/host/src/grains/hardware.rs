//! Processors, memory, firmware and disks.

use natron_value::{Map, Value, map};

use super::Root;

const DMI_FILES: [(&str, &str); 8] = [
    ("biosversion", "bios_version"),
    ("biosvendor", "bios_vendor"),
    ("biosreleasedate", "bios_date"),
    ("boardname", "board_name"),
    ("productname", "product_name"),
    ("manufacturer", "sys_vendor"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
];

const SECURE_BOOT: &str = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

pub(super) fn grains(root: Root) -> Map {
    let mut grains = processors(&root.text("/proc/cpuinfo"));
    for part in [memory(&root.text("/proc/meminfo")), firmware(root), disks(root)] {
        grains.update(&part);
    }
    grains
}

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim(), value.trim()))
}

fn processors(cpuinfo: &str) -> Map {
    let mut count = 0;
    let mut model = "Unknown";
    let mut flags = "";
    for (key, value) in fields(cpuinfo) {
        match key {
            "processor" => count += 1,
            "# processors" => count = value.parse().unwrap_or(count),
            "vendor_id" | "model name" | "cpu" => model = value,
            "flags" | "Features" => flags = value,
            _ => {}
        }
    }
    map! { "num_cpus" => count, "cpu_model" => model, "cpu_flags" => flags.split_whitespace().collect::<Value>() }
}

fn memory(meminfo: &str) -> Map {
    let megabytes = |wanted| {
        let (_, value) = fields(meminfo).find(|(key, _)| *key == wanted)?;
        Some(value.trim_end_matches(" kB").parse::<u64>().ok()? / 1024)
    };
    map! { "mem_total" => megabytes("MemTotal").unwrap_or(0), "swap_total" => megabytes("SwapTotal").unwrap_or(0) }
}

fn firmware(root: Root) -> Map {
    let mut grains = map! {
        "efi" => root.has("/sys/firmware/efi"),
        "efi-secure-boot" => root.text(SECURE_BOOT).ends_with('\u{1}'),
    };
    // Boards without DMI describe themselves in a device tree.
    for (grain, file) in [("productname", "model"), ("serialnumber", "serial-number")] {
        if let Some(value) = root.read(&format!("/proc/device-tree/{file}")) {
            grains.insert(grain, value);
        }
    }
    for (grain, file) in DMI_FILES {
        if let Some(value) = root.read(&format!("/sys/class/dmi/id/{file}")) {
            grains.insert(grain, if grain == "uuid" { value.to_lowercase() } else { value });
        }
    }
    grains
}

fn disks(root: Root) -> Map {
    let is_virtual = |name: &String| {
        root.path("/sys/block").join(name).read_link().is_ok_and(|target| target.starts_with("../devices/virtual"))
    };
    let real = root.list("/sys/block").into_iter().filter(|name| !is_virtual(name));
    let (ssds, disks): (Vec<_>, Vec<_>) =
        real.partition(|name| root.text(&format!("/sys/block/{name}/queue/rotational")) == "0");
    map! { "disks" => disks, "ssds" => ssds }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{sample, show};
    use super::*;

    #[test]
    fn reads_proc_and_sys() {
        let files = [
            ("/proc/cpuinfo", &*"processor\t: 0\nvendor_id\t: V\nmodel name\t: Fast: 3\nflags\t: a b\n\n".repeat(2)),
            ("/proc/meminfo", "MemTotal:        8141000 kB\nSwapTotal:  2097148 kB\n"),
            ("/sys/class/dmi/id/product_uuid", "AB-12\n"),
            ("/sys/block/nvme0n1/queue/rotational", "0\n"),
        ];
        assert_eq!(
            show(&sample(&files, grains), "num_cpus cpu_model cpu_flags mem_total swap_total uuid biosvendor ssds"),
            "2|Fast: 3|['a', 'b']|7950|2047|ab-12|-|['nvme0n1']"
        );
    }
}
