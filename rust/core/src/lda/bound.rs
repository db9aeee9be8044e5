//! The variational lower bound of the likelihood, from which scores and perplexities come.

use super::batch::{Batch, Document, Room};
use super::gamma::{Digamma, ln, ln_gamma};
use super::topic_count;
use super::topics::{Chunk, LANES, TILE, chunk_of, keep_chunks_whole, sum_lanes, total};
use crate::parallel::{CancellationCheck, ThreadPool, per_thread};
use crate::simd::Simd;
use crate::solve::Lanes;
use crate::sparse::Csr;
use crate::{Result, memory};

/// Returns the documents' part of the bound, and the topics' part. The priors are in that order
/// too. They and all the pseudo-counts must be positive.
pub fn bound(
    pool: &ThreadPool,
    rows: Csr<f64>,
    topics: &[f64],
    mixtures: &[f64],
    priors: (f64, f64),
) -> Result<(f64, f64)> {
    let (count, simd) = (topic_count(&rows, topics, mixtures)?, pool.simd);
    let threads = pool.threads_for(5 * topics.len());
    let of_topics = pool.map(threads, topics.chunks(rows.width()), |topic, cancel| {
        let total = total(topic);
        Ok((digamma(total), closeness(simd, topic, total, priors.1, cancel)?))
    })?;
    let batch = Batch::new(pool, rows)?;
    let mut room = Room::default();
    let table = batch.table(
        pool,
        &mut room,
        topics,
        &of_topics,
        #[inline(always)]
        |(total, _), counts| Digamma::of(counts).value() - total,
    )?;

    let (ranges, threads) = rows.ranges(pool, count, 10 * count);
    let mut of_documents = memory::zeroed(rows.height())?;
    let parts = memory::split(&mut of_documents, ranges.iter().map(ExactSizeIterator::len));
    let tasks = ranges.iter().cloned().zip(parts);
    let room = || Ok((Document::new(&batch, count)?, memory::zeroed(count.div_ceil(LANES))?));
    pool.run(&mut per_thread(threads, room)?, tasks, |room, (range, scores), cancel| {
        let (document, logs): &mut (Document, Vec<Chunk>) = &mut room.0;
        for (row, score) in range.zip(scores) {
            let mixture = &mixtures[row * count..][..count];
            let total = total(mixture);
            simd.run(
                #[inline(always)]
                || {
                    document.load(&batch, &table, row);
                    let total = digamma(total);
                    for (logs, counts) in logs.iter_mut().zip(mixture.chunks(LANES)) {
                        keep_chunks_whole();
                        *logs = Digamma::of(chunk_of(counts)).value() - total;
                    }
                },
            );
            let (logs, mut sums) = (&bytemuck::cast_slice(logs)[..count], Chunk::ZERO);
            for (values, &counts) in
                document.values().chunks(document.stride()).zip(document.counts())
            {
                simd.run(
                    #[inline(always)]
                    || sums += counts * log_likelihoods(values, logs),
                );
                cancel.check(LANES * count)?;
            }
            *score = sum_lanes(sums) + closeness(simd, mixture, total, priors.0, cancel)?;
        }
        Ok(())
    })?;
    Ok((total(&of_documents), of_topics.iter().map(|topic| topic.1).sum()))
}

#[inline(always)]
fn digamma(x: f64) -> f64 {
    Digamma::of(Lanes([x])).value().0[0]
}

/// For a chunk of terms, the logarithm of the sum over the topics of two weights' product. The
/// weights come as logarithms, because all of those products can underflow.
#[inline(always)]
fn log_likelihoods(in_topics: &[Chunk], in_document: &[f64]) -> Chunk {
    let (mut largest, mut sum) = (Lanes([f64::NEG_INFINITY; LANES]), Chunk::ZERO);
    for (&terms, &topic) in in_topics.iter().zip(in_document) {
        largest = largest.max(terms + topic);
    }
    for (&terms, &topic) in in_topics.iter().zip(in_document) {
        sum += (terms + topic - largest).prompt_exp();
    }
    largest + ln(sum)
}

/// Minus the Kullback-Leibler divergence of a Dirichlet distribution from the symmetric prior.
fn closeness(
    simd: Simd,
    counts: &[f64],
    total: f64,
    prior: f64,
    cancel: &CancellationCheck,
) -> Result<f64> {
    let [of_prior, of_priors, of_total] =
        ln_gamma(Lanes([prior, prior * counts.len() as f64, total])).0;
    let (total, mut sum) = (digamma(total), 0.0);
    for tile in counts.chunks(TILE) {
        let mut sums = Chunk::ZERO;
        simd.run(
            #[inline(always)]
            || {
                for some in tile.chunks(LANES) {
                    let counts = chunk_of(some);
                    let logs = Digamma::of(counts).value() - total;
                    let parts = (ln_gamma(counts) - of_prior) - (counts - prior) * logs;
                    sums += Lanes::padded(&parts.0[..some.len()]);
                }
            },
        );
        sum += sum_lanes(sums);
        cancel.check(5 * tile.len())?;
    }
    Ok(sum + (of_priors - of_total))
}
