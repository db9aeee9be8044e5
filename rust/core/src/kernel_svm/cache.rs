//! The rows of a kernel matrix that are in use, within a limit of memory.

use super::kernel::{BLOCK, Block, KernelRows};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::{Result, memory};

/// Rows are padded to a multiple of this length.
pub(super) const GROUP: usize = 16;
const NO_SLOT: usize = usize::MAX;

struct Slot {
    position: usize,
    last_use: u64,
    /// How many of the swaps its columns have followed.
    swaps_done: usize,
}

/// The solver knows each example by its *position*, which it may swap with another's.
pub(super) struct KernelCache<'a> {
    rows: &'a KernelRows<'a>,
    /// The row of `rows` at each position.
    members: Vec<usize>,
    slot_of: Vec<usize>,
    slots: Vec<Slot>,
    cells: Vec<f32>,
    /// A cached row catches up with these when it is next used.
    swaps: Vec<[u32; 2]>,
    clock: u64,
}

impl<'a> KernelCache<'a> {
    /// It holds at least two blocks of rows, however few the `bytes`.
    pub fn new(rows: &'a KernelRows<'a>, members: Vec<usize>, bytes: usize) -> Result<Self> {
        let (count, stride) = (members.len(), members.len().next_multiple_of(GROUP));
        let capacity = (bytes / size_of::<f32>() / stride).max(2 * BLOCK).min(count);
        Ok(Self {
            rows,
            members,
            slot_of: memory::filled(count, NO_SLOT)?,
            slots: memory::with_capacity(capacity)?,
            cells: memory::zeroed(capacity * stride)?,
            swaps: Vec::new(),
            clock: 0,
        })
    }

    fn stride(&self) -> usize {
        self.members.len().next_multiple_of(GROUP)
    }

    pub fn has(&self, position: usize) -> bool {
        self.slot_of[position] != NO_SLOT
    }

    /// A row that was just given to [`Self::prepare`].
    pub fn row(&self, position: usize) -> &[f32] {
        &self.cells[self.slot_of[position] * self.stride()..][..self.stride()]
    }

    /// Brings a cached row up to date, and keeps it from being the next to go.
    pub fn prepare(&mut self, position: usize) {
        let (number, stride) = (self.slot_of[position], self.stride());
        let (slot, row) = (&mut self.slots[number], &mut self.cells[number * stride..][..stride]);
        for &[first, second] in &self.swaps[slot.swaps_done..] {
            row.swap(first as usize, second as usize);
        }
        self.clock += 1;
        (slot.last_use, slot.swaps_done) = (self.clock, self.swaps.len());
    }

    pub fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        self.members.swap(first, second);
        self.slot_of.swap(first, second);
        for position in [first, second] {
            if let Some(slot) = self.slots.get_mut(self.slot_of[position]) {
                slot.position = position;
            }
        }
        memory::push(&mut self.swaps, [first as u32, second as u32])
    }

    /// Computes up to [`BLOCK`] rows that are not cached, in place of the stalest.
    pub fn fill(&mut self, pool: &ThreadPool, positions: &[usize]) -> Result<()> {
        let (stride, used) = (self.stride(), self.slots.len());
        let fresh = positions.len().min(self.cells.len() / stride - used);
        let mut numbers = Vec::new();
        if fresh < positions.len() {
            numbers = memory::collect(0..used)?;
            numbers
                .select_nth_unstable_by_key(positions.len() - fresh, |&n| self.slots[n].last_use);
            numbers.truncate(positions.len() - fresh);
            numbers.sort_unstable();
            numbers.iter().for_each(|&number| self.slot_of[self.slots[number].position] = NO_SLOT);
        }
        numbers.extend(used..used + fresh);

        // Each thread writes its own stretch of every row.
        let (rows, members, simd) = (self.rows, &self.members[..], pool.simd);
        let threads = pool.threads_for(2 * members.len() * rows.work_per_row());
        let share = members.len().div_ceil(threads).next_multiple_of(GROUP);
        let mut tasks: Vec<_> = members.chunks(share).map(|part| (part, Vec::new())).collect();
        let (mut cells, mut passed) = (self.cells.chunks_mut(stride), 0);
        for (&position, &number) in positions.iter().zip(&numbers) {
            let slot = Slot { position, last_use: self.clock, swaps_done: self.swaps.len() };
            if number < used {
                self.slots[number] = slot
            } else {
                self.slots.push(slot)
            }
            self.slot_of[position] = number;
            let row = cells.nth(number - passed).unwrap_or_default();
            tasks.iter_mut().zip(row.chunks_mut(share)).for_each(|(task, part)| task.1.push(part));
            passed = number + 1;
        }
        rows.with_block(positions.iter().map(|&position| members[position]), |block| {
            pool.map(threads, tasks, |(members, mut targets), cancel| {
                simd.run(
                    #[inline(always)]
                    || compute(&block, rows, members, &mut targets, cancel),
                )
            })
            .map(drop)
        })
    }
}

/// Writes the kernel between each row of the block and the `members`.
#[inline(always)]
fn compute(
    block: &Block,
    rows: &KernelRows,
    members: &[usize],
    targets: &mut [&mut [f32]],
    cancel: &CancellationCheck,
) -> Result<()> {
    let mut tile = [[0.0; BLOCK]; GROUP];
    for (number, group) in members.chunks(GROUP).enumerate() {
        for (values, &member) in tile.iter_mut().zip(group) {
            *values = block.rounded(rows, member);
        }
        for (lane, row) in (0..BLOCK).zip(targets.iter_mut()) {
            for (cell, values) in row.as_chunks_mut::<GROUP>().0[number].iter_mut().zip(&tile) {
                *cell = values[lane];
            }
        }
        cancel.check(GROUP * rows.work_per_row())?;
    }
    Ok(())
}
