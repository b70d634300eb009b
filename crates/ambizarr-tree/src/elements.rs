//! The array that is meant when a tree's elements are read or written.

use ambizarr::{Array, Error, Group, Result, error};
use ambizarr_image::NpyFile;
use ambizarr_ome::Volume;

use crate::Tree;
use crate::tree::no_levels;

#[doc(hidden)]
impl Tree {
    /// The array that reading means.
    pub fn array(&self, level: Option<usize>) -> Result<Array> {
        match (self, level) {
            (Self::Volume(volume), _) => {
                volume.levels().get(level.unwrap_or(0)).cloned().ok_or_else(|| {
                    error!(
                        InvalidInput,
                        "{}: has levels 0 to {}",
                        volume.store(),
                        volume.levels().len() - 1
                    )
                })
            }
            (Self::Array(array), None | Some(0)) => Ok(array.clone()),
            (Self::Array(array), _) => Err(no_levels(array.store())),
            (Self::Dataset(dataset), _) => {
                dataset.default_variable().cloned().ok_or_else(|| not_an_array(dataset.group()))
            }
            (Self::Group(group), _) => Err(not_an_array(group)),
        }
    }

    /// The array that writing means.
    pub fn written_array(&self) -> Result<Array> {
        match self {
            Self::Dataset(dataset) => Err(not_an_array(dataset.group())),
            _ => self.array(None),
        }
    }

    /// Writes a file that lies within the bounds.
    pub fn write(&mut self, file: &NpyFile) -> Result<()> {
        let written = file.write_to(&self.written_array()?);
        let Self::Volume(volume) = self else { return written };
        written.map_err(|error| Volume::redirect_remedy(volume.store(), error))?;
        volume.update_pyramid(std::slice::from_ref(file.region())).map(drop)
    }
}

fn not_an_array(group: &Group) -> Error {
    let names = group.members().map(|members| members.into_keys().collect::<Vec<_>>().join(", "));
    let names = names.map(|names| format!(" ({names})")).unwrap_or_default();
    error!(InvalidInput, "{}: is a group; name one of its members{names}", group.store())
}
