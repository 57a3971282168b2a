//! rpm's names for architectures, as its `rpmrc` and dnf list them.

/// The architectures of one family are builds of the same package, of which a host holds one.
const FAMILIES: [&str; 29] = [
    "noarch",
    "x86_64 x86_64_v2 x86_64_v3 x86_64_v4 amd64 em64t ia32e",
    "i386 i486 i586 i686 athlon geode pentium3 pentium4",
    "aarch64",
    "armv3l armv4l armv4tl armv5tl armv5tel armv5tejl armv6l armv6hl armv7l armv7hl armv7hnl armv8l armv8hl",
    "armv4b",
    "ppc ppc32dy4 ppc8260 ppc8560 ppciseries ppcpseries rs6000",
    "ppc64 ppc64iseries ppc64p7 ppc64pseries",
    "ppc64le",
    "s390 i370",
    "s390x",
    "riscv riscv64",
    "riscv32",
    "riscv128",
    "loongarch64",
    "mips mipsr6",
    "mipsel mipsr6el",
    "mips64 mips64r6",
    "mips64el mips64r6el",
    "sparc sparcv8 sparcv9 sparcv9v sun4 sun4c sun4d sun4m",
    "sparc64 sparc64v sun4u",
    "alpha alphaev4 alphaev45 alphaev5 alphaev56 alphaev6 alphaev67 alphaev68 alphaev7 alphapca56",
    "ia64",
    "e2k e2k1cp e2k2c3 e2k8c e2k8c2 e2k16c e2kv4 e2kv5 e2kv6",
    // Plain `sh` is left out, since it ends the names of packages such as `acme.sh`.
    "sh3",
    "sh4 sh4a",
    "m68k",
    "m68kmint",
    "xtensa",
];

fn family(architecture: &str) -> Option<usize> {
    FAMILIES.iter().position(|names| names.split(' ').any(|name| name == architecture))
}

pub(super) fn is_architecture(word: &str) -> bool {
    family(word).is_some()
}

/// Whether a package of this architecture is one of the machine's own, and so goes by its bare name.
pub(super) fn is_native(architecture: &str, machine: &str) -> bool {
    let is_related = || family(architecture).is_some_and(|found| Some(found) == family(machine));
    architecture == "noarch" || architecture == machine || is_related()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_of_the_machines_architecture_are_native() {
        for (package, machine, native) in [
            ("x86_64_v2", "x86_64", true),
            ("x86_64", "x86_64_v3", true),
            ("i686", "x86_64", false),
            ("i386", "i686", true),
            ("armv7hl", "armv7l", true),
            ("armv7hl", "aarch64", false),
            ("ppc64p7", "ppc64", true),
            ("s390", "s390x", false),
            ("11", "newarch", false),
            ("newarch", "newarch", true),
        ] {
            assert_eq!(is_native(package, machine), native, "{package} on {machine}");
        }
    }
}
