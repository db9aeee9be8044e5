//! The search for whole weights, whose sums are exact in any order.
//!
//! A cut is judged from the side that has no zeros, so the work follows the feature's cells and not
//! the node's rows or classes. Each side keeps one running sum, from which a cheap estimate rules
//! out nearly every cut. Features that are too rare to beat the best cut are not even read.

use super::draws::Draw;
use super::node_rows::Finder;
use super::search::{
    Cut, FEATURES_AHEAD, Parent, Problem, Search, Site, Sums, gini, merit, midpoint,
};
use super::training_set::Cell;
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, per_thread};

/// Up to this total, the squares of sums are exact too.
const MOST_WEIGHT: f64 = (1 << 26) as f64;
const MOST_TABULATED: usize = 1 << 16;

pub fn are_whole(weights: &[f64]) -> bool {
    let are_whole = weights.iter().fold(true, |all, &w| all & (f64::from(w as i32) == w));
    are_whole && weights.iter().sum::<f64>() <= MOST_WEIGHT
}

type At<'a> = (&'a Problem<'a>, &'a Parent);

#[derive(Clone)]
pub struct Counting {
    best: Cut,
    /// The rows that a sweep has passed. It is zero between sweeps.
    passed: Sums,
    /// The sum of [`Self::term`] over the node's classes.
    terms: f64,
    /// More than an estimate of a merit can be wrong by.
    slack: f64,
    entropy_terms: Vec<f64>,
    /// The largest squared distance from the node's shares of the classes to those of one class.
    reach: f64,
    /// A feature whose cells weigh less than this has no cut as good as the best.
    least_load: u32,
}

fn entropy_term(weight: f64) -> f64 {
    if weight > 0.0 { weight * weight.log2() } else { 0.0 }
}

impl Counting {
    /// What a class of this weight adds to its side's running sum.
    #[inline(always)]
    fn term<const ENTROPY: bool>(&self, weight: f64) -> f64 {
        if !ENTROPY {
            return weight * weight;
        }
        let known = self.entropy_terms.get(weight as u32 as usize);
        known.copied().unwrap_or_else(|| entropy_term(weight))
    }

    fn adopt(&mut self, (problem, parent): At, cut: Cut) {
        self.best = cut;
        if !problem.settings.is_entropy {
            // Cutting off `w` of `total` gains at most `reach * w * total / (total - w)`.
            let total = parent.sums.weight;
            let gain = (cut.merit - self.slack + total - self.terms / total).max(0.0);
            self.least_load = (0.999 * gain * total / (self.reach * total + gain) + 1.0) as u32;
        }
    }

    /// Tries the cuts of a feature, and returns whether it varies.
    fn try_feature(&mut self, at: At, draw: Draw, cells: &[Cell]) -> bool {
        if !at.0.settings.is_random {
            return self.try_all(at, draw.feature, cells).is_some();
        }
        let Some((low, high)) = at.1.span(at.0, cells, cells.len()) else { return false };
        let threshold = draw.threshold(low, high);
        self.try_one(at, Cut { feature: draw.feature, threshold, ..Cut::NONE }, cells);
        true
    }

    fn try_features(
        &mut self,
        at: At,
        finder: &Finder,
        draws: &[Draw],
        cells: &mut Scratch<Cell>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        for (number, &draw) in draws.iter().enumerate() {
            if let Some(next) = draws.get(number + FEATURES_AHEAD) {
                finder.prefetch(next.feature, self.least_load);
            }
            if finder.load(draw.feature) >= self.least_load {
                finder.find(draw.feature, cells, cancel)?;
                self.try_feature(at, draw, cells);
            }
        }
        Ok(())
    }

    /// Tries every cut of a feature whose cells are sorted by value, unless it is constant.
    #[inline(always)]
    fn try_all(&mut self, (problem, parent): At, feature: u32, cells: &[Cell]) -> Option<()> {
        let (&first, &last) = (cells.first()?, cells.last()?);
        parent.span(problem, &[first, last], cells.len())?;
        let negative = if first.value > 0.0 { 0 } else { cells.partition_point(|c| c.value < 0.0) };
        let (below, above) = cells.split_at(negative);
        // Without zeros, the cut between the signs is tried from both ends, which does no harm.
        let beyond = |cell: Option<&Cell>| {
            if cells.len() < parent.rows.len() { Some(0.0) } else { cell.map(|cell| cell.value) }
        };
        let (at, after, before) = ((problem, parent), beyond(above.first()), beyond(below.last()));
        if problem.settings.is_entropy {
            self.sweep::<true, true>(at, feature, below, after);
            self.sweep::<true, false>(at, feature, above, before);
        } else {
            self.sweep::<false, true>(at, feature, below, after);
            self.sweep::<false, false>(at, feature, above, before);
        }
        Some(())
    }

    /// Passes the cells one by one toward zero, and tries the cut after each. `beyond` is the value
    /// that follows them, if any does.
    #[inline(always)]
    fn sweep<const ENTROPY: bool, const RISING: bool>(
        &mut self,
        (problem, parent): At,
        feature: u32,
        cells: &[Cell],
        beyond: Option<f32>,
    ) {
        if cells.is_empty() {
            return;
        }
        let nth = |n: usize| cells[if RISING { n } else { cells.len() - 1 - n }];
        let total = parent.sums.weight;
        let (mut weight, mut terms, mut other_terms) = (0.0, 0.0, self.terms);
        let mut bar = self.best.merit - self.slack;
        for n in 0..cells.len() {
            let Cell { row, value } = nth(n);
            let (class, step) =
                (problem.labels[row as usize] as usize, problem.weights[row as usize]);
            let here = self.passed.by_class[class];
            let there = parent.sums.by_class[class] - here;
            self.passed.by_class[class] = here + step;
            weight += step;
            terms += self.term::<ENTROPY>(here + step) - self.term::<ENTROPY>(here);
            other_terms += self.term::<ENTROPY>(there - step) - self.term::<ENTROPY>(there);
            let other = total - weight;
            let falls_short = if ENTROPY {
                terms + other_terms - self.term::<true>(weight) - self.term::<true>(other) < bar
            } else {
                terms * other + other_terms * weight < (bar + total) * (weight * other)
            };
            if falls_short {
                continue;
            }
            let next = if n + 1 < cells.len() { Some(nth(n + 1).value) } else { beyond };
            let Some(next) = next else { break };
            let (low, high) = if RISING { (value, next) } else { (next, value) };
            if problem.are_close(low, high)
                || !parent.has_rows_for(problem, n + 1)
                || !parent.has_weight_for(problem, weight)
            {
                continue;
            }
            self.passed.weight = weight;
            let (weights, impurities) = if ENTROPY {
                parent.sides(problem, &self.passed)
            } else {
                ([weight, other], [gini(terms, weight), gini(other_terms, other)])
            };
            let cut =
                Cut { feature, threshold: midpoint(low, high), merit: merit(weights, impurities) };
            // Among equals, the first feature wins, and its lowest threshold.
            let is_lower = self.best.feature == feature && cut.threshold < self.best.threshold;
            if cut.merit > self.best.merit || (cut.merit == self.best.merit && is_lower) {
                self.adopt((problem, parent), cut);
                bar = cut.merit - self.slack;
            }
        }
        self.forget(problem, cells);
    }

    #[inline(always)]
    fn forget(&mut self, problem: &Problem, cells: &[Cell]) {
        self.passed.weight = 0.0;
        match &mut self.passed.by_class[..] {
            [a, b] => (*a, *b) = (0.0, 0.0),
            sums if sums.len() <= 4 * cells.len() => sums.fill(0.0),
            sums => cells.iter().for_each(|c| sums[problem.labels[c.row as usize] as usize] = 0.0),
        }
    }

    fn try_one(&mut self, (problem, parent): At, mut cut: Cut, cells: &[Cell]) {
        let mut rows = 0;
        problem.add(&mut self.passed, far_side(cells, cut.threshold).inspect(|_| rows += 1), 1.0);
        if parent.has_rows_for(problem, rows) && parent.has_weight_for(problem, self.passed.weight)
        {
            let (weights, impurities) = parent.sides(problem, &self.passed);
            cut.merit = merit(weights, impurities);
            if cut.merit > self.best.merit {
                self.adopt((problem, parent), cut);
            }
        }
        self.forget(problem, cells);
    }
}

/// The rows on the side of the threshold that has no zeros.
#[inline(always)]
fn far_side(cells: &[Cell], threshold: f64) -> impl Iterator<Item = u32> {
    let is_far = move |cell: &&Cell| (f64::from(cell.value) > threshold) == (threshold >= 0.0);
    cells.iter().filter(is_far).map(|cell| cell.row)
}

impl Search for Counting {
    const IS_WHOLE: bool = true;

    fn new(_: &Problem, classes: usize) -> Result<Self> {
        let entropy_terms = Vec::new();
        Ok(Self {
            best: Cut::NONE,
            passed: Sums::new(classes)?,
            terms: 0.0,
            slack: 0.0,
            entropy_terms,
            reach: 0.0,
            least_load: 0,
        })
    }

    fn start(&mut self, problem: &Problem, parent: &Parent) {
        let sums = parent.classes.iter().map(|&class| parent.sums.by_class[class as usize]);
        let (lightest, total) = (sums.clone().fold(f64::MAX, f64::min), parent.sums.weight);
        (self.best, self.least_load) = (Cut::NONE, 0);
        self.terms = if problem.settings.is_entropy && !problem.settings.is_random {
            let missing =
                self.entropy_terms.len()..MOST_TABULATED.min(parent.sums.weight as usize + 1);
            self.entropy_terms.extend(missing.map(|weight| entropy_term(weight as f64)));
            sums.map(|sum| self.term::<true>(sum)).sum()
        } else {
            sums.map(|sum| self.term::<false>(sum)).sum()
        };
        self.reach = 1.0 - 2.0 * lightest / total + self.terms / (total * total);
        // Each row and class adds a few roundings of terms that are at most 26 times the weight.
        self.slack = 1e-13 * parent.sums.weight * (parent.rows.len() + 8) as f64;
    }

    fn examine(&mut self, at: &mut Site, draw: Draw, cells: &[Cell]) -> Result<bool> {
        Ok(self.try_feature((at.problem, at.parent), draw, cells))
    }

    fn examine_all(
        &mut self,
        at: &mut Site,
        draws: &[Draw],
        cells: &mut Scratch<Cell>,
    ) -> Result<()> {
        let (node, finder) = ((at.problem, at.parent), at.finder);
        let threads = at.pool.threads_for(finder.work_for(draws.len()));
        if threads == 1 {
            return self.try_features(node, finder, draws, cells, at.cancel);
        }
        let mut states = per_thread(threads, || Ok((self.clone(), Scratch::default())))?;
        let parts = draws.chunks(draws.len().div_ceil(16 * threads));
        // A thread takes its parts in order, so the first of the best cuts is still found.
        let cuts = at.pool.run(&mut states, parts, |state, draws, cancel| {
            let (search, cells) = &mut state.0;
            search.try_features(node, finder, draws, cells, cancel).map(|()| search.best)
        })?;
        for cut in cuts {
            if cut.merit > self.best.merit {
                self.adopt(node, cut);
            }
        }
        Ok(())
    }

    fn best(&self) -> Cut {
        self.best
    }

    fn divide(&mut self, at: &mut Site, cells: &[Cell], _: bool, left: &mut Sums) -> Result<usize> {
        let Site { problem, parent, order, .. } = at;
        let rows = || far_side(cells, self.best.threshold);
        if self.best.threshold < 0.0 {
            left.clear();
            problem.add(left, rows(), 1.0);
            return Ok(rows().fold(parent.rows.start, |place, row| {
                order.exchange(row, place);
                place + 1
            }));
        }
        left.copy_from(&parent.sums);
        problem.add(left, rows(), -1.0);
        Ok(rows().fold(parent.rows.end, |place, row| {
            order.exchange(row, place - 1);
            place - 1
        }))
    }
}
