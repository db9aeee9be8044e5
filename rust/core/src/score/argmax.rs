//! Picking each document's class from its scores.

/// Returns the position of the highest score. As in NumPy, the first of equal scores wins, and so
/// does the first NaN. A single score for two `classes` is the second's margin over the first.
pub fn best_class(scores: &[f64], classes: usize) -> usize {
    let has_all = scores.len() == classes;
    let (mut best, mut highest) = (0, if has_all { f64::NEG_INFINITY } else { 0.0 });
    for (class, &score) in (usize::from(!has_all)..).zip(scores) {
        if score.is_nan() {
            return class;
        }
        (best, highest) = if score > highest { (class, score) } else { (best, highest) };
    }
    best
}

#[cfg(test)]
mod tests {
    use super::best_class;

    #[test]
    fn the_first_highest_score_or_the_first_nan_wins() {
        assert_eq!(best_class(&[-3.0, -1.0, -1.0], 3), 1);
        assert_eq!(best_class(&[f64::NEG_INFINITY; 2], 2), 0);
        assert_eq!(best_class(&[9.0, f64::NAN, f64::NAN], 3), 1);
        assert_eq!(best_class(&[5.0], 1), 0);
    }

    #[test]
    fn a_margin_must_be_above_zero() {
        assert_eq!([-0.5, 0.0, 0.5].map(|margin| best_class(&[margin], 2)), [0, 0, 1]);
    }
}
