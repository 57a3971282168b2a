//! The `encoding` argument: Python's names for character encodings, with Python's meanings.
//!
//! Decoding never fails. What is no character is carried as [stray bytes](stray), which encoding gives back.

mod code_page;
#[cfg(test)]
mod tests;
mod wide;

use code_page::CodePage;
use natron_host::fs::stray;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use wide::Wide;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Codec {
    Utf8,
    Wide(Wide),
    CodePage(CodePage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// Python's own name for it.
    name: &'static str,
    codec: Codec,
    /// Whether what is written starts with a byte-order mark.
    has_mark: bool,
}

/// The Unicode encodings. In this table and that of the code pages, Python's own name comes first.
const UNICODE: [(&str, Codec, bool); 8] = [
    ("utf-8 utf u8 cp65001", Codec::Utf8, false),
    ("utf-8-sig", Codec::Utf8, true),
    ("utf-16 u16", Codec::Wide(Wide::UTF16_LE), true),
    ("utf-16-le", Codec::Wide(Wide::UTF16_LE), false),
    ("utf-16-be", Codec::Wide(Wide::UTF16_BE), false),
    ("utf-32 u32", Codec::Wide(Wide::UTF32_LE), true),
    ("utf-32-le", Codec::Wide(Wide::UTF32_LE), false),
    ("utf-32-be", Codec::Wide(Wide::UTF32_BE), false),
];

/// The `encoding_errors` argument: what becomes of a character that an encoding lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unencodable {
    Strict,
    Ignore,
    Replace,
    XmlCharRefReplace,
    BackslashReplace,
}

impl Encoding {
    pub const UTF8: Encoding = Encoding { name: "utf-8", codec: Codec::Utf8, has_mark: false };

    /// Each encoding, with its names.
    fn all() -> impl Iterator<Item = (&'static str, Encoding)> {
        let code_pages = code_page::ALL.iter().map(|(names, page)| (*names, Codec::CodePage(*page), false));
        UNICODE.into_iter().chain(code_pages).map(|(names, codec, has_mark)| {
            let name = names.split(' ').next().unwrap_or(names);
            (names, Encoding { name, codec, has_mark })
        })
    }

    /// Case and punctuation do not count.
    pub fn named(name: &str) -> Option<Encoding> {
        let key = |name: &str| name.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let wanted = key(name);
        let found = Encoding::all().find(|(names, _)| names.split(' ').any(|known| key(known) == wanted));
        found.map(|(_, encoding)| encoding)
    }

    /// `utf-16` or `utf-32`, if the content starts with the byte-order mark of one.
    pub fn declared_by(content: &[u8]) -> Option<Encoding> {
        Encoding::named(Wide::marked(content)?.name())
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// `None` if it writes no byte-order mark, or if its name demands one, as `utf-16` and `utf-8-sig` do.
    pub(super) fn without_mark(self) -> Option<Encoding> {
        Encoding::named(self.name).filter(|named| self.has_mark && !named.has_mark)
    }

    /// A file's text without its byte-order mark, and the encoding that writes the file back, with that mark.
    /// The error says why the content cannot be in this encoding.
    pub fn read(self, content: &[u8]) -> Result<(String, Encoding), String> {
        match (self.codec, Wide::marked(content)) {
            (Codec::Wide(wide), marked) => self.read_wide(content, wide, marked),
            (_, Some(marked)) => Err(format!("it is {} text", marked.name())),
            (Codec::Utf8, None) => {
                let body = content.strip_prefix(UTF8_MARK);
                let has_mark = self.has_mark || body.is_some();
                Ok((stray::decode(body.unwrap_or(content)), Encoding { has_mark, ..self }))
            }
            (Codec::CodePage(page), None) => Ok((page.decode(content), self)),
        }
    }

    fn read_wide(self, content: &[u8], named: Wide, marked: Option<Wide>) -> Result<(String, Encoding), String> {
        // Where the name leaves the byte order open, the mark decides it.
        let wide = match marked {
            Some(marked) if marked == named || (self.has_mark && marked.name() == named.name()) => marked,
            Some(_) => return Err("its byte-order mark is that of another encoding".to_owned()),
            None if self.has_mark && !content.is_empty() => return Err("it has no byte-order mark".to_owned()),
            None => named,
        };
        let body = if marked.is_some() { &content[wide.mark().len()..] } else { content };
        let text = wide.decode(body).ok_or("it ends in the middle of a character")?;
        Ok((text, Encoding { codec: Codec::Wide(wide), has_mark: self.has_mark || marked.is_some(), ..self }))
    }

    /// The content of a file that holds `text`.
    pub fn encode(self, text: &str, unencodable: Unencodable) -> CallResult<Vec<u8>> {
        let mut bytes = match self.codec {
            Codec::Utf8 if self.has_mark => UTF8_MARK.to_vec(),
            Codec::Wide(wide) if self.has_mark => wide.mark(),
            _ => Vec::new(),
        };
        match self.codec {
            Codec::Utf8 => bytes.extend(stray::encode(text)),
            Codec::Wide(wide) => wide.encode(text, &mut bytes),
            Codec::CodePage(page) => {
                for (index, character) in text.char_indices() {
                    if !page.encode(character, &mut bytes) {
                        let substitute = unencodable.substitute(character).ok_or_else(|| self.lacks(text, index))?;
                        bytes.extend(substitute.bytes());
                    }
                }
            }
        }
        Ok(bytes)
    }

    /// Like [`Encoding::encode`], but also refuses a character that would be read back as another one, as `¥` is read
    /// back as `\` in Shift JIS. An edit would never find its own work, and so repeat it on every run.
    pub fn encode_exactly(self, text: &str) -> CallResult<Vec<u8>> {
        if let Codec::CodePage(page) = self.codec
            && let Some(index) = text.find(|character| !page.holds(character))
        {
            return Err(self.lacks(text, index));
        }
        self.encode(text, Unencodable::Strict)
    }

    fn lacks(self, text: &str, index: usize) -> CallError {
        let line = text[..index].matches('\n').count() + 1;
        let code = text[index..].chars().next().map_or(0, u32::from);
        CallError::failed(format!("The text cannot be encoded as {}: line {line} has U+{code:04X}", self.name))
    }
}

impl FromArgument for Encoding {
    const EXPECTS: &'static str = "an encoding such as utf-8, utf-16, latin-1, cp1252 or shift_jis";

    fn from_value(value: Value) -> Result<Encoding, String> {
        Encoding::named(&value.to_string()).ok_or_else(|| {
            let names: Vec<_> = Encoding::all().map(|(_, encoding)| encoding.name).collect();
            format!("is {}, which Natron does not support; it has {}", value.repr(), names.join(", "))
        })
    }
}

impl Unencodable {
    fn substitute(self, character: char) -> Option<String> {
        let code = u32::from(character);
        Some(match self {
            Unencodable::Strict => return None,
            Unencodable::Ignore => String::new(),
            Unencodable::Replace => "?".to_owned(),
            Unencodable::XmlCharRefReplace => format!("&#{code};"),
            Unencodable::BackslashReplace => match code {
                ..=0xff => format!("\\x{code:02x}"),
                0x100..=0xffff => format!("\\u{code:04x}"),
                _ => format!("\\U{code:08x}"),
            },
        })
    }
}

impl FromArgument for Unencodable {
    const EXPECTS: &'static str = "strict, ignore, replace, xmlcharrefreplace or backslashreplace";

    fn from_value(value: Value) -> Result<Unencodable, String> {
        match value.as_str() {
            Some("strict") => Ok(Unencodable::Strict),
            Some("ignore") => Ok(Unencodable::Ignore),
            Some("replace") => Ok(Unencodable::Replace),
            Some("xmlcharrefreplace") => Ok(Unencodable::XmlCharRefReplace),
            Some("backslashreplace") => Ok(Unencodable::BackslashReplace),
            _ => Err(format!("must be {}", Self::EXPECTS)),
        }
    }
}
