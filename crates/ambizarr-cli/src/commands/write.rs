use std::path::PathBuf;

use ambizarr::{Change, Result};
use ambizarr_image::NpyFile;

use crate::args::{List, NewForm, Writing};
use crate::change;
use crate::output::say;
use ambizarr_tree::Tree;

/// Write a .npy file into an array or a volume
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr write a.zarr block.npy --at -3,0,0 --grow")]
pub struct Write {
    /// An array or a volume
    path: PathBuf,
    /// Of the array's type; it may lack leading axes
    #[arg(value_name = "FILE.npy")]
    file: PathBuf,
    /// The coordinate of the file's first element
    #[arg(long, value_name = "N,...", allow_hyphen_values = true)]
    at: List<i64>,
    /// Grow to hold the file, rather than refuse
    #[arg(long)]
    grow: bool,
    #[command(flatten)]
    form: NewForm,
    #[command(flatten)]
    writing: Writing,
}

impl Write {
    pub fn run(self) -> Result<()> {
        let store = self.writing.open(&self.path)?;
        let mut tree = Tree::open(&store)?;
        let array = tree.written_array()?;
        let file = NpyFile::open(&self.file, &array, &self.at.0)?;
        let region = file.region();
        if self.grow && !region.is_empty() && !array.bounds().contains(region) {
            change::apply(&store, &Change::cover(region).form(self.form.form), false)?;
            tree = Tree::open(&store)?;
        }
        tree.write(&file)?;
        say(format_args!("{store}: wrote {region}"));
        Ok(())
    }
}
