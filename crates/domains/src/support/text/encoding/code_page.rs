//! The encodings that extend ASCII with some of Unicode.
//!
//! The tables are those of `encoding_rs`. It follows the web, where `latin-1` means Windows-1252 and `shift_jis` means
//! Microsoft's superset, so each name here also says which part of a table Python means by it.

use encoding_rs as web;
use natron_host::fs::stray;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CodePage(&'static web::Encoding, Dialect);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Whole,
    Ascii,
    /// The bytes 0x80 to 0x9F are control characters, where Windows has letters.
    Iso,
    /// The bytes that Windows leaves undefined are no characters, where the web has control characters.
    Windows,
    /// JIS X 0208 without the vendors' additions, and with its own forms of the [`JIS_SYMBOLS`].
    Jis,
    /// Only pairs of bytes from 0xA1 up, without Microsoft's additions below that.
    Euc,
    /// Code page 932, in which the yen sign and the overline are not ASCII.
    Microsoft,
    /// GBK without what GB 18030 added to it.
    Gbk,
    /// The part of GBK that GB 2312 has.
    Gb2312,
    /// Big5 without the additions of vendors and of Hong Kong.
    Big5,
    /// Code page 950, which is Big5 with a few more characters.
    MicrosoftBig5,
    /// KOI8-U without the two Belarusian letters that the web has.
    Ukrainian,
}

use Dialect::{Ascii, Big5, Euc, Gb2312, Gbk, Iso, Jis, Microsoft, MicrosoftBig5, Ukrainian, Whole, Windows};

pub(super) static ALL: [(&str, CodePage); 41] = [
    ("ascii us-ascii us 646", CodePage(web::WINDOWS_1252, Ascii)),
    ("latin-1 latin l1 iso8859-1 8859 cp819", CodePage(web::WINDOWS_1252, Iso)),
    ("iso8859-2 latin2 l2", CodePage(web::ISO_8859_2, Whole)),
    ("iso8859-3 latin3 l3", CodePage(web::ISO_8859_3, Whole)),
    ("iso8859-4 latin4 l4", CodePage(web::ISO_8859_4, Whole)),
    ("iso8859-5 cyrillic", CodePage(web::ISO_8859_5, Whole)),
    ("iso8859-6 arabic", CodePage(web::ISO_8859_6, Whole)),
    ("iso8859-7 greek", CodePage(web::ISO_8859_7, Whole)),
    ("iso8859-8 hebrew", CodePage(web::ISO_8859_8, Whole)),
    ("iso8859-9 latin5 l5", CodePage(web::WINDOWS_1254, Iso)),
    ("iso8859-10 latin6 l6", CodePage(web::ISO_8859_10, Whole)),
    ("iso8859-11 thai", CodePage(web::WINDOWS_874, Iso)),
    ("iso8859-13 latin7 l7", CodePage(web::ISO_8859_13, Whole)),
    ("iso8859-14 latin8 l8", CodePage(web::ISO_8859_14, Whole)),
    ("iso8859-15 latin9 l9", CodePage(web::ISO_8859_15, Whole)),
    ("iso8859-16 latin10 l10", CodePage(web::ISO_8859_16, Whole)),
    ("cp866 ibm866 866", CodePage(web::IBM866, Whole)),
    ("cp874", CodePage(web::WINDOWS_874, Windows)),
    ("cp1250 windows-1250 1250", CodePage(web::WINDOWS_1250, Windows)),
    ("cp1251 windows-1251 1251", CodePage(web::WINDOWS_1251, Windows)),
    ("cp1252 windows-1252 1252", CodePage(web::WINDOWS_1252, Windows)),
    ("cp1253 windows-1253 1253", CodePage(web::WINDOWS_1253, Windows)),
    ("cp1254 windows-1254 1254", CodePage(web::WINDOWS_1254, Windows)),
    ("cp1255 windows-1255 1255", CodePage(web::WINDOWS_1255, Windows)),
    ("cp1256 windows-1256 1256", CodePage(web::WINDOWS_1256, Windows)),
    ("cp1257 windows-1257 1257", CodePage(web::WINDOWS_1257, Windows)),
    ("cp1258 windows-1258 1258", CodePage(web::WINDOWS_1258, Windows)),
    ("koi8-r", CodePage(web::KOI8_R, Whole)),
    ("koi8-u", CodePage(web::KOI8_U, Ukrainian)),
    ("mac-cyrillic", CodePage(web::X_MAC_CYRILLIC, Whole)),
    ("mac-roman macintosh", CodePage(web::MACINTOSH, Whole)),
    ("shift_jis sjis", CodePage(web::SHIFT_JIS, Jis)),
    ("cp932 ms932 mskanji 932", CodePage(web::SHIFT_JIS, Microsoft)),
    ("euc_jp ujis", CodePage(web::EUC_JP, Jis)),
    ("euc_kr korean", CodePage(web::EUC_KR, Euc)),
    ("cp949 ms949 uhc 949", CodePage(web::EUC_KR, Whole)),
    ("gbk cp936 ms936 936", CodePage(web::GBK, Gbk)),
    ("gb18030", CodePage(web::GB18030, Whole)),
    ("gb2312 euc_cn chinese", CodePage(web::GBK, Gb2312)),
    ("big5 big5-tw csbig5", CodePage(web::BIG5, Big5)),
    ("cp950 ms950 950", CodePage(web::BIG5, MicrosoftBig5)),
];

/// The symbols that JIS and Microsoft map to different characters, in that order.
const JIS_SYMBOLS: [(char, char); 6] = [
    ('\u{301c}', '\u{ff5e}'),
    ('\u{2016}', '\u{2225}'),
    ('\u{2212}', '\u{ff0d}'),
    ('\u{a2}', '\u{ffe0}'),
    ('\u{a3}', '\u{ffe1}'),
    ('\u{ac}', '\u{ffe2}'),
];

/// Characters with their bytes.
type Mappings = &'static [(char, &'static [u8])];

/// The web's Big5 has these twice, and writes the other copy.
const BIG5_TWINS: Mappings = &[
    ('\u{4edd}', b"\xc9\x69"),
    ('\u{2550}', b"\xa2\xa4"),
    ('\u{255e}', b"\xa2\xa5"),
    ('\u{256a}', b"\xa2\xa6"),
    ('\u{2561}', b"\xa2\xa7"),
];
/// The symbols that Microsoft maps to other characters. Its code page writes these too, but does not read them back.
const BIG5_SYMBOLS: Mappings = &[
    ('\u{2022}', b"\xa1\x45"),
    ('\u{ff64}', b"\xa1\x4e"),
    ('\u{203e}', b"\xa1\xc2"),
    ('\u{223c}', b"\xa1\xe3"),
    ('\u{2641}', b"\xa1\xf2"),
    ('\u{2609}', b"\xa1\xf3"),
    ('\u{ff0f}', b"\xa2\x41"),
    ('\u{ff3c}', b"\xa2\x42"),
    ('\u{a5}', b"\xa2\x44"),
    ('\u{a2}', b"\xa2\x46"),
    ('\u{a3}', b"\xa2\x47"),
];

impl Dialect {
    /// The entries that take the place of the table's.
    fn own_entries(self) -> impl Iterator<Item = &'static (char, &'static [u8])> {
        let lists: [Mappings; 2] = match self {
            Big5 => [BIG5_TWINS, BIG5_SYMBOLS],
            MicrosoftBig5 => [BIG5_TWINS, &[('\u{2593}', b"\xf9\xfe")]],
            Gb2312 => [&[('\u{30fb}', b"\xa1\xa4"), ('\u{2015}', b"\xa1\xaa")], &[]],
            Ukrainian => [&[('\u{255d}', b"\xae"), ('\u{256c}', b"\xbe")], &[]],
            _ => [&[], &[]],
        };
        lists.into_iter().flatten()
    }

    fn own_character(self, bytes: &[u8]) -> Option<char> {
        self.own_entries().find(|(_, own)| *own == bytes).map(|(character, _)| *character)
    }
}

/// The most bytes of one character.
const LONGEST: usize = 4;

fn is_c1_control(character: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&character)
}

impl CodePage {
    /// Some characters have two spellings. The one that encoding would not give back is carried as stray bytes.
    pub fn decode(self, mut bytes: &[u8]) -> String {
        let mut text = String::with_capacity(bytes.len());
        while !bytes.is_empty() {
            let mut lengths = 1..=bytes.len().min(LONGEST);
            let found = lengths.find_map(|length| Some((length, self.character(&bytes[..length])?)));
            let (taken, rest) = bytes.split_at(found.map_or(1, |(length, _)| length));
            match found.map(|(_, character)| character) {
                Some(character) if character.is_ascii() => text.push(character),
                Some(character) if self.bytes(character).as_deref() == Some(taken) => text.push(character),
                _ => text.extend(taken.iter().copied().map(stray::stand_in)),
            }
            bytes = rest;
        }
        text
    }

    /// Adds a character's bytes, and tells whether it has any.
    pub fn encode(self, character: char, bytes: &mut Vec<u8>) -> bool {
        if let Some(byte) = CodePage::plain_byte(character) {
            bytes.push(byte);
            return true;
        }
        self.bytes(character).map(|encoded| bytes.extend(encoded)).is_some()
    }

    /// Whether a character is written so that it is read back as itself.
    pub fn holds(self, character: char) -> bool {
        CodePage::plain_byte(character).is_some()
            || self.bytes(character).is_some_and(|bytes| self.character(&bytes) == Some(character))
    }

    /// The byte of a character that is the same in every code page.
    fn plain_byte(character: char) -> Option<u8> {
        if character.is_ascii() { Some(character as u8) } else { stray::byte_of(character) }
    }

    /// The character that the table has for exactly these bytes.
    fn character(self, bytes: &[u8]) -> Option<char> {
        let CodePage(table, dialect) = self;
        if let (&[byte @ ..0x80], _) | (&[byte @ ..0xa0], Iso) = (bytes, dialect) {
            return Some(byte.into());
        }
        if let Some(own) = dialect.own_character(bytes) {
            return Some(own);
        }
        let character = table.decode_without_bom_handling_and_without_replacement(bytes)?.parse().ok()?;
        let symbol = JIS_SYMBOLS.iter().find(|(_, microsofts)| dialect == Jis && *microsofts == character);
        Some(symbol.map_or(character, |(own, _)| *own)).filter(|character| stray::byte_of(*character).is_none())
    }

    fn bytes(self, character: char) -> Option<Vec<u8>> {
        let CodePage(table, dialect) = self;
        if dialect == Iso && is_c1_control(character) {
            return Some(vec![character as u8]);
        }
        if let Some((_, own)) = dialect.own_entries().find(|(own, _)| *own == character) {
            return Some(own.to_vec());
        }
        let is_japanese = table == web::SHIFT_JIS || table == web::EUC_JP;
        let symbol = JIS_SYMBOLS.iter().find(|(own, _)| is_japanese && *own == character);
        let written = symbol.map_or(character, |(_, microsofts)| *microsofts).to_string();
        let (bytes, _, is_missing) = table.encode(&written);
        if !is_missing && self.admits(character, &bytes) {
            return Some(bytes.into_owned());
        }
        let look_alike = BIG5_SYMBOLS.iter().find(|(own, _)| dialect == MicrosoftBig5 && *own == character);
        look_alike.map(|(_, bytes)| bytes.to_vec())
    }

    /// Whether an entry of the table belongs to this dialect.
    fn admits(self, character: char, bytes: &[u8]) -> bool {
        let CodePage(table, dialect) = self;
        match dialect {
            _ if dialect.own_character(bytes).is_some() => false,
            Whole | Ukrainian => true,
            Ascii => false,
            Iso => bytes[0] >= 0xa0,
            Windows => !is_c1_control(character) && character != '\u{5ba}',
            Microsoft => !bytes[0].is_ascii(),
            Gbk | Gb2312 if ('\u{e000}'..='\u{f8ff}').contains(&character) => false,
            Gbk => !matches!(
                bytes,
                [0x80]
                    | [0xa6, 0xd9..=0xdf | 0xec | 0xed | 0xf3]
                    | [0xa8, 0xbc | 0xbf]
                    | [0xa9, 0x89..=0x95]
                    | [0xfe, 0x50..=0xff]
            ),
            Gb2312 if matches!(bytes, [0xa2, 0xa1..=0xaa | 0xe3] | [0xa6, 0xd9..=0xff] | [0xa8, 0xbb..=0xc0]) => false,
            Gb2312 => matches!(bytes, [0xa1..=0xf7, 0xa1..=0xfe]),
            Big5 | MicrosoftBig5 => match bytes.iter().fold(0, |code, byte| code << 8 | u32::from(*byte)) {
                0xa140..=0xa3bf | 0xa440..=0xc67e | 0xc940..=0xf9d5 => true,
                0xa3e1 | 0xf9d6..=0xf9fd => dialect == MicrosoftBig5,
                _ => false,
            },
            Euc => bytes.iter().all(|byte| *byte >= 0xa1),
            Jis if JIS_SYMBOLS.iter().any(|(_, microsofts)| *microsofts == character) => false,
            Jis if table == web::SHIFT_JIS => !matches!(bytes[0], 0x80 | 0x87 | 0xeb..),
            Jis => !matches!(bytes[0], 0xad | 0xf5..),
        }
    }
}
