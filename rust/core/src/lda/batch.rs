//! A batch of rows, and what it needs of the topics. A small batch has few of the terms, so only
//! those are looked up.

use super::topics::{Chunk, GROUP, LANES, TILE, keep_chunks_whole};
use crate::parallel::ThreadPool;
use crate::simd::prefetch_at;
use crate::solve::{Lanes, Panel};
use crate::sparse::Csr;
use crate::{Result, memory};

/// A term starts to load this many cells before its use.
const AHEAD: usize = 24;

pub struct Batch<'a> {
    pub rows: Csr<'a, f64>,
    /// The columns that the rows use, in order.
    pub terms: Vec<u32>,
    /// For each stored cell, the place of its column among `terms`.
    places: Vec<u32>,
}

impl<'a> Batch<'a> {
    pub fn new(pool: &ThreadPool, rows: Csr<'a, f64>) -> Result<Self> {
        let cancel = pool.cancellation_check();
        let mut marks: Vec<u64> = memory::zeroed(rows.width().div_ceil(64))?;
        for columns in rows.columns().chunks(1 << 16) {
            columns.iter().for_each(|&column| marks[column as usize / 64] |= 1 << (column % 64));
            cancel.check(columns.len())?;
        }
        let (mut terms, mut firsts) = (Vec::new(), memory::with_capacity(marks.len())?);
        for (word, mut bits) in marks.iter().copied().enumerate() {
            firsts.push(terms.len() as u32);
            while bits != 0 {
                memory::push(&mut terms, 64 * word as u32 + bits.trailing_zeros())?;
                bits &= bits - 1;
            }
        }
        let mut places: Vec<u32> = memory::zeroed(rows.columns().len())?;
        let (simd, threads) = (pool.simd, pool.threads_for(places.len()));
        let tasks = places.chunks_mut(1 << 16).zip(rows.columns().chunks(1 << 16));
        pool.map(threads, tasks, |(places, columns), _| {
            simd.run(
                #[inline(always)]
                || {
                    for (place, &column) in places.iter_mut().zip(columns) {
                        let (word, lower) = (column as usize / 64, (1 << (column % 64)) - 1);
                        *place = firsts[word] + (marks[word] & lower).count_ones();
                    }
                },
            );
            Ok(())
        })?;
        Ok(Self { rows, terms, places })
    }

    #[inline(always)]
    pub fn places(&self, row: usize) -> &[u32] {
        &self.places[self.rows.cells(row..row + 1)]
    }

    /// Looks the batch's terms up in a matrix with a row for each topic. `convert` is given a
    /// topic's item of `totals`, and some of its values. Mark it `#[inline(always)]`.
    pub fn table<'r, T: Copy + Sync>(
        &self,
        pool: &ThreadPool,
        room: &'r mut Room,
        matrix: &[f64],
        totals: &[T],
        convert: impl Fn(T, Chunk) -> Chunk + Sync,
    ) -> Result<Table<'r>> {
        let (topics, simd) = (totals.len(), pool.simd);
        let groups = topics.div_ceil(GROUP);
        let values = room.take(groups * self.terms.len())?;
        let threads = pool.threads_for(3 * topics * self.terms.len());
        let share = self.terms.len().div_ceil(2 * threads).max(1);
        let tasks = values.chunks_mut(groups * share).zip(self.terms.chunks(share));
        pool.map(threads, tasks, |(values, terms), cancel| {
            let mut found = [1.0; TILE];
            for (tile, terms) in values.chunks_mut(groups * TILE).zip(terms.chunks(TILE)) {
                let tile: &mut [f64] = bytemuck::cast_slice_mut(tile);
                for (number, topic) in matrix.chunks(self.rows.width()).enumerate() {
                    for (value, &term) in found.iter_mut().zip(terms) {
                        // The next topic's values arrive while these are converted.
                        prefetch_at(topic, topic.len() + term as usize);
                        *value = topic[term as usize];
                    }
                    let (total, chunks) = (totals[number], terms.len().div_ceil(LANES));
                    simd.run(
                        #[inline(always)]
                        || {
                            for chunk in &mut found.as_chunks_mut().0[..chunks] {
                                keep_chunks_whole();
                                *chunk = convert(total, Lanes(*chunk)).0;
                            }
                        },
                    );
                    for (term, &value) in tile.chunks_exact_mut(groups * GROUP).zip(&found) {
                        term[number] = value;
                    }
                    found[terms.len()..].fill(1.0);
                    cancel.check(3 * TILE)?;
                }
            }
            Ok(())
        })?;
        Ok(Table { topics, values })
    }
}

/// A number for each of a batch's terms and each topic.
pub struct Table<'a> {
    pub topics: usize,
    /// Each term has whole groups of topics. The places after the last topic mean nothing.
    pub values: &'a [Lanes<GROUP>],
}

/// Memory that can serve one batch after another, because fresh pages are slow to fault in.
#[derive(Default)]
pub struct Room(Option<Panel<GROUP>>);

impl Room {
    /// Returns `len` places, which may hold stale values.
    pub fn take(&mut self, len: usize) -> Result<&mut [Lanes<GROUP>]> {
        let panel = match self.0.take().filter(|panel| panel.len() >= len) {
            Some(panel) => panel,
            None => Panel::zeroed(len + len / 4)?,
        };
        Ok(&mut self.0.insert(panel)[..len])
    }
}

/// A row's part of a table, laid out with a term in each lane.
pub struct Document {
    topics: usize,
    chunks: usize,
    values: Panel<LANES>,
    counts: Panel<LANES>,
}

impl Document {
    /// Makes room for any row of the batch.
    pub fn new(batch: &Batch, topics: usize) -> Result<Self> {
        let longest = (0..batch.rows.height()).map(|row| batch.places(row).len()).max();
        let room = longest.unwrap_or(0).div_ceil(LANES);
        let values = Panel::zeroed(room.saturating_mul(topics.next_multiple_of(GROUP)))?;
        Ok(Self { topics, chunks: 0, values, counts: Panel::zeroed(room)? })
    }

    /// The last chunk is filled up with copies of a term, whose counts are zero.
    #[inline(always)]
    pub fn load(&mut self, batch: &Batch, table: &Table, row: usize) {
        let (places, stride) = (batch.places(row), self.stride());
        self.chunks = places.len().div_ceil(LANES);
        for (chunk, counts) in self.counts.iter_mut().zip(batch.rows.row(row).1.chunks(LANES)) {
            *chunk = Lanes::padded(counts);
        }
        let (table, groups) = (table.values, stride / GROUP);
        let mut ahead = batch.places[batch.rows.cells(0..row).end..].iter().skip(AHEAD);
        for (values, places) in self.values.chunks_exact_mut(stride).zip(places.chunks(LANES)) {
            for &place in ahead.by_ref().take(places.len()) {
                for group in (0..=groups).step_by(2) {
                    prefetch_at(table, place as usize * groups + group.min(groups - 1));
                }
            }
            let values = &mut values.as_chunks_mut::<GROUP>().0[..groups];
            let mut terms = [&table[..0]; LANES];
            for (lane, term) in terms.iter_mut().enumerate() {
                *term = &table[places[lane.min(places.len() - 1)] as usize * groups..][..groups];
            }
            for (at, group) in values.iter_mut().enumerate() {
                keep_chunks_whole();
                let [a, b, c, d, e, f, g, h] = terms;
                let [a, b, c, d, e, f, g, h] =
                    [a[at].0, b[at].0, c[at].0, d[at].0, e[at].0, f[at].0, g[at].0, h[at].0];
                for (t, topic) in group.iter_mut().enumerate() {
                    topic.0 = [a[t], b[t], c[t], d[t], e[t], f[t], g[t], h[t]];
                }
            }
        }
    }

    /// The most chunks of terms that a row has.
    pub fn room(&self) -> usize {
        self.counts.len()
    }

    /// The distance from one chunk of terms to the next in [`Self::values`].
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.topics.next_multiple_of(GROUP)
    }

    /// For each chunk of terms, its values in each topic, padded to a whole group.
    #[inline(always)]
    pub fn values(&self) -> &[Chunk] {
        &self.values[..self.chunks * self.stride()]
    }

    #[inline(always)]
    pub fn counts(&self) -> &[Chunk] {
        &self.counts[..self.chunks]
    }
}
