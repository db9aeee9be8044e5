use std::borrow::Cow;

use super::*;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;

fn uncancelled<R>(work: impl FnOnce(&CancellationCheck) -> R) -> R {
    work(&ThreadPool::new(1, Simd::best(), &|| Ok(())).cancellation_check())
}

fn floats(shape: &[usize], is_column_major: bool) -> ArrayLayout<'_> {
    ArrayLayout { dtype: Dtype::new(b'f', 8).unwrap(), shape, is_column_major }
}

/// Checks that fractions come back, and returns the names of the tensors that held them.
fn round_trip(layout: ArrayLayout, number: impl Fn(usize) -> usize) -> Vec<&'static str> {
    let cells = 0..layout.shape.iter().product();
    let array: Vec<u8> = cells.flat_map(|at| (number(at) as f64 + 0.5).to_le_bytes()).collect();
    let tensors = uncancelled(|cancel| pack(&array, layout, cancel)).unwrap();
    let part = |name| tensors.iter().find(|tensor| tensor.name == name).map(|t| &*t.bytes);
    let places: Option<Vec<u8>> =
        part("places").map(|bytes| bytes.iter().flat_map(|&place| [place, 0, 0, 0]).collect());
    let packed = Packed {
        values: part("values").unwrap(),
        repeats: part("repeats"),
        places: places.as_deref(),
        fills: part("fills"),
        mask: part("mask"),
    };
    let mut restored = vec![0xaa; array.len()];
    uncancelled(|cancel| unpack(packed, &mut restored, layout, cancel)).unwrap();
    assert_eq!(restored, array);
    tensors.iter().map(|tensor| tensor.name).collect()
}

#[test]
fn each_encoding_is_chosen_where_it_helps_and_is_undone() {
    let vector = floats(&[3001], false);
    assert_eq!(round_trip(floats(&[255], false), |_| 0), ["values"]);
    assert_eq!(round_trip(vector, |at| at), ["values"]);
    assert_eq!(round_trip(vector, |at| at / 40), ["repeats", "values"]);
    assert_eq!(round_trip(vector, |at| at % 7), ["places", "values"]);
    assert_eq!(round_trip(vector, |at| at % 2 * (at % 7)), ["fills", "mask", "places", "values"]);
    let masked = ["fills", "mask", "values"];
    assert_eq!(round_trip(floats(&[3, 101], false), |at| at / 101 + at % 9 / 8), masked);
    assert_eq!(round_trip(floats(&[3, 101], true), |at| at % 3 + at % 10 / 9), masked);
}

#[test]
fn counts_are_narrowed_and_other_numbers_are_not_copied() {
    for (step, code) in [(1.0, "<u2"), (1000.0, "<u4"), (0.1, "<f8")] {
        let array: Vec<u8> = (0..300).flat_map(|n| (f64::from(n) * step).to_le_bytes()).collect();
        let tensors = uncancelled(|cancel| pack(&array, floats(&[300], false), cancel)).unwrap();
        assert_eq!(tensors[0].dtype.code(), code);
        assert_eq!(matches!(tensors[0].bytes, Cow::Borrowed(_)), code == "<f8");
    }
}

#[test]
fn parts_that_do_not_fit_are_refused() {
    let layout = ArrayLayout { dtype: Dtype::BYTE, shape: &[17], is_column_major: false };
    let one = Packed { values: &[1], ..Packed::default() };
    let masked = Packed { fills: Some(&[0]), mask: Some(&[1, 0, 0]), ..one };
    let fits = |packed| uncancelled(|cancel| unpack(packed, &mut [0; 17], layout, cancel)).is_ok();
    assert!(fits(masked));
    for packed in [
        one,
        Packed { repeats: Some(&[17]), ..one },
        Packed { repeats: Some(&[16]), ..one },
        Packed { repeats: Some(&[16, 1]), ..one },
        Packed { places: Some(&[1; 68]), ..one },
        Packed { fills: None, ..masked },
        Packed { fills: Some(&[]), ..masked },
        Packed { mask: Some(&[1]), ..masked },
        Packed { mask: Some(&[0, 0, 0]), ..masked },
        Packed { mask: Some(&[3, 0, 0]), ..masked },
        Packed { mask: Some(&[0, 0, 1]), ..masked },
    ] {
        assert!(!fits(packed));
    }
}
