//! The array that is meant when a tree's elements are read or written.

use ambizarr::internal::{Gate, Purpose};
use ambizarr::{Array, Error, Group, Result, Store, error};
use ambizarr_image::NpyFile;
use ambizarr_ome::Volume;

use crate::Tree;
use crate::gate::{marks, marks_but_pyramids};
use crate::tree::no_levels;

impl Tree {
    /// Opens what is at `store` in order to export [its array](Self::array), and refuses unfinished
    /// work. The array's reads fail once it is replaced. Confirm the gate after the last.
    pub fn open_for_export(store: &Store, level: Option<usize>) -> Result<(Gate, Self, Array)> {
        let tree = Self::open(store)?;
        let is_the_truth = matches!((&tree, level), (Self::Volume(_), None | Some(0)));
        let inspect = if is_the_truth { marks_but_pyramids } else { marks };
        let open = |gate: &Gate| {
            let tree = Self::open(store)?;
            Ok((gate.pinned(&tree.array(level)?)?, tree))
        };
        let (gate, (array, tree)) =
            Gate::open(tree.array(level)?.store(), Purpose::Export, inspect, open)?;
        Ok((gate, tree, array))
    }

    /// The array that reading means: a volume's `level`, or a dataset's default variable.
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
            (Self::Array(array), None | Some(0)) => Ok(Volume::guard(array.clone())),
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

    /// Writes a file that lies within the bounds. A write to a volume's level 0 is one to the volume.
    pub fn write(&mut self, file: &NpyFile) -> Result<()> {
        let (array, regions) = (self.written_array()?, [file.region().clone()]);
        match self {
            Self::Volume(volume) => volume.write_with(&regions, |base| file.write_to(base)),
            _ => Volume::write_array(&array, || regions.to_vec(), |array| file.write_to(array)),
        }
    }
}

fn not_an_array(group: &Group) -> Error {
    let names = group.members().map(|members| members.into_keys().collect::<Vec<_>>().join(", "));
    let names = names.map(|names| format!(" ({names})")).unwrap_or_default();
    error!(InvalidInput, "{}: is a group; name one of its members{names}", group.store())
}
