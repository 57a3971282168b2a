//! Messages inside TLS, cut into pieces so that neither side handles a large one in a single step.

use std::collections::VecDeque;

use crate::BusError;

/// With its header, a piece fills one TLS record.
pub const PIECE_SIZE: usize = (16 << 10) - 3;

const HEARTBEAT: u8 = 0;
const MORE: u8 = 1;
const LAST: u8 = 2;

pub const HEARTBEAT_PIECE: [u8; 3] = [HEARTBEAT, 0, 0];

/// The piece that starts `rest`, and how much of `rest` it holds.
pub fn cut(rest: &[u8]) -> (Vec<u8>, usize) {
    let size = rest.len().min(PIECE_SIZE);
    let kind = if size == rest.len() { LAST } else { MORE };
    ([&[kind], &(size as u16).to_be_bytes()[..], &rest[..size]].concat(), size)
}

pub struct Assembler {
    pub limit: usize,
    /// Plain text that is not yet a whole piece.
    pub input: Vec<u8>,
    message: Vec<u8>,
    pub complete: VecDeque<Vec<u8>>,
}

impl Assembler {
    pub fn new(limit: usize) -> Assembler {
        Assembler { limit, input: Vec::new(), message: Vec::new(), complete: VecDeque::new() }
    }

    /// Moves the whole pieces of `input` on.
    pub fn assemble(&mut self) -> Result<(), BusError> {
        let mut rest = self.input.as_slice();
        while let Some((&[kind, high, low], after)) = rest.split_first_chunk() {
            let size = usize::from(u16::from_be_bytes([high, low]));
            if self.message.len() + size > self.limit {
                return Err(BusError::TooLarge(self.limit));
            }
            let Some((body, after)) = after.split_at_checked(size) else { break };
            rest = after;
            match kind {
                HEARTBEAT => {}
                MORE | LAST => self.message.extend_from_slice(body),
                _ => return Err(BusError::Protocol("it sent an unknown kind of piece")),
            }
            if kind == LAST {
                self.complete.push_back(std::mem::take(&mut self.message));
            }
        }
        // A fresh vector, so that an idle connection holds no buffer.
        self.input = rest.to_vec();
        Ok(())
    }
}
