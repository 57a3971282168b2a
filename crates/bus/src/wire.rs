//! One end of the channel as a machine from bytes to messages and back. No I/O happens here.

use std::io::{BufRead, ErrorKind, Write};

use crate::pieces::Assembler;
use crate::zmtp::{self, Decoder, MAX_FRAME, Socket};
use crate::{BusError, PROTOCOL_VERSION, PublicKey};

/// The first frame each way: this, then the protocol version in two bytes.
const GREETING: &[u8] = b"natron";

/// Until a peer's key is accepted, it can send no more than an enrolment.
const ENROLMENT_LIMIT: usize = 4096;

pub struct Wire {
    socket: Socket,
    decoder: Decoder,
    is_greeted: bool,
    tls: rustls::Connection,
    /// Bytes that are not yet a whole frame.
    partial: Vec<u8>,
    pub inbound: Assembler,
    /// Bytes for the socket.
    pub outbound: Vec<u8>,
}

impl Wire {
    pub fn new(socket: Socket, tls: rustls::Connection) -> Wire {
        let mut outbound = Vec::new();
        zmtp::write_opening(socket, &mut outbound);
        zmtp::write_frame(&[GREETING, &PROTOCOL_VERSION.to_be_bytes()].concat(), &mut outbound);
        let decoder = Decoder::new(socket);
        let inbound = Assembler::new(ENROLMENT_LIMIT);
        let mut wire = Wire { socket, decoder, is_greeted: false, tls, partial: Vec::new(), inbound, outbound };
        wire.frame_records();
        wire
    }

    /// The key that the peer has proved to hold, once the handshake is over.
    pub fn peer_key(&self) -> Option<Result<PublicKey, BusError>> {
        let key = || PublicKey::from_der(self.tls.peer_certificates()?.first()?);
        (!self.tls.is_handshaking()).then(|| key().ok_or(BusError::Protocol("its key is not an Ed25519 key")))
    }

    /// Takes bytes from the socket. Returns whether they held anything that only the peer could have sent.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<bool, BusError> {
        let mut buffered = std::mem::take(&mut self.partial);
        buffered.extend_from_slice(bytes);
        let mut rest = buffered.as_slice();
        let mut is_authentic = false;
        while let Some(frame) = self.decoder.next(&mut rest)? {
            if self.is_greeted {
                is_authentic |= self.decrypt(frame)?;
            } else {
                self.check_greeting(frame)?;
            }
        }
        self.partial = rest.to_vec();
        self.frame_records();
        Ok(is_authentic)
    }

    fn check_greeting(&mut self, frame: &[u8]) -> Result<(), BusError> {
        let version = frame.strip_prefix(GREETING).and_then(|rest| rest.first_chunk());
        let theirs = u16::from_be_bytes(*version.ok_or(BusError::Protocol("it is not a Natron daemon"))?);
        let (minion, master) = match self.socket {
            Socket::Dealer => (PROTOCOL_VERSION, theirs),
            Socket::Router => (theirs, PROTOCOL_VERSION),
        };
        self.is_greeted = true;
        if minion > master { Err(BusError::Version { minion, master }) } else { Ok(()) }
    }

    fn decrypt(&mut self, mut records: &[u8]) -> Result<bool, BusError> {
        let mut is_authentic = false;
        while !records.is_empty() {
            if self.tls.read_tls(&mut records)? == 0 {
                return Err(BusError::Closed);
            }
            self.tls.process_new_packets()?;
            let mut reader = self.tls.reader();
            loop {
                let size = match reader.fill_buf() {
                    Ok([]) => return Err(BusError::Closed),
                    Ok(text) => self.inbound.input.write(text)?,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) => return Err(error.into()),
                };
                reader.consume(size);
                is_authentic = true;
            }
            self.inbound.assemble()?;
        }
        Ok(is_authentic)
    }

    pub fn send(&mut self, piece: &[u8]) -> Result<(), BusError> {
        self.tls.writer().write_all(piece)?;
        self.frame_records();
        Ok(())
    }

    fn frame_records(&mut self) {
        let mut records = Vec::new();
        while self.tls.wants_write() && self.tls.write_tls(&mut records).is_ok() {}
        records.chunks(MAX_FRAME).for_each(|frame| zmtp::write_frame(frame, &mut self.outbound));
    }
}
