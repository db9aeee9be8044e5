//! Hints that start loading memory into the cache before it is needed.

/// How many items ahead of its use a scattered load is started.
pub const PREFETCH_DISTANCE: usize = 48;

/// Starts loading `item` into the cache.
#[inline(always)]
pub fn prefetch<T>(item: &T) {
    prefetch_at(std::slice::from_ref(item), 0);
}

/// Starts loading `items[at]` into the cache. An index past the end is harmless.
#[inline(always)]
pub fn prefetch_at<T>(items: &[T], at: usize) {
    prefetch_address(items.as_ptr().wrapping_add(at));
}

/// Starts loading whatever is at the address, which need not be valid.
#[inline(always)]
#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "a prefetch does not dereference")]
pub fn prefetch_address<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither reads nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(item.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}

/// Iterates over `items`, and calls `fetch` on each [`PREFETCH_DISTANCE`] turns early. A processor
/// can have several times as many prefetches in flight as loads that miss the cache.
#[inline(always)]
pub fn prefetching<T>(items: &[T], fetch: impl Fn(&T)) -> impl ExactSizeIterator<Item = &T> {
    items.iter().enumerate().map(move |(at, item)| {
        items.get(at + PREFETCH_DISTANCE).inspect(|item| fetch(item));
        item
    })
}
