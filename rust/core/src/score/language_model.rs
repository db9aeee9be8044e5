//! An n-gram language model for each class, with interpolated Kneser-Ney smoothing.
//!
//! All classes share one tree. A *context* node extends a shorter context by one earlier unit, and
//! an *event* node is a context followed by a unit. Each node has a weight for only the classes
//! that have seen it: the back-off weight for a context, and the discounted probability for an
//! event.
//!
//! A document is a row of unit ids below the matrix's width, of which the highest stands for any
//! unknown unit. It is padded in front with a start symbol, whose id is the width itself.

use std::collections::HashMap;

use foldhash::quality::RandomState;

use crate::parallel::ThreadPool;
use crate::sparse::{Csr, CsrBuffers, OwnedCsr, Structure, filling_offsets};
use crate::{Error, Result, memory};

/// The empty context.
const ROOT: u32 = 0;
const EVENT: u32 = 1 << 31;

/// A running product is moved into its logarithm before it could underflow.
const SMALLEST_PRODUCT: f64 = 1e-100;

fn key(context: u32, unit: u32) -> u64 {
    u64::from(context) << 32 | u64::from(unit)
}

/// Yields the units before `at`, nearest first, and then start symbols without end.
fn history(units: &[u32], at: usize, start: u32) -> impl Iterator<Item = u32> {
    units[..at].iter().rev().copied().chain(std::iter::repeat(start))
}

struct Tree {
    nodes: HashMap<u64, u32, RandomState>,
    keys: Vec<u64>,
    /// For each node, in the class being counted: an event's count, or a context's total count and
    /// its number of distinct events.
    counts: Vec<(u64, u32)>,
}

impl Tree {
    fn node(&mut self, key: u64) -> Result<u32> {
        self.nodes.try_reserve(1)?;
        let node = *self.nodes.entry(key).or_insert(self.keys.len() as u32);
        if node as usize == self.keys.len() {
            if node >= EVENT {
                return Err(Error::invalid(
                    "The corpus has too many distinct n-grams. Lower the order.",
                ));
            }
            memory::push(&mut self.keys, key)?;
            memory::push(&mut self.counts, (0, 0))?;
        }
        Ok(node)
    }
}

/// Learns the models. Returns each node's key, and its weights by class.
pub fn count_ngrams(
    pool: &ThreadPool,
    documents: &Structure,
    classes: &[i64],
    order: usize,
    discount: f64,
) -> Result<(Vec<u64>, CsrBuffers<f64>)> {
    if classes.len() != documents.height() || order == 0 {
        return Err(Error::invalid("The classes do not fit the documents, or the order is 0."));
    }
    let mut rows = memory::collect(0..classes.len())?;
    rows.sort_unstable_by_key(|&row| (classes[row], row));
    let mut tree = Tree { nodes: HashMap::default(), keys: vec![u64::MAX], counts: vec![(0, 0)] };
    let (mut weights, mut seen, mut contexts) = (Vec::new(), Vec::new(), vec![ROOT; order]);
    let (start, cancel) = (documents.width() as u32, pool.cancellation_check());

    for members in rows.chunk_by(|&a, &b| classes[a] == classes[b]) {
        for units in members.iter().map(|&row| &documents.columns()[documents.cells(row..row + 1)])
        {
            for (at, &unit) in units.iter().enumerate() {
                for (len, earlier) in (1..order).zip(history(units, at, start)) {
                    contexts[len] = tree.node(key(contexts[len - 1], earlier))?;
                }
                // In Kneser-Ney, a shorter n-gram is counted once for each distinct longer one that
                // ends with it. So the loop stops at the first event that was seen before.
                for &context in contexts.iter().rev() {
                    let event = tree.node(key(context, unit | EVENT))?;
                    tree.counts[event as usize].0 += 1;
                    tree.counts[context as usize].0 += 1;
                    if tree.counts[event as usize].0 > 1 {
                        break;
                    }
                    memory::push(&mut seen, (event, context))?;
                    tree.counts[context as usize].1 += 1;
                }
                cancel.check(30 * order)?;
            }
        }
        let class = classes[members[0]] as i32;
        for &(event, context) in &seen {
            let count = std::mem::take(&mut tree.counts[event as usize]).0;
            memory::push(
                &mut weights,
                (event, class, (count as f64 - discount) / tree.counts[context as usize].0 as f64),
            )?;
        }
        for (_, context) in seen.drain(..) {
            if let (total @ 1.., distinct) = std::mem::take(&mut tree.counts[context as usize]) {
                memory::push(
                    &mut weights,
                    (context, class, discount * f64::from(distinct) / total as f64),
                )?;
            }
        }
    }

    let mut lengths: Vec<u64> = memory::zeroed(tree.keys.len())?;
    weights.iter().for_each(|&(node, ..)| lengths[node as usize] += 1);
    let mut offsets = filling_offsets(&lengths)?;
    let (mut columns, mut values) =
        (memory::zeroed(weights.len())?, memory::zeroed(weights.len())?);
    for (node, class, weight) in weights {
        let next = &mut offsets[node as usize + 1];
        (columns[*next], values[*next]) = (class, weight);
        *next += 1;
        cancel.check(10)?;
    }
    let offsets = memory::collect(offsets.into_iter().map(|offset| offset as i64))?;
    Ok((tree.keys, CsrBuffers { offsets, columns, values }))
}

pub struct LanguageModel {
    nodes: HashMap<u64, u32, RandomState>,
    weights: OwnedCsr<f64>,
    order: usize,
}

impl LanguageModel {
    pub fn new(pool: &ThreadPool, keys: &[u64], weights: &Csr<f64>, order: usize) -> Result<Self> {
        if keys.is_empty() || keys.len() != weights.height() || weights.width() == 0 {
            return Err(Error::invalid(
                "The language model is damaged: its keys do not fit its weights.",
            ));
        }
        let mut nodes = HashMap::default();
        nodes.try_reserve(keys.len())?;
        let cancel = pool.cancellation_check();
        for (&key, node) in keys.iter().zip(0..) {
            nodes.insert(key, node);
            cancel.check(30)?;
        }
        Ok(Self { nodes, weights: OwnedCsr::new(weights)?, order })
    }

    /// For each document, the natural logarithm of its probability in each class.
    pub fn log_likelihoods(&self, pool: &ThreadPool, documents: &Structure) -> Result<Vec<f64>> {
        let classes = self.weights.view().width();
        let mut scores =
            memory::zeroed(documents.height().checked_mul(classes).ok_or(Error::OutOfMemory)?)?;
        let work = self.order * (30 + classes);
        let (ranges, threads) = documents.ranges(pool, work, classes);
        let pieces = memory::split(&mut scores, ranges.iter().map(|rows| rows.len() * classes));
        pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, scores), cancel| {
            let (mut probabilities, mut products) = (vec![0.0; classes], vec![1.0; classes]);
            for (row, scores) in rows.zip(scores.chunks_mut(classes)) {
                let units = &documents.columns()[documents.cells(row..row + 1)];
                for at in 0..units.len() {
                    self.predict(units, at, documents.width(), &mut probabilities);
                    products
                        .iter_mut()
                        .zip(&probabilities)
                        .for_each(|(product, probability)| *product *= probability);
                    if at + 1 == units.len()
                        || products.iter().fold(false, |any, &p| any | (p < SMALLEST_PRODUCT))
                    {
                        for (score, product) in scores.iter_mut().zip(&mut products) {
                            *score += std::mem::replace(product, 1.0_f64).ln();
                        }
                    }
                    cancel.check(work)?;
                }
            }
            Ok(())
        })?;
        Ok(scores)
    }

    /// Writes each class's probability of the unit at `at`. `symbols` is the number of possible
    /// units.
    #[inline]
    fn predict(&self, units: &[u32], at: usize, symbols: usize, probabilities: &mut [f64]) {
        let weights = self.weights.view();
        let by_class = |node: u32| {
            let (classes, weights) = weights.row(node as usize);
            classes.iter().map(|&class| class as usize).zip(weights)
        };
        probabilities.fill(1.0 / symbols as f64);
        let mut earlier = history(units, at, symbols as u32);
        let longer = |&context: &u32| self.nodes.get(&key(context, earlier.next()?)).copied();
        for context in std::iter::successors(Some(ROOT), longer).take(self.order) {
            by_class(context).for_each(|(class, share)| probabilities[class] *= share);
            if let Some(&event) = self.nodes.get(&key(context, units[at] | EVENT)) {
                by_class(event)
                    .for_each(|(class, probability)| probabilities[class] += probability);
            }
        }
    }
}

#[cfg(test)]
mod tests;
