//! A safe face for libyaml's parser and emitter. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use libyaml_rs as sys;

/// A position in the text, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub line: u32,
    pub column: u32,
}

impl From<sys::yaml_mark_t> for Mark {
    fn from(mark: sys::yaml_mark_t) -> Mark {
        let from_one = |count: u64| u32::try_from(count + 1).unwrap_or(u32::MAX);
        Mark { line: from_one(mark.line), column: from_one(mark.column) }
    }
}

pub enum Event {
    DocumentStart,
    StreamEnd,
    Alias(String),
    Node {
        anchor: Option<String>,
        tag: Option<String>,
        shape: Shape,
    },
    /// The end of a list or a mapping.
    End,
}

pub enum Shape {
    /// `plain` means that the text decides the type.
    Scalar {
        text: String,
        plain: bool,
    },
    List,
    Map,
}

pub enum SyntaxError {
    /// A character that YAML forbids everywhere, at this byte offset.
    Character(usize),
    /// `context` says what was being read, and where that began.
    Grammar { problem: String, at: Mark, context: Option<(String, Mark)> },
}

pub struct Parser<'text> {
    // Not a `Box`: libyaml keeps pointers to the parser inside it.
    raw: *mut sys::yaml_parser_t,
    text: PhantomData<&'text str>,
}

impl<'text> Parser<'text> {
    pub fn new(text: &'text str) -> Parser<'text> {
        let raw = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `raw` is a fresh allocation, which initialising fills (it aborts if memory runs out),
        // and the lifetime keeps `text` alive for as long as the parser.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw);
            sys::yaml_parser_set_encoding(raw, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(raw, text.as_ptr(), text.len() as u64);
        }
        Parser { raw, text: PhantomData }
    }

    pub fn next(&mut self) -> Result<(Event, Mark), SyntaxError> {
        loop {
            let mut slot = MaybeUninit::uninit();
            // SAFETY: the parser is initialised. A successful parse fills the event, which is copied
            // before it is deleted, once.
            let (event, mark) = unsafe {
                if !sys::yaml_parser_parse(self.raw, slot.as_mut_ptr()).ok {
                    return Err(self.error());
                }
                let raw = slot.assume_init_mut();
                let copy = (copy_event(raw), raw.start_mark.into());
                sys::yaml_event_delete(raw);
                copy
            };
            if let Some(event) = event {
                return Ok((event, mark));
            }
        }
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the parser is initialised, and its messages are null or static C strings.
        let (parser, problem, context) = unsafe {
            let parser = &*self.raw;
            (parser, copy_text(parser.problem.cast()), copy_text(parser.context.cast()))
        };
        if parser.error == sys::YAML_READER_ERROR {
            return SyntaxError::Character(parser.problem_offset as usize);
        }
        SyntaxError::Grammar {
            problem: problem.unwrap_or_default(),
            at: parser.problem_mark.into(),
            context: context.map(|context| (context, parser.context_mark.into())),
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from a `Box` in `new`, and is not used again.
        unsafe {
            sys::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw));
        }
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy_text(text: *const u8) -> Option<String> {
    // SAFETY: by the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned())
}

/// `None` for the events that say nothing about the data.
///
/// # Safety
/// `event` was filled by the parser.
unsafe fn copy_event(event: &sys::yaml_event_t) -> Option<Event> {
    // SAFETY: the type says which field of the union is set, and the event owns what that points to.
    unsafe {
        let node = |anchor: *mut u8, tag: *mut u8, shape| Event::Node {
            anchor: copy_text(anchor),
            tag: copy_text(tag),
            shape,
        };
        Some(match event.type_ {
            sys::YAML_STREAM_START_EVENT | sys::YAML_DOCUMENT_END_EVENT => return None,
            sys::YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
            sys::YAML_ALIAS_EVENT => Event::Alias(copy_text(event.data.alias.anchor).unwrap_or_default()),
            sys::YAML_SCALAR_EVENT => {
                let scalar = event.data.scalar;
                let text = String::from_utf8_lossy(slice::from_raw_parts(scalar.value, scalar.length as usize));
                node(scalar.anchor, scalar.tag, Shape::Scalar { text: text.into(), plain: scalar.plain_implicit })
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                node(event.data.sequence_start.anchor, event.data.sequence_start.tag, Shape::List)
            }
            sys::YAML_MAPPING_START_EVENT => {
                node(event.data.mapping_start.anchor, event.data.mapping_start.tag, Shape::Map)
            }
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::End,
            _ => Event::StreamEnd,
        })
    }
}

/// One step of writing a document.
#[derive(Clone, Copy)]
pub enum Emit<'a> {
    StreamStart,
    DocumentStart {
        explicit: bool,
    },
    /// The emitter adds quotes where the syntax needs them; `quoted` asks for them regardless.
    Scalar {
        text: &'a str,
        quoted: bool,
    },
    Base64(&'a str),
    ListStart {
        flow: bool,
    },
    ListEnd,
    MapStart {
        flow: bool,
    },
    MapEnd,
    DocumentEnd,
    StreamEnd,
}

pub struct Emitter {
    raw: *mut sys::yaml_emitter_t,
    output: *mut Vec<u8>,
}

impl Emitter {
    pub fn new(indent: i32, width: i32, allow_unicode: bool) -> Emitter {
        unsafe fn append(output: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
            // SAFETY: `output` is the vector registered below, and libyaml passes its own buffer.
            unsafe { (*output.cast::<Vec<u8>>()).extend(slice::from_raw_parts(bytes, length as usize)) };
            1
        }
        let raw = Box::into_raw(Box::<sys::yaml_emitter_t>::new_uninit()).cast();
        let output = Box::into_raw(Box::<Vec<u8>>::default());
        // SAFETY: `raw` is a fresh allocation, which initialising fills, and `output` lives as long.
        unsafe {
            let _ = sys::yaml_emitter_initialize(raw);
            sys::yaml_emitter_set_output(raw, append, output.cast());
            sys::yaml_emitter_set_indent(raw, indent);
            sys::yaml_emitter_set_width(raw, width);
            sys::yaml_emitter_set_unicode(raw, allow_unicode);
        }
        Emitter { raw, output }
    }

    /// Panics if the steps do not form a document, which no data can cause.
    pub fn emit(&mut self, step: Emit<'_>) {
        let mut slot = MaybeUninit::uninit();
        let event = slot.as_mut_ptr();
        let none = ptr::null();
        // SAFETY: each initialiser fills the event and copies the text that it is given. The emitter
        // is initialised, sees the event only if it was filled, and takes it over.
        let accepted = unsafe {
            let scalar = |tag, text: &str, plain, quoted, style| {
                let length = text.floor_char_boundary(i32::MAX as usize) as i32;
                sys::yaml_scalar_event_initialize(event, none, tag, text.as_ptr(), length, plain, quoted, style)
            };
            let filled = match step {
                Emit::StreamStart => sys::yaml_stream_start_event_initialize(event, sys::YAML_UTF8_ENCODING),
                Emit::DocumentStart { explicit } => {
                    let version = ptr::null_mut();
                    let tags = ptr::null_mut();
                    sys::yaml_document_start_event_initialize(event, version, tags, tags, !explicit)
                }
                Emit::Scalar { text, quoted } => scalar(none, text, !quoted, true, sys::YAML_PLAIN_SCALAR_STYLE),
                Emit::Base64(text) => {
                    let tag = c"tag:yaml.org,2002:binary".as_ptr().cast();
                    scalar(tag, text, false, false, sys::YAML_LITERAL_SCALAR_STYLE)
                }
                Emit::ListStart { flow } => {
                    let style = if flow { sys::YAML_FLOW_SEQUENCE_STYLE } else { sys::YAML_BLOCK_SEQUENCE_STYLE };
                    sys::yaml_sequence_start_event_initialize(event, none, none, true, style)
                }
                Emit::ListEnd => sys::yaml_sequence_end_event_initialize(event),
                Emit::MapStart { flow } => {
                    let style = if flow { sys::YAML_FLOW_MAPPING_STYLE } else { sys::YAML_BLOCK_MAPPING_STYLE };
                    sys::yaml_mapping_start_event_initialize(event, none, none, true, style)
                }
                Emit::MapEnd => sys::yaml_mapping_end_event_initialize(event),
                Emit::DocumentEnd => sys::yaml_document_end_event_initialize(event, true),
                Emit::StreamEnd => sys::yaml_stream_end_event_initialize(event),
            };
            filled.ok && sys::yaml_emitter_emit(self.raw, event).ok
        };
        assert!(accepted, "YAML events must form a document");
    }

    pub fn into_text(self) -> String {
        // SAFETY: `output` is alive, and the emitter writes to it only during `emit`.
        String::from_utf8_lossy(unsafe { &*self.output }).into_owned()
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        // SAFETY: both pointers came from a `Box` in `new`, and are not used again.
        unsafe {
            sys::yaml_emitter_delete(self.raw);
            drop((Box::from_raw(self.raw), Box::from_raw(self.output)));
        }
    }
}
