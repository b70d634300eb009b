//! Finding each trace of a swath its place along `trace`, in gathers that the dataset has begun.
//!
//! A trace goes where the dataset has the same one, so that adding a file twice changes nothing.
//! Failing that, it goes where the dataset has the same recording: a trace with the same header, or
//! else the same [`Identity`]. The others take the gather's free places, in order. Whatever would need
//! a guess is refused.

use std::ops::Range;

use ambizarr::{Result, ensure};

use super::known::identity;
use super::traces::{BLOCK_BYTES, Traces};
use crate::names::{HEADERS, MASK};
use crate::segy::field::Field;
use crate::segy::file::scaled;
use crate::segy::survey::grid::{EMPTY, Grid};
use crate::segy::{record_field, unbinned_names};

/// The fields that tell which recording a trace is, which processing leaves as they are.
const IDENTITY: &str =
    "orig_field_record_num channel cable gun energy_source_point_num shot_point offset";
const POSITIONS: [&str; 4] = ["source_coord_x", "source_coord_y", "group_coord_x", "group_coord_y"];
const TIME: &str = "year_recorded day_of_year hour_of_day minute_of_hour second_of_minute";

/// Where some fields lie in a header record.
struct Fields(Vec<Range<usize>>);

impl Fields {
    fn agree(&self, one: &[u8], other: &[u8]) -> bool {
        self.0.iter().all(|bytes| one[bytes.clone()] == other[bytes.clone()])
    }

    fn are_given(&self, record: &[u8]) -> bool {
        self.0.iter().all(|bytes| record[bytes.clone()].iter().any(|&byte| byte != 0))
    }
}

/// How traces are told apart in a dataset's header records.
struct Identity {
    /// The [`IDENTITY`], the [`TIME`], and the unbinned fields.
    exact: Fields,
    code: Option<Field>,
    /// The [`POSITIONS`], and their scalar.
    positions: Vec<Field>,
    scalar: Option<Field>,
    /// The field record and the channel, if the records have both.
    numbers: Option<Fields>,
    time: Fields,
}

impl Identity {
    /// Whether two records are of one recording, though programs may have spelled it differently.
    fn agree(&self, one: &[u8], other: &[u8]) -> bool {
        let both = |field: Option<Field>| {
            [one, other].map(|record| field.map_or(0.0, |own| own.number(record, true)))
        };
        let is_in_one_place = |&field: &Field| {
            let [a, b] = both(Some(field));
            let [unit_a, unit_b] = both(self.scalar).map(|scalar| scaled(1.0, scalar));
            a == b || unit_a != unit_b && (a * unit_a - b * unit_b).abs() < unit_a.max(unit_b)
        };
        // The code of seismic data is 1, which many programs leave at 0.
        let is_of_one_kind = |[a, b]: [f64; 2]| a == b || a + b == 1.0 && a * b == 0.0;
        self.exact.agree(one, other)
            && is_of_one_kind(both(self.code))
            && self.positions.iter().all(is_in_one_place)
    }
}

/// One stored gather. Each list has an entry for each place.
struct Gather<'a> {
    is_live: &'a [u8],
    records: Vec<&'a [u8]>,
    samples: Vec<&'a [u8]>,
}

impl Traces<'_> {
    /// Gives each trace's coordinate along `trace`, the grid's last axis.
    pub fn place_in_gathers(&self, grid: &Grid) -> Result<Vec<i64>> {
        let (mask, headers) = (self.dataset.variable(MASK)?, self.dataset.variable(HEADERS)?);
        let (axis, fold) = (grid.cells.bounds.rank() - 1, grid.cells.row_length());
        let (first, mut places) =
            (mask.bounds().lower()[axis], vec![0; self.survey.traces as usize]);
        for row in grid.traces.chunks(fold) {
            row.iter()
                .zip(first..)
                .filter(|&(&trace, _)| trace != EMPTY)
                .for_each(|(&trace, at)| places[trace as usize] = at);
        }
        let Some(shared) =
            self.stored_part(grid.cells.bounds.with_range(axis, mask.bounds().range(axis))?)?
        else {
            return Ok(places);
        };
        let field = |name: &str| record_field(headers.dtype(), name);
        let fields =
            |names: &str| Fields(names.split(' ').filter_map(field).map(Field::bytes).collect());
        let by = Identity {
            code: field("trace_id_code"),
            positions: POSITIONS.into_iter().filter_map(field).collect(),
            scalar: field("coordinate_scalar"),
            exact: fields(&format!("{IDENTITY} {TIME} {}", unbinned_names(self.dataset).join(" "))),
            numbers: Some(fields("orig_field_record_num channel")).filter(|own| own.0.len() == 2),
            time: fields(TIME),
        };
        let depth = shared.shape()[axis];
        let units = [&self.amplitude.chunks()[..axis], &vec![1; axis]]
            .map(|unit| [unit, &[depth]].concat());
        let origin = [&self.amplitude.origin()[..axis], &[first]].concat();
        let most = self.memory.min(BLOCK_BYTES) / self.cell_bytes() as u64;
        for block in shared.blocks(&origin, &[&units[0], &units[1]], most) {
            let is_live = mask.read_bytes(&block)?;
            if !is_live.contains(&1) {
                continue;
            }
            let (records, samples) = (headers.read_bytes(&block)?, self.stored_samples(&block)?);
            let (mut records, mut samples) =
                (records.chunks(self.mapping.record_bytes), samples.chunks(self.sample_bytes()));
            let rows = grid.cells.rows(&block.with_range(axis, grid.cells.bounds.range(axis))?);
            for (row, is_live) in rows.into_iter().zip(is_live.chunks(depth as usize)) {
                let stored = Gather {
                    is_live,
                    records: records.by_ref().take(is_live.len()).collect(),
                    samples: samples.by_ref().take(is_live.len()).collect(),
                };
                let traces: Vec<_> =
                    grid.traces[row].iter().copied().filter(|&trace| trace != EMPTY).collect();
                if is_live.contains(&1) && !traces.is_empty() {
                    for (trace, at) in traces.iter().zip(self.place_in(&stored, &traces, &by)?) {
                        places[*trace as usize] = first + at as i64;
                    }
                }
            }
        }
        Ok(places)
    }

    fn place_in(&self, stored: &Gather, traces: &[u32], by: &Identity) -> Result<Vec<usize>> {
        let run = self.convert(traces, &mut None)?;
        let records: Vec<_> = run.records.chunks(self.mapping.record_bytes).collect();
        let samples: Vec<_> = run.samples.chunks(self.sample_bytes()).collect();
        let mut left: Vec<_> =
            (0..stored.is_live.len()).filter(|&at| stored.is_live[at] != 0).collect();
        let mut places = vec![None; traces.len()];
        let has_its_header =
            |new: usize, old: usize| identity(records[new]) == identity(stored.records[old]);
        for (new, place) in places.iter_mut().enumerate() {
            let is_the_same = |&old: &usize| {
                has_its_header(new, old) && self.are_alike(samples[new], stored.samples[old])
            };
            *place = left.iter().position(is_the_same).map(|at| left.remove(at));
        }
        let has_its_identity = |new: usize, old: usize| by.agree(records[new], stored.records[old]);
        for matches in [&has_its_header as &dyn Fn(usize, usize) -> bool, &has_its_identity] {
            for new in 0..traces.len() {
                let is_unplaced = |&new: &usize| places[new].is_none();
                let olds: Vec<_> = left.iter().copied().filter(|&old| matches(new, old)).collect();
                let Some(&old) = olds.first().filter(|_| is_unplaced(&new)) else { continue };
                let news: Vec<_> = (new..traces.len())
                    .filter(is_unplaced)
                    .filter(|&new| matches(new, old))
                    .collect();
                ensure!(
                    news.len() == olds.len(),
                    InvalidInput,
                    "{} differs from the traces of its gather in {}, and nothing tells which it \
                     stands for: {} of those and {} of the swath share its field record, channel, \
                     offset and positions; give the whole gather, or import all the files together",
                    self.survey.describe(traces[new]),
                    self.dataset.store(),
                    olds.len(),
                    news.len()
                );
                left.retain(|old| !olds.contains(old));
                news.into_iter().zip(olds).for_each(|(new, old)| places[new] = Some(old));
            }
        }
        for new in (0..traces.len()).filter(|&new| places[new].is_none()) {
            let Some(numbers) = by.numbers.as_ref().filter(|own| own.are_given(records[new]))
            else {
                continue;
            };
            let is_alike = |old: &&usize| {
                [numbers, &by.time].iter().all(|own| own.agree(records[new], stored.records[**old]))
            };
            // Numbers that several traces of a gather share are no field record and channel.
            ensure!(
                left.iter().filter(is_alike).count() != 1,
                InvalidInput,
                "{} has the field record and channel of a trace of its gather in {}, but another \
                 offset or position, so it may or may not be that trace; import the files that \
                 belong together into a new dataset",
                self.survey.describe(traces[new]),
                self.dataset.store()
            );
        }
        let mut free =
            (0..).filter(|&at| stored.is_live.get(at).is_none_or(|&is_live| is_live == 0));
        Ok(places.into_iter().filter_map(|place| place.or_else(|| free.next())).collect())
    }
}
