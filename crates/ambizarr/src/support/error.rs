//! The one error type.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::remedy::{Advice, Remedy};
use super::secrets::mask_urls;

/// The result of any operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Nothing is stored at that location.
    NotFound,
    /// Something is stored where a new node was to go.
    AlreadyExists,
    /// The request is wrong, and nothing was changed.
    InvalidInput,
    /// The request reaches outside the array, and nothing was changed.
    OutOfBounds,
    /// The stored data may be valid, but uses something that this version lacks.
    Unsupported,
    /// The stored data is damaged.
    Corrupt,
    /// Another writer, or an unfinished change, is in the way.
    Conflict,
    /// The store is read-only, or refused the credentials.
    PermissionDenied,
    /// The caller asked to stop. Whole objects may have been written.
    Interrupted,
    /// The disk or the network failed. Trying again may work.
    Io,
}

/// A failure, whose message names the place, the cause and the way out.
///
/// It serializes so that a task's reply can carry it, between processes of one release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    advice: Option<Advice>,
}

impl Error {
    /// An error of `kind`.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: mask_urls(unmarked(message)), advice: None }
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the file, key or member concerned in front of the message, unless it is there already.
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        let place = mask_urls(place.to_string());
        match self.message.strip_prefix(&place) {
            Some(rest) if rest.starts_with([':', '/']) => self,
            _ => Self { message: format!("{place}: {}", self.message), ..self },
        }
    }

    /// Ends the message with the way out. This replaces earlier advice, which knew less.
    #[must_use]
    pub fn advise(self, advice: impl fmt::Display) -> Self {
        Self { advice: Some(Advice::new(advice)), ..self }
    }

    /// Like [`advise`](Self::advise), where each `{}` in `template` stands for the next remedy.
    #[must_use]
    pub fn suggest(
        self,
        template: &'static str,
        remedies: impl IntoIterator<Item = Remedy>,
    ) -> Self {
        Self { advice: Some(Advice::new("").then(template, remedies)), ..self }
    }

    /// Like [`suggest`](Self::suggest), for advice that also holds users' text.
    #[must_use]
    #[doc(hidden)]
    pub fn advised(self, advice: Advice) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// The ways out that its message names, in order.
    pub fn remedies(&self) -> &[Remedy] {
        self.advice.as_ref().map_or(&[], Advice::remedies)
    }

    /// Its message, with each remedy as `wording` spells it.
    pub fn worded(&self, wording: fn(&Remedy) -> String) -> String {
        match &self.advice {
            Some(advice) => format!("{}; {}", self.message, advice.worded(wording)),
            None => self.message.clone(),
        }
    }

    pub(crate) fn without_advice(self) -> Self {
        Self { advice: None, ..self }
    }

    /// The same failure, as another kind.
    #[must_use]
    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// The same failure in something that the caller gave us, rather than in the store.
    pub(crate) fn in_request(self) -> Self {
        self.of_kind(ErrorKind::InvalidInput)
    }
}

/// Without the marker under which a bare `NaN` is carried.
fn unmarked(message: impl fmt::Display) -> String {
    let text = message.to_string();
    if text.contains("literal:") { super::json::unmarked(text) } else { text }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(Remedy::to_string))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;
        let error = match error.downcast::<Self>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        match error.kind() {
            Io::NotFound => Self::new(ErrorKind::NotFound, error),
            Io::PermissionDenied | Io::ReadOnlyFilesystem => {
                Self::new(ErrorKind::PermissionDenied, error)
            }
            Io::NotADirectory => Self::new(ErrorKind::InvalidInput, "a file is in the way")
                .advise("an array or group is a directory, so was the destination left out?"),
            Io::StorageFull | Io::QuotaExceeded => {
                Self::new(ErrorKind::Io, error).advise("free some space and try again")
            }
            _ => Self::new(ErrorKind::Io, error),
        }
    }
}

/// Builds an [`Error`] from a kind and a format string. For this project's crates only.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds. For this project's crates only.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+)));
        }
    };
    ($condition:expr, $error:expr $(,)?) => {
        if !$condition {
            return Err($error);
        }
    };
}
