//! Each kernel against brute force, on inputs too small for all to be chosen.

use super::*;
use crate::search::Indexes;
use crate::simd::Simd;
use crate::sparse::Structure;

const WIDTH: usize = 90;

/// Few distinct values, so that scores often tie or cancel.
fn random_rows(random: &mut fastrand::Rng, height: usize, values: &[f32]) -> Vec<[f32; WIDTH]> {
    let mut row = |_| {
        let (mut row, spread) = ([0.0; WIDTH], random.usize(1..=WIDTH));
        let len = if random.u8(..20) == 0 { 200 } else { random.usize(..8) };
        (0..len).for_each(|_| row[random.usize(..spread)] = values[random.usize(..values.len())]);
        row
    };
    (0..height).map(&mut row).collect()
}

fn compress(rows: &[[f32; WIDTH]]) -> CsrBuffers<f32> {
    let mut csr = CsrBuffers { offsets: vec![0], columns: vec![], values: vec![] };
    for row in rows {
        for (column, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
            csr.columns.push(column);
            csr.values.push(value);
        }
        csr.offsets.push(csr.values.len() as i64);
    }
    csr
}

#[derive(Default)]
struct Answers(Vec<(u32, Vec<(u32, f32)>)>);

impl Sink<f32> for Answers {
    fn take(&mut self, query: u32, matches: &mut [Match<f32>]) -> Result<()> {
        matches.sort();
        self.0.push((query, matches.iter().map(|found| (found.row, found.score)).collect()));
        Ok(())
    }
}

#[test]
fn every_kernel_equals_brute_force() {
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..120 {
        let values: &[f32] =
            [&[1.0][..], &[1.0, 2.0, -1.0], &[0.1, 0.3, 0.7, 1e-3, 40.0]][round % 3];
        // A few rounds have more than one tile, with dense terms.
        let height = if round % 40 < 2 { tile::TILE + round } else { random.usize(1..200) };
        let dense = random_rows(&mut random, height, values);
        let count = [1, 3, 10, usize::MAX][random.usize(..4)];
        let threshold = [f64::NEG_INFINITY, -1.0, 0.5, 2.0, 4.0][random.usize(..5)];
        let is_self_join = random.bool();
        let allowed = Vec::from_iter((0..height).map(|_| round % 2 == 0 || random.bool()));

        let brute_force = |(query, terms): (u32, &[f32; WIDTH])| {
            let dot =
                |row: &[f32; WIDTH]| terms.iter().zip(row).fold(0.0, |sum, (a, b)| sum + a * b);
            let stored = terms.iter().filter(|&&value| value != 0.0).count();
            let tolerance = (stored as f64 * f64::from(f32::EPSILON)).max(1e-6);
            let lowest = (threshold - threshold.abs() * tolerance) as f32;
            let mut matches: Vec<(u32, f32)> = (0..).zip(dense.iter().map(dot)).collect();
            matches.retain(|&(row, score)| {
                allowed[row as usize]
                    && score != 0.0
                    && score >= lowest
                    && !(is_self_join && row == query)
            });
            matches.sort_by(|a, b| b.1.total_cmp(&a.1));
            matches.truncate(count);
            (query, matches)
        };
        let expected: Vec<_> = (0..).zip(&dense).map(brute_force).collect();

        let csr = compress(&dense);
        let structure = Structure::new(&csr.offsets, &csr.columns, WIDTH, Simd::best()).unwrap();
        let (rows, indexes) = (Csr::new(structure, &csr.values).unwrap(), Indexes::default());
        let (collection, answered) = (Collection { rows, indexes: &indexes }, &AtomicUsize::new(0));
        let search = Search {
            collection,
            queries: rows,
            measure: Measure::Dot,
            count,
            threshold,
            is_self_join,
            allowed: Some(&allowed),
            takes_any: false,
            answered,
        };
        let all: Vec<u32> = (0..height as u32).collect();
        let check = |sinks: Vec<Answers>, kernel: &str| {
            let mut answers: Vec<_> = sinks.into_iter().flat_map(|sink| sink.0).collect();
            answers.sort_by_key(|(query, _)| *query);
            assert_eq!(answers, expected, "{kernel} in round {round}");
        };
        for simd in Simd::available() {
            let pool = ThreadPool::new(2, simd, &|| Ok(()));
            let work = search.costs(&pool, &all).unwrap().0;
            check(search.by_term_at_a_time(&pool, &all, &work).unwrap(), "term at a time");
            check(search.by_sweeps(&pool, &all, usize::MAX).unwrap(), "sweep");
            for budget in [usize::MAX, 400] {
                let (mut sinks, budgets) =
                    (Vec::new(), Vec::from_iter(all.iter().map(|&query| (query, budget))));
                let given_up = search.by_prefix_filter(&pool, &budgets, &mut sinks).unwrap();
                assert!(budget == 400 || given_up.is_empty());
                if !given_up.is_empty() {
                    sinks.extend(search.by_sweeps(&pool, &given_up, 0).unwrap());
                }
                check(sinks, "prefix filter");
            }
        }
    }
}
