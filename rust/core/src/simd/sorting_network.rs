//! A bitonic sorting network over vector registers. It has no branch that
//! depends on the keys, which makes it several times faster than quicksort on
//! the few hundred keys of a row.

/// The number of groups of keys that fit in the registers together.
const BLOCK: usize = 8;

/// `N` keys in one register.
pub trait Register<const N: usize>: Copy {
    /// # Safety
    /// The processor must have the implementer's instructions. The other
    /// methods rely on this being the only way to make a value.
    unsafe fn load(keys: &[u32; N]) -> Self;
    fn store(self, keys: &mut [u32; N]);
    fn min_max(self, other: Self) -> (Self, Self);
    /// Moves lane `i` to lane `i ^ flip`.
    fn swap_lanes(self, flip: usize) -> Self;
    /// Takes from `other` the lanes whose number has `bit` set.
    fn blend(self, other: Self, bit: usize) -> Self;
}

/// Orders each pair of lanes `i` and `i ^ flip`. A flip too large for the register does nothing.
#[inline(always)]
fn exchange<const N: usize, R: Register<N>>(keys: R, flip: usize) -> R {
    if flip >= N {
        return keys;
    }
    let (low, high) = keys.min_max(keys.swap_lanes(flip));
    low.blend(high, 1 << flip.ilog2())
}

/// Applies `exchange` for each flip. A macro unrolls this, so that each shuffle is a constant.
macro_rules! exchanges {
    ($keys:expr; $($flip:literal)*) => {{
        let keys = $keys;
        $(let keys = exchange(keys, $flip);)*
        keys
    }};
}

/// Orders each listed pair of registers lane by lane. With `mirror`, the second is reversed first.
macro_rules! order {
    ($keys:ident, $mirror:expr; $($a:literal $b:literal),*) => {$(
        if $b < $keys.len() {
            let other = if $mirror { $keys[$b].swap_lanes(N - 1) } else { $keys[$b] };
            ($keys[$a], $keys[$b]) = $keys[$a].min_max(other);
        }
    )*};
}

/// Sorts runs of `RUN` registers that are each bitonic.
#[inline(always)]
fn finish<const N: usize, const RUN: usize, R: Register<N>>(keys: &mut [R]) {
    if RUN > 4 {
        order!(keys, false; 0 4, 1 5, 2 6, 3 7);
    }
    if RUN > 2 {
        order!(keys, false; 0 2, 1 3, 4 6, 5 7);
    }
    if RUN > 1 {
        order!(keys, false; 0 1, 2 3, 4 5, 6 7);
    }
    for keys in keys {
        *keys = exchanges!(*keys; 8 4 2 1);
    }
}

/// Sorts up to [`BLOCK`] groups without leaving the registers. If they are already bitonic, only
/// the last stage is needed.
///
/// # Safety
/// As for [`Register::load`].
#[inline(always)]
unsafe fn sort_block<const N: usize, const LEN: usize, R: Register<N>>(
    groups: &mut [[u32; N]],
    is_bitonic: bool,
) {
    // SAFETY: the caller vouches for the processor.
    let mut keys = [unsafe { R::load(&groups[0]) }; LEN];
    for (keys, group) in keys.iter_mut().zip(&groups[..LEN]) {
        // SAFETY: as above.
        *keys = unsafe { R::load(group) };
    }
    let keys = &mut keys[..];
    if is_bitonic {
        finish::<N, BLOCK, R>(keys);
    } else {
        for keys in &mut *keys {
            *keys = exchanges!(*keys; 1 3 1 7 2 1);
            *keys = if N > 8 { exchanges!(*keys; 15 4 2 1) } else { *keys };
        }
        if LEN > 1 {
            order!(keys, true; 0 1, 2 3, 4 5, 6 7);
            finish::<N, 1, R>(keys);
        }
        if LEN > 2 {
            order!(keys, true; 0 3, 1 2, 4 7, 5 6);
            finish::<N, 2, R>(keys);
        }
        if LEN > 4 {
            order!(keys, true; 0 7, 1 6, 2 5, 3 4);
            finish::<N, 4, R>(keys);
        }
    }
    keys.iter().zip(groups).for_each(|(keys, group)| keys.store(group));
}

/// # Safety
/// As for [`Register::load`].
#[inline(always)]
pub unsafe fn sort<const N: usize, R: Register<N>>(groups: &mut [[u32; N]]) {
    // Groups past the end count as infinite, so comparisons with them are left out.
    let mut sorted = 0;
    while sorted < groups.len() {
        for block in groups.chunks_mut(BLOCK) {
            // SAFETY: the caller vouches for the processor.
            unsafe {
                match block.len() {
                    1 => sort_block::<N, 1, R>(block, sorted > 0),
                    2 => sort_block::<N, 2, R>(block, sorted > 0),
                    3 => sort_block::<N, 3, R>(block, sorted > 0),
                    4 => sort_block::<N, 4, R>(block, sorted > 0),
                    5 => sort_block::<N, 5, R>(block, sorted > 0),
                    6 => sort_block::<N, 6, R>(block, sorted > 0),
                    7 => sort_block::<N, 7, R>(block, sorted > 0),
                    _ => sort_block::<N, BLOCK, R>(block, sorted > 0),
                }
            }
        }
        sorted = BLOCK.max(2 * sorted);
        for run in groups.chunks_mut(2 * sorted).filter(|run| run.len() > sorted) {
            // SAFETY: as above.
            unsafe { merge_across_blocks::<N, R>(run, sorted) };
        }
    }
}

/// Merges the sorted parts that meet at `middle`, until each block has its keys and is bitonic.
///
/// # Safety
/// As for [`Register::load`].
#[inline(always)]
unsafe fn merge_across_blocks<const N: usize, R: Register<N>>(run: &mut [[u32; N]], middle: usize) {
    // SAFETY: the caller vouches for the processor.
    let load = |keys: &[u32; N]| unsafe { R::load(keys) };
    let (lower, upper) = run.split_at_mut(middle);
    for (a, b) in lower.iter_mut().rev().zip(upper) {
        let (low, high) = load(a).min_max(load(b).swap_lanes(N - 1));
        low.store(a);
        high.store(b);
    }
    let mut gap = middle / 2;
    while gap >= BLOCK {
        for pair in run.chunks_mut(2 * gap).filter(|pair| pair.len() > gap) {
            let (lower, upper) = pair.split_at_mut(gap);
            for (a, b) in lower.iter_mut().zip(upper) {
                let (low, high) = load(a).min_max(load(b));
                low.store(a);
                high.store(b);
            }
        }
        gap /= 2;
    }
}
