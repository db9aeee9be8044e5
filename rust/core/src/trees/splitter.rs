//! Summing up one node at a time, and dividing it at its best cut.

use std::ops::Range;

use super::draws::{Dealt, Deck, Draw};
use super::node_rows::{Finder, Order};
use super::search::{Cut, Parent, Problem, Search, Site, Sums};
use super::training_set::{Cell, Columns, TrainingSet};
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, ThreadPool};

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

/// What a thread keeps from one tree for the next, so that its memory is not faulted in again.
pub struct Tools<'a> {
    finder: Finder<'a>,
    deck: Deck,
    cells: Scratch<Cell>,
    /// Features that vary, and are yet to be examined.
    pending: Scratch<Draw>,
}

impl<'a> Tools<'a> {
    pub fn new(
        pool: &ThreadPool,
        set: &'a TrainingSet,
        by_value: Option<&'a Columns>,
        is_random: bool,
    ) -> Result<Self> {
        Ok(Self {
            finder: Finder::new(set, by_value)?,
            deck: Deck::new(pool.simd, is_random),
            cells: Scratch::default(),
            pending: Scratch::default(),
        })
    }
}

pub struct Splitter<'a, 'f, S> {
    pub problem: &'a Problem<'a>,
    pub parent: Parent,
    pool: &'a ThreadPool<'a>,
    cancel: CancellationCheck<'a>,
    tools: &'a mut Tools<'f>,
    order: Order,
    search: S,
    total_weight: f64,
    /// The left child of the last split, and its sums.
    left: (Range<usize>, Sums),
}

impl<'a, 'f, S: Search> Splitter<'a, 'f, S> {
    pub fn new(
        pool: &'a ThreadPool,
        set: &TrainingSet,
        tools: &'a mut Tools<'f>,
        problem: &'a Problem,
        seed: u32,
    ) -> Result<Self> {
        tools.finder.start_tree(S::IS_WHOLE.then_some(problem.weights));
        tools.deck.start_tree(set.width(), seed)?;
        Ok(Self {
            problem,
            parent: Parent::new(set.classes)?,
            pool,
            cancel: pool.cancellation_check(),
            tools,
            order: Order::new(problem.weights)?,
            search: S::new(problem, set.classes)?,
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
        if S::IS_WHOLE && rows == self.left.0 {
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
        let Self { problem, parent, pool, cancel, tools, order, search, left, .. } = self;
        let Tools { finder, deck, cells, pending } = tools;
        let wanted = problem.settings.most_features;
        parent.list_classes();
        finder.enter(order, parent.rows.clone(), (most_nodes, wanted), cancel)?;
        search.start(problem, parent);
        let (finder, at) = (&*finder, &mut Site { problem, parent, finder, order, pool, cancel });
        // Features that are examined afterwards can be fetched ahead, and shared among threads.
        let mut examine_now = |pending: &mut Scratch<Draw>, draw: Draw| {
            if !pending.is_empty() {
                search.examine_all(at, pending, cells)?;
                pending.clear();
            }
            finder.find(draw.feature, cells, cancel)?;
            if cells.is_empty() { Ok(false) } else { search.examine(at, draw, cells) }
        };
        let examine_now: &mut dyn FnMut(&mut _, _) -> _ = &mut examine_now;
        let varies = |draw: Draw| {
            if finder.surely_varies(draw.feature) {
                return pending.push(draw).map(|()| true);
            }
            examine_now(pending, draw)
        };
        let Dealt { constants, draws, last } = if finder.is_small() {
            deck.deal(constants, wanted, finder.presence_by_mask(), varies)
        } else if finder.has_loads() {
            deck.deal(constants, wanted, finder.presence_by_load(), varies)
        } else {
            deck.deal(constants, wanted, |_| true, varies)
        }?;
        search.examine_all(at, pending, cells)?;
        pending.clear();
        cancel.check(2 * draws)?;

        let cut = search.best();
        if cut.feature == Cut::NONE.feature {
            return Ok(None);
        }
        finder.find(cut.feature, cells, cancel)?;
        let middle = search.divide(at, cells, last == cut.feature, &mut left.1)?;
        left.0 = parent.rows.start..middle;
        let (weights, impurities) = parent.sides(problem, &left.1);
        let part = |side: usize| weights[side] / parent.sums.weight * impurities[side];
        let gain = parent.sums.weight / self.total_weight * (impurity - part(1) - part(0));
        Ok(Some(Split { cut, middle, impurities, gain, constants }))
    }
}
