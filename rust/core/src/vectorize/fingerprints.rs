//! The task that hashes each document's whole sequence of units, to find copies.

use super::{Pass, Task};
use crate::Result;
use crate::parallel::CancellationCheck;
use crate::sparse::{RowBlocks, RowWriter};
use crate::text::{Window, WindowConsumer};

/// The hash has no seed, because separate processes must agree on it.
#[derive(Default)]
pub struct Fingerprints {
    hash: u64,
    rows: RowWriter<u64>,
}

/// Mixes in eight bytes, by folding the two halves of a product.
#[inline(always)]
fn absorb(hash: u64, block: u64) -> u64 {
    let product = u128::from(hash ^ block ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

impl Task for Fingerprints {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::default())
    }
}

impl WindowConsumer for Fingerprints {
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        _: &CancellationCheck,
    ) -> Result<()> {
        let mut hash = self.hash;
        for unit in &window.units[..window.owned] {
            let blocks = unit.of(window.text).as_chunks::<8>().0;
            hash = blocks.iter().fold(hash, |hash, &block| absorb(hash, u64::from_le_bytes(block)));
            let rest = &window.text[unit.start as usize + 8 * blocks.len()..];
            let (tail, bits) = (rest.first_chunk().expect("padded text"), 8 * (unit.len % 8));
            // The bit above the tail marks where the unit ends.
            hash = absorb(hash, u64::from_le_bytes(*tail) & !(u64::MAX << bits) | 1 << bits);
        }
        self.hash = if is_last { 0 } else { hash };
        if is_last { self.rows.push(row, &[absorb(absorb(hash, 0), 0)]) } else { Ok(()) }
    }
}

impl Pass<'_, Fingerprints> {
    pub fn finish(self) -> Result<Vec<u64>> {
        RowBlocks::new(self.into_tasks().flat_map(|task| task.rows.blocks)).into_dense()
    }
}
