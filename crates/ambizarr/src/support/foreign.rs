//! The formats of chunked arrays that we leave to tensorstore, and the message that says so.

use super::error::Error;
use crate::error;

#[derive(Clone, Copy)]
pub(crate) enum Foreign {
    N5,
    Precomputed,
}

impl Foreign {
    /// The format that a URL names, as Neuroglancer spells it: `n5://URL` or `URL|n5:`.
    pub fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let drivers = rest.split('|').skip(1).filter_map(|part| part.split(':').next());
        [scheme].into_iter().chain(drivers).find_map(|name| match &*name.to_lowercase() {
            "n5" => Some(Self::N5),
            "precomputed" | "neuroglancer-precomputed" => Some(Self::Precomputed),
            _ => None,
        })
    }

    pub fn refusal(self) -> Error {
        let name = match self {
            Self::N5 => "N5",
            Self::Precomputed => "Neuroglancer precomputed",
        };
        error!(Unsupported, "is {name}, not Zarr").advise(
            "open it with tensorstore and give it to `ambizarr.store`, as the few lines of Python \
             in docs/guides/n5-and-precomputed.md do",
        )
    }
}
