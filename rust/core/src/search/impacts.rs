//! The inverted index of one segment of a BM25 index.
//!
//! A posting's *impact* is `count / (count + saturation)`, rounded up to a number of 255ths. It
//! bounds the posting's part of a score, so integer sums can rule out nearly every row.

use std::sync::Arc;

use bytemuck::Zeroable;
use once_cell::race::OnceBox;

use super::packed_postings::PackedPostings;
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

/// The rows whose four-bit numbers fill a cache line.
pub(super) const TILE: usize = 128;
pub(super) const LANES: usize = TILE / 4;
/// The highest number of four bits.
pub(super) const TOP_LEVEL: u16 = 15;
/// A term that more than one row in this many has is stored for every row, with no list.
const DENSE_SHARE: usize = 32;

/// BM25's `k1` and `b`, and the mean length of a document.
#[derive(Clone, Copy)]
pub struct Saturation {
    pub k1: f64,
    pub b: f64,
    pub mean_length: f64,
}

impl Saturation {
    #[inline(always)]
    pub(super) fn of(self, length: u64) -> f64 {
        self.k1 * (1.0 - self.b + self.b * length as f64 / self.mean_length)
    }
}

/// Four bits for each row of a tile. One shift and one mask give those of consecutive rows.
#[derive(Clone, Copy, Zeroable)]
#[repr(align(64))]
pub(super) struct Nibbles([u16; LANES]);

impl Nibbles {
    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> u16 {
        self.0[row % LANES] >> (row % TILE / LANES * 4) & TOP_LEVEL
    }

    fn set(&mut self, row: usize, number: u16) {
        self.0[row % LANES] |= number << (row % TILE / LANES * 4);
    }
}

/// One term's unpacked postings. The term is either *listed* or *dense*.
#[derive(Default)]
pub(super) struct Impacts {
    /// The rows that have the term, in order. A dense term lists only counts from [`TOP_LEVEL`] up.
    pub rows: Vec<u32>,
    pub counts: Vec<f32>,
    /// The impacts of a listed term.
    pub impacts: Vec<u8>,
    /// The highest impact.
    pub peak: u8,
    /// For a dense term, each row's impact, rounded up to fifteenths of the peak.
    pub levels: Vec<Nibbles>,
    /// For a dense term, each row's count, up to [`TOP_LEVEL`].
    pub small_counts: Vec<Nibbles>,
}

impl Impacts {
    fn into_dense(self, height: usize) -> Result<Self> {
        let tiles = || memory::zeroed::<Nibbles>(height.div_ceil(TILE));
        let (peak, levels, small_counts) = (self.peak, tiles()?, tiles()?);
        let mut dense = Self { peak, levels, small_counts, ..Self::default() };
        let levels: [u16; 256] =
            std::array::from_fn(|impact| (impact as u16 * TOP_LEVEL).div_ceil(peak.into()));
        for ((&row, &count), &impact) in self.rows.iter().zip(&self.counts).zip(&self.impacts) {
            let (at, small_count) = (row as usize, TOP_LEVEL.min(count as u16));
            dense.levels[at / TILE].set(at, levels[usize::from(impact)]);
            dense.small_counts[at / TILE].set(at, small_count);
            if small_count == TOP_LEVEL {
                memory::push(&mut dense.rows, row)?;
                memory::push(&mut dense.counts, count)?;
            }
        }
        Ok(dense)
    }
}

pub struct ImpactIndex {
    pub(super) postings: Arc<PackedPostings>,
    /// What the impacts are computed with. Its mean length is that of this segment alone.
    pub(super) saturation: Saturation,
    /// A term is unpacked by the first query that has it.
    terms: Vec<OnceBox<Impacts>>,
}

impl ImpactIndex {
    pub fn new(postings: Arc<PackedPostings>, k1: f64, b: f64) -> Result<Self> {
        let mean_length = (postings.occurrences() / postings.height().max(1) as f64).max(1e-9);
        let terms = memory::collect((0..postings.width()).map(|_| OnceBox::new()))?;
        Ok(Self { postings, saturation: Saturation { k1, b, mean_length }, terms })
    }

    pub(super) fn of(&self, term: usize, cancel: &CancellationCheck) -> Result<&Impacts> {
        self.terms[term].get_or_try_init(|| self.unpack(term, cancel).map(Box::new))
    }

    fn unpack(&self, term: usize, cancel: &CancellationCheck) -> Result<Impacts> {
        let (mut own, lengths) = (Impacts::default(), self.postings.lengths());
        self.postings.read(term, &mut own.rows, &mut own.counts, cancel)?;
        own.impacts = memory::collect(own.rows.iter().zip(&own.counts).map(|(&row, &count)| {
            let (count, saturation) = (f64::from(count), self.saturation.of(lengths[row as usize]));
            ((255.001 * count / (count + saturation)) as u8).saturating_add(1)
        }))?;
        own.peak = own.impacts.iter().fold(0, |peak, &impact| impact.max(peak));
        let is_dense = own.rows.len() * DENSE_SHARE > lengths.len().max(8 * TILE);
        if is_dense { own.into_dense(lengths.len()) } else { Ok(own) }
    }
}
