//! Choosing and building the compact form of an array.

use std::borrow::Cow;
use std::collections::HashMap;

use super::dtype::{bits, from_bits};
use super::{ArrayLayout, BATCH, Dtype, Fills, LONGEST_RUN, set_bits};
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

/// Fewer numbers than this are stored as they are.
const SMALL: usize = 256;
const SAMPLE: usize = 1024;

/// One stored part of an array. Its bytes are borrowed if they are those of the whole array.
#[derive(Debug)]
pub struct Tensor<'a> {
    pub name: &'static str,
    pub dtype: Dtype,
    pub bytes: Cow<'a, [u8]>,
}

/// Returns the tensors that describe an array, in the order in which they are stored.
pub fn pack<'a>(
    array: &'a [u8],
    layout: ArrayLayout,
    cancel: &CancellationCheck,
) -> Result<Vec<Tensor<'a>>> {
    layout.check_length(array)?;
    match layout.dtype.size() {
        1 => pack_numbers::<1>(array.as_chunks().0, layout, cancel),
        2 => pack_numbers::<2>(array.as_chunks().0, layout, cancel),
        4 => pack_numbers::<4>(array.as_chunks().0, layout, cancel),
        _ => pack_numbers::<8>(array.as_chunks().0, layout, cancel),
    }
}

fn pack_numbers<'a, const N: usize>(
    array: &'a [[u8; N]],
    layout: ArrayLayout,
    cancel: &CancellationCheck,
) -> Result<Vec<Tensor<'a>>> {
    let (dtype, mut values, mut tensors) = (layout.dtype, Cow::Borrowed(array), Vec::new());
    // Most terms are unseen in any one class, and so have the same weight there.
    if let Some((height, width)) = layout.as_matrix().filter(|_| array.len() >= SMALL) {
        let fills = commonest_of_rows(array, height, width, layout.is_column_major, cancel)?;
        let expected = Fills::new(&fills, width, layout.is_column_major);
        let (mask, count) = differences(array, expected, cancel)?;
        if 4 * (count + height) < 3 * array.len() {
            values = masked(array, &mask, count, cancel)?.into();
            tensors.push(tensor("fills", dtype, fills.into()));
            tensors.push(Tensor { name: "mask", dtype: Dtype::BYTE, bytes: mask.into() });
        }
    }
    // Terms that are next to each other share prefixes, and many terms share an idf.
    let is_long_vector = layout.shape.len() == 1 && values.len() >= SMALL;
    let mut has_runs = false;
    if is_long_vector && tensors.is_empty() {
        let count = run_count(&values, cancel)?;
        has_runs = 3 * count < values.len();
        if has_runs {
            let (repeats, firsts) = runs(&values, count, cancel)?;
            tensors.push(Tensor { name: "repeats", dtype: Dtype::BYTE, bytes: repeats.into() });
            values = firsts.into();
        }
    }
    if values.len() >= SMALL
        && let Some(narrow) = narrowed(&values, dtype, cancel)?
    {
        tensors.push(narrow);
        return Ok(tensors);
    }
    if N == 8 && is_long_vector && !has_runs && has_few_distinct(&values)? {
        let (places, distinct) = dictionary(&values, cancel)?;
        tensors.push(places);
        values = distinct.into();
    }
    tensors.push(tensor("values", dtype, values));
    Ok(tensors)
}

fn tensor<'a, const N: usize>(
    name: &'static str,
    dtype: Dtype,
    numbers: Cow<'a, [[u8; N]]>,
) -> Tensor<'a> {
    let bytes = match numbers {
        Cow::Borrowed(numbers) => numbers.as_flattened().into(),
        Cow::Owned(numbers) => numbers.into_flattened().into(),
    };
    Tensor { name, dtype, bytes }
}

/// Returns evenly spaced numbers, in order of their bits.
fn sorted_sample<const N: usize>(
    len: usize,
    number: impl Fn(usize) -> [u8; N],
) -> Result<Vec<u64>> {
    let mut sample =
        memory::collect((0..len).step_by(len / SAMPLE + 1).map(|at| bits(number(at))))?;
    sample.sort_unstable();
    Ok(sample)
}

fn commonest_of_rows<const N: usize>(
    array: &[[u8; N]],
    height: usize,
    width: usize,
    is_column_major: bool,
    cancel: &CancellationCheck,
) -> Result<Vec<[u8; N]>> {
    let (row_step, column_step) = if is_column_major { (1, height) } else { (width, 1) };
    let mut fills = memory::with_capacity(height)?;
    for row in 0..height {
        let sample = sorted_sample(width, |column| array[row * row_step + column * column_step])?;
        // The last of equal maxima is taken, so going backwards gives a tie to the lowest bits.
        let commonest = sample.chunk_by(u64::eq).rev().max_by_key(|equal| equal.len());
        fills.push(from_bits(commonest.map_or(0, |equal| equal[0])));
        cancel.check(20 * sample.len())?;
    }
    Ok(fills)
}

/// Returns the mask of the cells that differ from their fills, and how many they are.
fn differences<const N: usize>(
    array: &[[u8; N]],
    mut fills: Fills<[u8; N]>,
    cancel: &CancellationCheck,
) -> Result<(Vec<u8>, usize)> {
    let mut mask = memory::with_capacity(array.len().div_ceil(8))?;
    let (mut expected, mut count) = ([[0; N]; 64], 0);
    for cells in array.chunks(64) {
        fills.write(&mut expected);
        let pairs = cells.iter().zip(&expected).enumerate();
        let word =
            pairs.fold(0, |word, (at, (cell, fill))| word | u64::from(cell != fill) << (63 - at));
        mask.extend_from_slice(&word.to_be_bytes()[..cells.len().div_ceil(8)]);
        count += word.count_ones() as usize;
        cancel.check(64)?;
    }
    Ok((mask, count))
}

fn masked<T: Copy>(
    array: &[T],
    mask: &[u8],
    count: usize,
    cancel: &CancellationCheck,
) -> Result<Vec<T>> {
    let mut values = memory::with_capacity(count)?;
    for (cells, mask) in array.chunks(64).zip(mask.chunks(8)) {
        values.extend(set_bits(mask).map(|at| cells[at]));
        cancel.check(64)?;
    }
    Ok(values)
}

fn run_count<T: PartialEq>(values: &[T], cancel: &CancellationCheck) -> Result<usize> {
    values.chunks(LONGEST_RUN).try_fold(0, |count, part| {
        cancel.check(LONGEST_RUN)?;
        Ok(count + 1 + part.windows(2).filter(|pair| pair[0] != pair[1]).count())
    })
}

/// Returns the length and the value of each run.
fn runs<T: Copy + PartialEq>(
    values: &[T],
    count: usize,
    cancel: &CancellationCheck,
) -> Result<(Vec<u8>, Vec<T>)> {
    let (mut lengths, mut firsts) = (memory::with_capacity(count)?, memory::with_capacity(count)?);
    for run in values.chunks(LONGEST_RUN).flat_map(|part| part.chunk_by(T::eq)) {
        lengths.push(run.len() as u8);
        firsts.push(run[0]);
        cancel.check(run.len())?;
    }
    Ok((lengths, firsts))
}

fn has_few_distinct<const N: usize>(values: &[[u8; N]]) -> Result<bool> {
    let sample = sorted_sample(values.len(), |at| values[at])?;
    Ok(2 * sample.chunk_by(u64::eq).count() < sample.len())
}

/// Returns the place of each value among the distinct ones, and those in order of their bits.
fn dictionary<const N: usize>(
    values: &[[u8; N]],
    cancel: &CancellationCheck,
) -> Result<(Tensor<'static>, Vec<[u8; N]>)> {
    let mut ids = HashMap::<u64, usize, foldhash::fast::RandomState>::default();
    let mut places = memory::with_capacity(values.len())?;
    for &value in values {
        ids.try_reserve(1)?;
        let next = ids.len();
        places.push(*ids.entry(bits(value)).or_insert(next));
        cancel.check(10)?;
    }
    let mut distinct = memory::collect(ids.into_iter())?;
    distinct.sort_unstable();
    let mut ranks = memory::zeroed(distinct.len())?;
    for (rank, &(_, id)) in distinct.iter().enumerate() {
        ranks[id] = rank as u64;
    }
    let highest = distinct.len() as u64 - 1;
    let places = unsigned("places", &places, highest, |id| ranks[id], cancel)?;
    Ok((places, memory::collect(distinct.iter().map(|&(bits, _)| from_bits(bits)))?))
}

/// Returns the values in the smallest unsigned type, if all are whole numbers that a `u32` holds.
fn narrowed<const N: usize>(
    values: &[[u8; N]],
    dtype: Dtype,
    cancel: &CancellationCheck,
) -> Result<Option<Tensor<'static>>> {
    let mut highest = 0;
    for batch in values.chunks(BATCH) {
        for &value in batch {
            let Some(whole) = dtype.as_u32(value) else { return Ok(None) };
            highest = highest.max(whole);
        }
        cancel.check(batch.len())?;
    }
    let whole = |value| dtype.as_u32(value).map_or(0, u64::from);
    unsigned("values", values, highest.into(), whole, cancel).map(Some)
}

/// Stores a number for each item, in the smallest unsigned type that holds `highest`.
fn unsigned<T: Copy>(
    name: &'static str,
    items: &[T],
    highest: u64,
    number: impl Fn(T) -> u64,
    cancel: &CancellationCheck,
) -> Result<Tensor<'static>> {
    fn sized<const N: usize, T: Copy>(
        name: &'static str,
        items: &[T],
        number: impl Fn(T) -> u64,
        cancel: &CancellationCheck,
    ) -> Result<Tensor<'static>> {
        let mut numbers = memory::with_capacity(items.len())?;
        for batch in items.chunks(BATCH) {
            numbers.extend(batch.iter().map(|&item| from_bits::<N>(number(item))));
            cancel.check(batch.len())?;
        }
        Ok(tensor(name, Dtype::unsigned(N), numbers.into()))
    }
    match highest {
        0..=0xff => sized::<1, T>(name, items, number, cancel),
        0x100..=0xffff => sized::<2, T>(name, items, number, cancel),
        0x1_0000..=0xffff_ffff => sized::<4, T>(name, items, number, cancel),
        _ => sized::<8, T>(name, items, number, cancel),
    }
}
