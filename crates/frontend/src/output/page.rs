//! Text that is safe for a terminal, and the colours around it.

use std::borrow::Cow;

/// The text with a `?` for each control character, other than line ends and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    if has_unprintable(text) { text.replace("\r\n", "\n").replace(is_unprintable, "?").into() } else { text.into() }
}

pub(super) fn has_unprintable(text: &str) -> bool {
    // A test of bytes without an early end takes many at once. 0xc2 starts the controls from U+0080 on.
    let is_suspect = |byte: u8| ((byte < b' ') & (byte != b'\n') & (byte != b'\t')) | (byte == 0x7f) | (byte == 0xc2);
    text.bytes().fold(false, |any, byte| any | is_suspect(byte)) && text.contains(is_unprintable)
}

pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
}

/// Python's `str.splitlines`.
pub(super) fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    const BREAKS: [char; 9] = ['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    text.lines().flat_map(|line| line.split(BREAKS))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Color {
    Red,
    LightRed,
    Green,
    LightYellow,
    Cyan,
}

/// Output under construction. All text passes through [`printable`] on its way in.
pub(super) struct Page {
    text: String,
    color: bool,
}

impl Page {
    pub fn new(color: bool) -> Page {
        Page { text: String::new(), color }
    }

    pub fn plain(&mut self, text: &str) -> &mut Page {
        self.text.push_str(&printable(text));
        self
    }

    pub fn indent(&mut self, width: usize) -> &mut Page {
        self.text.extend(std::iter::repeat_n(' ', width));
        self
    }

    pub fn paint(&mut self, color: Color, text: &str) -> &mut Page {
        self.start(color).plain(text).reset()
    }

    pub fn start(&mut self, color: Color) -> &mut Page {
        self.escape(match color {
            Color::Red => "\x1b[0;31m",
            Color::LightRed => "\x1b[0;1;31m",
            Color::Green => "\x1b[0;32m",
            Color::LightYellow => "\x1b[0;1;33m",
            Color::Cyan => "\x1b[0;36m",
        })
    }

    pub fn reset(&mut self) -> &mut Page {
        self.escape("\x1b[0;0m")
    }

    fn escape(&mut self, sequence: &str) -> &mut Page {
        if self.color {
            self.text.push_str(sequence);
        }
        self
    }

    pub fn end_line(&mut self) {
        self.text.push('\n');
    }

    /// Drops trailing white space, to carry on after the last thing written.
    pub fn trim_end(&mut self) -> &mut Page {
        self.text.truncate(self.text.trim_end().len());
        self
    }

    /// An empty page that has colour if this one has.
    pub fn blank(&self) -> Page {
        Page::new(self.color)
    }

    /// Adds another page's lines, each after `indent` spaces.
    pub fn embed(&mut self, indent: usize, inner: &Page) {
        for line in inner.text.lines() {
            self.indent(if line.is_empty() { 0 } else { indent }).text.push_str(line);
            self.end_line();
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }
}
