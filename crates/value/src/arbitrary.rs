//! Random data for property tests.

use fastrand::Rng;

use crate::{Map, Value};

/// Text made of pieces that mean something to YAML.
pub fn text(rng: &mut Rng, most_pieces: usize) -> String {
    const PIECES: &str = "a¦yes¦null¦~¦0¦07¦9¦0x¦.¦e+1¦_¦:¦: ¦-¦- ¦ ¦  ¦\n¦\n  ¦\r\n¦\t¦#¦'¦\"¦\\¦[¦]¦{¦}¦,¦? ¦&a ¦*a¦!¦!!int ¦\
                          |¦>¦%¦<<¦=¦---¦2024-01-02¦é¦😀¦\u{85}¦\u{feff}¦\x1b";
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    (0..rng.usize(..=most_pieces)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 8 } else { 16 }) {
        0 => Value::from(rng.bool().then(|| rng.bool())),
        1 => Value::Int(rng.i64(..) >> rng.u8(..64)),
        2 => Value::Float(f64::from(rng.i8(..)) * 10f64.powi(rng.i32(-30..30))),
        3 => Value::Bytes((0..rng.usize(..80)).map(|_| rng.u8(..)).collect()),
        4..8 => text(rng, 4).into(),
        8..12 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1).into(),
    }
}

/// Half of the keys come from a small set, so that two mappings overlap.
pub fn map(rng: &mut Rng, depth: usize) -> Map {
    let key = |rng: &mut Rng| if rng.bool() { Value::from(rng.char('a'..='c').to_string()) } else { value(rng, 0) };
    (0..rng.usize(..6)).map(|_| (key(rng), value(rng, depth))).collect()
}
