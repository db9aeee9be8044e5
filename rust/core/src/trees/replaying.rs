//! The search for any weights. Their sums depend on the order of the rows, and so do the trees.
//!
//! scikit-learn reorders a node's rows for each feature that it examines, in one way for sparse
//! matrices and in another for dense ones. This makes the same moves, but never visits a zero that
//! stays where it is.

use std::ops::Range;

use super::draws::Draw;
use super::node_rows::Order;
use super::search::{Cut, FEATURES_AHEAD, Parent, Problem, Search, Site, Sums, merit, midpoint};
use super::tie_order::{levels_for, pivot, sort};
use super::training_set::Cell;
use crate::Result;
use crate::memory::{self, Scratch};

pub struct Replaying {
    best: Cut,
    /// Where the right side of the best cut starts.
    best_middle: usize,
    /// The feature's value at each place. It is all zeros between features.
    values: Vec<f32>,
    left: Sums,
    sorted: Scratch<Cell>,
    places: Scratch<u32>,
}

/// Takes the left side's sums from the rows before `from` to those before `to`. If `to` is nearer
/// to the node's end, they are found by subtracting from there.
#[inline(always)]
fn advance(at: &Site, left: &mut Sums, from: usize, to: usize) {
    let end = at.parent.rows.end;
    if to - from <= end - to {
        at.problem.add(left, at.order.rows[from..to].iter().copied(), 1.0);
    } else {
        left.copy_from(&at.parent.sums);
        at.problem.add(left, at.order.rows[to..end].iter().rev().copied(), -1.0);
    }
}

/// Visits rising `places`, and swaps each value above the threshold to just before those that have
/// been sent already. Returns where those start.
#[inline(always)]
fn send_right(
    (order, values): (&mut Order, &mut [f32]),
    places: impl Iterator<Item = usize>,
    mut end: usize,
    threshold: f64,
) -> usize {
    for place in places {
        while place < end && f64::from(values[place]) > threshold {
            end -= 1;
            values.swap(place, end);
            order.exchange(order.rows[place], end);
        }
    }
    end
}

impl Replaying {
    /// Fills in `values`. Returns the places that the zeros have once the node is sorted. In a
    /// sparse matrix they go there now, as the other rows move to the node's ends.
    fn lay_out(&mut self, at: &mut Site, cells: &[Cell]) -> Range<usize> {
        let mut zeros = at.parent.rows.clone();
        for &Cell { row, value } in cells {
            let place = if value > 0.0 { zeros.next_back() } else { zeros.next() };
            if let Some(place) = place.filter(|_| !at.problem.settings.is_dense) {
                at.order.exchange(row, place);
            }
            self.values[at.order.place(row)] = value;
        }
        zeros
    }

    fn wipe(&mut self, order: &Order, cells: &[Cell]) {
        cells.iter().for_each(|cell| self.values[order.place(cell.row)] = 0.0);
    }

    /// Moves the rows above the threshold to the right, and returns where they start.
    fn partition(
        &mut self,
        at: &mut Site,
        cells: &[Cell],
        zeros: &Range<usize>,
        threshold: f64,
    ) -> Result<usize> {
        let (rows, is_dense) = (at.parent.rows.clone(), at.problem.settings.is_dense);
        let visited = match (is_dense, threshold < 0.0) {
            (true, true) => rows,
            (true, false) => {
                let places = self.places.reset(cells.len())?;
                for (place, cell) in places.iter_mut().zip(cells) {
                    *place = at.order.places[cell.row as usize];
                }
                places.sort_unstable();
                let places = places.iter().map(|&place| place as usize);
                return Ok(send_right((at.order, &mut self.values), places, rows.end, threshold));
            }
            (false, true) => rows.start..zeros.start,
            (false, false) if threshold == 0.0 => return Ok(zeros.end),
            (false, false) => zeros.end..rows.end,
        };
        Ok(send_right((at.order, &mut self.values), visited.clone(), visited.end, threshold))
    }

    fn sort_node(&mut self, at: &mut Site, cells: &[Cell], zeros: &Range<usize>) -> Result<()> {
        let rows = at.parent.rows.clone();
        let (below, above) = (rows.start..zeros.start, zeros.end..rows.end);
        if !at.problem.settings.is_dense {
            self.sort_places(at, levels_for(below.len()), below)?;
            return self.sort_places(at, levels_for(above.len()), above);
        }
        let (levels, values) = (levels_for(rows.len()), &self.values[rows.clone()]);
        let is_long = Some(rows.len()) > at.problem.settings.short_sort;
        if is_long && below.is_empty() && pivot(rows.len(), |place| values[place]) == 0.0 {
            // The sort's first level then only sends the other values to the right.
            self.partition(at, cells, zeros, 0.0)?;
            return self.sort_places(at, levels - 1, above);
        }
        at.cancel.check(16 * rows.len())?;
        self.sort_places(at, levels, rows)
    }

    #[inline(always)]
    fn sort_places(&mut self, at: &mut Site, levels: u32, places: Range<usize>) -> Result<()> {
        if places.len() < 2 {
            return Ok(());
        }
        let sorted = self.sorted.reset(places.len())?;
        for (cell, place) in sorted.iter_mut().zip(places.clone()) {
            *cell = Cell { row: at.order.rows[place], value: self.values[place] };
        }
        sort(sorted, levels, at.problem.settings.short_sort.unwrap_or(1));
        for (cell, place) in sorted.iter().zip(places) {
            at.order.put(cell.row, place);
            self.values[place] = cell.value;
        }
        Ok(())
    }

    /// Tries the cut whose right side starts at `middle`. `left` has the rows before `summed`.
    #[inline(always)]
    fn try_cut(&mut self, at: &Site, summed: &mut usize, middle: usize, mut cut: Cut) {
        let Site { problem, parent, .. } = *at;
        if !parent.has_rows_for(problem, middle - parent.rows.start) {
            return;
        }
        advance(at, &mut self.left, std::mem::replace(summed, middle), middle);
        if parent.has_weight_for(problem, self.left.weight) {
            let (weights, impurities) = parent.sides(problem, &self.left);
            cut.merit = merit(weights, impurities);
            if cut.merit > self.best.merit {
                (self.best, self.best_middle) = (cut, middle);
            }
        }
    }
}

impl Search for Replaying {
    const IS_WHOLE: bool = false;

    fn new(problem: &Problem, classes: usize) -> Result<Self> {
        Ok(Self {
            best: Cut::NONE,
            best_middle: 0,
            values: memory::zeroed(problem.weights.len())?,
            left: Sums::new(classes)?,
            sorted: Scratch::default(),
            places: Scratch::default(),
        })
    }

    fn start(&mut self, _: &Problem, _: &Parent) {
        self.best = Cut::NONE;
    }

    fn examine_all(
        &mut self,
        at: &mut Site,
        draws: &[Draw],
        cells: &mut Scratch<Cell>,
    ) -> Result<()> {
        for (number, &draw) in draws.iter().enumerate() {
            draws.get(number + FEATURES_AHEAD).inspect(|next| at.finder.prefetch(next.feature, 0));
            at.finder.find(draw.feature, cells, at.cancel)?;
            self.examine(at, draw, cells)?;
        }
        Ok(())
    }

    fn examine(&mut self, at: &mut Site, draw: Draw, cells: &[Cell]) -> Result<bool> {
        let (zeros, rows) = (self.lay_out(at, cells), at.parent.rows.clone());
        let (span, mut summed) = (at.parent.span(at.problem, cells, cells.len()), rows.start);
        let cut = |threshold| Cut { feature: draw.feature, threshold, ..Cut::NONE };
        self.left.clear();
        if !at.problem.settings.is_random {
            self.sort_node(at, cells, &zeros)?;
            let below = rows.start + 1..rows.end.min(zeros.start + 1);
            let above = zeros.end.max(below.end)..rows.end;
            for middle in below.chain(above).filter(|_| span.is_some()) {
                let (low, high) = (self.values[middle - 1], self.values[middle]);
                if !at.problem.are_close(low, high) {
                    self.try_cut(at, &mut summed, middle, cut(midpoint(low, high)));
                }
            }
        } else if let Some((low, high)) = span {
            let threshold = draw.threshold(low, high);
            let middle = self.partition(at, cells, &zeros, threshold)?;
            self.try_cut(at, &mut summed, middle, cut(threshold));
        }
        self.wipe(at.order, cells);
        Ok(span.is_some())
    }

    fn best(&self) -> Cut {
        self.best
    }

    fn divide(
        &mut self,
        at: &mut Site,
        cells: &[Cell],
        is_last: bool,
        left: &mut Sums,
    ) -> Result<usize> {
        if !(is_last && at.problem.settings.is_random) {
            let zeros = self.lay_out(at, cells);
            self.partition(at, cells, &zeros, self.best.threshold)?;
            self.wipe(at.order, cells);
        }
        left.clear();
        advance(at, left, at.parent.rows.start, self.best_middle);
        Ok(self.best_middle)
    }
}
