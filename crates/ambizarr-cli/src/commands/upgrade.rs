use std::path::PathBuf;

use ambizarr::Result;

use crate::args::Writing;
use crate::output::{count, say};

/// Make Zarr v2 into v3, and OME-Zarr 0.4 into 0.5, where it lies
///
/// No chunk is touched. Readers that know only v2 no longer open it. If it is interrupted, run it
/// again.
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr upgrade old.zarr")]
pub struct Upgrade {
    /// The outermost array or group
    path: PathBuf,
    #[command(flatten)]
    writing: Writing,
}

impl Upgrade {
    pub fn run(self) -> Result<()> {
        let store = self.writing.open(&self.path)?;
        match ambizarr_tree::upgrade(&store)? {
            0 => say(format_args!("{store}: is Zarr v3 already")),
            nodes => {
                say(format_args!("{store}: {} upgraded to Zarr v3", count(nodes as u64, "node")))
            }
        }
        Ok(())
    }
}
