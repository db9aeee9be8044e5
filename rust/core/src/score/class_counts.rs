use crate::parallel::Crew;
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

/// Adds each row, times its weight, to the row of `counts` for its class.
/// A class belongs to one thread, which keeps its sums in row order.
pub fn add_class_counts<T: Number>(
    crew: &Crew,
    matrix: &Csr<T>,
    classes: &[i64],
    weights: Option<&[f64]>,
    counts: &mut [f64],
) -> Result<()> {
    let class_count = counts.len().checked_div(matrix.width()).unwrap_or(0);
    if classes.len() != matrix.height()
        || weights.is_some_and(|weights| weights.len() != matrix.height())
        || classes.iter().any(|&class| class as usize >= class_count)
    {
        return Err(Error::invalid("The classes or the weights do not fit the rows."));
    }
    let mut members = memory::filled(class_count, Vec::new())?;
    for (row, &class) in classes.iter().enumerate() {
        memory::push(&mut members[class as usize], row)?;
    }
    let threads = crew.threads_for(2 * matrix.columns().len());
    crew.map(
        threads,
        counts.chunks_mut(matrix.width().max(1)).zip(members),
        |(counts, rows), pulse| {
            for row in rows {
                let ((columns, values), weight) =
                    (matrix.row(row), weights.map_or(1.0, |weights| weights[row]));
                for (&column, value) in columns.iter().zip(values) {
                    counts[column as usize] += value.to_f64() * weight;
                }
                pulse.beat(columns.len())?;
            }
            Ok(())
        },
    )?;
    Ok(())
}
