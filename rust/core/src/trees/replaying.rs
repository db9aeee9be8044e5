//! The search for any weights. Their sums depend on the order of the rows, and so do the trees.
//!
//! scikit-learn reorders a node's rows for each feature that it examines, in one way for sparse
//! matrices and in another for dense ones. This makes the same moves, but never visits a zero that
//! stays where it is.

use std::ops::Range;

use super::draws::Draw;
use super::node_rows::Order;
use super::search::{Cut, FEATURES_AHEAD, Parent, Problem, Search, Site, Sums, merit, midpoint};
use super::tie_order::{levels_for, pivot, sort_into};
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

    /// Sorts the node's rows by value, as scikit-learn does for a sparse matrix, and sets `sorted`
    /// to the cells in that order. Returns the places of the zeros.
    fn sort_sparse(&mut self, at: &mut Site, cells: &[Cell]) -> Result<Range<usize>> {
        let (rows, order) = (&at.parent.rows, &mut *at.order);
        let mut zeros = rows.clone();
        for &Cell { row, value } in cells {
            // This is half of an exchange. The cell's own row is put in its place below.
            let place = if value > 0.0 { zeros.next_back() } else { zeros.next() };
            order.put(order.rows[place.unwrap_or(rows.start)], order.place(row));
        }
        let (below, above) = self.sorted.reset(cells.len())?.split_at_mut(zeros.start - rows.start);
        let negative = cells.iter().filter(|cell| cell.value < 0.0);
        let positive = cells.iter().rev().filter(|cell| cell.value > 0.0);
        let short = at.problem.settings.short_sort.unwrap_or(1);
        sort_into(below, negative.copied(), levels_for(below.len()), short);
        sort_into(above, positive.copied(), levels_for(above.len()), short);
        for (cells, first) in [(below, rows.start), (above, zeros.end)] {
            for (place, cell) in (first..).zip(cells) {
                order.put(cell.row, place);
            }
        }
        Ok(zeros)
    }

    /// The same for a dense matrix, where the zeros take part in the sort.
    fn sort_dense(&mut self, at: &mut Site, cells: &[Cell]) -> Result<Range<usize>> {
        let (zeros, mut places) = (self.lay_out(at, cells), at.parent.rows.clone());
        let (len, short) = (places.len(), at.problem.settings.short_sort.unwrap_or(1));
        let (mut levels, values) = (levels_for(len), &self.values[places.clone()]);
        if len > short.max(1) && zeros.start == places.start && pivot(len, |at| values[at]) == 0.0 {
            // The sort's first level then only sends the other values to the right.
            places.start = self.partition(at, cells, &zeros, 0.0)?;
            levels -= 1;
        }
        at.cancel.check(32 * places.len())?;
        let (sorted, values) = (self.sorted.reset(places.len())?, &mut self.values[places.clone()]);
        let unsorted = at.order.rows[places.clone()].iter().zip(&*values);
        sort_into(sorted, unsorted.map(|(&row, &value)| Cell { row, value }), levels, short);
        values.fill(0.0);
        for (place, cell) in places.clone().zip(&*sorted) {
            at.order.put(cell.row, place);
        }
        if places.len() > cells.len() {
            sorted.copy_within(zeros.end - places.start.., zeros.start - places.start);
            self.sorted.truncate(cells.len());
        }
        Ok(zeros)
    }

    /// Tries every cut of a feature, from the lowest up, and returns whether it varies.
    fn try_all(&mut self, at: &mut Site, feature: u32, cells: &[Cell]) -> Result<bool> {
        let is_dense = at.problem.settings.is_dense;
        let zeros =
            if is_dense { self.sort_dense(at, cells) } else { self.sort_sparse(at, cells) }?;
        let (start, sorted) = (at.parent.rows.start, std::mem::take(&mut self.sorted));
        let ends = [sorted[0], sorted[sorted.len() - 1]];
        let varies = at.parent.span(at.problem, &ends, cells.len()).is_some();
        if varies {
            let (below, above) = sorted.split_at(zeros.start - start);
            let zero = &[Cell::default()][..zeros.len().min(1)];
            let (mut summed, mut low) = (start, f32::INFINITY);
            for (cells, first) in [(below, start), (zero, zeros.start), (above, zeros.end)] {
                for (middle, &Cell { value, .. }) in (first..).zip(cells) {
                    if !at.problem.are_close(low, value) {
                        let cut = Cut { feature, threshold: midpoint(low, value), ..Cut::NONE };
                        self.try_cut(at, &mut summed, middle, cut);
                    }
                    low = value;
                }
            }
        }
        self.sorted = sorted;
        Ok(varies)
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
        self.left.clear();
        if !at.problem.settings.is_random {
            return self.try_all(at, draw.feature, cells);
        }
        let (zeros, span) =
            (self.lay_out(at, cells), at.parent.span(at.problem, cells, cells.len()));
        if let Some((low, high)) = span {
            let cut =
                Cut { feature: draw.feature, threshold: draw.threshold(low, high), ..Cut::NONE };
            let middle = self.partition(at, cells, &zeros, cut.threshold)?;
            self.try_cut(at, &mut at.parent.rows.start.clone(), middle, cut);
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
