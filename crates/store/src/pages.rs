//! Reading any number of rows a page at a time. Each page starts after the key of the last row before it.
//!
//! The pages are separate queries, so no lock is held between them, and a later one may see later commits.

use crate::Failure;
use crate::sql::{Cell, Row, Statement};

/// A query that is ordered by its first column or two, which are unique. Its parameters are its own, then the key to
/// start after, then the most rows to give.
pub struct Pages {
    text: &'static str,
    parameters: Vec<Cell>,
    after: Vec<Cell>,
    size: usize,
}

impl Pages {
    /// For rows that hold only ids and numbers. The key is one column of text that is never empty.
    pub fn of_small_rows(text: &'static str, parameters: Vec<Cell>) -> Pages {
        Pages { text, parameters, after: vec!["".into()], size: 2000 }
    }

    /// Likewise for rows that hold data, such as grains or a job's arguments.
    pub fn of_large_rows(text: &'static str, parameters: Vec<Cell>) -> Pages {
        Pages { size: 200, ..Pages::of_small_rows(text, parameters) }
    }

    /// Makes the second column, a number, a part of the key.
    pub fn by_text_and_number(mut self) -> Pages {
        self.after.push(Cell::Int(0));
        self
    }

    /// Gives each row, and asks `fetch` for a page only when the last one is used up. An error is the last item.
    pub fn rows(
        self,
        fetch: impl Fn(Statement) -> Result<Vec<Row>, Failure>,
    ) -> impl Iterator<Item = Result<Row, Failure>> {
        let Pages { text, parameters, after, size } = self;
        let mut next = Some(after);
        let pages = std::iter::from_fn(move || {
            let after = next.take()?;
            let cells = [&parameters[..], &after, &[Cell::Int(size as i64)]].concat();
            let page = fetch(Statement { text, for_all: None, rows: vec![cells] });
            if let Some(last) = page.as_ref().ok().and_then(|rows| rows.get(size - 1)) {
                next = Some(last.0[..after.len()].to_vec());
            }
            Some(page)
        });
        pages.flat_map(|page| match page {
            Ok(rows) => rows.into_iter().map(Ok).collect(),
            Err(failure) => vec![Err(failure)],
        })
    }
}
