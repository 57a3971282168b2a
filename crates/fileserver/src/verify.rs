//! Hashing content while it streams.

use std::io::{self, Read};

use natron_model::ContentHash;
use ring::digest::{Context, SHA256};

pub struct Hashing<R> {
    inner: R,
    context: Context,
}

impl<R: Read> Hashing<R> {
    pub fn new(inner: R) -> Hashing<R> {
        Hashing { inner, context: Context::new(&SHA256) }
    }

    pub fn hash(&self) -> ContentHash {
        self.context.clone().finish().into()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.context.update(&buffer[..count]);
        Ok(count)
    }
}

/// Fails at the end of the content, unless it had the expected hash.
pub(crate) struct Verified<R> {
    content: Hashing<R>,
    expected: ContentHash,
}

impl<R: Read> Verified<R> {
    pub fn new(inner: R, expected: ContentHash) -> Verified<R> {
        Verified { content: Hashing::new(inner), expected }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.content.hash() != self.expected {
            return Err(io::Error::other("the source file was edited while the job ran; run the job again"));
        }
        Ok(count)
    }
}
