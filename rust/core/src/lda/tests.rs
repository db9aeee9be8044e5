use super::gamma::{Digamma, ln, ln_gamma};
use super::*;
use crate::parallel::ThreadPool;
use crate::simd::Simd;
use crate::solve::Lanes;
use crate::sparse::{Csr, Structure};

const INFERENCE: Inference = Inference { prior: 0.1, most_rounds: 30, tolerance: 1e-3 };

#[test]
fn the_logarithm_agrees_with_the_standard_one() {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..100_000 {
        let x = (700.0 * (2.0 * random.f64() - 1.0).powi(5)).exp();
        assert!((ln(Lanes([x])).0[0] - x.ln()).abs() <= 4.0 * f64::EPSILON * x.ln().abs(), "{x}");
    }
}

#[test]
fn gamma_and_digamma_have_their_values_at_halves_and_wholes() {
    let euler = 0.577_215_664_901_532_9;
    let half = (0.5, std::f64::consts::PI.ln() / 2.0, -euler - 4.0_f64.ln());
    for (mut x, mut logarithm, mut digamma) in [half, (1.0, 0.0, -euler)] {
        while x < 50.0 {
            assert!((ln_gamma(Lanes([x])).0[0] - logarithm).abs() < 2e-13, "{x}");
            assert!((Digamma::of(Lanes([x])).value().0[0] - digamma).abs() < 3e-9, "{x}");
            (x, logarithm, digamma) = (x + 1.0, logarithm + x.ln(), digamma + 1.0 / x);
        }
    }
}

#[test]
fn learning_shares_out_every_count_in_the_same_bits_on_any_threads_and_level() {
    let (mut random, height, width, count) = (fastrand::Rng::with_seed(1), 300, 1100, 7);
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for row in 0..height {
        columns.extend((0..row as i32 % 90).rev().map(|at| 12 * at + random.i32(0..12)));
        offsets.push(columns.len() as i64);
    }
    let values = Vec::from_iter(columns.iter().map(|_| f64::from(random.u8(1..5))));
    let structure = Structure::new(&offsets, &columns, width, Simd::best()).unwrap();
    let rows = Csr::new(structure, &values).unwrap();
    let start = Vec::from_iter((0..count * width).map(|_| 0.5 + random.f64()));
    let fit = |threads, simd| {
        let pool = ThreadPool::new(threads, simd, &|| Ok(()));
        let (mut topics, mut mixtures) = (start.clone(), vec![1.0; count * height]);
        let mut totals = Vec::from_iter(start.chunks(width).map(super::topics::total));
        let settings = (INFERENCE, Update { kept: 0.0, base: 0.5, gain: 1.0 });
        learn(
            &pool,
            &mut Workspace::default(),
            rows,
            (&mut topics, &mut totals),
            None,
            &mut mixtures,
            settings,
        )
        .unwrap();
        let weights = weights(&pool, &topics, &totals).unwrap();
        infer(&pool, rows, &weights, &mut mixtures, INFERENCE).unwrap();
        let bound = bound(&pool, rows, &topics, &mixtures, (0.1, 0.5)).unwrap();
        (totals, topics, mixtures, bound)
    };
    let expected = fit(1, Simd::best());
    let learned = expected.0.iter().sum::<f64>() - 0.5 * start.len() as f64;
    assert!((learned / values.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    for (threads, simd) in (2..).zip(Simd::available()) {
        assert!(fit(threads, simd) == expected, "{simd:?}");
    }
}

#[test]
fn lengths_that_do_not_fit_are_refused() {
    let pool = ThreadPool::for_tests(1);
    let rows = Csr::new(Structure::new(&[0, 1], &[2], 3, pool.simd).unwrap(), &[1.0]).unwrap();
    for (topics, mixtures) in [(0, 0), (4, 1), (6, 1), (6, 3)] {
        let (topics, mut mixtures) = (vec![1.0; topics], vec![1.0; mixtures]);
        assert!(infer(&pool, rows, &topics, &mut mixtures, INFERENCE).is_err());
        assert!(bound(&pool, rows, &topics, &mixtures, (0.1, 0.1)).is_err());
    }
    assert!(weights(&pool, &[1.0; 3], &[1.0; 2]).is_err() && weights(&pool, &[], &[]).is_err());
}
