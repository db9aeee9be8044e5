//! The language models are compared with Kneser-Ney smoothing computed from its definition.

use std::collections::BTreeMap;

use super::*;
use crate::testing::{Row, matrix, pools, review, reviews, view};

const DISCOUNT: f64 = 0.75;
/// Five known units, and one that stands for any other.
const WIDTH: usize = 6;

fn train(rows: &[Row], classes: &[i64], class_count: usize, order: usize) -> LanguageModel {
    let (pool, documents) = (ThreadPool::for_tests(1), matrix(rows, WIDTH));
    let (keys, weights) = count_ngrams(&pool, &documents.view(), classes, order, DISCOUNT).unwrap();
    LanguageModel::new(&pool, &keys, &view(&weights, class_count), order).unwrap()
}

fn score(model: &LanguageModel, row: Row) -> Vec<f64> {
    model.log_likelihoods(&ThreadPool::for_tests(1), &matrix(&[row], WIDTH).view()).unwrap()
}

fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-11 * expected.abs().max(1.0), "{found} != {expected}");
}

fn random_documents(random: &mut fastrand::Rng, count: usize, units: usize) -> Vec<Row> {
    let document = |_| (0..random.usize(..25)).map(|_| (random.usize(..units), 1.0)).collect();
    (0..count).map(document).collect()
}

/// The n-gram that ends at each unit of a document that is padded with start symbols.
fn padded_ngrams(row: &Row, order: usize) -> Vec<Vec<usize>> {
    let start = std::iter::repeat_n(WIDTH, order - 1);
    let padded = Vec::from_iter(start.chain(row.iter().map(|&(unit, _)| unit)));
    padded.windows(order).map(<[usize]>::to_vec).collect()
}

/// One class's model: for each context, the count of each unit after it.
struct PlainModel(BTreeMap<Vec<usize>, BTreeMap<usize, f64>>);

impl PlainModel {
    fn new<'a>(rows: impl Iterator<Item = &'a Row>, order: usize) -> Self {
        let mut counts: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        let mut ngrams = Vec::from_iter(rows.flat_map(|row| padded_ngrams(row, order)));
        for len in (0..order).rev() {
            for ngram in &ngrams {
                *counts.entry(ngram[..len].to_vec()).or_default().entry(ngram[len]).or_default() +=
                    1.0;
            }
            // A shorter n-gram is counted once for each distinct unit that comes before it.
            ngrams.sort();
            ngrams.dedup();
            ngrams = ngrams.iter().map(|ngram| ngram[1..].to_vec()).collect();
        }
        Self(counts)
    }

    fn probability(&self, ngram: &[usize]) -> f64 {
        let Some((unit, context)) = ngram.split_last() else { return 1.0 / WIDTH as f64 };
        let shorter = self.probability(&ngram[1..]);
        let Some(counts) = self.0.get(context) else { return shorter };
        let discounted = counts.get(unit).map_or(0.0, |count| count - DISCOUNT);
        (discounted + DISCOUNT * counts.len() as f64 * shorter) / counts.values().sum::<f64>()
    }
}

#[test]
fn the_worked_example_gives_its_discounted_unigrams() {
    let (rows, classes) = reviews();
    let scores = score(&train(&rows, &classes, 2, 1), review("funny"));
    // "funny" is 3 of the 11 positive words, of which 4 are distinct. It is none of the 9 negative
    // words, of which 3 are distinct.
    assert_close(scores[0].exp(), (3.0 - 0.75 + 0.75 * 4.0 / 6.0) / 11.0);
    assert_close(scores[1].exp(), 0.75 * 3.0 / 6.0 / 9.0);
}

#[test]
fn log_likelihoods_match_the_definition() {
    let mut random = fastrand::Rng::with_seed(23);
    for order in 1..=5 {
        // Class 1 has no documents, and training never sees the last unit.
        let rows = random_documents(&mut random, 40, WIDTH - 1);
        let classes = Vec::from_iter(rows.iter().map(|_| [0, 2, 3][random.usize(..3)]));
        let plain_models = [0, 1, 2, 3].map(|class| {
            let members = rows.iter().zip(&classes).filter(|(_, of_row)| **of_row == class);
            PlainModel::new(members.map(|(row, _)| row), order)
        });

        // The probability of the long document is far below the smallest `f64`.
        let mut tests = random_documents(&mut random, 400, WIDTH);
        tests.push(tests.concat());
        let mut expected = Vec::new();
        for ngrams in tests.iter().map(|row| padded_ngrams(row, order)) {
            for plain in &plain_models {
                expected.push(ngrams.iter().map(|ngram| plain.probability(ngram).ln()).sum());
            }
        }

        let (model, tests) = (train(&rows, &classes, 4, order), matrix(&tests, WIDTH));
        let mut results = Vec::from_iter(
            pools().map(|pool| model.log_likelihoods(&pool, &tests.view()).unwrap()),
        );
        results.dedup();
        assert_eq!(results.len(), 1, "the result depends on the threads");
        assert_eq!(results[0].len(), expected.len());
        results[0]
            .iter()
            .zip(expected)
            .for_each(|(&found, expected)| assert_close(found, expected));
    }
}

#[test]
fn the_probabilities_after_any_context_add_up_to_one() {
    let (mut random, (rows, classes)) = (fastrand::Rng::with_seed(24), reviews());
    let model = train(&rows, &classes, 2, 3);
    for context in random_documents(&mut random, 50, WIDTH) {
        for (class, before) in score(&model, context.clone()).into_iter().enumerate() {
            let after = |unit| score(&model, [&context[..], &[(unit, 1.0)]].concat())[class];
            assert_close((0..WIDTH).map(|unit| (after(unit) - before).exp()).sum(), 1.0);
        }
    }
}

#[test]
fn inputs_that_do_not_fit_together_are_refused() {
    let (pool, documents) = (ThreadPool::for_tests(1), matrix(&[review("good cast")], WIDTH));
    assert!(count_ngrams(&pool, &documents.view(), &[0, 1], 2, DISCOUNT).is_err());
    assert!(count_ngrams(&pool, &documents.view(), &[0], 0, DISCOUNT).is_err());
    let (keys, weights) = count_ngrams(&pool, &documents.view(), &[0], 2, DISCOUNT).unwrap();
    assert!(LanguageModel::new(&pool, &keys[1..], &view(&weights, 1), 2).is_err());
}
