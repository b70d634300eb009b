use std::path::{Path, PathBuf};

use ambizarr::{Problem, Remedy, Result, ensure, error};

use crate::args::Writing;
use crate::output::{count, say};
use crate::wording;

/// Decode everything, and report what is damaged, stray, stale or unfinished
///
/// Exits with 1 if anything is wrong and was not mended.
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr verify volume.zarr --repair")]
pub struct Verify {
    /// An array, a volume or a group
    path: PathBuf,
    /// Mend what needs no guess; damaged data is never deleted, and writers may keep running
    #[arg(long)]
    repair: bool,
    /// First give up what stopped ingests into this volume have not stored, as when their files are lost
    #[arg(long, requires = "repair")]
    abandon: bool,
    #[command(flatten)]
    writing: Writing,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let store = self.writing.open(&self.path)?;
        if self.abandon {
            ambizarr_tree::abandon(&store)?;
        }
        let findings = ambizarr_tree::verify(&store, self.repair)?;
        for finding in &findings {
            let label = if finding.repaired { "repaired: " } else { "" };
            say(format_args!("{label}{}", finding.cause().worded(wording::word)));
        }
        let left: Vec<_> = findings
            .iter()
            .filter(|finding| !finding.repaired)
            .map(|finding| finding.problem)
            .collect();
        if left.iter().any(|problem| *problem != Problem::Unchecked) {
            let error = error!(Corrupt, "{store}: has {}", count(left.len() as u64, "problem"));
            // Work that a group above has left unfinished needs a repair of that group.
            let mut nodes = findings.iter().filter_map(|finding| finding.node.clone());
            let above = nodes.find(|node| !Path::new(node).starts_with(store.to_string()));
            let repair = [Remedy::repair(above.unwrap_or_else(|| store.to_string()))];
            return Err(match left.iter().filter(|problem| problem.is_repairable()).count() {
                0 => error,
                all if all == left.len() => error.suggest("run {}", repair),
                _ => error
                    .suggest("{} mends some, and the lines above say what the others need", repair),
            });
        }
        ensure!(
            left.is_empty(),
            Unsupported,
            "{store}: nothing wrong was found, but {} could not be checked",
            count(left.len() as u64, "array")
        );
        say(format_args!("{store}: ok"));
        Ok(())
    }
}
