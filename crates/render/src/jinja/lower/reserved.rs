//! `loop` and `self`, which Jinja lets a template use as its own variables and minijinja does not.

use minijinja::machinery::{Span, Token};

use super::tags::Piece;

#[derive(Default)]
pub struct ReservedNames {
    loops: Uses,
    selves: Uses,
}

#[derive(Default)]
struct Uses {
    places: Vec<Span>,
    is_assigned: bool,
}

impl ReservedNames {
    /// Takes note of the inside of one tag.
    pub fn note(&mut self, tag: &[Piece], is_in_loop: bool) {
        let opens = |word| tag.first().is_some_and(|first| first.is(word));
        let targets = match tag.iter().position(|piece| matches!(piece.token, Token::Assign) || piece.is("in")) {
            _ if opens("macro") => tag.len(),
            end if opens("set") || opens("for") || opens("with") => end.unwrap_or(tag.len()),
            _ => 0,
        };
        for (index, piece) in tag.iter().enumerate() {
            let uses = match piece.token {
                Token::Ident("loop") if !is_in_loop => &mut self.loops,
                Token::Ident("self") => &mut self.selves,
                _ => continue,
            };
            let before = tag[..index].last();
            let is_target = index < targets || before.is_some_and(|word| word.is("as"));
            let is_attribute = before.is_some_and(|dot| matches!(dot.token, Token::Dot));
            let is_keyword = !is_target && tag.get(index + 1).is_some_and(|next| matches!(next.token, Token::Assign));
            if !is_attribute && !is_keyword {
                uses.places.push(piece.span);
                uses.is_assigned |= is_target || opens("from");
            }
        }
    }

    /// Where the names mean variables of the template's own.
    pub fn variables(self) -> impl Iterator<Item = Span> {
        [self.loops, self.selves].into_iter().filter(|uses| uses.is_assigned).flat_map(|uses| uses.places)
    }
}
