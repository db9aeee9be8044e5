//! Logistic regression on streamed rows.
//!
//! Nothing is kept for each row. Every point that a line search tries takes one pass, which gives
//! both the loss and its gradient. The first point is nearly always accepted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::basis::largest;
use super::loss::Loss;
use super::minimization::Minimization;
use super::vectors::{combine, dots};
use super::{Outcome, Problem, Settings};
use crate::parallel::ThreadPool;
use crate::solve::streamed::Values;
use crate::solve::{Solution, StreamedRows};
use crate::{Error, Result, memory};

/// Like [`super::solve`], for one problem.
pub fn solve_streamed(
    pool: &ThreadPool,
    rows: &StreamedRows,
    problems: &[Problem],
    settings: Settings,
    iterations_done: &AtomicUsize,
) -> Result<Solution<Outcome>> {
    let [problem] = problems else {
        return Err(Error::invalid("Streamed rows take one problem at a time."));
    };
    problem.check_shape(rows.height, rows.width)?;
    let (loss, outputs) = (Loss::new(problem)?, problem.outputs());
    let evaluate = |point: &[f64], gradient: &mut [f64]| -> Result<f64> {
        let mut total = 0.0;
        gradient.fill(0.0);
        rows.pass(outputs, |pool, block, places| {
            let scores = block.scores(pool, point, outputs)?;
            let (first_row, mut slopes) = (places.start / outputs, memory::zeroed(scores.len())?);
            total += loss.evaluate(pool, first_row, [&scores; 2], 0.0, &mut slopes)?.0;
            block.add_rows(pool, Values::Plain, (&slopes, outputs), gradient)
        })?;
        Ok(total)
    };

    let mut search = Minimization::new(problem, loss.total_weight, (rows.width, 1), settings)?;
    let vector = || memory::zeroed(search.point.len());
    let (mut gradient, mut trial, mut last_step) = (vector()?, vector()?, None);
    while search.outcome().is_none() {
        if last_step.is_none() {
            search.set_loss(pool, evaluate(&search.point, &mut gradient)?)?;
        }
        search.finish_gradient(pool, &mut gradient)?;
        let steepest = largest(&gradient);
        search.turn(pool, &mut gradient, steepest)?;
        if search.outcome().is_some() {
            break;
        }
        last_step = search.advance(pool, |[point, direction], step| {
            combine(pool, &mut trial, 0.0, &[(1.0, point), (step, direction)])?;
            Ok((evaluate(&trial, &mut gradient)?, dots(pool, &gradient, &[direction])?[0]))
        })?;
        iterations_done.fetch_add(1, Relaxed);
    }
    let outcomes = Vec::from_iter(search.outcome());
    let intercepts = search.point.split_off(search.penalised);
    Ok(Solution { weights: search.point, intercepts, outcomes })
}
