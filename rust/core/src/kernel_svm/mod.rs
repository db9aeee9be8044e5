//! Support vector classifiers with a kernel, one for each pair of classes.
//!
//! The solver stops at a tolerance, so its answer depends on its path. It therefore takes libsvm's
//! steps, with the same rounding and the same choice among ties. The time is saved in computing the
//! kernel for a block of rows at once, and in SIMD.

mod cache;
mod coupling;
mod dual;
mod kernel;
mod predict;
mod row_block;
mod train;

pub use kernel::{Kernel, KernelRows};
pub use predict::{Answer, Machine};
pub use train::{Fit, Settings, train};

/// Each pair of classes, in the order in which their results are stored.
fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// Returns where each class's rows start, and then where the last one's end.
fn class_starts(sizes: &[usize], rows: usize) -> crate::Result<Vec<usize>> {
    let mut starts = vec![0];
    for &size in sizes {
        starts.push(size.saturating_add(starts[starts.len() - 1]));
    }
    if sizes.len() < 2 || starts[sizes.len()] != rows {
        return Err(crate::Error::invalid("The sizes of the classes do not fit the rows."));
    }
    Ok(starts)
}
