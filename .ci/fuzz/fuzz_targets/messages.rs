#![no_main]

use natron_bus::minion::{FromMaster, FromMinion};
use natron_bus::{decode, encode};

/// Whatever is accepted can be passed on.
macro_rules! check {
    ($type:ty, $bytes:expr) => {
        if let Ok(message) = decode::<$type>($bytes) {
            decode::<$type>(&encode(&message).unwrap()).unwrap();
        }
    };
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check!(FromMinion, bytes);
    check!(FromMaster, bytes);
    // As the grains of a report, so that the decoder of values is reached at once.
    check!(FromMinion, &[b"\x81\xa6Report\x82\xa4opts\x80\xa6grains\x81\xa1a", bytes].concat());
});
