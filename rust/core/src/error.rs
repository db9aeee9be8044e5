//! The error type of the whole crate.

use std::collections::TryReserveError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is at fault, and the message says how.
    #[error("{0}")]
    Invalid(String),
    /// A term that must be hashed as UTF-8 holds a lone surrogate.
    #[error("the document in row {row} has a lone surrogate, which cannot be hashed")]
    Surrogate { row: usize, code_point: u32 },
    #[error("not enough memory for this input")]
    OutOfMemory,
    /// A temporary file could not be written or read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A callback into the embedding program failed, or asked to stop.
    #[error(transparent)]
    Host(Box<dyn std::error::Error + Send + Sync>),
    /// This thread stopped because the call was cancelled on another. The thread pool replaces this
    /// error by its cause, so callers never see it.
    #[error("stopped")]
    Stopped,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// Adds the row of the document that was being read. Messages from that stage are written to
    /// follow the words "the document in row N".
    pub(crate) fn in_row(self, row: usize) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("the document in row {row} {cause}")),
            Self::Surrogate { code_point, .. } => Self::Surrogate { row, code_point },
            other => other,
        }
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}
