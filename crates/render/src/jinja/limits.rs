//! The limits on a render, which are set well above what real trees need.

use std::cell::Cell;

use minijinja::State;
use natron_value::MAX_DEPTH;

use super::error::{Result, fail};

/// Instructions of the template engine in one render, imports included.
pub const STEPS: u64 = 50_000_000;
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
/// The process's memory while it renders. The master's workers also have a hard cap of their own.
const MEMORY_MIB: usize = 2048;
/// Memory is measured each time that this many steps have been taken, so ordinary renders never pay for it.
const STEPS_PER_MEASUREMENT: u64 = 250_000;
/// Renders inside renders, through `slsutil.renderer`.
const NESTED_RENDERS: usize = 8;

/// The stack that calls may use. minijinja's own count of recursion lets blocks and nested renders go deeper.
const STACK_BYTES: usize = 4 << 20;
pub const TOO_DEEP: &str = "macros or templates call each other past the limit on recursion";

const ITEMS_PER_STEP: usize = 8;
const BYTES_PER_ITEM: usize = 16;
/// A list that holds itself twice over doubles at each level, so one print or comparison needs its own bound.
const ITEMS_PER_OPERATION: usize = 8_000_000;

thread_local! {
    /// The items that the current operation has gone through. It spares every helper a parameter.
    static VISITED: Cell<usize> = const { Cell::new(0) };
    /// The step at which memory was last measured.
    static MEASURED: Cell<u64> = const { Cell::new(0) };
    /// Where the stack stood when the outermost render began, and how many renders are under way.
    static RENDERS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// Runs one render, which may be inside another.
pub fn rendering<T>(render: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer @ (start, depth) = RENDERS.get();
    if depth >= NESTED_RENDERS {
        fail!("slsutil.renderer nests deeper than the limit of {NESTED_RENDERS}");
    }
    RENDERS.set((if depth == 0 { stack_position() } else { start }, depth + 1));
    let result = render();
    RENDERS.set(outer);
    result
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
    if RENDERS.get().0.abs_diff(stack_position()) > STACK_BYTES {
        fail!("{TOO_DEEP}");
    }
    let outer = VISITED.replace(0);
    let result = operation(state);
    let visited = VISITED.replace(outer);
    let value = result?;
    state.consume_fuel((visited / ITEMS_PER_STEP) as u64)?;
    let steps = state.fuel_levels().map_or(0, |(consumed, _)| consumed);
    if steps.abs_diff(MEASURED.get()) >= STEPS_PER_MEASUREMENT {
        MEASURED.set(steps);
        if resident_mib("self").is_some_and(|used| used > MEMORY_MIB) {
            // It depends on what else the process holds.
            super::session::Rendering::of(state)?.renderer.inputs().keep_private();
            fail!("the template needs more memory than the limit of {MEMORY_MIB} MiB");
        }
    }
    Ok(value)
}

/// The memory of its own that a process holds. `process` is its name under `/proc`.
#[expect(clippy::disallowed_methods, reason = "a render that this stops is kept private")]
pub fn resident_mib(process: &str) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?;
    Some(kib.parse::<usize>().ok()? >> 10)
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
