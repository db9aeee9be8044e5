//! Collecting rows that threads produce in any order, and assembling them into one matrix.

use std::ops::Range;

use bytemuck::Zeroable;

use super::CsrBuffers;
use crate::parallel::ThreadPool;
use crate::{Result, memory};

/// A block fills one huge page, and goes back to the system once it is copied.
const BLOCK_BYTES: usize = 2 << 20;

/// Short rows are processed in groups of about this many cells, because the end of every loop costs
/// a mispredicted branch.
const GROUP_CELLS: usize = 1024;

/// Returns how many of the first rows make up a group, and how many cells they have.
pub fn first_group(lengths: &[u32]) -> (usize, usize) {
    let (mut rows, mut cells) = (0, 0);
    while rows < lengths.len() && cells < GROUP_CELLS {
        (rows, cells) = (rows + 1, cells + lengths[rows] as usize);
    }
    (rows, cells)
}

/// A term's count in one document. Hashing can make it zero or negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    pub column: u32,
    pub count: i32,
}

/// Some whole rows, one after another.
pub struct Block<E> {
    pub cells: Vec<E>,
    pub lengths: Vec<u32>,
    /// The row numbers of these rows, as runs of consecutive numbers.
    numbers: Vec<Range<usize>>,
}

/// Collects one thread's rows.
pub struct RowWriter<E> {
    pub blocks: Vec<Block<E>>,
}

impl<E> Default for RowWriter<E> {
    fn default() -> Self {
        Self { blocks: Vec::new() }
    }
}

impl<E: Copy> RowWriter<E> {
    #[inline]
    pub fn push(&mut self, number: usize, row: &[E]) -> Result<()> {
        let full = BLOCK_BYTES / size_of::<E>();
        if self
            .blocks
            .last()
            .is_none_or(|block| block.cells.len() + row.len() > full || block.lengths.len() == full)
        {
            // The first block starts small, as it is all that most calls need.
            let cells = memory::with_capacity(if self.blocks.is_empty() { 0 } else { full })?;
            self.blocks.push(Block { cells, lengths: Vec::new(), numbers: Vec::new() });
        }
        let block = self.blocks.last_mut().expect("pushed above");
        if block.cells.len() + row.len() > block.cells.capacity().max(full / 16) {
            block.cells.try_reserve_exact(row.len().max(full.saturating_sub(block.cells.len())))?;
        }
        memory::extend(&mut block.cells, row)?;
        memory::push(&mut block.lengths, row.len() as u32)?;
        match block.numbers.last_mut() {
            Some(numbers) if numbers.end == number => numbers.end += 1,
            _ => block.numbers.push(number..number + 1),
        }
        Ok(())
    }
}

/// All the rows of a matrix, each exactly once, in blocks.
pub struct RowBlocks<E> {
    blocks: Vec<Block<E>>,
}

impl<E: Send> RowBlocks<E> {
    pub fn new(blocks: impl IntoIterator<Item = Block<E>>) -> Self {
        Self { blocks: blocks.into_iter().collect() }
    }

    pub fn height(&self) -> usize {
        self.blocks.iter().map(|block| block.lengths.len()).sum()
    }

    /// Assembles a dense row-major matrix. All rows must have the same length.
    pub fn into_dense(self) -> Result<Vec<E>>
    where
        E: Copy + Zeroable,
    {
        let width = self.blocks.first().map_or(0, |block| block.lengths[0] as usize);
        let mut dense = memory::zeroed(self.height() * width)?;
        for block in self.blocks {
            let mut cells = &block.cells[..];
            for numbers in block.numbers {
                let stretch;
                (stretch, cells) = cells.split_at(numbers.len() * width);
                dense[numbers.start * width..numbers.end * width].copy_from_slice(stretch);
            }
        }
        Ok(dense)
    }

    /// Assembles a CSR matrix. `write` is given the cells and the lengths of a few rows at a time,
    /// and fills in their columns and values.
    pub fn into_csr<T: Zeroable + Send>(
        mut self,
        pool: &ThreadPool,
        write: impl Fn(&[E], &[u32], &mut [u32], &mut [T]) -> Result<()> + Sync,
    ) -> Result<CsrBuffers<T>> {
        let mut offsets: Vec<i64> = memory::zeroed(self.height() + 1)?;
        // Copying the blocks in row order keeps peak memory low: the result is touched only as fast
        // as blocks are freed.
        self.blocks.sort_by_key(|block| block.numbers[0].start);
        let mut stretches = Vec::new();
        for (owner, block) in self.blocks.iter().enumerate() {
            for (number, &len) in block.numbers.iter().cloned().flatten().zip(&block.lengths) {
                offsets[number + 1] = len.into();
            }
            stretches.extend(
                block.numbers.iter().enumerate().map(|(at, numbers)| (numbers.clone(), owner, at)),
            );
        }
        let mut stored = 0;
        for offset in &mut offsets {
            stored += *offset;
            *offset = stored;
        }

        let mut columns: Vec<i32> = memory::zeroed(stored as usize)?;
        let mut values: Vec<T> = memory::zeroed(stored as usize)?;
        stretches.sort_unstable_by_key(|(numbers, ..)| numbers.start);
        let sizes = || {
            stretches
                .iter()
                .map(|(numbers, ..)| (offsets[numbers.end] - offsets[numbers.start]) as usize)
        };
        let pieces = memory::split(bytemuck::cast_slice_mut(&mut columns), sizes())
            .zip(memory::split(&mut values, sizes()));
        let mut targets: Vec<Vec<_>> =
            self.blocks.iter().map(|block| block.numbers.iter().map(|_| None).collect()).collect();
        for ((_, owner, at), piece) in stretches.iter().zip(pieces) {
            targets[*owner][*at] = Some(piece);
        }

        let threads = pool.threads_for(stored as usize * 3);
        pool.map(threads, self.blocks.into_iter().zip(targets), |(block, targets), _| {
            let (mut cells, mut later) = (&block.cells[..], &block.lengths[..]);
            for (numbers, (columns, values)) in
                block.numbers.iter().zip(targets.into_iter().flatten())
            {
                let (mut lengths, mut start);
                ((lengths, later), start) = (later.split_at(numbers.len()), 0);
                while !lengths.is_empty() {
                    let (rows, len) = first_group(lengths);
                    let (columns, values) =
                        (&mut columns[start..][..len], &mut values[start..][..len]);
                    write(&cells[..len], &lengths[..rows], columns, values)?;
                    (cells, lengths, start) = (&cells[len..], &lengths[rows..], start + len);
                }
            }
            Ok(())
        })?;
        Ok(CsrBuffers { offsets, columns, values })
    }
}
