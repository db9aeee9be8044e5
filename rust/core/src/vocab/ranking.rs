//! Merging threads' keys into one sorted list, by a parallel sample sort.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

use crate::parallel::Crew;
use crate::{Result, memory};

/// Keys in a bucket: enough to repay a task, few enough to sort in the cache.
const BUCKET: usize = 8192;
const SAMPLES_PER_BUCKET: usize = 8;
const WORK_PER_KEY: usize = 30;

/// A key, and where it came from: an id among those of all the threads.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Keyed<K> {
    pub key: K,
    pub origin: u32,
}

/// Sorts the distinct keys of `lists`, which it reads through `keyed`, and
/// sets `ranks[origin]` to the position of each plus `first_rank`.
pub(super) fn rank<T: Copy + Send + Sync, K: Copy + Zeroable + Send + Sync>(
    crew: &Crew,
    lists: Vec<Vec<T>>,
    keyed: impl Fn(usize, T) -> Keyed<K> + Sync,
    compare: impl Fn(K, K) -> Ordering + Sync,
    ranks: &[AtomicU32],
    first_rank: usize,
) -> Result<Vec<K>> {
    let len: usize = lists.iter().map(Vec::len).sum();
    let threads = crew.threads_for(len * WORK_PER_KEY);
    let bucket_count = len.div_ceil(BUCKET).next_power_of_two().min(1 << 14);

    // Lists come in hash order, so evenly spaced keys are a random sample.
    let step = (len / (bucket_count * SAMPLES_PER_BUCKET)).max(1);
    let mut sample = Vec::new();
    for (number, list) in lists.iter().enumerate() {
        sample.extend(list.iter().step_by(step).map(|&item| keyed(number, item).key));
    }
    sample.sort_unstable_by(|&a, &b| compare(a, b));
    let splitters: Vec<K> =
        (1..bucket_count).map(|at| sample[at * sample.len() / bucket_count]).collect();

    let pieces: Vec<(usize, &[T])> = (lists.iter().enumerate())
        .flat_map(|(number, list)| {
            list.chunks(BUCKET.max(64 * bucket_count)).map(move |piece| (number, piece))
        })
        .collect();
    let mut buckets: Vec<u16> = memory::zeroed(len)?;
    let lengths = || pieces.iter().map(|(_, piece)| piece.len());
    let tasks = pieces.iter().zip(memory::split(&mut buckets, lengths()));
    let sizes = crew.map(threads, tasks, |(&(number, piece), buckets), _| {
        let mut sizes = vec![0; bucket_count];
        for (items, buckets) in piece.chunks(8).zip(buckets.chunks_mut(8)) {
            // Eight searches go down together, to hide each other's latency.
            let keys: [K; 8] =
                std::array::from_fn(|at| keyed(number, items[at.min(items.len() - 1)]).key);
            let (mut found, mut half) = ([0; 8], bucket_count / 2);
            while half > 0 {
                for (bucket, key) in found.iter_mut().zip(keys) {
                    *bucket +=
                        half * usize::from(compare(splitters[*bucket + half - 1], key).is_le());
                }
                half /= 2;
            }
            for (place, bucket) in buckets.iter_mut().zip(found) {
                *place = bucket as u16;
                sizes[bucket] += 1;
            }
        }
        Ok(sizes)
    })?;

    let mut sorted: Vec<Keyed<K>> = memory::zeroed(len)?;
    let mut shares: Vec<Vec<_>> = pieces.iter().map(|_| Vec::with_capacity(bucket_count)).collect();
    let share_sizes =
        (0..bucket_count).flat_map(|bucket| sizes.iter().map(move |sizes| sizes[bucket]));
    for (at, share) in memory::split(&mut sorted, share_sizes).enumerate() {
        shares[at % pieces.len()].push(share.iter_mut());
    }
    let tasks = pieces.iter().zip(memory::split(&mut buckets, lengths())).zip(shares);
    crew.map(threads, tasks, |((&(number, piece), buckets), mut shares), _| {
        for (&item, &bucket) in piece.iter().zip(&*buckets) {
            *shares[usize::from(bucket)].next().expect("counted above") = keyed(number, item);
        }
        Ok(())
    })?;
    drop((lists, buckets));

    let bucket_sizes =
        || (0..bucket_count).map(|bucket| sizes.iter().map(|sizes| sizes[bucket]).sum());
    let differ = |pair: &[Keyed<K>]| usize::from(compare(pair[0].key, pair[1].key).is_ne());
    let distinct = crew.map(threads, memory::split(&mut sorted, bucket_sizes()), |bucket, _| {
        bucket.sort_unstable_by(|a, b| compare(a.key, b.key));
        Ok(bucket.len().min(1) + bucket.windows(2).map(differ).sum::<usize>())
    })?;

    let mut keys: Vec<K> = memory::zeroed(distinct.iter().sum())?;
    let firsts = distinct
        .iter()
        .scan(first_rank, |next, count| Some(std::mem::replace(next, *next + count)));
    let tasks = memory::split(&mut sorted, bucket_sizes())
        .zip(memory::split(&mut keys, distinct.iter().copied()));
    crew.map(threads, tasks.zip(firsts), |((bucket, keys), first), _| {
        let mut position = 0;
        for (at, item) in bucket.iter().enumerate() {
            position += if at == 0 { 0 } else { differ(&bucket[at - 1..=at]) };
            keys[position] = item.key;
            ranks[item.origin as usize].store((first + position) as u32, Relaxed);
        }
        Ok(())
    })?;
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_with_a_plain_sort() {
        let mut random = fastrand::Rng::with_seed(4);
        for (len, largest) in [(0, 1), (5, 3), (100_000, 2), (100_000, 60_000)] {
            let all: Vec<(u32, u64)> =
                (0..len).map(|origin| (origin, random.u64(..largest))).collect();
            let lists = all.chunks(30_000).map(<[_]>::to_vec).collect();
            let ranks: Vec<AtomicU32> = memory::zeroed(all.len()).unwrap();
            let keyed = |_, (origin, key)| Keyed { key, origin };
            let keys =
                rank(&Crew::for_tests(3), lists, keyed, |a, b| a.cmp(&b), &ranks, 10).unwrap();

            let expected: std::collections::BTreeSet<u64> = all.iter().map(|item| item.1).collect();
            assert!(keys.iter().eq(&expected));
            for (rank, (_, key)) in ranks.iter().zip(all) {
                assert_eq!(keys[rank.load(Relaxed) as usize - 10], key);
            }
        }
    }
}
