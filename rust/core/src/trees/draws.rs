//! The random choices of a tree, made as scikit-learn makes them.
//!
//! A tree on text makes millions of draws, nearly all of features that its node lacks. So the
//! random numbers, and the places that they pick, are computed many at a time.

use crate::simd::Simd;
use crate::{Result, memory};

const LARGEST: u32 = i32::MAX as u32;

/// The generator is linear, so each state is the XOR of those that came these numbers of steps
/// before. That also holds for multiples of the lags by any power of two.
const LAGS: [usize; 10] = [11, 12, 13, 14, 15, 17, 18, 23, 26, 32];
const LANES: usize = 16;
const HISTORY: usize = 32 * LANES;
const STATES: usize = 4 * HISTORY;
/// The most draws that are prepared at once.
const BATCH: usize = 128;
/// The draws that are prepared when any of them could be the last.
const SHORT_BATCH: usize = 32;

/// The states of Marsaglia's 32-bit xorshift generator. A random number is one without its top bit.
struct Stream {
    states: [u32; STATES],
    next: usize,
}

impl Stream {
    fn new(seed: u32) -> Self {
        let (mut states, mut state) = ([0; STATES], seed.max(1));
        for slot in &mut states[STATES - HISTORY..] {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            *slot = state;
        }
        Self { states, next: STATES - HISTORY }
    }

    /// The coming states, of which a batch may use one more than it has draws.
    #[inline(always)]
    fn peek(&mut self) -> &[u32] {
        if self.next + BATCH >= STATES {
            self.states.copy_within(STATES - HISTORY.., 0);
            self.next -= STATES - HISTORY;
            let runs = self.states.as_chunks_mut::<LANES>().0;
            for at in HISTORY / LANES..runs.len() {
                let (mut run, history) = ([0; LANES], &runs[at - HISTORY / LANES..at]);
                for lag in LAGS {
                    let old = &history[HISTORY / LANES - lag];
                    for lane in 0..LANES {
                        run[lane] ^= old[lane];
                    }
                }
                runs[at] = run;
            }
        }
        &self.states[self.next..=self.next + BATCH]
    }
}

/// The remainder of a state's random number, in arithmetic that vectorizes. Every step is exact,
/// except for the quotient, which is rounded to a whole number and may be one too large.
#[inline(always)]
fn remainder(state: u32, divisor: i32) -> u32 {
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let (number, by) = (f64::from((state & LARGEST) as i32), f64::from(divisor));
    let quotient = (number / by + ROUNDER) - ROUNDER;
    let rest = (number - quotient * by + ROUNDER).to_bits() as i32;
    rest.wrapping_add(rest >> 31 & divisor) as u32
}

/// A feature that was drawn, and the state that gives its random threshold.
#[derive(Clone, Copy, Default)]
pub struct Draw {
    pub feature: u32,
    state: u32,
}

impl Draw {
    /// A threshold from `low` up to, but not at, `high`.
    #[inline]
    pub fn threshold(self, low: f32, high: f32) -> f64 {
        let (low, high) = (f64::from(low), f64::from(high));
        let threshold = (high - low) * f64::from(self.state & LARGEST) / f64::from(LARGEST) + low;
        if threshold == high { low } else { threshold }
    }
}

/// The features, in an order that each node shuffles further.
///
/// Those that are constant in a node gather at the front, where its descendants leave them. They
/// can be drawn again and then count as draws, but only their number matters.
pub struct Deck {
    features: Vec<u32>,
    stream: Stream,
    simd: Simd,
    /// Whether each feature that varies takes one more random number, for its threshold.
    has_thresholds: bool,
    /// For each draw of a batch that is not a known constant, its place among the features that are
    /// yet to be drawn, and its number in the batch.
    picks: [[u32; 2]; BATCH],
}

pub struct Dealt {
    /// The number of features that are now known to be constant.
    pub constants: usize,
    pub draws: usize,
    /// The last feature drawn that was not already known to be constant.
    pub last: u32,
}

impl Deck {
    pub fn new(simd: Simd, has_thresholds: bool) -> Self {
        let (features, stream) = (Vec::new(), Stream::new(0));
        Self { features, stream, simd, has_thresholds, picks: [[0; 2]; BATCH] }
    }

    pub fn start_tree(&mut self, width: usize, seed: u32) -> Result<()> {
        if self.features.len() != width {
            self.features = memory::zeroed(width)?;
        }
        self.features.iter_mut().zip(0..).for_each(|(feature, number)| *feature = number);
        self.stream = Stream::new(seed);
        Ok(())
    }

    /// Prepares `count` draws from `left` features, of which the first `known` are known constants.
    /// Returns how many are of other features.
    fn prepare(&mut self, count: usize, left: usize, known: usize) -> usize {
        let Self { stream, picks, simd, .. } = self;
        simd.run(
            #[inline(always)]
            || {
                let mut places = [0; BATCH];
                let runs = places[..count.next_multiple_of(LANES)].as_chunks_mut::<LANES>().0;
                let states = stream.peek().as_chunks::<LANES>().0;
                for (run, (places, states)) in runs.iter_mut().zip(states).enumerate() {
                    let first = left as i32 - (run * LANES) as i32;
                    for lane in 0..LANES {
                        places[lane] = remainder(states[lane], (first - lane as i32).max(1));
                    }
                }
                let (mut known, mut len) = (known as u32, 0);
                for (number, &place) in (0..).zip(&places[..count]) {
                    picks[len % BATCH] = [place.wrapping_sub(known), number];
                    len += usize::from(place >= known);
                    known -= u32::from(place < known);
                }
                len
            },
        )
    }

    /// Draws `wanted` features without replacement, and then more until one varies.
    ///
    /// `varies` is spared the features for which the cheap test `may_vary` fails.
    #[inline(never)]
    pub fn deal(
        &mut self,
        constants: usize,
        wanted: usize,
        may_vary: impl Fn(u32) -> bool,
        mut varies: impl FnMut(Draw) -> Result<bool>,
    ) -> Result<Dealt> {
        let width = self.features.len();
        // The features from `low` to `high` are yet to be drawn, as are `known` of the constants.
        let (mut low, mut high, mut known) = (constants, width, constants);
        let (mut draws, mut last) = (0, 0);
        while low < high && (draws < wanted || high == width) {
            let ends_at_first = self.has_thresholds || draws >= wanted;
            let most = if ends_at_first { SHORT_BATCH } else { BATCH };
            let mut count =
                most.min(if draws < wanted { wanted.min(width) } else { width } - draws);
            let (new, before) = (self.prepare(count, width - draws, known), high - low);
            let (features, stream) = (&mut self.features[..], &mut self.stream);
            let mut thresholds = 0;
            for &[place, number] in &self.picks[..new] {
                let (at, used) = (low + place as usize, number as usize + 1);
                last = features[at];
                if may_vary(last)
                    && varies(Draw { feature: last, state: stream.states[stream.next + used] })?
                {
                    high -= 1;
                    features.swap(at, high);
                    if ends_at_first {
                        (count, thresholds) = (used, usize::from(self.has_thresholds));
                        break;
                    }
                } else {
                    features[at] = std::mem::replace(&mut features[low], last);
                    low += 1;
                }
                if low == high {
                    count = used;
                    break;
                }
            }
            known -= count - (before - (high - low));
            draws += count;
            stream.next += count + thresholds;
        }
        Ok(Dealt { constants: low, draws, last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_that_of_single_steps() {
        let (mut stream, mut state) = (Stream::new(7), 7_u32);
        for _ in 0..5 * STATES {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            assert_eq!(stream.peek()[0], state);
            stream.next += 1;
        }
    }

    #[test]
    fn remainders_are_exact() {
        let mut random = fastrand::Rng::with_seed(0);
        for bits in (0..31).cycle().take(100_000) {
            let divisor = random.u32(1..=LARGEST >> bits);
            let multiple = random.u32(..=LARGEST) / divisor * divisor;
            for state in [random.u32(..), multiple, multiple.wrapping_sub(1)] {
                assert_eq!(remainder(state, divisor as i32), (state & LARGEST) % divisor);
            }
        }
    }
}
