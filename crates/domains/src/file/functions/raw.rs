//! The `file` functions that work on a file's bytes by their position.

use std::io::{Read, Seek, SeekFrom};

use natron_engine::Context;
use natron_host::AtPath;
use natron_host::fs::LARGEST_READ;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::Value;

use super::path_of;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(seek_read).add(seek_write);
    registry.add(|context, args: Truncate| Ok(context.host.truncate(path_of(context, &args.path), args.length)?));
}

arguments! {
    /// A part of a file, as bytes.
    #[nature(read_only, returns_file_text)]
    struct SeekRead for "file.seek_read" {
        /// The path.
        path: String,
        /// How many bytes to read at most.
        size: u64,
        /// Where to start.
        offset: u64,
    }

    /// Overwrites a part of a file, and gives the number of bytes.
    struct SeekWrite for "file.seek_write" {
        /// The path.
        path: String,
        /// Text or bytes.
        data: Value,
        /// Where to start.
        offset: u64,
    }

    /// Cuts a file to a length, or fills it up with zeros.
    struct Truncate for "file.truncate" {
        /// The path.
        path: String,
        /// The length in bytes.
        length: u64,
    }
}

fn seek_read(context: &Context, args: SeekRead) -> CallResult<Value> {
    if args.size > LARGEST_READ {
        return Err(CallError::argument("size", format!("The size is past the limit of {} MiB", LARGEST_READ >> 20)));
    }
    let path = path_of(context, &args.path);
    let mut file = context.host.open(&path)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(args.offset)).at(&path)?;
    file.take(args.size).read_to_end(&mut bytes).at(&path)?;
    Ok(Value::Bytes(bytes))
}

fn seek_write(context: &Context, args: SeekWrite) -> CallResult<usize> {
    let bytes = match args.data {
        Value::Bytes(bytes) => bytes,
        other => other.to_string().into_bytes(),
    };
    context.host.write_at(path_of(context, &args.path), args.offset, &bytes)?;
    Ok(bytes.len())
}
