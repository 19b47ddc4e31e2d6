//! The one error type of the library.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why something could not be done. Its text is one line that names the place and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is malformed, or the settings have no meaning together.
    #[error("{0}")]
    Usage(String),
    /// The data, or a stored file, cannot be used.
    #[error("{0}")]
    Data(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: std::io::Error,
    },
    /// A worker could not start, or failed.
    #[error("{0}")]
    Worker(String),
    /// The observer interrupted work that has no partial result.
    #[error("interrupted")]
    Interrupted,
}

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub(crate) fn data(place: impl Display, cause: impl Display) -> Self {
        Self::Data(format!("{place}: {cause}"))
    }

    /// For `map_err`.
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self + '_ {
        |source| Self::Io { path: path.to_owned(), source }
    }
}

/// Returns early with [`Error::Usage`].
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::support::error::Error::Usage(format!($($message)*)).into())
    };
}
pub(crate) use refuse;

/// The text of a panic.
pub(crate) fn describe_panic(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// Runs a user's code, and makes an error of any panic. `whose` is its subject.
pub(crate) fn guarded<T>(whose: impl Display, code: impl FnOnce() -> Result<T>) -> Result<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)) {
        Ok(result) => result.map_err(|cause| Error::Worker(format!("{whose} failed: {cause}"))),
        Err(panic) => Err(Error::Worker(format!("{whose} panicked: {}", describe_panic(&*panic)))),
    }
}
