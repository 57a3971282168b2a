//! Running a unit test itself on a throwaway host.

use std::path::Path;

use crate::{Image, TestHost};

const MARK: &str = "NATRON_IS_TEST_HOST";

/// Boots a host, starts the calling test again on it, and runs `body` only there.
pub fn on_test_host(image: Image, body: impl FnOnce()) {
    if std::env::var_os(MARK).is_some() {
        assert!(Path::new("/run/host/container-manager").exists(), "{MARK} is set outside a test host");
        return body();
    }
    let program = std::env::current_exe().unwrap();
    let host = TestHost::boot_with(image, program.parent().unwrap());
    let program = program.file_name().unwrap().to_str().unwrap();
    let thread = std::thread::current();
    let test = thread.name().expect("the test harness names each thread after its test");
    let printed = host.sh(&format!("{MARK}=1 {program} --exact --include-ignored {test}"));
    assert!(printed.contains("1 passed"), "{test} did not run on the host:\n{printed}");
}
