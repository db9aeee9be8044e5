//! The compact encoding of arrays in a model file, which `docs/model-file.md` describes.
//!
//! Numbers are handled as their little-endian bytes. So they need no alignment, NaN equals itself,
//! the two zeros differ, and an array comes back bit for bit.

mod dtype;
mod pack;
#[cfg(test)]
mod tests;
mod unpack;

pub use dtype::Dtype;
pub use pack::{Tensor, pack};
pub use unpack::{Packed, unpack};

use crate::{Error, Result};

/// Runs are cut at this length, so that they let an array outgrow its file no more than a mask
/// does. Loading relies on that limit.
const LONGEST_RUN: usize = 16;

/// The numbers that are handled between two cancellation checks.
const BATCH: usize = 1 << 16;

/// How the numbers of an array lie in memory.
#[derive(Clone, Copy, Debug)]
pub struct ArrayLayout<'a> {
    pub dtype: Dtype,
    pub shape: &'a [usize],
    pub is_column_major: bool,
}

impl ArrayLayout<'_> {
    fn check_length(&self, bytes: &[u8]) -> Result<()> {
        let length = self.shape.iter().try_fold(self.dtype.size(), |n, &side| n.checked_mul(side));
        if length == Some(bytes.len()) { Ok(()) } else { Err(misfit()) }
    }

    /// Returns the number of rows and of columns, unless there are over two dimensions.
    fn as_matrix(&self) -> Option<(usize, usize)> {
        match *self.shape {
            [width] => Some((1, width)),
            [height, width] => Some((height, width)),
            _ => None,
        }
    }
}

fn misfit() -> Error {
    Error::invalid("an array does not fit its shape")
}

/// The fill of each cell of a matrix, in the order of memory. It starts again after the last cell.
struct Fills<'a, T> {
    fills: &'a [T],
    /// How many consecutive cells are in the same row.
    stretch: usize,
    row: usize,
    taken: usize,
}

impl<'a, T: Copy> Fills<'a, T> {
    fn new(fills: &'a [T], width: usize, is_column_major: bool) -> Self {
        Self { fills, stretch: if is_column_major { 1 } else { width }, row: 0, taken: 0 }
    }

    /// Writes the fills of the next cells.
    #[inline]
    fn write(&mut self, mut cells: &mut [T]) {
        while !cells.is_empty() {
            let count;
            if self.stretch == 1 {
                count = cells.len().min(self.fills.len() - self.row);
                cells[..count].copy_from_slice(&self.fills[self.row..][..count]);
                self.row += count;
            } else {
                count = cells.len().min(self.stretch - self.taken);
                cells[..count].fill(self.fills[self.row]);
                self.taken += count;
                if self.taken == self.stretch {
                    (self.row, self.taken) = (self.row + 1, 0);
                }
            }
            if self.row == self.fills.len() {
                self.row = 0;
            }
            cells = &mut cells[count..];
        }
    }
}

/// Yields the places of the set bits among up to 64 cells of a mask. As in `numpy.packbits`, the
/// first cell is the highest bit of the first byte.
#[inline]
fn set_bits(mask: &[u8]) -> impl Iterator<Item = usize> {
    let mut bytes = [0; 8];
    bytes[..mask.len()].copy_from_slice(mask);
    let mut word = u64::from_be_bytes(bytes).reverse_bits();
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}
