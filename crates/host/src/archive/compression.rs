//! The compressions of tar archives. They are undone here, since minimal hosts lack `xz`, `bzip2` and `zstd`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, PipeReader, Read, Seek, Write};
use std::path::Path;

use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

use crate::{AtPath, HostError, HostResult};

const BUFFER_SIZE: usize = 64 << 10;
pub(super) const TAR_BLOCK: u64 = 512;
const LONGEST_MARK: u64 = 6;
/// Where a tar header has the word `ustar`.
const USTAR: std::ops::Range<usize> = 257..262;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Lzma,
    Zstd,
}

impl Compression {
    /// Tells by the content, as tar does, since a download's name may say anything.
    pub fn of(file: &mut File) -> io::Result<Option<Compression>> {
        let start = peek(file, TAR_BLOCK)?;
        // The first member's name may look like the mark of a compression.
        let is_plain = start.get(USTAR).is_some_and(|word| word == b"ustar");
        Ok(Compression::marked_by(&start).filter(|_| !is_plain))
    }

    fn marked_by(start: &[u8]) -> Option<Compression> {
        match start {
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            [b'B', b'Z', b'h', ..] => Some(Compression::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Compression::Xz),
            [0x5d, 0, 0, ..] => Some(Compression::Lzma),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Compression::Zstd),
            _ => None,
        }
    }

    /// Whether data that decompresses without an error is known to be whole. The old lzma format has no check.
    pub fn proves_whole(self) -> bool {
        self != Compression::Lzma
    }

    /// Lets `consume` read the plain content from a pipe. The whole file is checked, however little of it is read.
    pub fn read_through<T>(
        self,
        file: File,
        path: &Path,
        consume: impl FnOnce(PipeReader) -> HostResult<T>,
    ) -> HostResult<T> {
        let (mut reader, writer) = io::pipe().at(path)?;
        let consumers_end = reader.try_clone().at(path)?;
        std::thread::scope(|scope| {
            let decompress = move || self.decompress(file, BufWriter::with_capacity(BUFFER_SIZE, writer));
            let decompressing = std::thread::Builder::new().spawn_scoped(scope, decompress).at(path)?;
            let consumed = consume(consumers_end);
            // Damage shows in a checksum at the end, and explains whatever the consumer made of it.
            let drained = io::copy(&mut reader, &mut io::sink());
            drop(reader);
            let decompressed = decompressing.join().unwrap_or_else(|_| Err(ErrorKind::InvalidData.into()));
            decompressed.and(drained).map_err(|error| self.describe(path, &error))?;
            consumed
        })
    }

    fn describe(self, path: &Path, error: &io::Error) -> HostError {
        let name = format!("{self:?}").to_lowercase();
        HostError::other(format!("{}: its {name} data is damaged or cut short ({error})", path.display()))
    }

    /// Parallel compressors write one stream after another. As with the programs, what follows the last is ignored.
    fn decompress(self, file: File, mut output: impl Write) -> io::Result<()> {
        let mut input = BufReader::with_capacity(BUFFER_SIZE, file);
        let first_start = peek(&mut input, LONGEST_MARK)?;
        loop {
            match self {
                Compression::Gzip => io::copy(&mut flate2::bufread::GzDecoder::new(&mut input), &mut output)?,
                Compression::Bzip2 => io::copy(&mut bzip2::bufread::BzDecoder::new(&mut input), &mut output)?,
                Compression::Xz => io::copy(&mut lzma_rust2::XzReader::new(&mut input, true), &mut output)?,
                Compression::Lzma => {
                    io::copy(&mut lzma_rust2::LzmaReader::new_mem_limit(&mut input, u32::MAX, None)?, &mut output)?
                }
                Compression::Zstd => copy_zstd_frame(&mut input, &mut output)?,
            };
            let next_start = peek(&mut input, LONGEST_MARK)?;
            if Compression::marked_by(&next_start) != Some(self) {
                let is_cut_in_mark = !next_start.is_empty() && first_start.starts_with(&next_start);
                return if is_cut_in_mark { Err(ErrorKind::UnexpectedEof.into()) } else { output.flush() };
            }
        }
    }
}

fn copy_zstd_frame(input: &mut impl BufRead, output: &mut impl Write) -> io::Result<u64> {
    let mut frame = match StreamingDecoder::new(&mut *input) {
        Ok(frame) => frame,
        Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
            let skipped = io::copy(&mut input.take(length.into()), &mut io::sink())?;
            return if skipped == u64::from(length) { Ok(0) } else { Err(ErrorKind::UnexpectedEof.into()) };
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    let copied = io::copy(&mut frame, output)?;
    // The decoder leaves this comparison to its caller.
    match frame.decoder.get_checksum_from_data() {
        Some(stated) if Some(stated) != frame.decoder.get_calculated_checksum() => {
            Err(io::Error::other("the checksum is wrong"))
        }
        _ => Ok(copied),
    }
}

fn peek(input: &mut (impl Read + Seek), count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input.take(count).read_to_end(&mut bytes)?;
    input.seek_relative(-(read as i64))?;
    Ok(bytes)
}
