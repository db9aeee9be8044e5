//! Sums of long dense vectors, on several threads.

use crate::Result;
use crate::parallel::ThreadPool;
use crate::solve::lanes::Lanes;

/// Vectors are cut into chunks of this fixed length, so that no sum depends on the threads.
const CHUNK: usize = 1 << 13;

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
                // Whatever `sum` held is forgotten if none is kept, even if it was not finite.
                sum.iter_mut().for_each(|sum| *sum = if kept == 0.0 { 0.0 } else { *sum * kept });
                let (fours, others) = terms.as_chunks::<4>();
                fours.iter().for_each(
                    #[inline(always)]
                    |terms| add(sum, chunk * CHUNK, terms),
                );
                others.iter().for_each(
                    #[inline(always)]
                    |&term| add(sum, chunk * CHUNK, &[term]),
                );
            },
        );
        Ok(())
    })
    .map(drop)
}

/// Reading several vectors at a time keeps more loads from memory in flight.
#[inline(always)]
fn add<const N: usize>(sum: &mut [f64], start: usize, terms: &[(f64, &[f64]); N]) {
    let terms =
        terms.map(|(factor, vector)| (factor, vector[start..][..sum.len()].as_chunks::<8>()));
    let (whole, rest) = sum.as_chunks_mut();
    for (at, sum) in whole.iter_mut().enumerate() {
        let mut lanes = Lanes(*sum);
        for (factor, (vector, _)) in &terms {
            lanes += Lanes(vector[at]) * *factor;
        }
        *sum = lanes.0;
    }
    for (factor, (_, vector)) in terms {
        rest.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value * factor);
    }
}

/// The dot product of `vector` with the start of each of the others.
pub fn dots(pool: &ThreadPool, vector: &[f64], others: &[&[f64]]) -> Result<Vec<f64>> {
    let (threads, simd) = (pool.threads_for(vector.len() * others.len() / 4), pool.simd);
    let by_chunk = pool.map(threads, vector.chunks(CHUNK).enumerate(), |(chunk, vector), _| {
        let dot = |other: &&[f64]| {
            simd.run(
                #[inline(always)]
                || dot(vector, &other[chunk * CHUNK..][..vector.len()]),
            )
        };
        Ok(others.iter().map(dot).collect::<Vec<_>>())
    })?;
    Ok((0..others.len()).map(|other| by_chunk.iter().map(|dots| dots[other]).sum()).collect())
}

#[inline(always)]
fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<16>(), right.as_chunks());
    let mut sums = Lanes::padded(left_rest) * Lanes::padded(right_rest);
    for (&left, &right) in left.iter().zip(right) {
        sums += Lanes(left) * Lanes(right);
    }
    sums.0.iter().sum()
}
