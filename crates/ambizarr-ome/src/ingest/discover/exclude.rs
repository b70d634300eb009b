//! The files that the user leaves out.

use std::path::{Path, PathBuf};

use ambizarr::{Result, error};
use glob::{MatchOptions, Pattern};

/// Globs, each of which may match a name, or the last few names of a path.
#[derive(Clone, Default)]
pub(in crate::ingest) struct Excluded(Vec<Pattern>);

impl Excluded {
    pub fn new(globs: &[String]) -> Result<Self> {
        let compile = |glob: &String| {
            Pattern::new(glob.trim_start_matches("./").trim_end_matches('/')).map_err(|cause| {
                error!(InvalidInput, "`{glob}` is not a glob such as *_preview.tif: {}", cause.msg)
            })
        };
        globs.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    /// Whether a glob names this file or folder. Letter case does not matter, as in a pattern.
    pub fn has(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::default() };
        let tail = |skipped| path.components().skip(skipped).collect::<PathBuf>();
        self.0.iter().any(|glob| {
            (0..path.components().count()).any(|at| glob.matches_path_with(&tail(at), options))
        })
    }
}

#[test]
fn a_glob_matches_the_end_of_a_path() {
    let has = |glob: &str| Excluded::new(&[glob.into()]).unwrap().has("in/raw/A_1.tif".as_ref());
    assert!(["a_*", "*.TIF", "raw/*", "./in/**/?_[0-9].tif"].into_iter().all(has));
    assert!(!["in/*", "_1.tif", "*.png"].into_iter().any(has));
}
