//! Rewriting Python's pattern syntax as fancy-regex's.
//!
//! Group names, verbose mode, multi-line mode and ASCII mode are resolved here, because the two
//! dialects disagree about the details of each.

use super::Flags;

const ASCII_BOUNDARY: &str = "(?:(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])|(?<![0-9A-Za-z_])(?=[0-9A-Za-z_]))";

/// What a multi-line `$` can be translated to. This is Python's meaning.
pub const BEFORE_LF: &str = "(?m:$)";
/// It never matches inside a CRLF.
pub const BEFORE_CR_OR_LF: &str = "(?mR:$)";
/// Nor does this, which also passes over a lone CR but needs the slower, backtracking engine.
pub const BEFORE_CRLF_OR_LF: &str = r"(?:(?mR:$)(?=\r?\n|\z))";

pub struct Translated {
    pub is_open_to_crlf: bool,
    pub pattern: String,
    pub names: Vec<(String, usize)>,
}

pub fn translate(pattern: &str, flags: Flags, line_end: &str) -> Result<Translated, String> {
    let mut reader = Translator { rest: pattern, flags, line_end, ..Translator::default() };
    let position = |rest: &str| pattern[..pattern.len() - rest.len()].chars().count();
    loop {
        let before = reader.rest;
        let Some(c) = reader.next() else { break };
        reader.element(c, before).map_err(|reason| format!("{reason} at position {}", position(before)))?;
    }
    match reader.open.last() {
        Some(group) => Err(format!("missing ), unterminated subpattern at position {}", position(group.source))),
        None => {
            let is_open_to_crlf = reader.has_line_end && !reader.names_cr && !pattern.contains('\r');
            Ok(Translated { is_open_to_crlf, pattern: reader.out, names: reader.names })
        }
    }
}

pub fn group_number(names: &[(String, usize)], name: &str) -> Option<usize> {
    name.parse().ok().or_else(|| names.iter().find(|(known, _)| known == name).map(|(_, number)| *number))
}

/// The character that a letter means after a backslash, in patterns and replacements alike.
pub fn control_character(letter: char) -> Option<char> {
    "abfnrtv".chars().zip("\x07\x08\x0c\n\r\t\x0b".chars()).find(|(known, _)| *known == letter).map(|(_, c)| c)
}

/// What the digits after a backslash mean.
pub enum Numeric {
    Character(char),
    Group(usize),
}

/// Takes the digits after a backslash off `rest`. Inside a set they are always octal.
pub fn numeric_escape(rest: &mut &str, in_set: bool) -> Option<Numeric> {
    let run = |most, radix| rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
    let is_octal = in_set || rest.starts_with('0') || run(3, 8) == 3;
    let digits;
    (digits, *rest) = rest.split_at(if is_octal { run(3, 8) } else { run(2, 10) });
    if is_octal {
        u8::from_str_radix(digits, 8).ok().map(|byte| Numeric::Character(byte.into()))
    } else {
        digits.parse().ok().map(Numeric::Group)
    }
}

enum Escape {
    Character(char),
    /// Text in fancy-regex's syntax.
    Syntax(String),
}

struct OpenGroup<'a> {
    outer_flags: Flags,
    /// The pattern from the group's start.
    source: &'a str,
    /// Where its translation starts.
    start: usize,
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    out: String,
    flags: Flags,
    line_end: &'a str,
    has_line_end: bool,
    names_cr: bool,
    open: Vec<OpenGroup<'a>>,
    groups: usize,
    names: Vec<(String, usize)>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str, String> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).ok_or_else(|| format!("missing {end}"))?;
        Ok(taken)
    }

    fn write(&mut self, escape: Escape) {
        self.names_cr |= matches!(escape, Escape::Character('\r'));
        match escape {
            Escape::Character(c) if c.is_ascii_punctuation() => self.out += &format!("\\x{:02x}", u32::from(c)),
            Escape::Character(c) => self.out.push(c),
            Escape::Syntax(text) => self.out += &text,
        }
    }

    fn element(&mut self, c: char, from: &'a str) -> Result<(), String> {
        let verbose = self.flags.contains(Flags::VERBOSE);
        let multiline = self.flags.contains(Flags::MULTILINE);
        match c {
            ' ' | '\t'..='\r' if verbose => {}
            '#' if verbose => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
            '^' if multiline => self.out += "(?m:^)",
            '$' if multiline => {
                self.has_line_end = true;
                self.out += self.line_end;
            }
            '$' => self.out += r"(?=\n?\z)",
            '\\' => self.escape(false).map(|escape| self.write(escape))?,
            '[' => self.set()?,
            '{' => self.repetition(),
            '}' | ']' => self.write(Escape::Character(c)),
            '(' => self.group(from)?,
            ')' => self.close_group()?,
            _ => self.out.push(c),
        }
        Ok(())
    }

    /// A brace that starts no count is literal.
    fn repetition(&mut self) {
        let length = self.rest.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(0);
        let (count, rest) = self.rest.split_at(length);
        match rest.strip_prefix('}') {
            Some(rest) if !count.is_empty() && count.matches(',').count() <= 1 => {
                self.out += &format!("{{{}{count}}}", if count.starts_with(',') { "0" } else { "" });
                self.rest = rest;
            }
            _ => self.write(Escape::Character('{')),
        }
    }

    fn escape(&mut self, in_set: bool) -> Result<Escape, String> {
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return match numeric_escape(&mut self.rest, in_set).ok_or("bad octal escape")? {
                Numeric::Character(c) => Ok(Escape::Character(c)),
                Numeric::Group(number) => Ok(Escape::Syntax(format!("(?:\\{})", self.defined(&number.to_string())?))),
            };
        }
        let c = self.next().ok_or("bad escape (end of pattern)")?;
        let ascii = self.flags.contains(Flags::ASCII);
        let negation = if c.is_ascii_uppercase() { "^" } else { "" };
        Ok(Escape::Syntax(match c {
            'd' | 'D' if ascii => format!("[{negation}0-9]"),
            's' | 'S' if ascii => format!("[{negation} \t-\r]"),
            'w' | 'W' if ascii => format!("[{negation}0-9A-Za-z_]"),
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => format!("\\{c}"),
            'b' if ascii && !in_set => ASCII_BOUNDARY.to_owned(),
            'B' if ascii && !in_set => format!("(?!{ASCII_BOUNDARY})"),
            'A' | 'b' | 'B' if !in_set => format!("\\{c}"),
            'Z' if !in_set => r"\z".to_owned(),
            'x' => return self.hexadecimal(2),
            'u' => return self.hexadecimal(4),
            'U' => return self.hexadecimal(8),
            'a'..='z' | 'A'..='Z' => {
                return control_character(c).map(Escape::Character).ok_or(format!("bad escape \\{c}"));
            }
            _ => return Ok(Escape::Character(c)),
        }))
    }

    fn hexadecimal(&mut self, length: usize) -> Result<Escape, String> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(length).ok_or("incomplete escape")?;
        let c = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
        c.map(Escape::Character).ok_or_else(|| "bad hexadecimal escape".to_owned())
    }

    /// Python's sets do not nest and have no operators, so every member is written as a literal.
    fn set(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out += opening;
        loop {
            let low = self.member()?;
            if !self.rest.starts_with("-]") && self.eat("-") {
                match (low, self.member()?) {
                    (Escape::Character(low), Escape::Character(high)) if low <= high => {
                        self.write(Escape::Character(low));
                        self.out.push('-');
                        self.write(Escape::Character(high));
                    }
                    _ => return Err("bad character range".to_owned()),
                }
            } else {
                self.write(low);
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Result<Escape, String> {
        match self.next().ok_or("unterminated character set")? {
            '\\' => self.escape(true),
            c => Ok(Escape::Character(c)),
        }
    }

    fn group(&mut self, from: &'a str) -> Result<(), String> {
        if self.eat("?#") {
            return self.until(')').map(drop);
        }
        if self.eat("?P=") {
            let name = self.until(')')?;
            self.out += &format!("(?:\\{})", self.defined(name)?);
            return Ok(());
        }
        self.open.push(OpenGroup { outer_flags: self.flags, source: from, start: self.out.len() });
        if let Some(kind) = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.eat(kind)) {
            self.out += &format!("({kind}");
        } else if self.eat("?(") {
            let name = self.until(')')?;
            self.out += &format!("(?({})", self.defined(name)?);
        } else if self.rest.starts_with("?P<") || !self.eat("?") {
            self.groups += 1;
            if self.eat("?P<") {
                let name = self.until('>')?;
                self.names.push((name.to_owned(), self.groups));
            }
            self.out.push('(');
        } else {
            self.inline_flags()?;
        }
        Ok(())
    }

    fn close_group(&mut self) -> Result<(), String> {
        let group = self.open.pop().ok_or("unbalanced parenthesis")?;
        self.flags = group.outer_flags;
        self.out.push(')');
        // Python lets a look-around repeat, and fancy-regex only a group around one.
        let looks_around = ["(?=", "(?!", "(?<"].iter().any(|kind| group.source.starts_with(kind));
        if looks_around && self.rest.starts_with(['*', '+', '?', '{']) {
            self.out.insert_str(group.start, "(?>");
            self.out.push(')');
        }
        Ok(())
    }

    /// Reads the rest of `(?i)` or `(?i-s:`.
    fn inline_flags(&mut self) -> Result<(), String> {
        let mut setting = true;
        let end = loop {
            match self.next().ok_or("unexpected end of pattern")? {
                end @ (':' | ')') => break end,
                '-' => setting = false,
                letter => {
                    let flag = Flags::from_name(&letter.to_string()).ok_or(format!("unknown extension ?{letter}"))?;
                    self.flags = if setting { self.flags | flag } else { Flags(self.flags.0 & !flag.0) };
                }
            }
        };
        let letters = |on| {
            let delegated = [(Flags::IGNORECASE, 'i'), (Flags::DOTALL, 's')].into_iter();
            delegated.filter(|(flag, _)| self.flags.contains(*flag) == on).map(|(_, c)| c).collect::<String>()
        };
        let on = letters(true);
        let off = letters(false);
        self.out += &format!("(?{on}{}{off}{end}", if off.is_empty() { "" } else { "-" });
        if end == ')' {
            self.open.pop();
        }
        Ok(())
    }

    fn defined(&self, name: &str) -> Result<usize, String> {
        let number = group_number(&self.names, name).filter(|number| (1..=self.groups).contains(number));
        number.ok_or_else(|| format!("invalid group reference {name}"))
    }
}
