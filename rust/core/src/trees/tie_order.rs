//! A sort that leaves equal values in the order in which scikit-learn's leaves them.
//!
//! That is a quicksort with Dijkstra's three-way partition around a median of three. It gives way
//! to heapsort after twice as many levels as a perfect sort needs, and to insertion for short runs.

use super::training_set::Cell;

/// The levels of partitioning that `len` cells are allowed.
pub fn levels_for(len: usize) -> u32 {
    2 * len.max(1).ilog2()
}

/// The value around which `len` values are partitioned.
#[inline(always)]
pub fn pivot(len: usize, value_at: impl Fn(usize) -> f32) -> f32 {
    let (first, middle, last) = (value_at(0), value_at(len / 2), value_at(len - 1));
    last.min(first.max(middle)).max(first.min(middle))
}

/// Fills `cells` from `source`, and sorts them. A faster sort is tried first, as it will do if no
/// values are tied.
#[inline(always)]
pub fn sort_into(
    cells: &mut [Cell],
    source: impl Iterator<Item = Cell> + Clone,
    levels: u32,
    short: usize,
) {
    let fill = |cells: &mut [Cell]| {
        for (cell, given) in cells.iter_mut().zip(source.clone()) {
            *cell = given;
        }
    };
    fill(cells);
    let has_ties = |cells: &[Cell]| cells.windows(2).any(|pair| pair[0].value == pair[1].value);
    if cells.first_chunk::<8>().is_some_and(|sample| !has_ties(sample)) {
        cells.sort_unstable_by_key(Cell::rank);
        if !has_ties(cells) {
            return;
        }
        fill(cells);
    }
    sort(cells, levels, short);
}

fn sort(cells: &mut [Cell], levels: u32, short: usize) {
    if cells.len() <= short.max(1) {
        return insertion_sort(cells);
    }
    let Some(levels) = levels.checked_sub(1) else { return heapsort(cells) };
    let pivot = pivot(cells.len(), |at| cells[at].value);
    let (mut lower, mut equal, mut higher) = (0, 0, cells.len());
    while equal < higher {
        let value = cells[equal].value;
        if value > pivot {
            higher -= 1;
            cells.swap(equal, higher);
            continue;
        }
        if value < pivot {
            cells.swap(equal, lower);
            lower += 1;
        }
        equal += 1;
    }
    sort(&mut cells[..lower], levels, short);
    sort(&mut cells[higher..], levels, short);
}

fn insertion_sort(cells: &mut [Cell]) {
    for sorted in 1..cells.len() {
        let (cell, mut hole) = (cells[sorted], sorted);
        while hole > 0 && cells[hole - 1].value > cell.value {
            cells[hole] = cells[hole - 1];
            hole -= 1;
        }
        cells[hole] = cell;
    }
}

fn heapsort(cells: &mut [Cell]) {
    (0..cells.len() / 2).rev().for_each(|top| sink(cells, top));
    for len in (1..cells.len()).rev() {
        cells.swap(0, len);
        sink(&mut cells[..len], 0);
    }
}

/// Among equal values, a parent stays above its children, and the first child above the second.
fn sink(heap: &mut [Cell], mut at: usize) {
    loop {
        let children = 2 * at + 1..heap.len().min(2 * at + 3);
        let top = children.fold(at, |top, c| if heap[c].value > heap[top].value { c } else { top });
        if top == at {
            return;
        }
        heap.swap(at, top);
        at = top;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mix_of_methods_sorts() {
        let mut random = fastrand::Rng::with_seed(0);
        for len in 0..200 {
            let cell = |row| Cell { row, value: f32::from(random.i8(-9..9)) };
            let given: Vec<_> = (0..len).map(cell).collect();
            for (levels, short) in [(0, 1), (2, 1), (2, 15), (levels_for(len as usize), 1)] {
                let mut cells = given.clone();
                sort(&mut cells, levels, short);
                assert!(cells.is_sorted_by_key(Cell::rank));
                cells.sort_by_key(|cell| cell.row);
                assert_eq!(bytemuck::cast_slice::<_, u8>(&cells), bytemuck::cast_slice(&given));
            }
        }
    }
}
