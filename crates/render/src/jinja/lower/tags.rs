//! The pass over tokens: Salt's own tags, and the spellings that Jinja takes and minijinja does not.

use std::collections::VecDeque;
use std::ops::Range;

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::reserved::ReservedNames;
use super::{Result, SyntaxError};
use crate::jinja::limits;

/// Each tag that opens a block, with the one that ends it.
const BLOCKS: &[(&str, &str)] = &[
    ("if", "endif"),
    ("for", "endfor"),
    ("set", "endset"),
    ("with", "endwith"),
    ("macro", "endmacro"),
    ("call", "endcall"),
    ("filter", "endfilter"),
    ("block", "endblock"),
    ("autoescape", "endautoescape"),
    ("profile", "endprofile"),
    ("load_yaml", "endload"),
    ("load_json", "endload"),
    ("load_text", "endload"),
];
const IMPORTS: &[(&str, &str)] =
    &[("import_yaml", "load_yaml"), ("import_json", "load_json"), ("import_text", "load_text")];
const OTHER_TAGS: &[&str] =
    &["elif", "else", "do", "print", "import", "from", "include", "extends", "break", "continue"];

/// `print` becomes an assignment to this name, which the writer turns into output.
pub const PRINTED: &str = "__printed";

/// How a tag loads another template.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub with_context: bool,
    /// The filter that turns the template's output into the imported value.
    pub filter: Option<&'static str>,
}

/// The source as minijinja's parser takes it, on the same lines.
pub fn respell(source: &str, syntax: &SyntaxConfig) -> Result<(String, VecDeque<Load>)> {
    let mut pass = Pass::default();
    let mut tag = Vec::new();
    let mut depth = Nesting::default();
    for next in tokenize(source, false, syntax.clone()) {
        let (token, span) = next?;
        match token {
            Token::TemplateData(_) => {}
            Token::VariableStart | Token::BlockStart => depth = Nesting::default(),
            Token::VariableEnd => {
                pass.reserved.note(&tag, pass.is_in_loop());
                pass.enclose_tuple(&std::mem::take(&mut tag));
            }
            Token::BlockEnd => {
                pass.reserved.note(&tag, pass.is_in_loop());
                pass.statement(&std::mem::take(&mut tag))?;
            }
            Token::Plus if tag.last().is_none_or(Piece::expects_operand) => pass.replace(span, ""),
            token => {
                if let Token::String(_) = token {
                    pass.string(source, span);
                }
                tag.push(Piece { is_outermost: depth.step(&token, span)?, token, span });
            }
        }
    }
    if let Some(piece) = tag.first() {
        return Err(SyntaxError::new("this tag is never closed", piece.span));
    } else if let Some(Block { name, end, span, .. }) = pass.blocks.last() {
        return Err(SyntaxError::new(format!("this '{name}' has no '{end}'"), *span));
    }
    for span in std::mem::take(&mut pass.reserved).variables() {
        pass.replace(span, &format!("{}__", &source[span.start_offset as usize..span.end_offset as usize]));
    }
    pass.edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut out = String::with_capacity(source.len());
    let mut copied = 0;
    for (range, text) in &pass.edits {
        out.extend([source.get(copied..range.start).unwrap_or_default(), text]);
        copied = copied.max(range.end);
    }
    Ok((out + &source[copied..], pass.loads))
}

pub(super) struct Piece<'a> {
    pub token: Token<'a>,
    pub span: Span,
    /// Outside all brackets.
    pub is_outermost: bool,
}

impl Piece<'_> {
    pub fn is(&self, word: &str) -> bool {
        self.is_outermost && matches!(self.token, Token::Ident(found) if found == word)
    }

    fn expects_operand(&self) -> bool {
        use Token::*;
        match self.token {
            Ident(word) => ["if", "else", "and", "or", "not", "in"].contains(&word),
            Str(_) | String(_) | Int(_) | Int128(_) | Float(_) | ParenClose | BracketClose | BraceClose => false,
            _ => true,
        }
    }
}

/// Bounds the depth of an expression's tree, which the parser does not do for chains such as `a + b + c`.
#[derive(Default)]
struct Nesting {
    /// For each open bracket, `tokens` where it opened and the most that any item inside has reached.
    open: Vec<(usize, usize)>,
    tokens: usize,
}

impl Nesting {
    /// Returns whether the token is outside all brackets.
    fn step(&mut self, token: &Token, span: Span) -> Result<bool> {
        self.tokens += 1;
        match (token, self.open.last_mut()) {
            (Token::ParenOpen | Token::BracketOpen | Token::BraceOpen, _) => self.open.push((self.tokens, 0)),
            (Token::ParenClose | Token::BracketClose | Token::BraceClose, Some((start, deepest))) => {
                // What follows wraps the bracket or stands beside it, so a short inside adds nothing.
                const SHORT: usize = 32;
                self.tokens = self.tokens.max(*deepest).saturating_sub(SHORT).max(*start);
                self.open.pop();
            }
            (Token::Comma, Some((start, deepest))) => {
                *deepest = self.tokens.max(*deepest);
                self.tokens = *start;
            }
            _ => {}
        }
        if self.tokens > limits::EXPRESSION_TOKENS {
            let message = format!("the expression is longer than the limit of {} parts", limits::EXPRESSION_TOKENS);
            return Err(SyntaxError::new(message, span));
        }
        Ok(self.open.is_empty())
    }
}

struct Block {
    name: &'static str,
    end: &'static str,
    span: Span,
    /// The `elif` branches that lead here, which the parser nests.
    branches: usize,
    /// It is a `for`, or inside one.
    is_in_loop: bool,
}

#[derive(Default)]
struct Pass {
    edits: Vec<(Range<usize>, String)>,
    loads: VecDeque<Load>,
    blocks: Vec<Block>,
    reserved: ReservedNames,
}

impl Pass {
    fn is_in_loop(&self) -> bool {
        self.blocks.last().is_some_and(|block| block.is_in_loop)
    }

    fn replace(&mut self, span: Span, text: &str) {
        self.edits.push((span.start_offset as usize..span.end_offset as usize, text.to_owned()));
    }

    fn insert(&mut self, offset: u32, text: &str) {
        self.edits.push((offset as usize..offset as usize, text.to_owned()));
    }

    fn statement(&mut self, mut tag: &[Piece]) -> Result {
        // Jinja lets a block's opening end in a colon, as Python's does.
        if let [rest @ .., Piece { token: Token::Colon, span, .. }] = tag {
            self.replace(*span, "");
            tag = rest;
        }
        let [Piece { token: Token::Ident(name), span, .. }, rest @ ..] = tag else { return Ok(()) };
        self.track_blocks(name, *span, rest)?;
        let after_as = || match rest {
            [word, .., last] if word.is("as") => Ok((word.span, last.span.end_offset)),
            _ => Err(SyntaxError::new(format!("'{name}' needs 'as' and a name"), *span)),
        };
        match *name {
            "do" => self.replace(*span, "set __ ="),
            "print" => self.replace(*span, &format!("set {PRINTED} =")),
            "if" | "elif" => self.enclose_tuple(rest),
            "for" => {
                let looped = rest.iter().position(|piece| piece.is("in")).map_or(rest, |index| &rest[index + 1..]);
                let end = looped.iter().skip(1).position(|piece| piece.is("if") || piece.is("recursive"));
                self.enclose_tuple(end.map_or(looped, |end| &looped[..=end]));
            }
            "load_yaml" | "load_json" | "load_text" => {
                let (word, end) = after_as()?;
                self.replace(*span, "set");
                self.replace(word, "");
                self.insert(end, &format!("|{name} "));
            }
            "profile" => {
                let (word, _) = after_as()?;
                self.replace(*span, "if");
                self.replace(word, "true or ");
            }
            "endload" => self.replace(*span, "endset"),
            "endprofile" => self.replace(*span, "endif"),
            _ => self.load(name, *span, rest),
        }
        Ok(())
    }

    fn load(&mut self, name: &str, span: Span, rest: &[Piece]) {
        let filter = IMPORTS.iter().find(|(tag, _)| *tag == name).map(|(_, filter)| *filter);
        if filter.is_some() {
            self.replace(span, "import");
        } else if !["import", "from", "include"].contains(&name) {
            return;
        }
        let says = |word| rest.windows(2).any(|pair| pair[0].is(word) && pair[1].is("context"));
        let with_context = if name == "include" { !says("without") } else { says("with") };
        self.loads.push_back(Load { with_context, filter });
    }

    /// Matches blocks with their ends, to say which block is at fault.
    fn track_blocks(&mut self, name: &str, span: Span, rest: &[Piece]) -> Result {
        let is_assignment = || rest.iter().any(|piece| piece.is_outermost && matches!(piece.token, Token::Assign));
        if let Some((name, end)) = BLOCKS.iter().find(|(opener, _)| *opener == name) {
            if *name != "set" || !is_assignment() {
                let branches = self.blocks.last().map_or(0, |outer| outer.branches);
                self.blocks.push(Block { name, end, span, branches, is_in_loop: *name == "for" || self.is_in_loop() });
            }
        } else if BLOCKS.iter().any(|(_, end)| *end == name) {
            let message = match self.blocks.pop() {
                Some(block) if block.end == name => return Ok(()),
                Some(Block { name: open, end, span, .. }) => {
                    format!("found '{name}' where the '{open}' of line {} needs its '{end}'", span.start_line)
                }
                None => format!("this '{name}' has nothing to end"),
            };
            return Err(SyntaxError::new(message, span));
        } else if let ("elif", Some(block)) = (name, self.blocks.last_mut()) {
            block.branches += 1;
            if block.branches > limits::BRANCHES {
                return Err(SyntaxError::new(
                    format!("more than the limit of {} 'elif' branches", limits::BRANCHES),
                    span,
                ));
            }
        } else if !OTHER_TAGS.contains(&name) && !IMPORTS.iter().any(|(tag, _)| *tag == name) {
            let known =
                BLOCKS.iter().flat_map(|(opener, end)| [*opener, *end]).chain(IMPORTS.iter().map(|(tag, _)| *tag));
            let near = natron_model::nearest(name, known.chain(OTHER_TAGS.iter().copied()));
            let hint = near.map(|near| format!("did you mean '{near}'?"));
            return Err(SyntaxError { hint, ..SyntaxError::new(format!("there is no tag '{name}'"), span) });
        }
        Ok(())
    }

    /// Puts brackets around a bare tuple.
    fn enclose_tuple(&mut self, pieces: &[Piece]) {
        let needs_them = |piece: &Piece| piece.is_outermost && matches!(piece.token, Token::Comma);
        if let [first, .., last] = pieces
            && pieces.iter().any(needs_them)
        {
            self.insert(first.span.start_offset, "(");
            self.insert(last.span.end_offset, ")");
        }
    }

    /// Respells the escapes that Python reads otherwise than minijinja, such as `\/`.
    fn string(&mut self, source: &str, span: Span) {
        let literal = &source[span.start_offset as usize..span.end_offset as usize];
        let mut respelled = String::new();
        let mut joined_lines = String::new();
        let mut rest = literal;
        while let Some((before, escape)) = rest.split_once('\\') {
            respelled.push_str(before);
            let code =
                escape.strip_prefix('U').and_then(|hex| char::from_u32(u32::from_str_radix(hex.get(..8)?, 16).ok()?));
            let (length, letter) = escape.chars().next().map_or((0, ' '), |letter| (letter.len_utf8(), letter));
            rest = &escape[if code.is_some() { 9 } else { length }..];
            match (letter, code) {
                ('/', _) => respelled.push_str("\\\\/"),
                ('a', _) => respelled.push('\x07'),
                ('v', _) => respelled.push('\x0b'),
                ('\n', _) => joined_lines.push('\n'),
                (_, Some(code)) if code.is_ascii() => respelled.push_str(&format!("\\x{:02x}", u32::from(code))),
                (_, Some(code)) => respelled.push(code),
                _ => respelled.extend(['\\', letter]),
            }
        }
        self.replace(span, &[&respelled, rest, &joined_lines].concat());
    }
}
