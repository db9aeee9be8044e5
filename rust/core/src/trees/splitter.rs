//! Summing up one node at a time, and dividing it at its best cut.

use std::ops::Range;

use super::counting::Counting;
use super::draws::{Dealt, Deck, Random};
use super::node_rows::{Finder, Order};
use super::search::{Cut, Parent, Problem, Search, Site, Sums};
use super::training_set::{Cell, TrainingSet};
use crate::Result;
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};

/// What a survey has learned about a feature in a node.
const CONSTANT: u8 = 0;
const BEATEN: u8 = 1;
const CONTENDER: u8 = 2;

#[derive(Clone, Copy)]
pub struct Split {
    pub cut: Cut,
    /// Where the right child's rows start.
    pub middle: usize,
    pub impurities: [f64; 2],
    pub gain: f64,
    /// The number of features that are known to be constant in both children.
    pub constants: usize,
}

pub struct Splitter<'a, 'f, S> {
    pub problem: &'a Problem<'a>,
    pub parent: Parent,
    pool: &'a ThreadPool<'a>,
    cancel: CancellationCheck<'a>,
    finder: &'a mut Finder<'f>,
    order: Order,
    deck: Deck,
    search: S,
    cells: Scratch<Cell>,
    total_weight: f64,
    /// The left child of the last split, and its sums.
    left: (Range<usize>, Sums),
}

impl<'a, 'f, S: Search> Splitter<'a, 'f, S> {
    pub fn new(
        pool: &'a ThreadPool,
        set: &TrainingSet,
        finder: &'a mut Finder<'f>,
        problem: &'a Problem,
        seed: u32,
    ) -> Result<Self> {
        finder.start_tree();
        Ok(Self {
            problem,
            parent: Parent::new(set.classes)?,
            pool,
            cancel: pool.cancellation_check(),
            finder,
            order: Order::new(problem.weights)?,
            deck: Deck::new(set.width(), seed)?,
            search: S::new(problem, set.classes)?,
            cells: Scratch::default(),
            total_weight: problem.weights.iter().sum(),
            left: (0..0, Sums::new(set.classes)?),
        })
    }

    pub fn root(&self) -> Range<usize> {
        0..self.order.rows.len()
    }

    /// Makes these rows the parent.
    pub fn open(&mut self, rows: Range<usize>) -> Result<()> {
        // On text, most rows go left again and again, so adding them up anew would be slow.
        if S::IGNORES_ORDER && rows == self.left.0 {
            self.parent.sums.copy_from(&self.left.1);
        } else {
            self.parent.sums.clear();
            let members = self.order.rows[rows.clone()].iter().copied();
            self.problem.add(&mut self.parent.sums, members, 1.0);
        }
        self.parent.rows = rows;
        self.cancel.check(2 * self.parent.rows.len() + self.parent.sums.by_class.len())
    }

    /// Divides the parent, if any cut is allowed. Up to `most_nodes` of its subtree come next.
    pub fn split(
        &mut self,
        impurity: f64,
        constants: usize,
        most_nodes: usize,
    ) -> Result<Option<Split>> {
        let (problem, rows) = (self.problem, self.parent.rows.clone());
        let outlook = (most_nodes, problem.settings.most_features);
        self.parent.list_classes();
        self.finder.enter(&self.order, rows.clone(), outlook, &self.cancel)?;
        self.search.start(problem, &self.parent);
        let Dealt { constants, draws, last } = self.examine_features(constants)?;
        self.cancel.check(4 * draws)?;
        let cut = self.search.best();
        if cut.feature == Cut::NONE.feature {
            return Ok(None);
        }
        self.finder.find(&self.order, cut.feature, &mut self.cells)?;
        let at = Site { problem, parent: &self.parent, order: &mut self.order };
        let middle = self.search.divide(at, &self.cells, last == cut.feature, &mut self.left.1)?;
        self.left.0 = rows.start..middle;
        let (weights, impurities) = self.parent.sides(problem, &self.left.1);
        let weight = self.parent.sums.weight;
        let part = |side: usize| weights[side] / weight * impurities[side];
        let gain = weight / self.total_weight * (impurity - part(1) - part(0));
        Ok(Some(Split { cut, middle, impurities, gain, constants }))
    }

    fn examine_features(&mut self, constants: usize) -> Result<Dealt> {
        let verdicts = self.survey()?;
        let Self { problem, parent, cancel, finder, order, deck, search, cells, .. } = self;
        let wanted = problem.settings.most_features;
        let mut examine = |feature: u32, random: &mut Random| {
            let work = finder.find(order, feature, cells)?;
            cancel.check(work + 16 * cells.len())?;
            if cells.is_empty() {
                return Ok(false);
            }
            search.examine(Site { problem, parent, order }, feature, cells, random)
        };
        if let Some(verdicts) = verdicts {
            let verdict = |feature: u32| verdicts[feature as usize];
            deck.deal(
                constants,
                wanted,
                |feature| verdict(feature) != CONSTANT,
                |feature, random| Ok(verdict(feature) == BEATEN || examine(feature, random)?),
            )
        } else if finder.is_small() {
            deck.deal(constants, wanted, finder.presence(), examine)
        } else {
            deck.deal(constants, wanted, |_| true, examine)
        }
    }

    /// If a large node will draw every feature, this judges them all first: in the order in which
    /// they are stored, and on several threads. The draws then only break ties.
    fn survey(&self) -> Result<Option<Vec<u8>>> {
        let Self { problem, parent, order, pool, .. } = self;
        let (finder, settings) = (&*self.finder, problem.settings);
        let offsets = &finder.columns().offsets;
        let width = offsets.len() - 1;
        if !S::IGNORES_ORDER
            || settings.is_random
            || finder.is_small()
            || settings.most_features < width
        {
            return Ok(None);
        }
        let (tasks, threads) = pool.ranges(width, |at| 2 * offsets[at] as usize + 4 * at);
        let mut states = crate::parallel::per_thread(threads, || {
            let mut search = Counting::new(problem, parent.sums.by_class.len())?;
            search.start(problem, parent);
            Ok((search, Scratch::default()))
        })?;
        let mut verdicts = memory::filled(width, CONSTANT)?;
        let parts = tasks.iter().zip(memory::split(&mut verdicts, tasks.iter().map(Range::len)));
        pool.run(&mut states, parts, |state, (task, verdicts), _| {
            let (search, cells) = &mut state.0;
            for (feature, verdict) in (task.start as u32..).zip(verdicts) {
                finder.find(order, feature, cells)?;
                if let Some(contends) = search.try_all((problem, parent), feature, cells) {
                    *verdict = if contends { CONTENDER } else { BEATEN };
                }
            }
            Ok(())
        })?;
        Ok(Some(verdicts))
    }
}
