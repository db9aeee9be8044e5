//! Linear scores are compared, bit for bit, with a plain loop over each row and class.

use super::*;
use crate::testing::{matrix, pools, random_rows, review};

#[test]
fn the_worked_example_gives_its_joint_probabilities() {
    let counts = [[4.0, 1.0], [1.0, 6.0], [4.0, 3.0], [3.0, 3.0], [4.0, 1.0]];
    let weights =
        counts.map(|[positive, negative]| [positive / 16.0, negative / 14.0].map(f64::ln));
    let priors = [5.0 / 9.0, 4.0 / 9.0].map(f64::ln);
    let model = LinearModel::new(weights.as_flattened(), &priors, 5).unwrap();
    let document = matrix(&[review("funny movie cast")], 5);
    let scores = model.score(&ThreadPool::for_tests(1), &document.view()).unwrap();
    assert!((scores[0].exp() - 5.0 / 768.0).abs() < 1e-15);
    assert!((scores[1].exp() - 1.0 / 686.0).abs() < 1e-15);
}

#[test]
fn every_number_of_classes_matches_a_plain_loop() {
    let (mut random, width) = (fastrand::Rng::with_seed(22), 50);
    // The last shape is large enough for three threads.
    let shapes = (1..=2 * MOST_IN_REGISTERS + 3).map(|classes| (20, classes));
    for (height, classes) in shapes.chain([(0, 3), (8000, 7)]) {
        let rows = random_rows(&mut random, height, width);
        let weights = Vec::from_iter((0..width * classes).map(|_| random.f64() - 0.5));
        let intercepts = Vec::from_iter((0..classes).map(|_| random.f64()));
        let mut expected = Vec::new();
        for row in &rows {
            for (class, intercept) in intercepts.iter().enumerate() {
                let products =
                    row.iter().map(|&(column, value)| value * weights[column * classes + class]);
                expected.push(products.sum::<f64>() + intercept);
            }
        }
        let model = LinearModel::new(&weights, &intercepts, width).unwrap();
        let matrix = matrix(&rows, width);
        for pool in pools() {
            let scores = model.score(&pool, &matrix.view()).unwrap();
            assert!(scores == expected, "{classes} classes on {:?}", pool.simd);
        }
    }
}

#[test]
fn a_stored_zero_ignores_an_infinite_weight() {
    let model = LinearModel::new(&[f64::NEG_INFINITY, 2.0], &[1.0], 2).unwrap();
    let rows = matrix(&[vec![(0, 0.0), (1, 3.0)], vec![(0, 1.0)]], 2);
    for pool in pools() {
        assert_eq!(model.score(&pool, &rows.view()).unwrap(), [7.0, f64::NEG_INFINITY]);
    }
}

#[test]
fn integer_and_single_precision_values_are_scored_in_double_precision() {
    let (model, mut score) = (LinearModel::new(&[0.1], &[0.0], 1).unwrap(), [0.0]);
    model.score_row(&[0], &[3_i64], &mut score);
    assert_eq!(score, [3.0 * 0.1]);
    model.score_row(&[0], &[0.3_f32], &mut score);
    assert_eq!(score, [f64::from(0.3_f32) * 0.1]);
}

#[test]
fn the_weights_must_fit_the_columns_and_the_classes() {
    assert!(LinearModel::new(&[0.0; 6], &[0.0; 2], 3).is_ok());
    assert!(LinearModel::new(&[0.0; 6], &[0.0; 2], 4).is_err());
    assert!(LinearModel::new(&[], &[], 3).is_err());
    assert!(LinearModel::new(&[], &[0.0; 2], usize::MAX / 2 + 1).is_err());
}
