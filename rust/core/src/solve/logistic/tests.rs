use std::sync::atomic::AtomicUsize;

use fastrand::Rng;

use super::*;
use crate::parallel::ThreadPool;
use crate::solve::Solution;
use crate::solve::streamed::{Output, run_search};
use crate::testing::{Row, matrix, pools, text_like_rows};

const SETTINGS: Settings =
    Settings { penalty: 0.5, has_intercept: true, tolerance: 1e-7, most_iterations: 1000 };
const CLASS_WEIGHTS: [f64; 11] = [1.0, 2.0, 0.5, 1.0, 1.0, 3.0, 1.0, 1.0, 1.0, 0.1, 1.0];

fn problem(labels: &[i32], classes: usize) -> Problem<'_> {
    Problem { labels, class_weights: &CLASS_WEIGHTS[..classes], row_weights: None, start: None }
}

fn solved(rows: &[Row], width: usize, problems: &[Problem]) -> Solution<Outcome> {
    let (pool, done) = (ThreadPool::for_tests(2), AtomicUsize::new(0));
    solve(&pool, &matrix(rows, width).view(), problems, SETTINGS, &done).unwrap()
}

fn random_labels(random: &mut Rng, height: usize, classes: usize) -> Vec<i32> {
    let mut labels = Vec::from_iter((0..height).map(|row| (row % classes) as i32));
    random.shuffle(&mut labels);
    labels
}

/// The largest magnitude in the objective's gradient.
fn steepest(rows: &[Row], problem: &Problem, solution: &Solution<Outcome>) -> f64 {
    let (outputs, classes) = (problem.outputs(), problem.class_weights.len());
    let mut gradient = Vec::from_iter(solution.weights.iter().map(|w| w * SETTINGS.penalty));
    let mut of_intercepts = vec![0.0; outputs];
    for (row, cells) in rows.iter().enumerate() {
        let odds = Vec::from_iter((0..outputs).map(|output| {
            let parts =
                cells.iter().map(|&(term, x)| x * solution.weights[term * outputs + output]);
            (parts.sum::<f64>() + solution.intercepts[output]).exp()
        }));
        let total = odds.iter().sum::<f64>() + (classes - outputs) as f64;
        for output in 0..outputs {
            let is_right = problem.labels[row] as usize == output + classes - outputs;
            let slope = problem.weight(row) * (odds[output] / total - f64::from(is_right));
            cells.iter().for_each(|&(term, x)| gradient[term * outputs + output] += slope * x);
            of_intercepts[output] += slope;
        }
    }
    let total_weight: f64 = (0..rows.len()).map(|row| problem.weight(row)).sum();
    gradient.iter().chain(&of_intercepts).fold(0.0, |most, x| x.abs().max(most)) / total_weight
}

#[test]
fn the_gradient_vanishes_in_either_basis_and_from_any_start() {
    let mut random = Rng::with_seed(1);
    for (height, width) in [(40, 900), (200, 12)] {
        for classes in [2, 3, 11] {
            let mut rows = text_like_rows(&mut random, height, width / 3);
            for row in &mut rows {
                // Each column gets one that is equal, and one that has the same rows.
                let later = |&(term, x): &(usize, f64)| {
                    [(term + width / 3, x), (term + width / 3 * 2, x * x)]
                };
                row.extend(row.clone().iter().flat_map(later));
            }
            let labels = random_labels(&mut random, height, classes);
            let weights = Vec::from_iter((0..height).map(|_| random.f64()));
            let cold = || Problem { row_weights: Some(&weights), ..problem(&labels, classes) };
            let start = Vec::from_iter((0..(width + 1) * cold().outputs()).map(|_| random.f64()));
            for problem in [cold(), Problem { start: Some(&start), ..cold() }] {
                let solution = solved(&rows, width, std::slice::from_ref(&problem));
                assert_eq!(solution.outcomes[0].ending, Ending::Converged);
                assert!(steepest(&rows, &problem, &solution) < 3.0 * SETTINGS.tolerance);
            }
        }
    }
}

#[test]
fn a_problem_gets_the_same_result_among_others_as_alone() {
    let mut random = Rng::with_seed(2);
    for (height, width) in [(40, 900), (200, 12)] {
        let rows = text_like_rows(&mut random, height, width);
        let classes = [2, 2, 3, 2, 11, 2, 2, 2, 2, 4];
        let labels = classes.map(|classes| random_labels(&mut random, height, classes));
        let problems = Vec::from_iter(labels.iter().zip(classes).map(|(l, c)| problem(l, c)));
        let (together, mut first) = (solved(&rows, width, &problems), 0);
        for (problem, outcome) in problems.chunks(1).zip(&together.outcomes) {
            let (alone, own) = (solved(&rows, width, problem), first..first + problem[0].outputs());
            let by_term = together.weights.chunks(together.intercepts.len());
            assert!(by_term.flat_map(|weights| &weights[own.clone()]).eq(&alone.weights));
            assert_eq!(together.intercepts[own.clone()], alone.intercepts);
            assert_eq!(*outcome, alone.outcomes[0]);
            first = own.end;
        }
    }
}

#[test]
fn threads_and_simd_change_no_bit() {
    let mut random = Rng::with_seed(3);
    for (height, width) in [(20_000, 900_000), (20_000, 500)] {
        let matrix = matrix(&text_like_rows(&mut random, height, width), width);
        let labels = random_labels(&mut random, height, 3);
        let (problems, settings) =
            ([problem(&labels, 3)], Settings { most_iterations: 3, ..SETTINGS });
        let results = Vec::from_iter(pools().map(|pool| {
            let found = solve(&pool, &matrix.view(), &problems, settings, &0.into()).unwrap();
            (found.weights, found.intercepts, found.outcomes)
        }));
        assert_eq!(results[0].2, [Outcome { iterations: 3, ending: Ending::IterationLimit }]);
        assert!(results.iter().all(|result| *result == results[0]));
    }
}

#[test]
fn a_label_without_a_class_is_refused() {
    let (pool, matrix) = (ThreadPool::for_tests(1), matrix(&[vec![(0, 1.0)]], 1));
    for labels in [[2], [-1]] {
        assert!(solve(&pool, &matrix.view(), &[problem(&labels, 2)], SETTINGS, &0.into()).is_err());
    }
}

#[test]
fn the_gradient_vanishes_on_streamed_rows_with_the_same_bits_on_any_pool() {
    let (mut random, width) = (Rng::with_seed(4), 40);
    let rows = text_like_rows(&mut random, 500, width);
    for classes in [2, 3] {
        let labels = random_labels(&mut random, rows.len(), classes);
        let problems = [problem(&labels, classes)];
        let results = Vec::from_iter(pools().map(|pool| {
            let (weights, count) = (problems[0].class_weights, problems[0].outputs());
            let total = (0..rows.len()).map(|row| problems[0].weight(row)).sum::<f64>();
            let outputs = Vec::from_iter((classes - count..classes).map(|class| Output {
                positive: class as u32,
                costs: [weights[0] / total, weights[class] / total],
            }));
            let mut search = StreamedSearch::new(&[total], width, count, SETTINGS).unwrap();
            run_search(&pool, &mut search, (&rows, width), (&labels, &outputs))
        }));
        assert!(results.iter().all(|result| result.weights == results[0].weights));
        assert!(steepest(&rows, &problems[0], &results[0]) < 1e-6);
    }
}
