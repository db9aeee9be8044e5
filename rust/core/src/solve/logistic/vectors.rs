//! Sums of long dense vectors, on several threads.

use crate::Result;
use crate::parallel::ThreadPool;
use crate::solve::lanes::Lanes;

/// Vectors are cut into chunks of this fixed length, so that no sum depends on the threads.
const CHUNK: usize = 1 << 15;
/// Reading this many vectors at a time keeps more loads from memory in flight.
const STREAMS: usize = 4;

/// Sets `sum` to `kept` times itself, plus each vector times its factor.
pub fn combine(
    pool: &ThreadPool,
    sum: &mut [f64],
    kept: f64,
    terms: &[(f64, &[f64])],
) -> Result<()> {
    let (threads, simd) = (pool.threads_for(sum.len() * (1 + terms.len()) / 4), pool.simd);
    let chunks = sum.chunks_mut(CHUNK).enumerate();
    pool.map(threads, chunks, |(chunk, sum), _| {
        simd.run(
            #[inline(always)]
            || {
                let (start, (fours, others)) = (chunk * CHUNK, terms.as_chunks::<STREAMS>());
                match *others {
                    [] => add(sum, kept, start, []),
                    [a] => add(sum, kept, start, [a]),
                    [a, b] => add(sum, kept, start, [a, b]),
                    [a, b, c, ..] => add(sum, kept, start, [a, b, c]),
                }
                for &terms in fours {
                    add(sum, 1.0, start, terms);
                }
            },
        );
        Ok(())
    })
    .map(drop)
}

#[inline(always)]
fn add<const N: usize>(sum: &mut [f64], kept: f64, start: usize, terms: [(f64, &[f64]); N]) {
    let (len, mut vectors) = (sum.len(), [&[][..]; N]);
    for at in 0..N {
        vectors[at] = &terms[at].1[start..][..len];
    }
    for (place, sum) in sum.iter_mut().enumerate() {
        // Whatever `sum` held is forgotten if none is kept, even if it was not finite.
        let mut total = if kept == 0.0 { 0.0 } else { *sum * kept };
        for at in 0..N {
            total += vectors[at][place] * terms[at].0;
        }
        *sum = total;
    }
}

/// The dot product of `vector` with the start of each of the others.
pub fn dots(pool: &ThreadPool, vector: &[f64], others: &[&[f64]]) -> Result<Vec<f64>> {
    let (threads, simd) = (pool.threads_for(vector.len() * others.len() / 4), pool.simd);
    let by_chunk = pool.map(threads, vector.chunks(CHUNK).enumerate(), |(chunk, vector), _| {
        let mut products = Vec::new();
        for group in others.chunks(STREAMS) {
            // A short group repeats its last vector, which is then in the cache.
            let other = |at: usize| &group[at.min(group.len() - 1)][chunk * CHUNK..];
            let found = simd.run(
                #[inline(always)]
                || dot_each::<STREAMS>(vector, std::array::from_fn(other)),
            );
            products.extend_from_slice(&found[..group.len()]);
        }
        Ok(products)
    })?;
    Ok((0..others.len()).map(|other| by_chunk.iter().map(|dots| dots[other]).sum()).collect())
}

/// The dot product of `vector` with the start of each of a few others, on this thread.
#[inline(always)]
pub fn dot_each<const N: usize>(vector: &[f64], others: [&[f64]; N]) -> [f64; N] {
    let (whole, rest) = vector.as_chunks::<8>();
    let (mut sums, mut chunks) = ([Lanes::ZERO; N], [&[][..]; N]);
    for at in 0..N {
        let (other, other_rest) = others[at][..vector.len()].as_chunks();
        chunks[at] = &other[..whole.len()];
        sums[at] = Lanes::padded(rest) * Lanes::padded(other_rest);
    }
    for (place, &values) in whole.iter().enumerate() {
        for at in 0..N {
            sums[at] += Lanes(values) * Lanes(chunks[at][place]);
        }
    }
    // Otherwise the compiler puts the four vectors in the lanes, and shuffles each of their values.
    std::hint::black_box(sums).map(|sums| sums.0.iter().sum())
}
