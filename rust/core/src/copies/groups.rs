//! Joining near-copies into groups.
//!
//! Near-copies have nearly the same trigram sketch, so some stretch of it is likely to be equal.
//! The texts are sorted by each of several stretches, and compared only with their neighbours. That
//! can miss a pair, but takes the time of a few sorts whatever the texts are.

use super::signature::{EXACT_BITS, Signature, TRIGRAM_BITS};
use crate::parallel::{CancellationCheck, Padded, ThreadPool, per_thread};
use crate::{Error, Result, memory};

const SORTS: usize = 16;

/// The number of earlier texts that each is compared with, in each sort.
const NEIGHBOURS: usize = 8;

/// Returns the lowest key in each text's group. `rows` has `width` numbers for each text, which are
/// its signature or only its key. Keys alone join the texts that have the same letters.
pub fn groups(pool: &ThreadPool, rows: &[u64], width: usize) -> Result<Vec<u64>> {
    if ![1, Signature::WIDTH].contains(&width) || !rows.len().is_multiple_of(width) {
        let full = Signature::WIDTH;
        return Err(Error::invalid(format!("Signatures have 1 or {full} columns, not {width}.")));
    }
    if u32::try_from(rows.len() / width).is_err() {
        return Err(Error::invalid("There are too many texts to group."));
    }
    let mut by_key = memory::collect(rows.iter().step_by(width).copied().zip(0..u32::MAX))?;
    by_key.sort_unstable_by_key(|&(key, _)| key);
    let same_letters = || by_key.chunk_by(|a, b| a.0 >> EXACT_BITS == b.0 >> EXACT_BITS);

    // One signature stands for all the texts with the same letters. These are in order of their
    // keys, so nothing that follows depends on the order of the rows.
    let (mut distinct, cancel) = (Vec::new(), pool.cancellation_check());
    if width == Signature::WIDTH {
        let signatures: &[Signature] = bytemuck::cast_slice(rows);
        distinct = memory::with_capacity(same_letters().count())?;
        for texts in same_letters() {
            let all = texts.iter().map(|&(_, row)| &signatures[row as usize]);
            let lowest = all.clone().min_by_key(|&one| bytemuck::bytes_of(one));
            let mut merged = Signature { key: texts[0].0, ..*lowest.expect("no chunk is empty") };
            all.for_each(|other| merged.outline.include(other.outline));
            distinct.push(merged);
            cancel.check(16 * texts.len())?;
        }
    }

    let mut forest = join_near_copies(pool, &distinct)?;
    let mut lowest_keys = memory::zeroed(by_key.len())?;
    for (at, texts) in same_letters().enumerate() {
        let key = if width == 1 { texts[0].0 } else { distinct[forest.root(at)].key };
        texts.iter().for_each(|&(_, row)| lowest_keys[row as usize] = key);
        cancel.check(8 * texts.len())?;
    }
    Ok(lowest_keys)
}

fn join_near_copies(pool: &ThreadPool, signatures: &[Signature]) -> Result<Forest> {
    let (len, simd) = (signatures.len(), pool.simd);
    let threads = pool.threads_for(32 * SORTS * len).min(SORTS);
    let mut forests = per_thread(threads, || Forest::new(len))?;
    let starts = (0..TRIGRAM_BITS).step_by(TRIGRAM_BITS / SORTS);
    pool.run(&mut forests, starts, |Padded(forest), first_bit, cancel| {
        simd.run(
            #[inline(always)]
            || join_neighbours(signatures, first_bit, forest, cancel),
        )
    })?;
    let (Padded(mut whole), cancel) = (forests.swap_remove(0), pool.cancellation_check());
    for Padded(Forest(parents)) in forests {
        parents.iter().enumerate().for_each(|(at, &parent)| whole.join(at, parent as usize));
        cancel.check(4 * len)?;
    }
    Ok(whole)
}

/// Sorts the texts by their trigram sketches from `first_bit` on, and joins near neighbours.
#[inline(always)]
fn join_neighbours(
    signatures: &[Signature],
    first_bit: usize,
    forest: &mut Forest,
    cancel: &CancellationCheck,
) -> Result<()> {
    // A text's position takes the place of the last bits, so that plain numbers are sorted.
    let position_mask = signatures.len().next_power_of_two() as u64 - 1;
    let position = |entry: u64| (entry & position_mask) as usize;
    let mut order = memory::with_capacity(signatures.len())?;
    for (signature, at) in signatures.iter().zip(0..) {
        if signature.outline.allows_edits() {
            order.push(signature.trigrams_from(first_bit) & !position_mask | at);
        }
    }
    order.sort_unstable();
    let outlines = memory::collect(order.iter().map(|&entry| signatures[position(entry)].outline))?;
    for (at, &outline) in outlines.iter().enumerate() {
        for earlier in at.saturating_sub(NEIGHBOURS)..at {
            if outline.is_near(outlines[earlier]) {
                let (one, other) = (position(order[at]), position(order[earlier]));
                if signatures[one].has_near_trigrams(&signatures[other]) {
                    forest.join(one, other);
                }
            }
        }
        cancel.check(4 * NEIGHBOURS)?;
    }
    Ok(())
}

/// Each item's parent. The root of a tree is its lowest item.
struct Forest(Vec<u32>);

impl Forest {
    fn new(len: usize) -> Result<Self> {
        memory::collect(0..len as u32).map(Self)
    }

    fn root(&mut self, mut item: usize) -> usize {
        while self.0[item] as usize != item {
            self.0[item] = self.0[self.0[item] as usize];
            item = self.0[item] as usize;
        }
        item
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.max(other)] = one.min(other) as u32;
    }
}
