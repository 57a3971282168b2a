//! Showing a long list a page at a time.

use maud::{Markup, html};

use super::number;
use crate::console::address::Address;

pub struct Paging<'a> {
    here: &'a Address,
    /// From 1.
    page: usize,
    pub size: usize,
}

impl Paging<'_> {
    pub fn at(here: &Address, size: usize) -> Paging<'_> {
        let page = here.query.get("page").and_then(|page| page.parse::<u32>().ok()).unwrap_or(1);
        Paging { here, page: page.max(1) as usize, size }
    }

    /// How many items come before this page.
    pub fn skipped(&self) -> usize {
        (self.page - 1) * self.size
    }

    /// This page's items, and the links to the others. A page past the end shows the last one.
    pub fn of<T>(mut self, items: &[T]) -> (&[T], Markup) {
        self.page = self.page.min(items.len().div_ceil(self.size).max(1));
        let start = self.skipped();
        let end = items.len().min(start + self.size);
        let place = format!("{}–{} of {}", number(start + 1), number(end), number(items.len()));
        (&items[start..end], self.links(&place, end < items.len()))
    }

    /// For a list whose length nobody knows.
    pub fn open_ended(&self, has_more: bool) -> Markup {
        self.links(&format!("Page {}", self.page), has_more)
    }

    fn links(&self, place: &str, has_more: bool) -> Markup {
        html! {
            @if has_more || self.page > 1 {
                nav.pages aria-label="Pages" {
                    span.quiet { (place) }
                    @if self.page > 1 {
                        a.button.small rel="prev" href=(self.here.with("page", self.page - 1)) { "Previous" }
                    }
                    @if has_more { a.button.small rel="next" href=(self.here.with("page", self.page + 1)) { "Next" } }
                }
            }
        }
    }
}
