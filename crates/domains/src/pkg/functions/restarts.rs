//! `pkg.services_need_restart`, which reads `/proc` and so needs neither `checkrestart` nor a plugin of dnf.

use std::collections::BTreeSet;

use natron_engine::Context;
use natron_model::{CallError, CallResult, arguments};

use crate::ps::Process;
use crate::support::procfs;

/// Where packages put programs and libraries. Code from elsewhere, such as a compiler's in `/tmp`, is often deleted.
const PACKAGE_FOLDERS: [&str; 5] = ["/usr/", "/lib", "/bin/", "/sbin/", "/opt/"];

arguments! {
    /// Lists the services that still run a program or library which has been replaced or removed. It needs systemd
    /// and root.
    #[nature(read_only, varies)]
    pub struct ServicesNeedRestart for "pkg.services_need_restart" {}
}

pub fn services_need_restart(context: &Context, _: ServicesNeedRestart) -> CallResult<Vec<String>> {
    let view = &context.host;
    if !view.is_dir("/run/systemd/system") {
        return Err(CallError::failed("pkg.services_need_restart needs systemd, which has not booted this machine"));
    }
    if !nix::unistd::geteuid().is_root() {
        return Err(CallError::failed("pkg.services_need_restart needs root, to look into other users' processes"));
    }
    // In a container, the paths of all control groups may begin with the container's own.
    let groups_of_init = procfs::read(view, "/proc/1/cgroup")?;
    let top = control_group(&groups_of_init).unwrap_or_default().trim_end_matches("/init.scope");
    let mut services = BTreeSet::new();
    for process in Process::all(view)? {
        if let Some(groups) = process.file("cgroup")
            && let Some(service) = service_of(&groups, top)
            && !services.contains(service)
            && process.file("maps").is_some_and(|maps| maps.lines().any(is_outdated_code))
        {
            services.insert(service.to_owned());
        }
    }
    Ok(services.into_iter().collect())
}

/// A process's place in systemd's tree, with either version of control groups.
fn control_group(groups: &str) -> Option<&str> {
    let path_after = |marker: &str| groups.lines().find_map(|line| line.split_once(marker)).map(|(_, path)| path);
    path_after(":name=systemd:").or_else(|| path_after("0::"))
}

/// The system's service that a process belongs to, without `.service`.
fn service_of<'t>(groups: &'t str, top: &str) -> Option<&'t str> {
    let path = control_group(groups)?.strip_prefix(top).filter(|path| !path.starts_with("/user.slice/"))?;
    path.split('/').find(|part| !part.is_empty() && !part.ends_with(".slice"))?.strip_suffix(".service")
}

/// Judges a line of `maps`.
fn is_outdated_code(line: &str) -> bool {
    let is_code = line.split(' ').nth(1).is_some_and(|permissions| permissions.contains('x'));
    let path = line.find('/').and_then(|start| line.get(start..)).unwrap_or_default();
    is_code && path.ends_with(" (deleted)") && PACKAGE_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use natron_model::{Call, Functions};
    use natron_testhost::{Image, on_test_host};

    use super::*;
    use crate::testing::{TestMinion, sh};

    #[test]
    fn only_replaced_code_of_a_system_service_counts() {
        assert!(is_outdated_code("7f-8f r-xp 0001 fe:00 12   /usr/lib/libssl.so.3 (deleted)"));
        assert!(!is_outdated_code("7f-8f r-xp 0001 fe:00 12   /usr/lib/libssl.so.3"));
        assert!(!is_outdated_code("7f-8f r--p 0001 fe:00 12   /usr/lib/locale/locale-archive (deleted)"));
        assert!(!is_outdated_code("7f-8f rwxp 0001 00:01 12   /memfd:jit (deleted)"));
        assert_eq!(service_of("0::/system.slice/system-getty.slice/getty@tty1.service\n", ""), Some("getty@tty1"));
        assert_eq!(service_of("1:name=systemd:/box/system.slice/cron.service/a\n0::/\n", "/box"), Some("cron"));
        assert_eq!(service_of("0::/user.slice/user-0.slice/user@0.service/init.scope\n", ""), None);
        assert_eq!(service_of("0::/system.slice/docker-1.scope/system.slice/cron.service\n", ""), None);
    }

    #[test]
    #[ignore = "needs root and the test host images; see .ci/build-test-host"]
    fn a_service_needs_a_restart_once_its_program_is_replaced() {
        on_test_host(Image::Debian12, || {
            let is_listed = || {
                let listed = TestMinion::default().call(&Call::new("pkg.services_need_restart")).unwrap().value;
                listed.as_list().unwrap().contains(&"napper".into())
            };
            sh("cp /bin/sleep /usr/bin/napper && systemd-run --service-type=exec --unit=napper /usr/bin/napper 800");
            assert!(!is_listed());
            sh("cp /bin/sleep /usr/bin/napper.new && mv /usr/bin/napper.new /usr/bin/napper");
            assert!(is_listed());
            sh("systemctl restart napper");
            assert!(!is_listed());
        });
    }
}
