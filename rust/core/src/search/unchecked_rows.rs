//! Reading a matrix that nothing has checked, a row at a time, so that checking it takes no pass
//! of its own.

use crate::simd::{SORT_GROUP, Simd};
use crate::sparse::{Float, Number};
use crate::{Result, memory};

/// The squares of whole numbers below this add up exactly, if there are not too many of them.
const LARGEST_COUNT: f64 = (1 << 16) as f64;
const LONGEST_EXACT: usize = 1 << 21;

/// Adding this and taking it away again rounds a small number to a whole one.
const ROUNDER: f64 = (3_u64 << 51) as f64;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    Whole(&'a [i64]),
    Single(&'a [f32]),
    Double(&'a [f64]),
}

/// The arrays of a CSR matrix, which may not fit together.
#[derive(Clone, Copy)]
pub struct UncheckedRows<'a> {
    pub offsets: &'a [i64],
    pub columns: &'a [u32],
    pub values: Values<'a>,
    pub width: usize,
    /// Whether the host's values are of another type than the one they are compared in. SciPy sorts
    /// each row when it converts them, which changes the order of every sum.
    pub is_converted: bool,
}

impl UncheckedRows<'_> {
    pub(super) fn height(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// Whether reading every row would read every stored cell.
    pub(super) fn has_no_spare_cells(&self) -> bool {
        self.offsets.first() == Some(&0)
            && self.offsets.last() == Some(&(self.columns.len() as i64))
    }
}

type Row<'a, T> = (&'a [u32], &'a [T]);

/// One thread's room for a row that must be converted.
#[derive(Default)]
pub(super) struct RowReader<T> {
    columns: Vec<u32>,
    values: Vec<T>,
    by_column: Vec<T>,
    /// For each column, one more than the last row that had it.
    last_row: Vec<u32>,
}

impl<T: Float> RowReader<T> {
    /// Returns a row, whose columns the caller must still check against the width. There is none
    /// if its offsets are wrong, or if converting it would add up a repeated column.
    ///
    /// A converted row is sorted, unless `only_norm_needs_order` and its norm is exact anyway.
    #[inline(always)]
    pub fn read<'a>(
        &'a mut self,
        rows: &UncheckedRows<'a>,
        row: usize,
        only_norm_needs_order: bool,
        simd: Simd,
    ) -> Result<Option<Row<'a, T>>> {
        match rows.values {
            Values::Whole(values) => self.read_from(rows, values, row, only_norm_needs_order, simd),
            Values::Single(values) => {
                self.read_from(rows, values, row, only_norm_needs_order, simd)
            }
            Values::Double(values) => {
                self.read_from(rows, values, row, only_norm_needs_order, simd)
            }
        }
    }

    #[inline(always)]
    fn read_from<'a, S: Number>(
        &'a mut self,
        rows: &UncheckedRows<'a>,
        values: &'a [S],
        row: usize,
        only_norm_needs_order: bool,
        simd: Simd,
    ) -> Result<Option<Row<'a, T>>> {
        let cells = rows.offsets[row] as usize..rows.offsets[row + 1] as usize;
        let (Some(columns), Some(values)) = (rows.columns.get(cells.clone()), values.get(cells))
        else {
            return Ok(None);
        };
        if !rows.is_converted {
            let is_of_type = std::any::TypeId::of::<S>() == std::any::TypeId::of::<T>();
            return Ok(is_of_type.then(|| (columns, bytemuck::cast_slice(values))));
        }
        let len = columns.len();
        let (room, values) = (at_least(&mut self.values, len)?, &values[..len]);
        let mut are_counts = len < LONGEST_EXACT;
        for at in 0..len {
            let value = values[at].to_f64();
            are_counts &= (value.abs() < LARGEST_COUNT) & (value + ROUNDER - ROUNDER == value);
            room[at] = T::from_f64(value);
        }
        if rises(columns) {
            return Ok(Some((columns, room)));
        }
        if only_norm_needs_order && are_counts {
            let (last_row, mark) = (at_least(&mut self.last_row, rows.width)?, row as u32 + 1);
            for &column in columns {
                match last_row.get_mut(column as usize) {
                    Some(last) if *last != mark => *last = mark,
                    _ => return Ok(None),
                }
            }
            return Ok(Some((columns, room)));
        }
        let by_column = at_least(&mut self.by_column, rows.width)?;
        for at in 0..len {
            let Some(place) = by_column.get_mut(columns[at] as usize) else { return Ok(None) };
            *place = room[at];
        }
        let sorted = at_least(&mut self.columns, len.next_multiple_of(SORT_GROUP))?;
        sorted[..len].copy_from_slice(columns);
        simd.sort(sorted, len);
        let sorted = &sorted[..len];
        for at in 0..len {
            room[at] = by_column[sorted[at] as usize];
        }
        Ok(rises(sorted).then_some((sorted, room)))
    }
}

#[inline(always)]
fn rises(columns: &[u32]) -> bool {
    let mut rises = true;
    for at in 1..columns.len() {
        rises &= columns[at - 1] < columns[at];
    }
    rises
}

/// The first `len` items of a buffer, which is replaced by a longer one if need be.
#[inline(always)]
pub(super) fn at_least<T: bytemuck::Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if buffer.len() < len {
        *buffer = memory::zeroed(len.max(2 * buffer.len()))?;
    }
    Ok(&mut buffer[..len])
}
