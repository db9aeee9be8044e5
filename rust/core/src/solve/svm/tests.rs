use fastrand::Rng;

use super::*;
use crate::solve::streamed::{Labels, Output, run_search};
use crate::testing::{Row, matrix, pools, text_like_rows};

const SETTINGS: Settings = Settings {
    is_squared: true,
    bias: 1.0,
    tolerance: 1e-9,
    most_iterations: 10_000,
    most_passes: 10_000,
    seed: 0,
};

fn problem(labels: &[i32], positive: i32) -> Problem<'_> {
    let costs = [1.0, 1.0];
    Problem { labels, positive, costs, row_weights: None, row_scales: None, term_scales: None }
}

fn solved(rows: &[Row], width: usize, problems: &[Problem], settings: Settings) -> Solution<usize> {
    let (pool, done) = (ThreadPool::for_tests(2), AtomicUsize::new(0));
    solve(&pool, &matrix(rows, width).view(), problems, settings, &done).unwrap()
}

/// The largest magnitude in the gradient of one problem's objective, with the squared hinge.
fn steepest(rows: &[Row], problems: &[Problem], at: usize, solution: &Solution<usize>) -> f64 {
    let (problem, intercept) = (&problems[at], solution.intercepts[at]);
    let weights = Vec::from_iter(solution.weights.iter().skip(at).step_by(problems.len()).copied());
    let (mut gradient, mut of_intercept) = (weights.clone(), intercept);
    let or_one = |values: Option<&[f64]>, at: usize| values.map_or(1.0, |values| values[at]);
    for (row, cells) in rows.iter().enumerate() {
        let scale = |term| or_one(problem.row_scales, row) * or_one(problem.term_scales, term);
        let cells = || cells.iter().map(|&(term, value)| (term, value * scale(term)));
        let score = intercept + cells().map(|(term, value)| value * weights[term]).sum::<f64>();
        let is_positive = problem.labels[row] == problem.positive;
        let sign = if is_positive { 1.0 } else { -1.0 };
        let cost = problem.costs[usize::from(is_positive)] * or_one(problem.row_weights, row);
        let slope = -2.0 * cost * sign * (1.0 - sign * score).max(0.0);
        cells().for_each(|(term, value)| gradient[term] += slope * value);
        of_intercept += slope;
    }
    gradient.iter().fold(of_intercept.abs(), |most, slope| most.max(slope.abs()))
}

#[test]
fn a_worked_example() {
    // By symmetry the intercept is 0. w²/2 + 2(1 - w/2)² is lowest at 1, and so is w²/2 + 2(1 - w/2).
    let rows = [vec![(0, 0.5)], vec![(0, -0.5)]];
    for is_squared in [true, false] {
        let solution =
            solved(&rows, 1, &[problem(&[1, 0], 1)], Settings { is_squared, ..SETTINGS });
        assert!((solution.weights[0] - 1.0).abs() < 1e-8);
        assert!(solution.intercepts[0].abs() < 1e-8);
    }
}

#[test]
fn both_methods_reach_the_optimum_of_each_problem() {
    let mut random = Rng::with_seed(1);
    for count in [1, 2, 3, 7, 15, 24, 31] {
        let (height, width) = (random.usize(2..60), random.usize(1..400));
        let rows = text_like_rows(&mut random, height, width);
        let labels = Vec::from_iter((0..height).map(|_| random.i32(0..3)));
        let mut numbers = |len, low: f64| {
            let list = |_| Vec::from_iter((0..len).map(|_| (2.0 * random.f64() - 0.3).max(low)));
            Vec::from_iter((0..count).map(list))
        };
        let lists = [numbers(height, 0.0), numbers(height, -1.0), numbers(width, -1.0)];
        let problems = Vec::from_iter((0..count).map(|at| Problem {
            costs: [0.5, 1.0 + at as f64],
            row_weights: (at % 2 == 1).then_some(&*lists[0][at]),
            row_scales: (at % 3 == 1).then_some(&*lists[1][at]),
            term_scales: (at % 4 == 2).then_some(&*lists[2][at]),
            ..problem(&labels, at as i32 % 3)
        }));
        for most_passes in [0, 3, 10_000] {
            let solution = solved(&rows, width, &problems, Settings { most_passes, ..SETTINGS });
            for at in 0..count {
                assert!(solution.outcomes[at] < SETTINGS.most_iterations);
                assert!(steepest(&rows, &problems, at, &solution) < 1e-6, "{count} {most_passes}");
            }
        }
    }
}

#[test]
fn threads_and_simd_change_no_bit() {
    let mut random = Rng::with_seed(2);
    let matrix = matrix(&text_like_rows(&mut random, 1500, 9000), 9000);
    let labels = Vec::from_iter((0..1500).map(|_| random.i32(0..5)));
    let problems = Vec::from_iter((0..5).map(|positive| problem(&labels, positive)));
    let settings = Settings { most_iterations: 6, most_passes: 5, ..SETTINGS };
    let results = Vec::from_iter(pools().map(|pool| {
        let found =
            solve(&pool, &matrix.view(), &problems, settings, &AtomicUsize::new(0)).unwrap();
        (found.weights, found.intercepts, found.outcomes)
    }));
    assert_eq!(results[0].2, [6; 5]);
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn streamed_rows_reach_the_optimum_with_the_same_bits_on_any_pool() {
    let (mut random, width, height) = (Rng::with_seed(3), 40, 500);
    let rows = text_like_rows(&mut random, height, width);
    let labels = Vec::from_iter(rows.iter().map(|_| random.i32(0..3)));
    let scales = Vec::from_iter((0..width).map(|_| 2.0 * random.f64() - 0.5));
    let (matrix, offsets) = (matrix(&rows, width), Vec::from_iter(0..=height as i64));
    for count in [1, 3] {
        let problems = Vec::from_iter((0..count).map(|positive| Problem {
            term_scales: (positive == 1).then_some(&*scales),
            ..problem(&labels, positive)
        }));
        let output = |own: &Problem| Output { positive: own.positive as u32, costs: own.costs };
        let outputs = Vec::from_iter(problems.iter().map(|own| (output(own), own.term_scales)));
        let mean = |own: &Problem| Output { costs: own.costs.map(|c| c / 500.0), ..output(own) };
        let means = Vec::from_iter(problems.iter().map(mean));
        let results = Vec::from_iter(pools().enumerate().map(|(at, pool)| {
            let given = Vec::from_iter(problems.iter().map(|own| (500.0, own.term_scales)));
            let mut search = StreamedSearch::new(&given, width, SETTINGS, None).unwrap();
            let Solution { weights, intercepts, .. } =
                run_search(&pool, &mut search, (&rows, width), (&labels, &means));
            let mut file = RowFile::new(std::env::temp_dir(), width).unwrap();
            let classes =
                Labels::new(&offsets, bytemuck::cast_slice(&labels), &[], height).unwrap();
            file.append(&pool, &matrix.view(), classes).unwrap();
            let settings = Settings { most_passes: 10_000, ..SETTINGS };
            let from_disk = DiskFit::new(&file, &outputs).solve(&pool, settings, at << 20).unwrap();
            [Solution { weights, intercepts, outcomes: vec![] }, from_disk]
        }));
        for (way, found) in results[0].iter().enumerate() {
            assert!(results.iter().all(|result| result[way].weights == found.weights));
            // On disk, the values are in single precision.
            let most = [1e-6, 1e-4][way];
            for at in 0..problems.len() {
                let slope = steepest(&rows, &problems, at, found);
                assert!(slope < most, "{way} {at} {slope}");
            }
        }
    }
}

#[test]
fn lists_of_the_wrong_length_are_refused() {
    let (pool, matrix) = (ThreadPool::for_tests(1), matrix(&[vec![(0, 1.0)]], 1));
    let outcome = solve(&pool, &matrix.view(), &[problem(&[0, 1], 1)], SETTINGS, &0.into());
    assert_eq!(outcome.err().unwrap().to_string(), "There are 2 labels, but 1 are needed.");
}
