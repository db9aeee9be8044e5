//! The matrix and labels that all the trees of a forest share.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};

use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{Csr, Postings};
use crate::{Error, Result, memory};

/// No release of scikit-learn takes values that are further apart than this for equal.
const FAINT: f32 = 1e-7;

/// Trees of up to this depth have too few nodes to repay a copy of the matrix by row.
const SHALLOW: usize = 3;

/// The most rows whose numbers fit in 16 bits.
pub const SHORT_HEIGHT: usize = 1 << 16;

/// A value that is not zero, in some feature's column.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Cell {
    pub row: u32,
    pub value: f32,
}

impl Cell {
    /// A number that rises with the value.
    #[inline(always)]
    pub fn rank(&self) -> i32 {
        let bits = self.value.to_bits() as i32;
        bits ^ ((bits >> 31) & i32::MAX)
    }
}

/// The cells of each feature.
pub struct Columns {
    pub offsets: Vec<u32>,
    pub cells: Vec<Cell>,
    /// The cells' rows again, if they all fit. Reading a column waits for memory, and this is a
    /// quarter as much.
    pub short_rows: Vec<u16>,
}

impl Columns {
    pub fn new(offsets: Vec<u32>, cells: Vec<Cell>, height: usize) -> Result<Self> {
        let copied = if height <= SHORT_HEIGHT { &cells[..] } else { &[] };
        let short_rows = memory::collect(copied.iter().map(|cell| cell.row as u16))?;
        Ok(Self { offsets, cells, short_rows })
    }

    /// The columns of some of the rows, each in the order of `members`.
    pub fn of_rows(
        rows: &Postings<f32>,
        members: &[u32],
        (height, width): (usize, usize),
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let stored = |row: u32| rows.of(row).0.iter().zip(rows.of(row).1);
        // Each offset starts at its column's end, and counts down.
        let mut offsets: Vec<u32> = memory::zeroed(width + 1)?;
        for &row in members {
            for (&feature, &value) in stored(row) {
                offsets[feature as usize] += u32::from(value != 0.0);
            }
            cancel.check(stored(row).len())?;
        }
        let mut len = 0;
        for offset in &mut offsets {
            len += *offset;
            *offset = len;
        }
        let mut cells = memory::zeroed(len as usize)?;
        for &row in members.iter().rev() {
            for (&feature, &value) in stored(row) {
                if value != 0.0 {
                    offsets[feature as usize] -= 1;
                    cells[offsets[feature as usize] as usize] = Cell { row, value };
                }
            }
            cancel.check(4 * stored(row).len())?;
        }
        Self::new(offsets, cells, height)
    }

    #[inline(always)]
    pub fn range(&self, feature: u32) -> Range<usize> {
        let ends = &self.offsets[feature as usize..feature as usize + 2];
        ends[0] as usize..ends[1] as usize
    }

    fn sorted_by_value(&self, pool: &ThreadPool, height: usize) -> Result<Self> {
        let offsets = memory::collect(self.offsets.iter().copied())?;
        let mut cells = pool.zeroed(self.cells.len())?;
        let (tasks, threads) = pool.ranges(offsets.len() - 1, |at| 16 * offsets[at] as usize + at);
        let lengths = tasks.iter().map(|task| (offsets[task.end] - offsets[task.start]) as usize);
        let parts = tasks.iter().zip(memory::split(&mut cells, lengths));
        pool.map(threads, parts, |(task, part), _| {
            let columns = task.clone().map(|feature| &self.cells[self.range(feature as u32)]);
            for (column, copy) in columns.clone().zip(memory::split(part, columns.map(<[_]>::len)))
            {
                copy.copy_from_slice(column);
                copy.sort_unstable_by_key(Cell::rank);
            }
            Ok(())
        })?;
        Self::new(offsets, cells, height)
    }
}

pub struct TrainingSet {
    /// Each column is in the order of its rows.
    pub(super) columns: Columns,
    by_value: OnceLock<Columns>,
    /// The features and values of each row, which may include stored zeros. Shallow trees do
    /// without.
    pub(super) rows: Option<Postings<f32>>,
    /// Whether any stored value is so near zero that no cut may fall between the two.
    pub(super) has_faint_values: bool,
    pub(super) labels: Vec<u32>,
    pub(super) classes: usize,
}

impl TrainingSet {
    /// `transposed` has a row for each feature.
    pub fn new(
        pool: &ThreadPool,
        transposed: &Csr<f32>,
        labels: &[u32],
        classes: usize,
        most_depth: usize,
    ) -> Result<Self> {
        let (width, stored) = (transposed.height(), transposed.columns().len());
        if labels.len() != transposed.width() || labels.iter().any(|&l| l as usize >= classes) {
            return Err(Error::invalid("the labels do not fit the rows"));
        }
        if stored.max(width) > i32::MAX as usize {
            return Err(Error::invalid("X is too large"));
        }
        if !transposed.is_canonical() {
            return Err(Error::invalid("X has a cell twice"));
        }
        let mut offsets = memory::with_capacity(width + 1)?;
        let (mut cells, cancel) = (memory::with_capacity(stored)?, pool.cancellation_check());
        let mut has_faint_values = false;
        offsets.push(0);
        for feature in 0..width {
            let (rows, values) = transposed.row(feature);
            require_finite(values)?;
            has_faint_values |=
                values.iter().fold(false, |any, value| any | (value.abs() <= FAINT));
            let column = rows.iter().zip(values).map(|(&row, &value)| Cell { row, value });
            cells.extend(column.filter(|cell| cell.value != 0.0));
            offsets.push(cells.len() as u32);
            cancel.check(4 + 2 * rows.len())?;
        }
        let by_row = || Postings::new(pool, transposed, &transposed.column_counts(pool)?);
        Ok(Self {
            columns: Columns::new(offsets, cells, labels.len())?,
            by_value: OnceLock::new(),
            has_faint_values,
            rows: (most_depth > SHALLOW).then(by_row).transpose()?,
            labels: memory::collect(labels.iter().copied())?,
            classes,
        })
    }

    pub(super) fn width(&self) -> usize {
        self.columns.offsets.len() - 1
    }

    /// The columns in rising order of value. They are sorted once, so that no large node need sort.
    pub(super) fn by_value(&self, pool: &ThreadPool) -> Result<&Columns> {
        if let Some(columns) = self.by_value.get() {
            return Ok(columns);
        }
        let columns = self.columns.sorted_by_value(pool, self.labels.len())?;
        Ok(self.by_value.get_or_init(|| columns))
    }
}

pub fn require_finite(values: &[f32]) -> Result<()> {
    let is_finite = values.iter().fold(true, |all, value| all & value.is_finite());
    is_finite.then_some(()).ok_or_else(|| Error::invalid("X has missing or infinite values"))
}
