//! Test hosts with Natron's programs.

use std::ops::Deref;
use std::path::Path;

pub use natron_testhost::Image;

/// Makes a test of each function for each image, such as `apt::debian13::every_lock_is_waited_for`.
macro_rules! test_on {
    ($($module:ident: $image:ident),+ => $tests:tt) => {
        $(mod $module {
            crate::host::test_on!($image $tests);
        })+
    };
    ($image:ident [$($test:ident),+ $(,)?]) => {$(
        #[test]
        #[ignore = "needs root and the test host images; see .ci/build-test-host"]
        fn $test() {
            super::$test(crate::host::Image::$image);
        }
    )+};
}
pub(crate) use test_on;

/// Other modules add methods that call Natron on it.
pub struct TestHost(natron_testhost::TestHost);

impl TestHost {
    /// A Debian 12 host.
    pub fn boot() -> TestHost {
        TestHost::boot_image(Image::Debian12)
    }

    pub fn boot_image(image: Image) -> TestHost {
        let programs = Path::new(env!("CARGO_BIN_EXE_natron")).parent().unwrap();
        TestHost(natron_testhost::TestHost::boot_with(image, programs))
    }

    /// A host without Natron, which sees the folder `shared` at `seen_at`.
    pub fn boot_bare(image: Image, name: &str, shared: &Path, seen_at: &str) -> TestHost {
        TestHost(natron_testhost::TestHost::boot_bare(image, name, shared, seen_at))
    }

    /// Tells whether it asked to be started again.
    pub fn wait_for_end(mut self) -> bool {
        self.0.wait_for_end()
    }

    pub fn complete_reboot(&mut self) {
        self.0.complete_reboot();
    }

    pub fn connect(ends: [(&TestHost, &str); 2]) {
        natron_testhost::TestHost::connect(ends.map(|(host, address)| (&host.0, address)));
    }
}

impl Deref for TestHost {
    type Target = natron_testhost::TestHost;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
