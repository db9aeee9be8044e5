//! Which rows a node has, and finding a feature's cells among them.
//!
//! Most features that a node draws are absent from it, and one look must show that. So a small
//! subtree notes, for each feature, a bit for each of its rows that has it. A large node keeps each
//! feature's *load*, which is the weight of the rows that have it, and updates that as rows leave.
//! It finds the cells in the feature's column. If those are mostly others' cells, it first makes a
//! narrower copy of the columns for its subtree.

use std::ops::Range;

use super::training_set::{Cell, Columns, SHORT_HEIGHT, TrainingSet};
use crate::Result;
use crate::bits::{GROUP, ones};
use crate::memory::{self, Scratch};
use crate::parallel::CancellationCheck;
use crate::simd::{prefetch_at, prefetching};
use crate::sparse::Postings;

/// A subtree has about one large node for this many rows.
const ROWS_PER_LARGE_NODE: usize = 10;
/// Copying a cell costs about as much as passing over this many, and so does sorting it.
const READS_PER_COPY: f64 = 10.0;
/// Knowing the loads saves each draw about as much as it costs to update them for this many cells.
const UPDATES_PER_DRAW: usize = 12;

/// The bytes in a line of the cache.
const LINE: usize = 64;

/// The rows of a tree, in an order in which each node has a range.
pub struct Order {
    pub rows: Vec<u32>,
    /// Where each row is. One that the tree leaves out is beyond every range.
    pub places: Vec<u32>,
}

impl Order {
    /// The rows that have a weight.
    pub fn new(weights: &[f64]) -> Result<Self> {
        let (mut rows, mut places) =
            (memory::zeroed(weights.len())?, memory::zeroed(weights.len())?);
        let mut len = 0;
        for (row, (place, &weight)) in places.iter_mut().zip(weights).enumerate() {
            rows[len] = row as u32;
            *place = std::hint::select_unpredictable(weight != 0.0, len as u32, u32::MAX);
            len += usize::from(weight != 0.0);
        }
        rows.truncate(len);
        Ok(Self { rows, places })
    }

    #[inline(always)]
    pub fn place(&self, row: u32) -> usize {
        self.places[row as usize] as usize
    }

    #[inline(always)]
    pub fn put(&mut self, row: u32, place: usize) {
        (self.rows[place], self.places[row as usize]) = (row, place as u32);
    }

    /// Moves `row` to `place`, and the row that was there to where `row` was.
    #[inline(always)]
    pub fn exchange(&mut self, row: u32, place: usize) {
        self.put(self.rows[place], self.place(row));
        self.put(row, place);
    }
}

/// Appends the cells of a column whose flag is one. `keys` has an item for each cell.
#[inline(always)]
fn keep<K>(
    column: &[Cell],
    keys: &[K],
    flag: impl Fn(&K) -> u8,
    kept: &mut Scratch<Cell>,
) -> Result<()> {
    let (spare, mut count) = (kept.spare(column.len())?, 0);
    for (run, keys) in keys.chunks(GROUP).enumerate() {
        for line in 0..size_of::<K>() {
            prefetch_at(keys, 4 * GROUP + line * LINE / size_of::<K>());
        }
        // A mask comes first, so that no store's address waits for a flag.
        let (mut mask, (eights, rest)) = (0, keys.as_chunks::<8>());
        for key in rest.iter().rev() {
            mask = 2 * mask + u64::from(flag(key));
        }
        for keys in eights.iter().rev() {
            let mut byte = 0;
            for key in keys.iter().rev() {
                byte = 2 * byte + u64::from(flag(key));
            }
            mask = mask << 8 | byte;
        }
        // The cells are only noted here, so that their waits for memory overlap.
        for at in ones(mask) {
            prefetch_at(column, run * GROUP + at);
            spare[count].row = (run * GROUP + at) as u32;
            count += 1;
        }
    }
    for cell in &mut spare[..count] {
        *cell = column[cell.row as usize];
    }
    kept.advance(count);
    Ok(())
}

fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[inline(always)]
fn prefetch_row(rows: &Postings<f32>, row: u32) {
    let features = rows.of(row).0;
    for line in 0..features.len().div_ceil(16).min(16) {
        prefetch_at(features, 16 * line);
    }
}

/// The columns of one node's rows.
struct Narrowed {
    rows: Range<usize>,
    columns: Columns,
    /// Whether cells that are read from it must still be sorted by value.
    needs_sorting: bool,
}

/// Finds the cells of one node at a time.
pub struct Finder<'a> {
    set: &'a TrainingSet,
    columns: &'a Columns,
    is_by_value: bool,
    node: Range<usize>,
    /// Copies of the columns for some of the node's ancestors. Each has at most half the rows of
    /// the one before.
    narrowed: Vec<Narrowed>,
    /// The small subtree that `masks` describes, and its rows in rising order.
    subtree: Range<usize>,
    members: Vec<u32>,
    masks: Vec<u64>,
    /// Each member's bit.
    bits: Vec<u8>,
    /// The members that the node has. It is zero for a large node.
    node_mask: u64,
    /// The last large node, and for each row whether it has it.
    flagged: Range<usize>,
    flags: Vec<u8>,
    /// The rows that `loads` describes.
    loaded: Range<usize>,
    loads: Vec<u32>,
    /// What each row adds to a load: its weight if all are whole, and otherwise one.
    row_loads: Vec<u32>,
    /// The load of a feature that all the loaded rows have.
    full_load: u32,
}

impl<'a> Finder<'a> {
    /// Cells come in the order of their rows, unless columns that are sorted by value are given.
    pub fn new(set: &'a TrainingSet, by_value: Option<&'a Columns>) -> Result<Self> {
        Ok(Self {
            set,
            columns: by_value.unwrap_or(&set.columns),
            is_by_value: by_value.is_some(),
            node: 0..0,
            narrowed: Vec::new(),
            subtree: 0..0,
            members: Vec::new(),
            masks: memory::zeroed(set.width())?,
            bits: memory::zeroed(set.labels.len())?,
            node_mask: 0,
            flagged: 0..0,
            flags: memory::zeroed(set.labels.len().max(SHORT_HEIGHT))?,
            loaded: 0..0,
            loads: memory::zeroed(set.width())?,
            row_loads: memory::filled(set.labels.len(), 1)?,
            full_load: 0,
        })
    }

    pub fn start_tree(&mut self, whole_weights: Option<&[f64]>) {
        self.narrowed.clear();
        self.flags[..self.set.labels.len()].fill(0);
        (self.subtree, self.flagged, self.loaded) = (0..0, 0..0, 0..0);
        let pairs = self.row_loads.iter_mut().zip(whole_weights.unwrap_or_default());
        pairs.for_each(|(load, &weight)| *load = weight as u32);
    }

    /// Turns to a node. Up to `most_nodes` of its subtree come next, and each draws `wanted`
    /// features.
    pub fn enter(
        &mut self,
        order: &Order,
        node: Range<usize>,
        (most_nodes, wanted): (usize, usize),
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.node = node.clone();
        if let Some(rows) = self.set.rows.as_ref().filter(|_| node.len() <= GROUP) {
            if !covers(&self.subtree, &node) {
                cancel.check(self.mark_members(rows, order))?;
            }
            let bits = order.rows[node].iter().map(|&row| 1 << self.bits[row as usize]);
            self.node_mask = bits.fold(0, |mask, bit: u64| mask | bit);
            return Ok(());
        }
        self.node_mask = 0;
        let old = std::mem::replace(&mut self.flagged, node.clone());
        let changes = if covers(&old, &node) {
            [(old.start..node.start, 0), (node.end..old.end, 0)]
        } else {
            [(old, 0), (node.clone(), 1)]
        };
        for (places, flag) in changes {
            order.rows[places].iter().for_each(|&row| self.flags[row as usize] = flag);
        }
        while self.narrowed.last().is_some_and(|copy| !covers(&copy.rows, &node)) {
            self.narrowed.pop();
        }
        let draws = most_nodes.min(node.len() / ROWS_PER_LARGE_NODE) * wanted.min(self.set.width());
        self.update_loads(order, draws, cancel)?;
        if 2 * node.len() <= self.height() {
            self.narrow(order, draws, cancel)?;
        }
        Ok(())
    }

    /// Copies the node's cells from the columns or from its rows, if either repays so many draws.
    fn narrow(&mut self, order: &Order, draws: usize, cancel: &CancellationCheck) -> Result<()> {
        let (width, height) = (self.set.width(), self.set.labels.len());
        let (reads, all) = (draws as f64 / width as f64, self.columns().cells.len() as f64);
        let own = all * self.node.len() as f64 / self.height() as f64;
        let sorting = if self.is_by_value { reads * own * READS_PER_COPY } else { 0.0 };
        let rows = self.set.rows.as_ref().filter(|_| sorting < all);
        let copying =
            READS_PER_COPY * (own + width as f64) + if rows.is_some() { sorting } else { all };
        if copying >= reads * (all - own) {
            return Ok(());
        }
        let columns = if let Some(rows) = rows {
            let mut members = memory::collect(order.rows[self.node.clone()].iter().copied())?;
            members.sort_unstable();
            Columns::of_rows(rows, &members, (height, width), cancel)?
        } else {
            let (mut offsets, mut cells) = (memory::with_capacity(width + 1)?, Scratch::default());
            offsets.push(0);
            for feature in 0..width as u32 {
                if self.load(feature) > 0 {
                    self.read_column(feature, &mut cells, cancel)?;
                }
                offsets.push(cells.len() as u32);
            }
            Columns::new(offsets, cells.into_vec(), height)?
        };
        let needs_sorting = self.is_by_value && rows.is_some();
        self.narrowed.push(Narrowed { rows: self.node.clone(), columns, needs_sorting });
        Ok(())
    }

    /// Makes the loads those of the node, if that is worth it for so many draws.
    fn update_loads(
        &mut self,
        order: &Order,
        draws: usize,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (node, loaded, set) = (self.node.clone(), self.loaded.clone(), self.set);
        let Some(rows) = &set.rows else { return Ok(()) };
        let is_near = covers(&loaded, &node) && loaded.len() < 2 * node.len();
        let changes = if is_near { loaded.len() - node.len() } else { node.len() };
        let clearing = if is_near { 0 } else { self.loads.len() / 16 };
        let row_len = set.columns.cells.len() / set.labels.len() + 1;
        if changes * row_len + clearing > draws.saturating_mul(UPDATES_PER_DRAW) {
            return Ok(());
        }
        let (ranges, sign) = if is_near {
            ([loaded.start..node.start, node.end..loaded.end], u32::MAX)
        } else {
            self.loads.fill(0);
            self.full_load = 0;
            ([node.clone(), 0..0], 1)
        };
        let loads = &mut self.loads[..];
        for places in ranges {
            for &row in prefetching(&order.rows[places], |&row| prefetch_row(rows, row)) {
                let step = self.row_loads[row as usize].wrapping_mul(sign);
                let features = rows.of(row).0;
                for &feature in features {
                    loads[feature as usize] = loads[feature as usize].wrapping_add(step);
                }
                self.full_load = self.full_load.wrapping_add(step);
                cancel.check(features.len())?;
            }
        }
        self.loaded = node;
        Ok(())
    }

    /// Makes the node the small subtree, and returns the work that this took.
    fn mark_members(&mut self, rows: &Postings<f32>, order: &Order) -> usize {
        let masks = &mut self.masks[..];
        let marked: usize = self.members.iter().map(|&row| rows.of(row).0.len()).sum();
        if marked > masks.len() / 4 {
            masks.fill(0);
        } else {
            for &row in &self.members {
                rows.of(row).0.iter().for_each(|&feature| masks[feature as usize] = 0);
            }
        }
        self.subtree = self.node.clone();
        self.members.clear();
        self.members.extend(&order.rows[self.node.clone()]);
        self.members.sort_unstable();
        let members = prefetching(&self.members, |&row| prefetch_row(rows, row));
        for (bit, &row) in members.enumerate() {
            self.bits[row as usize] = bit as u8;
            rows.of(row).0.iter().for_each(|&feature| masks[feature as usize] |= 1 << bit);
        }
        2 * marked
    }

    pub fn is_small(&self) -> bool {
        self.node_mask != 0
    }

    pub fn has_loads(&self) -> bool {
        self.loaded == self.node
    }

    /// For a small node, a test of whether any of its rows has a feature.
    #[inline(always)]
    pub fn presence_by_mask(&self) -> impl Fn(u32) -> bool {
        let (masks, node_mask) = (&self.masks[..], self.node_mask);
        move |feature| masks[feature as usize] & node_mask != 0
    }

    /// The same for a node that has loads.
    #[inline(always)]
    pub fn presence_by_load(&self) -> impl Fn(u32) -> bool {
        let loads = &self.loads[..];
        move |feature| loads[feature as usize] != 0
    }

    /// Whether a feature that passed the test of presence is known to vary, without its values.
    #[inline(always)]
    pub fn surely_varies(&self, feature: u32) -> bool {
        let has_zeros = if self.is_small() {
            self.node_mask & !self.masks[feature as usize] != 0
        } else {
            self.has_loads() && self.loads[feature as usize] < self.full_load
        };
        has_zeros && !self.set.has_faint_values
    }

    /// The feature's load in the node, or more if that is unknown.
    #[inline(always)]
    pub fn load(&self, feature: u32) -> u32 {
        if self.is_small() {
            let bits = ones(self.masks[feature as usize] & self.node_mask);
            return bits.map(|bit| self.row_loads[self.members[bit] as usize]).sum();
        }
        if self.has_loads() { self.loads[feature as usize] } else { u32::MAX }
    }

    /// Starts to load what [`Self::find`] will read, if the feature has at least this load.
    #[inline(always)]
    pub fn prefetch(&self, feature: u32, least_load: u32) {
        if !self.is_small() {
            let Columns { offsets, cells, short_rows } = self.columns();
            let is_wanted = self.loads[feature as usize] >= least_load;
            let start = offsets[feature as usize] as usize * usize::from(is_wanted);
            for line in 0..3 {
                prefetch_at(cells, start + line * LINE / size_of::<Cell>());
                prefetch_at(short_rows, start + line * LINE / size_of::<u16>());
            }
        }
    }

    /// The columns that a large node reads.
    #[inline(always)]
    fn columns(&self) -> &Columns {
        self.narrowed.last().map_or(self.columns, |copy| &copy.columns)
    }

    /// About how much work it is to find and examine so many features.
    pub fn work_for(&self, features: usize) -> usize {
        let cells = if self.is_small() { 0 } else { self.columns().cells.len() };
        16 * features + cells.min(8 * cells * features / self.set.width().max(1))
    }

    /// The number of rows that those columns cover.
    fn height(&self) -> usize {
        self.narrowed.last().map_or(self.set.labels.len(), |copy| copy.rows.len())
    }

    /// Appends the node's cells of a feature.
    fn read_column(
        &self,
        feature: u32,
        cells: &mut Scratch<Cell>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (columns, before) = (self.columns(), cells.len());
        let range = columns.range(feature);
        let column = &columns.cells[range.clone()];
        match (columns.short_rows.get(range), self.flags.first_chunk::<SHORT_HEIGHT>()) {
            _ if self.node.len() == self.height() => cells.extend(column)?,
            (Some(rows), Some(flags)) => keep(column, rows, |&row| flags[usize::from(row)], cells)?,
            _ => keep(column, column, |cell| self.flags[cell.row as usize], cells)?,
        }
        if self.narrowed.last().is_some_and(|copy| copy.needs_sorting) {
            cells[before..].sort_unstable_by_key(Cell::rank);
        }
        cancel.check(column.len() + 16 * (1 + cells.len() - before))
    }

    /// Sets `cells` to the node's cells of a feature.
    #[inline(always)]
    pub fn find(
        &self,
        feature: u32,
        cells: &mut Scratch<Cell>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        cells.clear();
        let Some(rows) = self.set.rows.as_ref().filter(|_| self.is_small()) else {
            return self.read_column(feature, cells, cancel);
        };
        let (spare, mut count) = (cells.spare(GROUP)?, 0);
        for bit in ones(self.masks[feature as usize] & self.node_mask) {
            let row = self.members[bit];
            let (features, values) = rows.of(row);
            let value = values[features.partition_point(|&other| other < feature)];
            if value != 0.0 {
                spare[count] = Cell { row, value };
                count += 1;
            }
        }
        cells.advance(count);
        if self.is_by_value {
            cells.sort_unstable_by_key(Cell::rank);
        }
        cancel.check(32 * count)
    }
}
