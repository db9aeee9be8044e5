//! The inner steps of k-means and of non-negative matrix factorisation, on sparse rows.
//!
//! Both repeat scikit-learn's operations in its order and in the rows' own type, because the last
//! bit of a sum can decide which cluster a row joins, or at which step a fit stops. Only the
//! Gram matrix that a pass can sum on its way differs from NumPy's, by rounding.

mod centres;
mod coordinate_descent;
mod estimate;
mod lloyd;

pub use coordinate_descent::Sweep;
pub use lloyd::{Clusters, Lloyd};
