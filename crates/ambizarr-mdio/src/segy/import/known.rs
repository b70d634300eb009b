//! Comparing a swath with the traces that a dataset has already.

use ambizarr::internal::parallel;
use ambizarr::{Region, Remedy, Result, error};

use super::traces::{BLOCK_BYTES, Traces};
use crate::names::{HEADERS, MASK};
use crate::segy::survey::grid::{EMPTY, Grid};
use crate::segy::templates::TRACE;

/// The two sequence numbers, which differ between files that hold the same trace.
const SEQUENCE_BYTES: usize = 8;

impl Traces<'_> {
    /// Takes out of the grid the traces that the dataset has already. One that differs is an error,
    /// unless it is to `replace` the other. Gives the number of each kind.
    pub fn drop_known(
        &self,
        grid: &mut Grid,
        replace: bool,
        name_cell: impl Fn(&[i64]) -> String + Sync,
    ) -> Result<[u64; 2]> {
        let (mask, headers) = (self.dataset.variable(MASK)?, self.dataset.variable(HEADERS)?);
        let (mut known, mut different) = (0, 0);
        for block in grid.cells.blocks(
            self.amplitude,
            self.cell_bytes(),
            self.memory.min(BLOCK_BYTES),
            false,
        ) {
            let Some(block) = self.stored_part(block)? else { continue };
            let cells: Vec<_> = grid.cells.rows(&block).into_iter().flatten().collect();
            let is_live = mask.read_bytes(&block)?;
            let both: Vec<_> = (0..cells.len())
                .filter(|&at| is_live[at] != 0 && grid.traces[cells[at]] != EMPTY)
                .collect();
            if both.is_empty() {
                continue;
            }
            let (samples, records) = (self.stored_samples(&block)?, headers.read_bytes(&block)?);
            let same = parallel::map(parallel::threads(), both.chunks(256), |some| {
                let (mut reader, mut same) = (None, Vec::new());
                for &at in some {
                    let (trace, record) = (grid.traces[cells[at]], self.mapping.record_bytes);
                    let new = self.convert(&[trace], &mut reader)?;
                    let differs = [
                        (
                            "samples",
                            !self.are_alike(
                                &new.samples,
                                &samples[at * self.sample_bytes()..][..self.sample_bytes()],
                            ),
                        ),
                        (
                            "header",
                            identity(&new.records) != identity(&records[at * record..][..record]),
                        ),
                    ];
                    same.extend(differs.iter().all(|&(_, differs)| !differs).then_some(at));
                    if let Some((part, _)) =
                        differs.iter().find(|&&(_, differs)| differs && !replace)
                    {
                        let (cell, trace) = (
                            name_cell(&grid.cells.coordinates(cells[at])),
                            self.survey.describe(trace),
                        );
                        let by = match self.amplitude.axis(TRACE) {
                            Ok(_) => ", whose field record, channel, offset and positions it has",
                            Err(_) => "",
                        };
                        return Err(error!(
                            InvalidInput,
                            "{trace} differs in its {part} from the trace that {} has at {cell}{by}",
                            self.dataset.store()
                        )
                        .suggest(
                            "leave the overlap out of the file, or pass {} if it is reprocessed",
                            [Remedy::switch("replace")],
                        ));
                    }
                }
                Ok(same)
            })?
            .concat();
            (known, different) =
                (known + same.len() as u64, different + (both.len() - same.len()) as u64);
            same.iter().for_each(|&at| grid.traces[cells[at]] = EMPTY);
        }
        Ok([known, different])
    }

    /// The cells of a box that the dataset has. After an interrupted growth its variables may differ,
    /// and then the new part is empty.
    pub fn stored_part(&self, cells: Region) -> Result<Option<Region>> {
        let (arrays, rank) = (
            [self.dataset.variable(MASK)?, self.dataset.variable(HEADERS)?, self.amplitude],
            cells.rank(),
        );
        let mut spans =
            arrays.into_iter().map(|array| Region::new(array.bounds().ranges().take(rank)));
        spans.try_fold(Some(cells), |shared, span| span.map(|span| shared?.intersection(&span)))
    }

    /// Whether storing the `new` samples could have given those that are `stored`.
    pub fn are_alike(&self, new: &[u8], stored: &[u8]) -> bool {
        let (tolerance, numbers) = (self.amplitude.tolerance(), |bytes| {
            self.amplitude.dtype().to_f64(bytes).unwrap_or_default()
        });
        let is_near =
            |(new, stored): (f64, f64)| !new.is_finite() || (new - stored).abs() <= tolerance;
        new == stored
            || tolerance > 0.0
                && tolerance.is_finite()
                && numbers(new).into_iter().zip(numbers(stored)).all(is_near)
    }
}

/// What of a header record tells a trace from others.
pub(super) fn identity(record: &[u8]) -> &[u8] {
    record.get(SEQUENCE_BYTES..).unwrap_or(record)
}
