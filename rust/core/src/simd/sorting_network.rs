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
    /// Takes lanes from the two in turn.
    fn interleave(self, other: Self) -> [Self; 2];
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

/// Sorts a whole block as if each lane held [`BLOCK`] consecutive keys, and then transposes it. Most
/// comparisons are then between registers, which needs no shuffle.
#[inline(always)]
fn sort_by_lanes<const N: usize, R: Register<N>>(keys: &mut [R]) {
    order!(keys, false; 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7);
    order!(keys, false; 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
    merge_lanes::<N, 2, R>(keys);
    merge_lanes::<N, 4, R>(keys);
    merge_lanes::<N, 8, R>(keys);
    if N > 8 {
        merge_lanes::<N, N, R>(keys);
    }
    for _ in 0..BLOCK.ilog2() {
        let ([a, b], [c, d]) = (keys[0].interleave(keys[4]), keys[1].interleave(keys[5]));
        let ([e, f], [g, h]) = (keys[2].interleave(keys[6]), keys[3].interleave(keys[7]));
        keys.copy_from_slice(&[a, b, c, d, e, f, g, h]);
    }
}

/// Merges the two sorted halves of each run of `LANES` lanes.
#[inline(always)]
fn merge_lanes<const N: usize, const LANES: usize, R: Register<N>>(keys: &mut [R]) {
    for at in 0..BLOCK / 2 {
        let (low, high) = keys[at].min_max(keys[BLOCK - 1 - at].swap_lanes(LANES - 1));
        keys[at] = low.blend(high, LANES / 2);
        keys[BLOCK - 1 - at] = high.blend(low, LANES / 2).swap_lanes(LANES - 1);
    }
    for keys in &mut *keys {
        *keys = match LANES {
            2 => *keys,
            4 => exchanges!(*keys; 1),
            8 => exchanges!(*keys; 2 1),
            _ => exchanges!(*keys; 4 2 1),
        };
    }
    order!(keys, false; 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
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
    } else if LEN == BLOCK {
        sort_by_lanes(keys);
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

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    /// Plain arrays, so that any processor can test the network for any width of register.
    impl<const N: usize> Register<N> for [u32; N] {
        unsafe fn load(keys: &[u32; N]) -> Self {
            *keys
        }

        fn store(self, keys: &mut [u32; N]) {
            *keys = self;
        }

        fn min_max(self, other: Self) -> (Self, Self) {
            (from_fn(|at| self[at].min(other[at])), from_fn(|at| self[at].max(other[at])))
        }

        fn swap_lanes(self, flip: usize) -> Self {
            from_fn(|at| self[at ^ flip])
        }

        fn blend(self, other: Self, bit: usize) -> Self {
            from_fn(|at| if at & bit == 0 { self[at] } else { other[at] })
        }

        fn interleave(self, other: Self) -> [Self; 2] {
            [0, N / 2].map(|first| from_fn(|at| [self, other][at % 2][first + at / 2]))
        }
    }

    #[test]
    fn the_network_for_sixteen_lanes_sorts() {
        let mut random = fastrand::Rng::with_seed(23);
        for groups in 0..100 {
            let mut keys = Vec::from_iter((0..16 * groups).map(|_| random.u32(..1000)));
            let mut expected = keys.clone();
            expected.sort();
            // SAFETY: plain arrays need no special instructions.
            unsafe { sort::<16, [u32; 16]>(keys.as_chunks_mut().0) };
            assert_eq!(keys, expected);
        }
    }
}
