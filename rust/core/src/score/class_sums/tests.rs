//! Sums by class are compared, bit for bit, with adding the rows one after another.

use std::collections::BTreeMap;

use super::*;
use crate::testing::{matrix, pools, random_rows, reviews, view};

#[test]
fn the_worked_example_gives_its_word_counts() {
    let (rows, classes) = reviews();
    let matrix = matrix(&rows, 5);
    let labelled = LabelledRows::new(matrix.view(), &classes, 2, None).unwrap();
    let sums = labelled.dense_sums(&ThreadPool::for_tests(1)).unwrap();
    assert_eq!(sums, [3.0, 0.0, 3.0, 2.0, 3.0, 0.0, 5.0, 2.0, 2.0, 0.0]);
}

#[test]
fn dense_and_sparse_sums_match_adding_in_row_order() {
    let mut random = fastrand::Rng::with_seed(21);
    // The last shape is large enough for three threads.
    for (height, width) in [(0, 3), (5, 1), (9, 64), (9, 65), (12_000, 700)] {
        let (rows, class_count) = (random_rows(&mut random, height, width), 6);
        let classes = Vec::from_iter((0..height).map(|_| [0, 1, 3, 4][random.usize(..4)]));
        let weights = Vec::from_iter((0..height).map(|_| random.f64()));
        let matrix = matrix(&rows, width);
        for weights in [None, Some(&weights[..])] {
            let mut expected = vec![BTreeMap::new(); class_count];
            for (at, row) in rows.iter().enumerate() {
                for &(column, value) in row {
                    *expected[classes[at] as usize].entry(column as u32).or_insert(0.0) +=
                        value * weights.map_or(1.0, |weights| weights[at]);
                }
            }
            let labelled =
                LabelledRows::new(matrix.view(), &classes, class_count, weights).unwrap();
            for pool in pools() {
                let dense = labelled.dense_sums(&pool).unwrap();
                let sparse = labelled.sparse_sums(&pool).unwrap();
                assert_eq!(dense.len(), class_count * width);
                assert_eq!(sparse.offsets.len(), class_count + 1);
                for (class, sums) in expected.iter().enumerate() {
                    let all = (0..width as u32).map(|column| sums.get(&column).unwrap_or(&0.0));
                    assert!(dense[class * width..][..width].iter().eq(all));
                    let (columns, values) = view(&sparse, width).row(class);
                    assert!(columns.iter().zip(values).eq(sums));
                }
            }
        }
    }
}

#[test]
fn a_sum_that_cancels_is_still_stored() {
    let matrix = matrix(&[vec![(1, 2.0)], vec![(1, -2.0)]], 3);
    let labelled = LabelledRows::new(matrix.view(), &[0, 0], 1, None).unwrap();
    let sums = labelled.sparse_sums(&ThreadPool::for_tests(1)).unwrap();
    assert_eq!((sums.columns, sums.values), (vec![1], vec![0.0]));
}

#[test]
fn classes_and_weights_must_fit_the_rows() {
    let matrix = matrix(&[vec![], vec![]], 1);
    let fits = |classes, weights| LabelledRows::new(matrix.view(), classes, 2, weights).is_ok();
    assert!(fits(&[0, 1], Some(&[1.0, 1.0])));
    assert!(!fits(&[0], None));
    assert!(!fits(&[0, 2], None));
    assert!(!fits(&[0, -1], None));
    assert!(!fits(&[0, 1], Some(&[1.0])));
}
