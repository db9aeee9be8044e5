//! Which rows a node has, and finding a feature's cells among them.
//!
//! A large node reads the feature's column and keeps its own rows. Where that would waste much, it
//! first makes a narrower copy of all the columns for its subtree. A small subtree instead notes,
//! for each feature, a bit for each of its rows that has it. Most features are then seen to be
//! absent at a glance.

use std::ops::Range;

use super::training_set::{Cell, Columns, TrainingSet};
use crate::Result;
use crate::bits::{GROUP, ones};
use crate::memory::{self, Scratch};
use crate::parallel::CancellationCheck;

/// A subtree has about one large node for this many rows.
const ROWS_PER_LARGE_NODE: usize = 16;
/// Copying the columns costs about as much as reading them this many times.
const READS_PER_COPY: usize = 2;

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

    /// Appends the cells whose rows are in `node`.
    #[inline(always)]
    fn keep(&self, node: &Range<usize>, column: &[Cell], kept: &mut Scratch<Cell>) -> Result<()> {
        let (start, len) = (node.start as u32, node.len() as u32);
        for run in column.chunks(GROUP) {
            // A mask comes first, so that no store's address waits for a row's place.
            let mask = run.iter().rev().fold(0_u64, |mask, cell| {
                2 * mask + u64::from(self.places[cell.row as usize].wrapping_sub(start) < len)
            });
            if mask != 0 {
                let (spare, mut count) = (kept.spare(GROUP)?, 0);
                for at in ones(mask) {
                    spare[count] = run[at];
                    count += 1;
                }
                kept.advance(count);
            }
        }
        Ok(())
    }
}

fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Finds the cells of one node at a time.
pub struct Finder<'a> {
    set: &'a TrainingSet,
    columns: &'a Columns,
    is_by_value: bool,
    node: Range<usize>,
    /// Copies of the columns for some of the node's ancestors. Each has at most half the rows of
    /// the one before.
    narrowed: Vec<(Range<usize>, Columns)>,
    /// The small subtree that `masks` describes, and its rows in rising order.
    subtree: Range<usize>,
    members: Vec<u32>,
    masks: Vec<u64>,
    /// Each member's bit.
    bits: Vec<u8>,
    /// The members that the node has. It is zero for a large node.
    node_mask: u64,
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
        })
    }

    pub fn start_tree(&mut self) {
        self.narrowed.clear();
        self.subtree = 0..0;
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
        if node.len() <= GROUP {
            if !covers(&self.subtree, &node) {
                cancel.check(self.mark_members(order))?;
            }
            let bits = order.rows[node].iter().map(|&row| 1 << self.bits[row as usize]);
            self.node_mask = bits.fold(0, |mask, bit: u64| mask | bit);
            return Ok(());
        }
        self.node_mask = 0;
        while self.narrowed.last().is_some_and(|(rows, _)| !covers(rows, &node)) {
            self.narrowed.pop();
        }
        let height = self.narrowed.last().map_or(order.places.len(), |(rows, _)| rows.len());
        let (nodes, width) = (most_nodes.min(node.len() / ROWS_PER_LARGE_NODE), self.set.width());
        if 2 * node.len() <= height && nodes * wanted.min(width) > READS_PER_COPY * width {
            let (mut offsets, mut cells) = (memory::with_capacity(width + 1)?, Scratch::default());
            offsets.push(0);
            for feature in 0..width as u32 {
                let column = self.column(feature);
                order.keep(&node, column, &mut cells)?;
                offsets.push(cells.len() as u32);
                cancel.check(4 + column.len())?;
            }
            self.narrowed.push((node, Columns { offsets, cells: cells.into_vec() }));
        }
        Ok(())
    }

    /// Makes the node the small subtree, and returns the work that this took.
    fn mark_members(&mut self, order: &Order) -> usize {
        let (rows, masks) = (&self.set.rows, &mut self.masks[..]);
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
        for (bit, &row) in self.members.iter().enumerate() {
            self.bits[row as usize] = bit as u8;
            rows.of(row).0.iter().for_each(|&feature| masks[feature as usize] |= 1 << bit);
        }
        2 * marked
    }

    pub fn is_small(&self) -> bool {
        self.node_mask != 0
    }

    /// For a small node, a test of whether any of its rows has a feature.
    #[inline(always)]
    pub fn presence(&self) -> impl Fn(u32) -> bool {
        let (masks, node_mask) = (&self.masks[..], self.node_mask);
        move |feature| masks[feature as usize] & node_mask != 0
    }

    /// The columns that a large node reads.
    #[inline(always)]
    pub fn columns(&self) -> &Columns {
        self.narrowed.last().map_or(self.columns, |(_, columns)| columns)
    }

    #[inline(always)]
    fn column(&self, feature: u32) -> &[Cell] {
        self.columns().of(feature)
    }

    /// Sets `cells` to the node's cells of a feature, and returns the work that this took.
    #[inline(always)]
    pub fn find(&self, order: &Order, feature: u32, cells: &mut Scratch<Cell>) -> Result<usize> {
        cells.clear();
        if !self.is_small() {
            let column = self.column(feature);
            order.keep(&self.node, column, cells)?;
            return Ok(column.len());
        }
        let (spare, mut count) = (cells.spare(GROUP)?, 0);
        for bit in ones(self.masks[feature as usize] & self.node_mask) {
            let row = self.members[bit];
            let (features, values) = self.set.rows.of(row);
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
        Ok(16 * count)
    }
}
