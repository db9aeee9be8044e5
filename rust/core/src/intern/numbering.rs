//! Numbering the distinct values of a column, such as its labels.

use std::hash::Hash;

use foldhash::HashMap;

use crate::{Result, memory};

/// Returns the row in which each distinct key first occurs, and each row's place among those keys.
pub fn number_keys<K: Hash + Eq>(
    keys: impl ExactSizeIterator<Item = K>,
) -> Result<(Vec<isize>, Vec<isize>)> {
    let (mut firsts, mut numbers) = (Vec::new(), memory::with_capacity(keys.len())?);
    let mut places = HashMap::default();
    for (row, key) in keys.enumerate() {
        let next = firsts.len() as isize;
        let place = places.get(&key).copied().unwrap_or(next);
        if place == next {
            places.try_reserve(1)?;
            places.insert(key, next);
            memory::push(&mut firsts, row as isize)?;
        }
        numbers.push(place);
    }
    Ok((firsts, numbers))
}

#[cfg(test)]
mod tests {
    use super::number_keys;

    #[test]
    fn keys_are_numbered_in_order_of_appearance() {
        let (firsts, numbers) = number_keys(["b", "b", "a", "b", "c", "a"].into_iter()).unwrap();
        assert_eq!((firsts, numbers), (vec![0, 2, 4], vec![0, 0, 1, 0, 2, 1]));
    }
}
