//! `virtual` and `virtual_subtype`.

use natron_value::{Map, map};

use super::Root;

/// The two grains.
type Kind = (&'static str, Option<&'static str>);

/// Words in the firmware's vendor and product names. The first that is found counts.
const FIRMWARE: [(&str, Kind); 13] = [
    ("VirtualBox", ("VirtualBox", None)),
    ("VMware", ("VMware", None)),
    ("Amazon EC2", ("Nitro", Some("Amazon EC2"))),
    ("Google Compute Engine", ("gce", None)),
    ("Microsoft Corporation Virtual Machine", ("VirtualPC", None)),
    ("Parallels", ("Parallels", None)),
    ("BHYVE", ("bhyve", None)),
    ("RHEV Hypervisor", ("kvm", Some("rhev"))),
    ("oVirt", ("kvm", Some("ovirt"))),
    ("Nutanix AHV", ("kvm", Some("Nutanix AHV"))),
    ("HVM domU", ("xen", Some("Xen HVM DomU"))),
    ("KVM", ("kvm", None)),
    ("QEMU", ("kvm", None)),
];

/// What hypervisors call themselves to the processor's `cpuid`.
const SIGNATURES: [(&str, &str); 6] = [
    ("KVM", "kvm"),
    ("TCG", "qemu"),
    ("VMware", "VMware"),
    ("Microsoft", "VirtualPC"),
    ("Xen", "xen"),
    ("bhyve", "bhyve"),
];

pub(super) fn grains(root: Root, signature: Option<&str>) -> Map {
    let (kind, subtype) = container(root).or_else(|| machine(root, signature)).unwrap_or(("physical", None));
    let mut grains = map! { "virtual" => kind };
    if let Some(subtype) = subtype {
        grains.insert("virtual_subtype", subtype);
    }
    grains
}

fn container(root: Root) -> Option<Kind> {
    let declared = root.read("/run/systemd/container").or_else(|| {
        root.text("/proc/1/environ").split('\0').find_map(|pair| pair.strip_prefix("container=")).map(str::to_owned)
    });
    let declared = declared.unwrap_or_default();
    let cgroups = root.text("/proc/1/cgroup");
    Some(if declared == "systemd-nspawn" {
        ("systemd-nspawn", None)
    } else if declared.starts_with("lxc") || cgroups.contains(":/lxc/") {
        ("container", Some("LXC"))
    } else if declared == "podman" || root.has("/run/.containerenv") {
        ("container", Some("Podman"))
    } else if declared == "docker" || root.has("/.dockerenv") || cgroups.contains("/docker") {
        ("container", Some("Docker"))
    } else if root.has("/proc/vz") {
        (if root.has("/proc/vz/version") { "openvzhn" } else { "openvzve" }, None)
    } else {
        return None;
    })
}

fn machine(root: Root, signature: Option<&str>) -> Option<Kind> {
    let firmware = ["sys_vendor", "product_name"].map(|file| root.text(&format!("/sys/class/dmi/id/{file}"))).join(" ");
    let by_firmware = FIRMWARE.iter().find(|(mark, _)| firmware.contains(mark)).map(|(_, kind)| *kind);
    let by_xen = || {
        let is_control_domain = root.read("/proc/xen/capabilities")?.contains("control_d");
        Some(("xen", Some(if is_control_domain { "Xen Dom0" } else { "Xen PV DomU" })))
    };
    let by_signature = || {
        let signature = signature?;
        let known = SIGNATURES.iter().find(|(mark, _)| signature.contains(mark));
        Some((known.map_or("virtual", |(_, kind)| kind), None))
    };
    by_firmware.or_else(by_xen).or_else(by_signature)
}

#[cfg(target_arch = "x86_64")]
pub(super) fn hypervisor_signature() -> Option<String> {
    use std::arch::x86_64::__cpuid;
    const HYPERVISOR_PRESENT: u32 = 1 << 31;
    const HYPERVISOR_LEAF: u32 = 0x4000_0000;
    let leaf = (__cpuid(1).ecx & HYPERVISOR_PRESENT != 0).then(|| __cpuid(HYPERVISOR_LEAF))?;
    Some(String::from_utf8_lossy([leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).as_flattened()).into_owned())
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn hypervisor_signature() -> Option<String> {
    None
}

#[cfg(test)]
mod tests {
    use super::super::tests::{sample, show};
    use super::*;

    #[test]
    fn a_container_outranks_firmware_which_outranks_the_processor() {
        let kind = |files, signature| show(&sample(files, |root| grains(root, signature)), "virtual virtual_subtype");
        let files = [("/sys/class/dmi/id/sys_vendor", "Amazon EC2\n"), ("/proc/1/environ", "A=1\0container=lxc\0")];
        assert_eq!(kind(&files, Some("KVMKVMKVM")), "container|LXC");
        assert_eq!(kind(&files[..1], Some("KVMKVMKVM")), "Nitro|Amazon EC2");
        assert_eq!(kind(&[], Some("KVMKVMKVM")), "kvm|-");
        assert_eq!(kind(&[], None), "physical|-");
    }
}
