//! Restoring an array from its compact form, which may come from a damaged or crafted file.

use super::{ArrayLayout, Fills, LONGEST_RUN, misfit, set_bits};
use crate::Result;
use crate::parallel::CancellationCheck;

/// The stored parts of an array. `values` and `fills` are in the array's own type.
#[derive(Clone, Copy, Default)]
pub struct Packed<'a> {
    pub values: &'a [u8],
    pub repeats: Option<&'a [u8]>,
    /// Each place is a little-endian `u32`.
    pub places: Option<&'a [u8]>,
    pub fills: Option<&'a [u8]>,
    pub mask: Option<&'a [u8]>,
}

/// Writes every number of `array`, and allocates nothing.
pub fn unpack(
    packed: Packed,
    array: &mut [u8],
    layout: ArrayLayout,
    cancel: &CancellationCheck,
) -> Result<()> {
    layout.check_length(array)?;
    match layout.dtype.size() {
        1 => unpack_numbers::<1>(packed, array.as_chunks_mut().0, layout, cancel),
        2 => unpack_numbers::<2>(packed, array.as_chunks_mut().0, layout, cancel),
        4 => unpack_numbers::<4>(packed, array.as_chunks_mut().0, layout, cancel),
        _ => unpack_numbers::<8>(packed, array.as_chunks_mut().0, layout, cancel),
    }
}

fn unpack_numbers<const N: usize>(
    packed: Packed,
    array: &mut [[u8; N]],
    layout: ArrayLayout,
    cancel: &CancellationCheck,
) -> Result<()> {
    let values = numbers::<N>(packed.values)?;
    let mask = match (packed.fills, packed.mask, layout.as_matrix()) {
        (None, None, _) => None,
        (Some(fills), Some(mask), Some((height, width)))
            if numbers::<N>(fills)?.len() == height && mask.len() == array.len().div_ceil(8) =>
        {
            Some((Fills::new(numbers(fills)?, width, layout.is_column_major), mask))
        }
        _ => return Err(misfit()),
    };
    match (packed.repeats, packed.places) {
        (None, None) => scatter(values.iter().map(Some), mask, array, cancel),
        (None, Some(places)) => {
            let value = |&place| values.get(u32::from_le_bytes(place) as usize);
            scatter(numbers(places)?.iter().map(value), mask, array, cancel)
        }
        (Some(repeats), None) if mask.is_none() => repeat(values, repeats, array, cancel),
        _ => Err(misfit()),
    }
}

fn numbers<const N: usize>(bytes: &[u8]) -> Result<&[[u8; N]]> {
    match bytes.as_chunks() {
        (numbers, []) => Ok(numbers),
        _ => Err(misfit()),
    }
}

/// Puts the values in the cells that the mask marks, or in all cells if there is no mask. A value
/// is `None` if the file refers to one that it lacks.
fn scatter<'a, T: Copy + 'a>(
    mut values: impl ExactSizeIterator<Item = Option<&'a T>>,
    mut mask: Option<(Fills<T>, &[u8])>,
    array: &mut [T],
    cancel: &CancellationCheck,
) -> Result<()> {
    let mut next = || values.next().flatten().copied().ok_or_else(misfit);
    for (number, cells) in array.chunks_mut(64).enumerate() {
        if let Some((fills, mask)) = &mut mask {
            fills.write(cells);
            for at in set_bits(&mask[8 * number..][..cells.len().div_ceil(8)]) {
                *cells.get_mut(at).ok_or_else(misfit)? = next()?;
            }
        } else {
            for cell in cells {
                *cell = next()?;
            }
        }
        cancel.check(64)?;
    }
    if values.len() == 0 { Ok(()) } else { Err(misfit()) }
}

fn repeat<T: Copy>(
    values: &[T],
    repeats: &[u8],
    mut array: &mut [T],
    cancel: &CancellationCheck,
) -> Result<()> {
    if values.len() != repeats.len() {
        return Err(misfit());
    }
    for (&value, &length) in values.iter().zip(repeats) {
        let length = usize::from(length);
        if length > LONGEST_RUN.min(array.len()) {
            return Err(misfit());
        }
        array[..length].fill(value);
        array = &mut array[length..];
        cancel.check(LONGEST_RUN)?;
    }
    if array.is_empty() { Ok(()) } else { Err(misfit()) }
}
