//! A bitonic sorting network over vector registers. It has no branch that
//! depends on the keys, which makes it several times faster than quicksort on
//! the few hundred keys of a row.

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

/// Orders each pair of lanes `i` and `i ^ flip`, for every flip that fits.
#[inline(always)]
fn exchange<const N: usize, R: Register<N>>(keys: R, flip: usize) -> R {
    if flip >= N {
        return keys;
    }
    let (low, high) = keys.min_max(keys.swap_lanes(flip));
    low.blend(high, 1 << flip.ilog2())
}

/// Spelled out, so that each shuffle is a constant.
macro_rules! exchanges {
    ($keys:expr; $($flip:literal)*) => {{
        let keys = $keys;
        $(let keys = exchange(keys, $flip);)*
        keys
    }};
}

/// # Safety
/// As for [`Register::load`].
#[inline(always)]
pub unsafe fn sort<const N: usize, R: Register<N>>(groups: &mut [[u32; N]]) {
    // SAFETY: the caller vouches for the processor.
    let load = |keys: &[u32; N]| unsafe { R::load(keys) };
    for group in groups.iter_mut() {
        let keys = exchanges!(load(group); 1 3 1 7 2 1);
        if N > 8 { exchanges!(keys; 15 4 2 1) } else { keys }.store(group);
    }
    // Groups past the end count as infinite, so comparisons with them are left out.
    let mut sorted = 1;
    while sorted < groups.len() {
        for run in groups.chunks_mut(2 * sorted).filter(|run| run.len() > sorted) {
            let (lower, upper) = run.split_at_mut(sorted);
            for (a, b) in lower.iter_mut().rev().zip(upper) {
                let (low, high) = load(a).min_max(load(b).swap_lanes(N - 1));
                low.store(a);
                high.store(b);
            }
            let mut gap = sorted / 2;
            while gap > 0 {
                for pair in 0..run.len() / 2 {
                    let a = pair + (pair & !(gap - 1));
                    let Ok([a, b]) = run.get_disjoint_mut([a, a + gap]) else { break };
                    let (low, high) = load(a).min_max(load(b));
                    low.store(a);
                    high.store(b);
                }
                gap /= 2;
            }
            for group in run {
                exchanges!(load(group); 8 4 2 1).store(group);
            }
        }
        sorted *= 2;
    }
}
