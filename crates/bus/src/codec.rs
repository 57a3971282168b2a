//! MessagePack, with bounds on what a message can cost.

use rmp::Marker;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::BusError;

/// The largest encoded message.
pub const MAX_MESSAGE: usize = 64 << 20;

/// One byte on the wire can become a hundred in memory, so the number of values is bounded too.
const MAX_VALUES: usize = 4_000_000;

/// Fields go by name, so that a later release can add optional ones.
pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, BusError> {
    let bytes = rmp_serde::to_vec_named(message).map_err(|error| BusError::Malformed(error.to_string()))?;
    check_size(&bytes)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BusError> {
    check_size(bytes)?;
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    // Values bound their own depth. This also covers unknown fields, which are skipped.
    deserializer.set_max_depth(natron_value::MAX_DEPTH + 64);
    T::deserialize(&mut deserializer).map_err(|error| BusError::Malformed(error.to_string()))
}

fn check_size(bytes: &[u8]) -> Result<(), BusError> {
    if bytes.len() > MAX_MESSAGE {
        return Err(BusError::TooLarge(MAX_MESSAGE));
    }
    // Every value takes at least a byte, so most messages need no counting.
    if bytes.len() > MAX_VALUES
        && std::iter::successors(Some(bytes), |rest| after_marker(rest)).nth(MAX_VALUES).is_some()
    {
        return Err(BusError::Malformed(format!("it holds more than the limit of {MAX_VALUES} values")));
    }
    Ok(())
}

/// What follows the first scalar, or the header of the first collection.
fn after_marker(bytes: &[u8]) -> Option<&[u8]> {
    let (&marker, rest) = bytes.split_first()?;
    let sized =
        |width: usize| Some(width + rest.get(..width)?.iter().fold(0, |size, &byte| size << 8 | usize::from(byte)));
    let skip = match Marker::from_u8(marker) {
        Marker::FixStr(length) => usize::from(length),
        Marker::Str8 | Marker::Bin8 => sized(1)?,
        Marker::Str16 | Marker::Bin16 => sized(2)?,
        Marker::Str32 | Marker::Bin32 => sized(4)?,
        Marker::Ext8 => sized(1)? + 1,
        Marker::Ext16 => sized(2)? + 1,
        Marker::Ext32 => sized(4)? + 1,
        Marker::U8 | Marker::I8 => 1,
        Marker::U16 | Marker::I16 | Marker::Array16 | Marker::Map16 | Marker::FixExt1 => 2,
        Marker::FixExt2 => 3,
        Marker::U32 | Marker::I32 | Marker::F32 | Marker::Array32 | Marker::Map32 => 4,
        Marker::FixExt4 => 5,
        Marker::U64 | Marker::I64 | Marker::F64 => 8,
        Marker::FixExt8 => 9,
        Marker::FixExt16 => 17,
        _ => 0,
    };
    rest.get(skip..)
}
