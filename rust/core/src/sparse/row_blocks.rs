//! Collecting rows that threads produce in any order, and assembling them into one matrix.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::CsrBuffers;
use crate::Result;
use crate::memory::{self, HUGE_PAGE};
use crate::parallel::ThreadPool;

const CELLS_PER_TASK: usize = 1 << 16;

/// Short rows are processed in groups of about this many cells, because the end of every loop costs
/// a mispredicted branch.
const GROUP_CELLS: usize = 1024;

/// Returns how many of the first rows make up a group, and how many cells they have.
pub fn first_group(lengths: &[u32]) -> (usize, usize) {
    first_rows(lengths, GROUP_CELLS)
}

fn first_rows(lengths: &[u32], enough_cells: usize) -> (usize, usize) {
    let (mut rows, mut cells) = (0, 0);
    while rows < lengths.len() && cells < enough_cells {
        (rows, cells) = (rows + 1, cells + lengths[rows] as usize);
    }
    (rows, cells)
}

/// A term's count in one document. Hashing can make it zero or negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub column: u32,
    pub count: i32,
}

/// Some whole rows, one after another.
pub struct Block<E> {
    pub cells: Vec<E>,
    pub lengths: Vec<u32>,
    /// The number of cells that each item of a row takes, which is a power of two. A row's length counts its items.
    pub stride: usize,
    /// The row numbers of these rows, as runs of consecutive numbers.
    numbers: Vec<Range<usize>>,
}

/// Collects one thread's rows.
pub struct RowWriter<E> {
    pub blocks: Vec<Block<E>>,
    stride: usize,
}

impl<E> Default for RowWriter<E> {
    fn default() -> Self {
        Self::with_stride(1)
    }
}

impl<E> RowWriter<E> {
    pub fn with_stride(stride: usize) -> Self {
        Self { blocks: Vec::new(), stride }
    }
}

impl<E: Copy> RowWriter<E> {
    #[inline]
    pub fn push(&mut self, number: usize, row: &[E]) -> Result<()> {
        // A block fills one huge page, and goes back to the system once it is copied.
        let full = HUGE_PAGE / size_of::<E>();
        if self
            .blocks
            .last()
            .is_none_or(|block| block.cells.len() + row.len() > full || block.lengths.len() == full)
        {
            // The first block starts small, as it is all that most calls need.
            let cells = memory::with_capacity(if self.blocks.is_empty() { 0 } else { full })?;
            self.blocks.push(Block {
                cells,
                lengths: Vec::new(),
                stride: self.stride,
                numbers: Vec::new(),
            });
        }
        let block = self.blocks.last_mut().expect("pushed above");
        if block.cells.len() + row.len() > block.cells.capacity().max(full / 16) {
            block.cells.try_reserve_exact(row.len().max(full.saturating_sub(block.cells.len())))?;
        }
        memory::extend(&mut block.cells, row)?;
        memory::push(&mut block.lengths, (row.len() >> self.stride.ilog2()) as u32)?;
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

/// Consecutive rows of a block. The block is freed with the last of its stretches.
struct Stretch<E> {
    block: Arc<Block<E>>,
    first_number: usize,
    rows: Range<usize>,
    items: Range<usize>,
}

impl<E: Send + Sync> RowBlocks<E> {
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

    /// Assembles rows whose cells are their values. The columns are not used.
    pub fn into_values(self, pool: &ThreadPool) -> Result<CsrBuffers<E>>
    where
        E: Copy + Zeroable,
    {
        self.into_csr(pool, |cells, _, _, values| {
            values.copy_from_slice(cells);
            Ok(())
        })
    }

    /// Assembles a CSR matrix. `write` is given the cells and the lengths of a few rows at a time,
    /// and fills in their columns and values.
    pub fn into_csr<T: Zeroable + Send>(
        self,
        pool: &ThreadPool,
        write: impl Fn(&[E], &[u32], &mut [u32], &mut [T]) -> Result<()> + Sync,
    ) -> Result<CsrBuffers<T>> {
        let mut offsets: Vec<i64> = memory::zeroed(self.height() + 1)?;
        let stretches = self.into_stretches();
        let stored = stretches.iter().map(|stretch| stretch.items.len()).sum();
        let mut columns: Vec<i32> = memory::zeroed(stored)?;
        let mut values: Vec<T> = memory::zeroed(stored)?;

        let threads = pool.threads_for(stored * 3);
        let mut rest = (&mut offsets[1..], bytemuck::cast_slice_mut(&mut columns), &mut values[..]);
        let (mut tasks, mut start) = (Vec::new(), 0);
        for stretch in stretches {
            let (height, len) = (stretch.rows.len(), stretch.items.len());
            let fits = "the stretches add up to the matrix";
            let ends = rest.0.split_off_mut(..height).expect(fits);
            let columns = rest.1.split_off_mut(..len).expect(fits);
            tasks.push((start, stretch, ends, columns, rest.2.split_off_mut(..len).expect(fits)));
            start += len;
        }
        // Threads that fault on the same huge page each clear a copy of it, so they take turns on
        // regions that are far apart. Each region is written from front to back, so the result is
        // touched only as fast as blocks are freed.
        if threads > 1 && stored * size_of::<T>() > HUGE_PAGE {
            let region_len = stored / (threads + 1) + 1;
            tasks.sort_by_key(|(start, ..)| start % region_len);
        }
        pool.map(threads, tasks, |(start, stretch, ends, mut columns, mut values), _| {
            let stride = stretch.block.stride;
            let mut cells = &stretch.block.cells[stretch.items.start * stride..];
            let mut lengths = &stretch.block.lengths[stretch.rows];
            let mut end = start as i64;
            for (place, &len) in ends.iter_mut().zip(lengths) {
                end += i64::from(len);
                *place = end;
            }
            while !lengths.is_empty() {
                let (rows, len) = first_group(lengths);
                write(
                    &cells[..len * stride],
                    &lengths[..rows],
                    &mut columns[..len],
                    &mut values[..len],
                )?;
                (cells, lengths) = (&cells[len * stride..], &lengths[rows..]);
                (columns, values) = (&mut columns[len..], &mut values[len..]);
            }
            Ok(())
        })?;
        Ok(CsrBuffers { offsets, columns, values })
    }

    /// Cuts the blocks into stretches that are each worth a task, in the order of their rows.
    fn into_stretches(self) -> Vec<Stretch<E>> {
        let mut stretches = Vec::new();
        for block in self.blocks.into_iter().map(Arc::new) {
            let (mut row, mut item) = (0, 0);
            for mut numbers in block.numbers.iter().cloned() {
                while !numbers.is_empty() {
                    let lengths = &block.lengths[row..][..numbers.len()];
                    let (height, len) = first_rows(lengths, CELLS_PER_TASK);
                    let (rows, items) = (row..row + height, item..item + len);
                    let first_number = numbers.start;
                    stretches.push(Stretch { block: block.clone(), first_number, rows, items });
                    (numbers.start, row, item) = (first_number + height, row + height, item + len);
                }
            }
        }
        stretches.sort_unstable_by_key(|stretch| stretch.first_number);
        stretches
    }
}
