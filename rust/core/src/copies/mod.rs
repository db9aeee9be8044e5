//! Finding near-copies: texts that differ only in case, spacing, punctuation, numbers or a few
//! letters.
//!
//! [`Signing`] reduces each text to a small [`Signature`], so that the texts need not be kept.
//! [`groups`] then joins the texts whose signatures are close.

mod groups;
mod signature;
mod signing;

pub use groups::groups;
pub use signature::Signature;
pub use signing::Signing;
