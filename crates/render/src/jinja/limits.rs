//! The limits on a render, which are set well above what real trees need.

use std::cell::Cell;

use minijinja::State;
use natron_value::MAX_DEPTH;

use super::error::{Result, fail};

/// Instructions of the template engine in one render, imports included.
pub const STEPS: u64 = 20_000_000;
/// One text, and everything that a render writes.
pub const TEXT_BYTES: usize = 64 << 20;
/// The items of one list.
pub const ITEMS: usize = 2_000_000;
/// The numbers in one `range`, as in Jinja's sandbox.
pub const RANGE: usize = 100_000;
/// The operands and operators in one expression, counted along its deepest branch.
pub const EXPRESSION_TOKENS: usize = 1000;
/// The `elif` branches that lead to one place.
pub const BRANCHES: usize = 500;
/// Renders inside renders, through `slsutil.renderer`.
pub const NESTED_RENDERS: usize = 8;

const ITEMS_PER_STEP: usize = 8;
const BYTES_PER_ITEM: usize = 16;
/// A list that holds itself twice over doubles at each level, so one print or comparison needs its own bound.
const ITEMS_PER_OPERATION: usize = 8_000_000;

thread_local! {
    /// The items that the current operation has gone through. It spares every helper a parameter.
    static VISITED: Cell<usize> = const { Cell::new(0) };
}

/// Counts items that the current operation goes through.
pub fn visit(items: usize) -> Result<()> {
    VISITED.set(VISITED.get().saturating_add(items));
    if VISITED.get() > ITEMS_PER_OPERATION {
        fail!("one operation went past the limit of {ITEMS_PER_OPERATION} items");
    }
    Ok(())
}

pub fn visit_text(text: &str) -> Result<()> {
    visit(text.len() / BYTES_PER_ITEM)
}

/// Runs one operation and charges the items that it went through as steps.
pub fn metered<T>(state: &mut State, operation: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    let outer = VISITED.replace(0);
    let result = operation(state);
    let visited = VISITED.replace(outer);
    let value = result?;
    state.consume_fuel((visited / ITEMS_PER_STEP) as u64)?;
    Ok(value)
}

pub fn check_text(bytes: usize) -> Result<()> {
    if bytes > TEXT_BYTES {
        fail!("the template made more text than the limit of {} MiB", TEXT_BYTES >> 20);
    }
    Ok(())
}

pub fn check_items(items: usize) -> Result<()> {
    if items > ITEMS {
        fail!("a list grew past the limit of {ITEMS} items");
    }
    Ok(())
}

/// How far a walk has gone into nested values.
#[derive(Clone, Copy, Default)]
pub struct Depth(usize);

impl Depth {
    pub fn deeper(self) -> Result<Depth> {
        if self.0 >= MAX_DEPTH {
            fail!("a value holds itself, or nests deeper than the limit of {MAX_DEPTH} levels");
        }
        Ok(Depth(self.0 + 1))
    }
}
