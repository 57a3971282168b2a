//! Memory for the processes that compile or run states, which make millions of small values and then end.
//!
//! With the C library's allocator they spend a third of their time in it and in page faults. Daemons stay with it,
//! since it gives memory back and keeps them small. So the choice is made at run time, which the allocator crates do
//! not offer, and those reserve more address space than a render worker's limit allows.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;
static IS_POOLING: AtomicBool = AtomicBool::new(false);

/// From now on, small blocks are cut from large mappings, and kept for reuse when they are freed.
pub fn pool_small_blocks() {
    IS_POOLING.store(true, Ordering::Relaxed);
}

const ALIGNMENT: usize = 16;
const CLASSES: usize = 256;
/// A thread that needs no more than this is spared the clearing of a huge page.
const FIRST_MAPPING: usize = 256 << 10;
const LATER_MAPPING: usize = 8 << 20;

/// Small blocks that stand in for each other, whether the pool or the C library made them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Class(usize);

impl Class {
    fn of(size: usize, alignment: usize) -> Option<Class> {
        let index = (size + 7) / ALIGNMENT;
        (index < CLASSES && alignment <= ALIGNMENT).then_some(Class(index.max(1)))
    }

    /// Sizes of 24, 40, 56 and so on are those that the C library rounds to anyway.
    fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and the size is small.
        unsafe { Layout::from_size_align_unchecked(self.0 * ALIGNMENT + 8, ALIGNMENT) }
    }
}

/// One thread's blocks. A block joins the pool of whichever thread frees it.
struct Pool {
    /// The first free block of each class. It holds the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    /// Where the unused part of the latest mapping starts, and its length.
    unused: Cell<(*mut u8, usize)>,
}

thread_local! {
    static POOL: Pool = const { Pool::new() };
}

impl Pool {
    const fn new() -> Pool {
        Pool { free: [const { Cell::new(null_mut()) }; CLASSES], unused: Cell::new((null_mut(), 0)) }
    }

    /// Null if memory has run out.
    fn take(&self, class: Class) -> *mut u8 {
        let block = self.free[class.0].get();
        if !block.is_null() {
            // SAFETY: `give` wrote an address there, and nobody has used the block since.
            self.free[class.0].set(unsafe { block.cast::<*mut u8>().read() });
            return block;
        }
        let size = class.layout().pad_to_align().size();
        if self.unused.get().1 < size && !self.map_more() {
            return null_mut();
        }
        let (block, length) = self.unused.get();
        self.unused.set((block.wrapping_add(size), length - size));
        block
    }

    /// # Safety
    /// `block` has the layout of `class`, and is no longer used.
    unsafe fn give(&self, class: Class, block: *mut u8) {
        // SAFETY: every class is large and aligned enough for an address.
        unsafe { block.cast::<*mut u8>().write(self.free[class.0].replace(block)) }
    }

    #[cold]
    fn map_more(&self) -> bool {
        let length = if self.unused.get().0.is_null() { FIRST_MAPPING } else { LATER_MAPPING };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches no existing memory, and the advice changes no content.
        unsafe {
            let start = libc::mmap(null_mut(), length, access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return false;
            } else if length == LATER_MAPPING {
                libc::madvise(start, length, libc::MADV_HUGEPAGE);
            }
            self.unused.set((start.cast(), length));
        }
        true
    }
}

/// Its methods are never inlined: LLVM 22 crashes when they end up in the accessor of another thread-local.
struct Allocator;

// SAFETY: a small block always has its class's layout, which covers the one asked for. Pooling never ends, and a
// thread that holds a pool's block has seen it begin, so the C library is given back only its own blocks.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Class::of(layout.size(), layout.align()) {
            Some(class) if IS_POOLING.load(Ordering::Relaxed) => POOL.with(|pool| pool.take(class)),
            // SAFETY: neither size is zero.
            class => unsafe { System.alloc(class.map_or(layout, Class::layout)) },
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the same layout gave the same class when the block was made.
        unsafe {
            match Class::of(layout.size(), layout.align()) {
                Some(class) if IS_POOLING.load(Ordering::Relaxed) => POOL.with(|pool| pool.give(class, block)),
                class => System.dealloc(block, class.map_or(layout, Class::layout)),
            }
        }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not zero, and a new block is that large.
        unsafe {
            if Class::of(layout.size(), layout.align()).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that `block` has `layout`, and that `size` is valid with its alignment.
        unsafe {
            match (Class::of(layout.size(), layout.align()), Class::of(size, layout.align())) {
                (None, None) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_content_across_the_switch_and_between_threads() {
        fn churn(seed: u64, blocks: &mut [Vec<u8>]) {
            let mut rng = fastrand::Rng::with_seed(seed);
            for _ in 0..5000 {
                let index = rng.usize(..blocks.len());
                assert_eq!(blocks[index], vec![index as u8; blocks[index].len()]);
                blocks[index].resize(rng.usize(..2 * CLASSES * ALIGNMENT) >> rng.u8(..8), index as u8);
                blocks[index].shrink_to_fit();
            }
        }
        let mut blocks = vec![Vec::new(); 2000];
        churn(1, &mut blocks);
        pool_small_blocks();
        churn(2, &mut blocks);
        std::thread::scope(|scope| drop(scope.spawn(|| churn(3, &mut blocks))));
        churn(4, &mut blocks);
        assert!(blocks.iter().all(|block| block.is_empty() || block.as_ptr().addr().is_multiple_of(ALIGNMENT)));
    }
}
