#![no_main]

use natron_bus::decode_zmtp;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut greeting = [0; 64];
    (greeting[0], greeting[9], greeting[10]) = (0xff, 0x7f, 3);
    greeting[12..16].copy_from_slice(b"NULL");
    let ready = b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER";
    // The same bytes meet each stage of the decoder.
    for stream in [bytes.to_vec(), [&greeting, bytes].concat(), [&greeting[..], ready, bytes].concat()] {
        let Ok(frames) = decode_zmtp(&stream) else { continue };
        assert!(frames.iter().all(|frame| frame.len() <= 64 << 10));
        // A stream that is still arriving gives the first of the same frames.
        assert!(frames.starts_with(&decode_zmtp(&stream[..stream.len() - bytes.len() / 2]).unwrap()));
    }
});
