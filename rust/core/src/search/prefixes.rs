//! Skipping the rows that cannot reach the best scores so far.
//!
//! Terms are ranked from rare to common, and a query goes through its own in
//! that order. If term `t` is the first that it shares with a row, then their
//! product is at most the product of their norms from `t` on. Postings are
//! sorted by that norm, their *reach*, so most of a long list is never read.
//!
//! Each posting also has a signature of the row's later terms. It shows which of
//! the query's terms the row cannot have, and so tightens the bound without
//! touching the row. The few rows that pass are scored in full.
//!
//! Bounds are single precision, of rows scaled to norms of at most 1. They are
//! only ever compared with a floor that has been lowered to cover rounding.

use bytemuck::Zeroable;

use super::best::Best;
use super::measure::{Measure, Pairs};
use crate::Result;
use crate::memory::{self, Scratch};
use crate::parallel::{Crew, Pulse};
use crate::simd::prefetch;
use crate::sparse::{Csr, Float};

/// Postings tested together.
const GROUP: usize = 16;

/// Rough costs, in nanoseconds.
pub(super) const POSTING_BUILT: usize = 50;
const ROW_SCORED: usize = 25;

/// Norms within which scaling to single precision is safe.
const SOUND_NORMS: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

type Signature = u64;

#[inline(always)]
fn bit_of(column: u32) -> u32 {
    column.wrapping_mul(0x9E37_79B9) >> (32 - Signature::BITS.ilog2())
}

/// A term of a row, with what comes after it in rank order.
#[derive(Clone, Copy, Default, Zeroable)]
struct Term {
    /// The row in a posting, and the column in a row.
    owner: u32,
    weight: f32,
    rest: f32,
    signature: Signature,
}

impl Term {
    #[inline(always)]
    fn squared_reach(&self) -> f32 {
        self.weight * self.weight + self.rest * self.rest
    }
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct Postings {
    weights: [f32; GROUP],
    rests: [f32; GROUP],
    signatures: [Signature; GROUP],
    rows: [u32; GROUP],
}

pub(super) struct Prefixes {
    /// By column: where its postings start. Lists do not start at whole groups.
    offsets: Vec<usize>,
    groups: Vec<Postings>,
    largest_norm: f64,
}

fn norm<T: Float>(values: &[T]) -> f64 {
    values.iter().map(|value| value.to_f64().powi(2)).sum::<f64>().sqrt()
}

/// Writes a row's terms in rank order, scaled by `scale`.
fn rank_terms<T: Float>(
    (columns, values): (&[u32], &[T]),
    scale: f64,
    frequencies: &[u64],
    terms: &mut Scratch<Term>,
) -> Result<()> {
    let terms = terms.reset(columns.len())?;
    for ((term, &owner), value) in terms.iter_mut().zip(columns).zip(values) {
        let weight = (value.to_f64().abs() * scale) as f32;
        *term = Term {
            owner,
            weight,
            rest: 0.0,
            signature: frequencies[owner as usize] << 32 | u64::from(owner),
        };
    }
    // Until it is sorted, the signature holds the rank.
    terms.sort_unstable_by_key(|term| term.signature);
    let (mut later, mut signature) = (0.0_f64, 0);
    for term in terms.iter_mut().rev() {
        (term.rest, term.signature) = (later.sqrt() as f32, signature);
        later += f64::from(term.weight).powi(2);
        signature |= 1 << bit_of(term.owner);
    }
    Ok(())
}

impl Prefixes {
    pub fn new<T: Float>(crew: &Crew, rows: &Csr<T>, frequencies: &[u64]) -> Result<Self> {
        let largest_norm = (0..rows.height()).map(|row| norm(rows.row(row).1)).fold(0.0, f64::max);
        let scale = if SOUND_NORMS.contains(&largest_norm) { largest_norm.recip() } else { 0.0 };
        let mut offsets = crate::sparse::filling_offsets(frequencies)?;
        let mut postings: Vec<Term> = memory::zeroed(rows.columns().len())?;
        let (mut terms, pulse) = (Scratch::default(), crew.pulse());
        for row in 0..rows.height() {
            rank_terms(rows.row(row), scale, frequencies, &mut terms)?;
            for term in terms.iter() {
                let next = &mut offsets[term.owner as usize + 1];
                postings[*next] = Term { owner: row as u32, ..*term };
                *next += 1;
            }
            pulse.beat(POSTING_BUILT * terms.len())?;
        }

        let (ranges, threads) =
            crew.ranges(rows.width(), |column| offsets[column] * POSTING_BUILT / 2 + column);
        let pieces = memory::split(
            &mut postings,
            ranges.iter().map(|range| offsets[range.end] - offsets[range.start]),
        );
        crew.map(threads, ranges.iter().cloned().zip(pieces), |(columns, postings), _| {
            for list in
                memory::split(postings, frequencies[columns].iter().map(|&len| len as usize))
            {
                list.sort_unstable_by_key(|term| !term.squared_reach().to_bits());
            }
            Ok(())
        })?;

        let mut groups: Vec<Postings> = memory::zeroed(postings.len().div_ceil(GROUP))?;
        for (group, terms) in groups.iter_mut().zip(postings.chunks(GROUP)) {
            for (at, term) in terms.iter().enumerate() {
                (group.rows[at], group.weights[at]) = (term.owner, term.weight);
                (group.rests[at], group.signatures[at]) = (term.rest, term.signature);
            }
        }
        Ok(Self { offsets, groups, largest_norm })
    }
}

/// One thread's buffers.
pub(super) struct Prober<T> {
    /// The query by column; zeros between queries.
    query: Vec<T>,
    /// By row: one more than the last query that scored it.
    scored_by: Vec<u32>,
    terms: Scratch<Term>,
    /// For each bit of the later terms' signature, their squared weight.
    masses: Vec<(Signature, f32)>,
    candidates: Vec<u32>,
}

pub(super) struct Probe<'a, T> {
    pub prefixes: &'a Prefixes,
    pub rows: Csr<'a, T>,
    pub frequencies: &'a [u64],
    pub measure: Measure<'a>,
}

impl<T: Float> Probe<'_, T> {
    pub fn prober(&self) -> Result<Prober<T>> {
        let (query, scored_by) =
            (memory::zeroed(self.rows.width())?, memory::zeroed(self.rows.height())?);
        Ok(Prober {
            query,
            scored_by,
            terms: Scratch::default(),
            masses: Vec::new(),
            candidates: Vec::new(),
        })
    }

    /// Offers `best` every row that could count, and returns true; or gives up,
    /// once the bounds have proved too loose to stay within `budget`.
    #[inline(always)]
    pub fn search(
        &self,
        query: usize,
        terms: (&[u32], &[T]),
        budget: usize,
        prober: &mut Prober<T>,
        best: &mut Best<T>,
        pulse: &Pulse,
    ) -> Result<bool> {
        let query_norm = norm(terms.1);
        if terms.0.is_empty() {
            return Ok(true);
        }
        if !SOUND_NORMS.contains(&query_norm) || !SOUND_NORMS.contains(&self.prefixes.largest_norm)
        {
            return Ok(false);
        }
        rank_terms(terms, query_norm.recip(), self.frequencies, &mut prober.terms)?;
        terms
            .0
            .iter()
            .zip(terms.1)
            .for_each(|(&column, &value)| prober.query[column as usize] = value);
        let is_complete = self.walk(query, query_norm, budget, prober, best, pulse);
        terms.0.iter().for_each(|&column| prober.query[column as usize] = T::default());
        is_complete
    }

    #[inline(always)]
    fn walk(
        &self,
        query: usize,
        query_norm: f64,
        budget: usize,
        prober: &mut Prober<T>,
        best: &mut Best<T>,
        pulse: &Pulse,
    ) -> Result<bool> {
        let Prefixes { offsets, groups, largest_norm } = self.prefixes;
        let scale = (query_norm * largest_norm).recip();
        let slack = (prober.terms.len() + 100) as f32 * f32::EPSILON;
        let floor_of = |best: &Best<T>| ((best.floor().to_f64() * scale) as f32 - slack).max(0.0);
        let (mut floor, mut spent) = (floor_of(best), 0);

        for at in 0..prober.terms.len() {
            let term = prober.terms[at];
            if term.squared_reach() < floor * floor {
                break;
            }
            let list = offsets[term.owner as usize]..offsets[term.owner as usize + 1];
            if list.is_empty() {
                continue;
            }
            gather_masses(&prober.terms[at + 1..], &mut prober.masses);
            spent += prober.terms.len() - at;
            let numbers = list.start / GROUP..list.end.div_ceil(GROUP);
            for (number, group) in numbers.clone().zip(&groups[numbers]) {
                let first = list.start.saturating_sub(number * GROUP);
                let reach = group.weights[first].powi(2) + group.rests[first].powi(2);
                if reach * term.squared_reach() < floor * floor {
                    break;
                }
                let in_list =
                    (u32::MAX << first) & !(u32::MAX << (list.end - number * GROUP).min(GROUP));
                let mut passed = in_list & may_reach(group, term.weight, &prober.masses, floor);
                while passed != 0 {
                    let row = group.rows[passed.trailing_zeros() as usize];
                    self.rows.prefetch_offset(row as usize);
                    prefetch(&prober.scored_by[row as usize]);
                    prober.candidates.push(row);
                    passed &= passed - 1;
                }
                spent += 4 + prober.masses.len() / 2;
                if prober.candidates.len() >= GROUP {
                    spent += self.score_candidates(query, prober, best, pulse)?;
                    floor = floor_of(best);
                }
                if spent > budget {
                    prober.candidates.clear();
                    return Ok(false);
                }
            }
            spent += self.score_candidates(query, prober, best, pulse)?;
            floor = floor_of(best);
        }
        pulse.beat(spent).map(|()| true)
    }

    /// Returns what it cost.
    #[inline(always)]
    fn score_candidates(
        &self,
        query: usize,
        prober: &mut Prober<T>,
        best: &mut Best<T>,
        pulse: &Pulse,
    ) -> Result<usize> {
        let Prober { query: weights, scored_by, candidates, .. } = prober;
        let stamp = query as u32 + 1;
        candidates.retain(|&row| std::mem::replace(&mut scored_by[row as usize], stamp) != stamp);
        for &row in &*candidates {
            let (columns, values) = self.rows.row(row as usize);
            columns
                .iter()
                .zip(values)
                .take(1)
                .for_each(|(column, value)| (prefetch(column), prefetch(value)).0);
        }
        let mut cost = 0;
        for row in candidates.drain(..) {
            let (columns, values) = self.rows.row(row as usize);
            let mut score = [T::default()];
            columns
                .iter()
                .zip(values)
                .for_each(|(&column, &value)| score[0] += weights[column as usize] * value);
            self.measure.score(Pairs::Along { query, first_row: row as usize }, &mut score);
            best.offer(row, score[0])?;
            cost += ROW_SCORED + columns.len();
        }
        pulse.beat(cost).map(|()| cost)
    }
}

#[inline(always)]
fn gather_masses(terms: &[Term], masses: &mut Vec<(Signature, f32)>) {
    masses.clear();
    if terms.len() <= Signature::BITS as usize {
        masses
            .extend(terms.iter().map(|term| (1 << bit_of(term.owner), term.weight * term.weight)));
    } else {
        // So many terms fill most signatures, which then rule nothing out.
        let mass: f64 = terms.iter().map(|term| f64::from(term.weight).powi(2)).sum();
        masses.push((Signature::MAX, mass as f32));
    }
}

/// A bit for each posting whose row could reach `floor`, if this term is the
/// first that it shares with the query.
#[inline(always)]
fn may_reach(group: &Postings, weight: f32, masses: &[(Signature, f32)], floor: f32) -> u32 {
    let mut shared = [0.0_f32; GROUP];
    for &(bits, mass) in masses {
        for (shared, signature) in shared.iter_mut().zip(&group.signatures) {
            *shared += if signature & bits == 0 { 0.0 } else { mass };
        }
    }
    (0..GROUP).fold(0, |passed, at| {
        let lacking = (floor - weight * group.weights[at]).max(0.0);
        passed
            | u32::from(shared[at] * group.rests[at] * group.rests[at] >= lacking * lacking) << at
    })
}
