//! ZMTP 3.0 with the NULL mechanism, between a DEALER and a ROUTER. No I/O happens here.

use crate::BusError;

/// The largest frame. A larger one is refused on its header.
pub const MAX_FRAME: usize = 64 << 10;

const GREETING_SIZE: usize = 64;
const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Socket {
    Dealer,
    Router,
}

impl Socket {
    fn name(self) -> &'static [u8] {
        match self {
            Socket::Dealer => b"DEALER",
            Socket::Router => b"ROUTER",
        }
    }
}

/// Writes the greeting and the READY command.
pub fn write_opening(socket: Socket, out: &mut Vec<u8>) {
    let mut greeting = [0; GREETING_SIZE];
    greeting[0] = 0xff;
    greeting[9] = 0x7f;
    greeting[10] = 3;
    greeting[12..16].copy_from_slice(b"NULL");
    out.extend(greeting);
    write(COMMAND, &[b"\x05READY\x0bSocket-Type\0\0\0\x06", socket.name()].concat(), out);
}

pub fn write_frame(body: &[u8], out: &mut Vec<u8>) {
    write(0, body, out);
}

fn write(flags: u8, body: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(body.len()) {
        Ok(size) => out.extend([flags, size]),
        Err(_) => {
            out.push(flags | LONG);
            out.extend((body.len() as u64).to_be_bytes());
        }
    }
    out.extend_from_slice(body);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expecting {
    Greeting,
    Ready,
    Frames,
}

pub struct Decoder {
    peer: Socket,
    expecting: Expecting,
}

impl Decoder {
    pub fn new(own: Socket) -> Decoder {
        let peer = if own == Socket::Router { Socket::Dealer } else { Socket::Router };
        Decoder { peer, expecting: Expecting::Greeting }
    }

    /// Takes the next whole message frame off the front of `input`, with whatever precedes it.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, BusError> {
        if self.expecting == Expecting::Greeting {
            check_greeting(input)?;
            let Some(rest) = input.get(GREETING_SIZE..) else { return Ok(None) };
            *input = rest;
            self.expecting = Expecting::Ready;
        }
        while let Some((flags, body)) = take_frame(input)? {
            match (self.expecting, flags & COMMAND != 0) {
                (Expecting::Frames, false) => return Ok(Some(body)),
                (Expecting::Ready, true) if socket_type(body) == Some(self.peer.name()) => {
                    self.expecting = Expecting::Frames;
                }
                (Expecting::Ready, _) => return Err(BusError::Protocol("it is the wrong type of ZeroMQ socket")),
                _ => return Err(BusError::Protocol("it sent a ZMTP command after READY")),
            }
        }
        Ok(None)
    }
}

/// Checks as much of the greeting as has come.
fn check_greeting(start: &[u8]) -> Result<(), BusError> {
    let is = |index: usize, good: fn(u8) -> bool| start.get(index).is_none_or(|&byte| good(byte));
    let mechanism_is_null = start.get(12..17).is_none_or(|name| name == b"NULL\0");
    if is(0, |byte| byte == 0xff) && is(9, |byte| byte & 1 == 1) && is(10, |major| major >= 3) && mechanism_is_null {
        return Ok(());
    }
    Err(BusError::Protocol("its greeting is not that of ZMTP 3 with the NULL mechanism"))
}

fn take_frame<'a>(input: &mut &'a [u8]) -> Result<Option<(u8, &'a [u8])>, BusError> {
    let Some((&flags, rest)) = input.split_first() else { return Ok(None) };
    if flags & !(LONG | COMMAND) != 0 {
        return Err(BusError::Protocol(if flags & MORE != 0 { "it sent a multipart message" } else { "bad flags" }));
    }
    let Some((size, rest)) = rest.split_at_checked(if flags & LONG != 0 { 8 } else { 1 }) else { return Ok(None) };
    let size = size.iter().fold(0, |size, &byte| size << 8 | u64::from(byte));
    if size > MAX_FRAME as u64 {
        return Err(BusError::TooLarge(MAX_FRAME));
    }
    Ok(rest.split_at_checked(size as usize).map(|(body, rest)| {
        *input = rest;
        (flags, body)
    }))
}

fn socket_type(command: &[u8]) -> Option<&[u8]> {
    let mut properties = command.strip_prefix(b"\x05READY")?;
    loop {
        let (&size, rest) = properties.split_first()?;
        let (name, rest) = rest.split_at_checked(size.into())?;
        let (size, rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        if name.eq_ignore_ascii_case(b"Socket-Type") {
            return Some(value);
        }
        properties = rest;
    }
}

/// The frames that a ROUTER finds in a stream. It is public for the fuzz target.
pub fn decode_all(mut stream: &[u8]) -> Result<Vec<&[u8]>, BusError> {
    let mut decoder = Decoder::new(Socket::Router);
    std::iter::from_fn(|| decoder.next(&mut stream).transpose()).collect()
}
