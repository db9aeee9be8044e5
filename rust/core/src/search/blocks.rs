//! Keeping rows of different blocks apart, so that no kernel spends time on comparing them.

use crate::parallel::CancellationCheck;
use crate::sparse::{Csr, CsrBuffers, OwnedCsr};
use crate::{Error, Result, memory};

/// Gives each block columns of its own, in their old order. A row that is alone in its block can
/// match nothing, and so becomes empty.
pub fn separated<T: Copy>(
    rows: &Csr<T>,
    blocks: &[u64],
    cancel: &CancellationCheck,
) -> Result<OwnedCsr<T>> {
    if blocks.len() != rows.height() {
        return Err(Error::invalid("The blocks do not fit the rows."));
    }
    let mut order = memory::collect(blocks.iter().copied().zip(0..blocks.len()))?;
    order.sort_unstable();
    let shared = || order.chunk_by(|a, b| a.0 == b.0).filter(|block| block.len() > 1);
    let mut is_shared = memory::filled(blocks.len(), false)?;
    shared().flatten().for_each(|&(_, row)| is_shared[row] = true);
    let mut kept = CsrBuffers::empty();
    for (row, &is_shared) in is_shared.iter().enumerate() {
        let (columns, values) = if is_shared { rows.row(row) } else { (&[][..], &[][..]) };
        kept.push_row(columns, values)?;
        cancel.check(columns.len() + 1)?;
    }

    let (mut renamed, mut used) = (memory::filled(rows.width(), -1)?, Vec::new());
    let mut width = 0;
    for block in shared() {
        for &(_, row) in block {
            for &column in rows.row(row).0 {
                if std::mem::replace(&mut renamed[column as usize], 0) < 0 {
                    memory::push(&mut used, column as usize)?;
                }
            }
            cancel.check(20 + 4 * rows.row(row).0.len())?;
        }
        used.sort_unstable();
        for (new, &column) in (width..).zip(&used) {
            renamed[column] = i32::try_from(new).map_err(|_| Error::OutOfMemory)?;
        }
        for &(_, row) in block {
            let cells = kept.offsets[row] as usize..kept.offsets[row + 1] as usize;
            kept.columns[cells].iter_mut().for_each(|column| *column = renamed[*column as usize]);
        }
        width += used.len();
        used.drain(..).for_each(|column| renamed[column] = -1);
    }
    Ok(OwnedCsr::of(kept, width))
}
