use super::*;
use crate::simd::Simd;
use crate::sparse::{Csr, Structure};

const WORDS: usize = 20;

/// Row `i` has six of the words of topic `i % topics`, and a word that all rows have.
fn planted(rows: usize, topics: usize) -> Profiles {
    let (mut random, mut columns) = (fastrand::Rng::with_seed(1), Vec::new());
    for row in 0..rows {
        let first = row % topics * WORDS;
        let mut words: Vec<usize> = (first..first + WORDS).collect();
        random.shuffle(&mut words);
        words.truncate(6);
        words.sort_unstable();
        columns.extend(words.into_iter().chain([topics * WORDS]).map(|word| word as i32));
    }
    let offsets: Vec<i64> = (0..=rows as i64).map(|row| 7 * row).collect();
    let (width, values, pool) = (topics * WORDS + 1, vec![1.0; 7 * rows], ThreadPool::for_tests(1));
    let structure = Structure::new(&offsets, &columns, width, pool.simd).unwrap();
    let stems: Vec<u32> = (0..width as u32).collect();
    Profiles::new(&pool, &Csr::new(structure, &values).unwrap(), &stems).unwrap()
}

fn by_record(pool: &ThreadPool, profiles: &Profiles, wanted: Option<usize>) -> Vec<u32> {
    let found = find(pool, profiles, wanted, &AtomicUsize::new(0)).unwrap();
    profiles.of_record.iter().map(|row| found.topics[row.unwrap() as usize]).collect()
}

#[test]
fn the_logarithm_is_close_to_the_systems() {
    for value in (0..4000).map(|step| 1e-12 * 1.013f32.powi(step)) {
        let exact = f64::from(value).log2();
        assert!((f64::from(log2(value)) - exact).abs() < 5e-6, "{value}");
    }
    assert!(log2(0.0).is_finite());
}

#[test]
fn planted_topics_are_found_and_counted() {
    for (topics, wanted) in [(2, None), (5, None), (3, Some(3)), (20, Some(20))] {
        let found = by_record(&ThreadPool::for_tests(2), &planted(40 * topics, topics), wanted);
        assert!(found.iter().enumerate().all(|(row, &topic)| topic == found[row % topics]));
        assert_eq!(found.iter().max(), Some(&(topics as u32 - 1)));
    }
}

#[test]
fn threads_and_simd_levels_change_nothing() {
    let profiles = planted(3000, 3);
    let expected = by_record(&ThreadPool::for_tests(1), &profiles, Some(17));
    for simd in Simd::available() {
        let mut pool = ThreadPool::for_tests(3);
        pool.simd = simd;
        assert_eq!(by_record(&pool, &profiles, Some(17)), expected);
    }
}

#[test]
fn too_few_texts_are_refused() {
    let pool = ThreadPool::for_tests(1);
    for (rows, wanted) in [(0, None), (3, None), (9, Some(5)), (9, Some(0))] {
        assert!(find(&pool, &planted(rows, 1), wanted, &AtomicUsize::new(0)).is_err());
    }
}
