//! A Linux allocator that maps large blocks in huge pages, as NumPy does for its arrays.
//!
//! Faulting in a matrix 4 KiB at a time would take longer than computing it. A freed block goes
//! straight back to the system, except that a few single pages are kept for reuse.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel};

use crate::memory::HUGE_PAGE;

const SMALL_PAGE: usize = 4096;

/// Freed one-page blocks, kept for reuse. Most blocks fill only part of their page, but Linux would
/// zero the whole of a fresh one.
static SPARES: [AtomicPtr<u8>; 4] = [const { AtomicPtr::new(null_mut()) }; 4];

fn take_spare(len: usize) -> Option<*mut u8> {
    let spares = SPARES.iter().filter(|_| len == HUGE_PAGE);
    spares.map(|spare| spare.swap(null_mut(), AcqRel)).find(|block| !block.is_null())
}

/// Puts `block` first among the spares, as it is the likeliest to be in the cache. Returns the
/// oldest spare if there is no longer room for it.
fn keep_spare(block: *mut u8) -> Option<*mut u8> {
    SPARES.iter().try_fold(block, |block, spare| {
        Some(spare.swap(block, AcqRel)).filter(|older| !older.is_null())
    })
}

/// A global allocator, for the embedding library to install.
pub struct HugePages;

/// Returns the length to map for a block, or `None` if the system allocator should handle it.
fn mapped_len(size: usize, align: usize) -> Option<usize> {
    (size >= HUGE_PAGE / 4 && align <= SMALL_PAGE).then(|| size.next_multiple_of(HUGE_PAGE))
}

fn checked(address: *mut libc::c_void) -> *mut u8 {
    if address == libc::MAP_FAILED { null_mut() } else { address.cast() }
}

/// Maps fresh zeroed pages. Returns null on failure.
fn map(len: usize) -> *mut u8 {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: an anonymous mapping at an address that the kernel picks overlaps nothing.
    let block = checked(unsafe { libc::mmap(null_mut(), len, access, kind, -1, 0) });
    if !block.is_null() {
        // SAFETY: the range is ours, and the advice does not change its contents.
        unsafe { libc::madvise(block.cast(), len, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: `mapped_len` depends on the layout alone, so a block always goes back to
// where it came from. A mapping is page-aligned and at least as long as was asked,
// and a spare one is swapped out atomically, so it has one owner.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match mapped_len(layout.size(), layout.align()) {
            Some(len) => take_spare(len).unwrap_or_else(|| map(len)),
            // SAFETY: the caller's promises are those that `System` asks for.
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match mapped_len(layout.size(), layout.align()) {
            Some(len) => take_spare(len)
                // SAFETY: the spare is now ours, and `len` bytes long.
                .inspect(|block| unsafe { block.write_bytes(0, layout.size()) })
                .unwrap_or_else(|| map(len)),
            // SAFETY: the caller's promises are those that `System` asks for.
            None => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match mapped_len(layout.size(), layout.align()) {
            Some(len) => {
                if let Some(block) = if len == HUGE_PAGE { keep_spare(block) } else { Some(block) }
                {
                    // SAFETY: `block` is a mapping of this length, which no one else holds.
                    unsafe { libc::munmap(block.cast(), len) };
                }
            }
            // SAFETY: with this layout, `block` came from `System`.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (mapped_len(layout.size(), layout.align()), mapped_len(size, layout.align())) {
            // SAFETY: `block` came from `System`, and still belongs there.
            (None, None) => unsafe { System.realloc(block, layout, size) },
            (Some(old), Some(new)) if old == new => block,
            (Some(old), Some(new)) => {
                // SAFETY: `block` is a mapping of length `old`, which a failure leaves as it was.
                checked(unsafe { libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE) })
            }
            // SAFETY: the caller vouches for the new layout; the copy is between
            // distinct blocks and no longer than either.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    #[global_allocator]
    static ALLOCATOR: super::HugePages = super::HugePages;

    #[test]
    fn contents_survive_growing_and_shrinking_across_the_threshold() {
        let mut numbers = Vec::new();
        (0..3_000_000_u32).for_each(|number| numbers.push(number));
        for len in [3_000_000, 700_000, 1000] {
            numbers.truncate(len);
            numbers.shrink_to_fit();
            assert!(numbers.iter().copied().eq(0..len as u32));
        }
        assert!(vec![0_u8; 5 << 20].iter().all(|&byte| byte == 0));
    }

    #[test]
    fn a_page_that_is_used_again_is_zeroed_and_has_one_owner() {
        std::thread::scope(|scope| {
            for mark in 1..=6 {
                scope.spawn(move || {
                    for len in [600_000, 2 << 20, 1 << 20] {
                        let mut blocks = [(); 2].map(|()| vec![0_u8; len]);
                        assert!(blocks.iter().flatten().all(|&byte| byte == 0));
                        blocks.iter_mut().for_each(|block| block.fill(mark));
                        std::thread::yield_now();
                        assert!(
                            std::hint::black_box(blocks).iter().flatten().all(|&byte| byte == mark)
                        );
                    }
                });
            }
        });
    }
}
