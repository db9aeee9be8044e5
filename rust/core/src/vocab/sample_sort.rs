//! A parallel sample sort that merges threads' keys into one sorted list without duplicates.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

use crate::parallel::ThreadPool;
use crate::simd::{prefetch_at, prefetching};
use crate::{Result, memory};

/// The number of keys to aim for in a bucket: enough to be worth a task, and few enough to sort in
/// the cache.
const BUCKET: usize = 8192;
const SAMPLES_PER_BUCKET: usize = 8;
const DIGIT_BITS: usize = 11;
const WORK_PER_KEY: usize = 30;

/// A key and its *origin*, which is its id when all threads' ids are numbered one after another.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Keyed<K> {
    pub origin: u32,
    pub key: K,
}

/// How keys are ordered. Each key gives a number to sort by. If that number is only a prefix of the
/// full value, `break_tie` decides between equal ones.
pub(super) trait Order<K>: Sync {
    type Number: Ord + Copy;
    type Output: Copy + Zeroable + Send;

    fn number(key: K) -> Self::Number;

    /// Returns what the sorted result holds for a distinct key.
    fn output(item: Keyed<K>) -> Self::Output;

    /// Sorts by number alone.
    fn sort(items: &mut [Keyed<K>]) -> Result<()>
    where
        K: Copy,
    {
        items.sort_unstable_by_key(|item| Self::number(item.key));
        Ok(())
    }

    fn is_prefix(_key: K) -> bool {
        false
    }

    /// Orders two items that have the same prefix.
    fn break_tie(&self, _a: u32, _b: u32) -> Ordering {
        Ordering::Equal
    }

    /// Starts loading what `break_tie` will need for these items.
    fn prefetch(&self, _items: &[Keyed<K>]) {}

    /// Returns the index in `ranks` that belongs to an origin.
    fn place(&self, origin: u32) -> u32 {
        origin
    }
}

/// The order of keys that are plain numbers.
pub(super) struct Ascending;

impl Order<u64> for Ascending {
    type Number = u64;
    type Output = u64;

    #[inline(always)]
    fn number(key: u64) -> u64 {
        key
    }

    #[inline(always)]
    fn output(item: Keyed<u64>) -> u64 {
        item.key
    }

    /// A radix sort. A key is two ids, and within a bucket each spans few bits, so few passes are
    /// needed.
    fn sort(items: &mut [Keyed<u64>]) -> Result<()> {
        if items.len() < 1 << DIGIT_BITS {
            items.sort_unstable_by_key(|item| item.key);
            return Ok(());
        }
        let mut other: Vec<Keyed<u64>> = memory::zeroed(items.len())?;
        let (mut from, mut to, mut is_in_place) = (items, &mut other[..], true);
        for half in [0, 32] {
            let id = |item: &Keyed<u64>| (item.key >> half) as u32;
            let (least, most) =
                from.iter().map(id).fold((u32::MAX, 0), |(a, b), id| (a.min(id), b.max(id)));
            for shift in (0..u32::BITS - (most - least).leading_zeros()).step_by(DIGIT_BITS) {
                let digit =
                    |item: &Keyed<u64>| ((id(item) - least) >> shift) as usize % (1 << DIGIT_BITS);
                let (mut places, mut next) = ([0_u32; 1 << DIGIT_BITS], 0);
                from.iter().for_each(|item| places[digit(item)] += 1);
                places.iter_mut().for_each(|place| next += std::mem::replace(place, next));
                scatter(from, to, |item| {
                    let place = &mut places[digit(item)];
                    std::mem::replace(place, *place + 1) as usize
                });
                (from, to, is_in_place) = (to, from, !is_in_place);
            }
        }
        if !is_in_place {
            to.copy_from_slice(from);
        }
        Ok(())
    }
}

/// Copies each item to its place. A few places are found before any is stored to, since many virtual
/// machines make a load wait for the addresses of earlier stores.
#[inline(always)]
fn scatter<T: Copy>(from: &[T], to: &mut [T], mut place: impl FnMut(&T) -> usize) {
    let (groups, rest) = from.as_chunks::<4>();
    for &[a, b, c, d] in groups {
        let places = [place(&a), place(&b), place(&c), place(&d)];
        places.into_iter().zip([a, b, c, d]).for_each(|(place, item)| to[place] = item);
    }
    rest.iter().for_each(|item| to[place(item)] = *item);
}

/// Returns the distinct keys of `lists` in order. Also sets each origin's entry in `ranks` to
/// `first_rank` plus the position of its key.
pub(super) fn rank<K: Copy + Zeroable + Send + Sync, O: Order<K>>(
    pool: &ThreadPool,
    lists: Vec<Vec<Keyed<K>>>,
    order: &O,
    ranks: &[AtomicU32],
    first_rank: usize,
) -> Result<Vec<O::Output>> {
    let number = |item: &Keyed<K>| O::number(item.key);
    let compare = |a: &Keyed<K>, b: &Keyed<K>| match number(a).cmp(&number(b)) {
        Ordering::Equal if O::is_prefix(a.key) => order.break_tie(a.origin, b.origin),
        unequal => unequal,
    };
    let len: usize = lists.iter().map(Vec::len).sum();
    let threads = pool.threads_for(len * WORK_PER_KEY);
    let bucket_count = len.div_ceil(BUCKET).next_power_of_two().min(1 << 14);

    // Lists are in no useful order, so evenly spaced keys are a fair sample.
    let step = (len / (bucket_count * SAMPLES_PER_BUCKET)).max(1);
    let mut sample =
        Vec::from_iter(lists.iter().flat_map(|items| items.iter().step_by(step)).copied());
    sample.sort_unstable_by(compare);
    let splitters: Vec<Keyed<K>> =
        (1..bucket_count).map(|at| sample[at * sample.len() / bucket_count]).collect();

    let pieces =
        Vec::from_iter(lists.iter().flat_map(|items| items.chunks(BUCKET.max(64 * bucket_count))));
    let mut buckets: Vec<u16> = pool.zeroed(len)?;
    let lengths = || pieces.iter().map(|piece| piece.len());
    let tasks = pieces.iter().zip(memory::split(&mut buckets, lengths()));
    let sizes = pool.map(threads, tasks, |(piece, buckets), _| {
        let (mut sizes, numbers) =
            (vec![0; bucket_count], Vec::from_iter(splitters.iter().map(number)));
        for (items, buckets) in piece.chunks(8).zip(buckets.chunks_mut(8)) {
            // Eight binary searches advance together, to hide each other's latency.
            let mut keys: [Keyed<K>; 8] = Zeroable::zeroed();
            keys.iter_mut().zip(items).for_each(|(key, item)| *key = *item);
            let mut found = [0; 8];
            for shift in (0..bucket_count.ilog2()).rev() {
                for (bucket, key) in found.iter_mut().zip(&keys) {
                    let is_past = numbers[((2 * *bucket + 1) << shift) - 1] <= number(key);
                    *bucket = 2 * *bucket + usize::from(is_past);
                }
            }
            for ((place, mut bucket), key) in buckets.iter_mut().zip(found).zip(&keys) {
                if numbers.get(bucket.wrapping_sub(1)) == Some(&number(key))
                    && O::is_prefix(key.key)
                {
                    bucket = splitters.partition_point(|splitter| compare(splitter, key).is_le());
                }
                *place = bucket as u16;
                sizes[bucket] += 1;
            }
        }
        Ok(sizes)
    })?;

    let mut sorted: Vec<Keyed<K>> = pool.zeroed(len)?;
    let mut shares: Vec<Vec<_>> = pieces.iter().map(|_| Vec::with_capacity(bucket_count)).collect();
    let share_sizes =
        (0..bucket_count).flat_map(|bucket| sizes.iter().map(move |sizes| sizes[bucket]));
    for (at, share) in memory::split(&mut sorted, share_sizes).enumerate() {
        shares[at % pieces.len()].push(share.iter_mut());
    }
    let tasks = pieces.iter().zip(memory::split(&mut buckets, lengths())).zip(shares);
    pool.map(threads, tasks, |((piece, buckets), mut shares), _| {
        for (&item, &bucket) in piece.iter().zip(&*buckets) {
            *shares[usize::from(bucket)].next().expect("counted above") = item;
        }
        Ok(())
    })?;
    drop(lists);

    // The buffer is reused: it now holds a 1 for each sorted item that differs from the one before.
    let mut is_new = buckets;
    let bucket_sizes: Vec<usize> =
        (0..bucket_count).map(|bucket| sizes.iter().map(|sizes| sizes[bucket]).sum()).collect();
    let lengths = || bucket_sizes.iter().copied();
    let tasks = memory::split(&mut sorted, lengths()).zip(memory::split(&mut is_new, lengths()));
    let distinct = pool.map(threads, tasks, |(bucket, is_new), _| {
        O::sort(bucket)?;
        order.prefetch(bucket);
        is_new.fill(1);
        for (is_new, pair) in is_new.iter_mut().skip(1).zip(bucket.windows(2)) {
            *is_new = (number(&pair[0]) != number(&pair[1])).into();
        }
        let mut at = 1;
        while at < bucket.len() {
            if select_unpredictable(O::is_prefix(bucket[at].key), is_new[at], 1) == 0 {
                let end = at + is_new[at..].iter().take_while(|&&is_new| is_new == 0).count();
                let tied = &mut bucket[at - 1..end];
                tied.sort_unstable_by(|a, b| order.break_tie(a.origin, b.origin));
                for (is_new, pair) in is_new[at..].iter_mut().zip(tied.windows(2)) {
                    *is_new = order.break_tie(pair[0].origin, pair[1].origin).is_ne().into();
                }
                at = end;
            }
            at += 1;
        }
        Ok(is_new.iter().map(|&is_new| usize::from(is_new)).sum::<usize>())
    })?;

    let mut outputs: Vec<O::Output> = pool.zeroed(distinct.iter().sum())?;
    let firsts = distinct
        .iter()
        .scan(first_rank, |next, count| Some(std::mem::replace(next, *next + count)));
    let tasks = memory::split(&mut sorted, lengths())
        .zip(memory::split(&mut is_new, lengths()))
        .zip(memory::split(&mut outputs, distinct.iter().copied()));
    pool.map(threads, tasks.zip(firsts), |(((bucket, is_new), outputs), first), _| {
        let mut count = 0;
        let items =
            prefetching(bucket, |item| prefetch_at(ranks, order.place(item.origin) as usize));
        for (&item, &is_new) in items.zip(&*is_new) {
            count += usize::from(is_new);
            outputs[count - 1] = O::output(item);
            ranks[order.place(item.origin) as usize].store((first + count - 1) as u32, Relaxed);
        }
        Ok(())
    })?;
    Ok(outputs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_with_a_plain_sort() {
        let mut random = fastrand::Rng::with_seed(4);
        for (len, largest) in [(0, 1), (5, 3), (100_000, 2), (100_000, 60_000), (50_000, u64::MAX)]
        {
            let all: Vec<(u32, u64)> =
                (0..len).map(|origin| (origin, random.u64(..largest))).collect();
            let keyed = |&(origin, key): &_| Keyed { key, origin };
            let lists = all.chunks(30_000).map(|list| list.iter().map(keyed).collect()).collect();
            let ranks: Vec<AtomicU32> = memory::zeroed(all.len()).unwrap();
            let keys = rank(&ThreadPool::for_tests(3), lists, &Ascending, &ranks, 10).unwrap();

            let expected: std::collections::BTreeSet<u64> = all.iter().map(|item| item.1).collect();
            assert!(keys.iter().eq(&expected));
            for (rank, (_, key)) in ranks.iter().zip(all) {
                assert_eq!(keys[rank.load(Relaxed) as usize - 10], key);
            }
        }
    }
}
