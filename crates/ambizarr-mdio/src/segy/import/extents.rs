//! Keeping what an export needs of traces that do not fill the vertical axis, and of dead ones.

use ambizarr::internal::Optional;
use ambizarr::{Array, ArrayBuilder, DataType, Result, ensure};

use super::traces::Traces;
use crate::names::{EXTENSIONS, EXTENTS, HEADERS};
use crate::segy::file_header::FileHeader;
use crate::segy::survey::grid::Grid;
use crate::segy::time::Extent;
use crate::spec::variable::builder;

impl Traces<'_> {
    /// A variable of zeros with the layout of another, made when it is first needed.
    pub(super) fn made_like(&self, model: &Array, name: &str, kind: &DataType) -> Result<Array> {
        let store = self.dataset.store().child(name)?;
        let names: Vec<_> = model.dimension_names().iter().flatten().collect();
        let new = builder(&model.bounds().shape(), kind, &names, model.codecs().to_vec());
        let new = if matches!(kind, DataType::Struct(_)) { new } else { new.fill_value(0) };
        let new = new.lower(model.bounds().lower()).chunks(&model.chunks());
        let new = new.maybe(model.shards().as_deref(), ArrayBuilder::shards);
        let array = new.create_or_open(&store)?;
        ensure!(array.dtype() == kind, InvalidInput, "{store}: is in the way of an import's own");
        Ok(array)
    }

    /// Whether the dataset needs `trace_extent` for these traces, and does not have it yet.
    pub(super) fn lacks_extents(&self, grid: &Grid) -> Result<bool> {
        let header = FileHeader::of(self.dataset)?;
        let are_usual = (header.delay, header.samples)
            == (Some(self.time.start), Some(self.time.samples))
            && self.survey.files.iter().all(|file| file.samples == self.time.samples)
            && grid.dead.is_empty();
        Ok(header.headers.is_some() && !are_usual && self.dataset.variable(EXTENTS).is_err())
    }

    /// From here on, converted traces come with their extents, if the dataset needs those.
    pub(super) fn open_extents(&self, grid: &Grid) -> Result<()> {
        if self.dataset.variable(EXTENTS).is_ok() || self.lacks_extents(grid)? {
            let headers = self.dataset.variable(HEADERS)?;
            _ = self.extents.set(self.made_like(headers, EXTENTS, &Extent::data_type())?);
        }
        Ok(())
    }

    /// Stores the headers of the dead traces. Their cells stay outside the mask, and have no samples.
    pub(super) fn store_dead(&self, grid: &Grid) -> Result<()> {
        let Some(extents) = self.extents.get() else { return Ok(()) };
        let arrays = [self.dataset.variable(HEADERS)?, extents];
        let arrays: Vec<_> =
            arrays.into_iter().chain(self.dataset.variable(EXTENSIONS).ok()).collect();
        let (row_length, mut reader) = (grid.cells.row_length(), None);
        for part in grid.dead.chunks(1 << 16) {
            let batches: Vec<_> = arrays.iter().map(|array| array.batch(self.memory / 8)).collect();
            let runs = part.chunk_by(|a, b| a.0 + 1 == b.0 && b.0 % row_length != 0);
            for cells in runs.flat_map(|run| run.chunks(64)) {
                let run =
                    self.convert(&Vec::from_iter(cells.iter().map(|own| own.1)), &mut reader)?;
                let region = grid.cells.region(&(cells[0].0..cells[0].0 + cells.len()))?;
                for (batch, bytes) in batches.iter().zip([run.records, run.extents, run.extensions])
                {
                    batch.write_bytes(&region, bytes)?;
                }
            }
            for (&array, batch) in arrays.iter().zip(batches) {
                array.clone().commit(batch)?;
            }
        }
        Ok(())
    }
}
