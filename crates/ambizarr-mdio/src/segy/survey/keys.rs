//! The numbers that place each trace: read from its header, or counted by a grid override.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ambizarr::{Remedy, Result, ensure, error};

use super::census::Census;
use super::files::Survey;
use super::lines::{Lines, key_of_real, pack, real_of_key};
use crate::segy::geometry::Geometry;
use crate::segy::templates::{SHOT_INDEX, TRACE};

/// As in mdio-python: more cells for each trace than this is a sign of the wrong header bytes.
pub(crate) const MAX_CELLS_PER_TRACE: u64 = 10;

pub(crate) struct Keys {
    /// For each trace, a line on each spatial dimension.
    values: Vec<i64>,
    pub columns: Vec<Column>,
    pub census: Census,
    /// The most cells that their grid may have, with its gaps.
    pub max_cells: u64,
    /// Whether they leave most cells empty, once that is checked.
    pub is_sparse: bool,
}

/// The lines of one dimension.
pub(crate) struct Column {
    pub lines: Lines,
    /// Whether they are the keys of numbers with fractions.
    pub is_real: bool,
}

/// How a dataset numbers its channels and shots, which added traces must follow.
#[derive(Default)]
pub(crate) struct Numbering {
    /// By cable, what wrapping took off its channel numbers.
    pub channel_shifts: BTreeMap<i64, i64>,
    /// Each shot's line, gun, shot point and index.
    pub shots: Vec<[i64; 4]>,
}

impl Keys {
    pub fn read(
        survey: &Survey,
        geometry: &Geometry,
        numbering: &Numbering,
        with_dead: bool,
    ) -> Result<Self> {
        let template = &geometry.template;
        survey.check_fields(geometry)?;
        let (census, values, are_real) = Census::take(survey, geometry, with_dead)?;
        let column = |&is_real: &bool| Column { lines: Lines::default(), is_real };
        let (rank, columns) = (are_real.len(), are_real.iter().map(column).collect());
        let least = if geometry.allow_sparse { 1 << 28 } else { 1 << 24 };
        let max_cells = (100 * u64::from(survey.traces)).max(least);
        let mut keys = Self { values, columns, census, max_cells, is_sparse: false };
        let in_file = |error: ambizarr::Error| error.at(survey.files[0].path.display());
        for (axis, own) in template.spatial.iter().enumerate() {
            keys.make_whole(axis, own.name).map_err(in_file)?;
        }
        if let Some((cable, channel)) = template
            .axis("cable")
            .zip(template.axis("channel"))
            .filter(|_| geometry.overrides.wrap_channels)
        {
            keys.wrap_channels(cable, channel, &numbering.channel_shifts);
        }
        // The line and the gun come just before it.
        template
            .axis(SHOT_INDEX)
            .iter()
            .try_for_each(|&axis| keys.count_shots(axis - 2, &numbering.shots))
            .map_err(in_file)?;
        (0..rank).for_each(|axis| keys.list(axis));
        Ok(keys)
    }

    pub fn rows(&self) -> impl Iterator<Item = &[i64]> {
        self.values.chunks_exact(self.columns.len())
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [i64]> {
        self.values.chunks_exact_mut(self.columns.len())
    }

    fn list(&mut self, axis: usize) {
        self.columns[axis].lines = Lines::distinct(self.rows().map(|row| row[axis]));
    }

    /// Gives each trace a new line on one dimension.
    pub fn set(&mut self, axis: usize, lines: impl IntoIterator<Item = i64>) {
        self.rows_mut().zip(lines).for_each(|(row, line)| row[axis] = line);
        self.list(axis);
    }

    /// Takes floats as integers if all are whole.
    fn make_whole(&mut self, axis: usize, name: &str) -> Result<()> {
        let reals = || self.rows().map(|row| real_of_key(row[axis]));
        if !self.columns[axis].is_real {
            return Ok(());
        }
        if let Some(odd) = reals().find(|own| *own != 0.0 && !(1e-20..1e18).contains(&own.abs())) {
            return Err(error!(InvalidInput, "has a `{name}` of {odd:e}")
                .suggest("check its byte and type in {}", [Remedy::option("header")]));
        }
        if reals().all(|own| own.fract() == 0.0) {
            self.rows_mut().for_each(|row| row[axis] = real_of_key(row[axis]) as i64);
            self.columns[axis].is_real = false;
        }
        Ok(())
    }

    /// Takes integers as floats, to go with a dataset that has fractions.
    pub fn make_real(&mut self, axis: usize) {
        if !std::mem::replace(&mut self.columns[axis].is_real, true) {
            self.rows_mut().for_each(|row| row[axis] = key_of_real(row[axis] as f64));
            self.list(axis);
        }
    }

    /// Starts each cable's channels at 1, unless the cables share their numbers already.
    fn wrap_channels(&mut self, cable: usize, channel: usize, stored: &BTreeMap<i64, i64>) {
        let mut spans = BTreeMap::<_, [i64; 2]>::new();
        for row in self.rows() {
            let span = spans.entry(row[cable]).or_insert([row[channel]; 2]);
            *span = [span[0].min(row[channel]), span[1].max(row[channel])];
        }
        let mut sorted = Vec::from_iter(spans.values());
        sorted.sort();
        let are_shared = sorted.windows(2).any(|pair| pair[1][0] < pair[0][1])
            || stored.len() > 1 && stored.values().all(|shift| *shift == 0);
        for row in self.rows_mut() {
            let own = if are_shared { 0 } else { spans[&row[cable]][0] - 1 };
            row[channel] -= stored.get(&row[cable]).copied().unwrap_or(own);
        }
    }

    /// Turns shot points into their index within their line. Guns that fire in turn share an index.
    fn count_shots(&mut self, axis: usize, stored: &[[i64; 4]]) -> Result<()> {
        let new: BTreeSet<_> =
            self.rows().map(|row| [row[axis], row[axis + 1], row[axis + 2]]).collect();
        let all: BTreeSet<_> =
            stored.iter().map(|own| [own[0], own[1], own[2]]).chain(new.iter().copied()).collect();
        let mut guns = HashMap::<_, BTreeSet<_>>::new();
        all.iter().for_each(|[line, gun, _]| _ = guns.entry(*line).or_default().insert(*gun));
        let turns: BTreeSet<_> = all
            .iter()
            .map(|&[line, gun, shot]| [line, gun, shot.div_euclid(guns[&line].len() as i64)])
            .collect();
        let most = guns.values().map(BTreeSet::len).max().unwrap_or(1) as i64;
        let indices = |divisor: i64| {
            let mut known = HashMap::<_, BTreeMap<_, _>>::new();
            let mut stored = stored.iter().map(|&[line, _, shot, at]| {
                (known.entry(line).or_default().insert(shot.div_euclid(divisor), at), at)
            });
            let agrees = stored.all(|(other, at)| other.is_none_or(|other| other == at));
            let increases = known.values().all(|own| own.values().is_sorted_by(|a, b| a < b));
            (agrees && increases).then_some((divisor, known))
        };
        let take_turns = turns.len() == all.len();
        let found = take_turns.then(|| indices(most)).flatten().or_else(|| indices(1));
        let (divisor, mut known) = found.ok_or_else(|| {
            error!(InvalidInput, "its guns do not fire in turn as those of the dataset do; import all the files together")
        })?;
        let new = Vec::from_iter(new);
        for shots in new.chunk_by(|a, b| a[0] == b[0]) {
            let (line, keys) = (
                shots[0][0],
                Lines::distinct(shots.iter().map(|own| own[2].div_euclid(divisor))).numbers,
            );
            let known = known.entry(line).or_default();
            if known.is_empty() && take_turns {
                // A missed shot leaves a gap, as it does in mdio-python.
                known.extend(keys.iter().map(|key| (*key, key - keys[0])));
            }
            pack(known, &keys, 0).map_err(|[key, ..]| {
                error!(InvalidInput, "shot point {} of line {line} has no slot between those of the dataset; import all the files together", key * divisor)
            })?;
        }
        self.rows_mut()
            .for_each(|row| row[axis + 2] = known[&row[axis]][&row[axis + 2].div_euclid(divisor)]);
        Ok(())
    }

    /// Refuses lines that would make a grid of mostly empty cells.
    pub fn check_dense(&mut self, survey: &Survey, geometry: &Geometry) -> Result<()> {
        let counts = geometry
            .template
            .spatial
            .iter()
            .zip(&self.columns)
            .map(|(own, column)| (own.name, column.lines.numbers.len() as u64));
        let cells = counts.clone().fold(1u64, |cells, (_, count)| cells.saturating_mul(count));
        let counts: Vec<_> = counts.map(|(name, count)| format!("{count} {name}")).collect();
        let error = error!(
            InvalidInput,
            "{}: the grid is too sparse: {} values make {cells} cells for {} traces",
            survey.files[0].path.display(),
            counts.join(" by "),
            survey.traces
        );
        ensure!(cells <= self.max_cells, error);
        self.is_sparse = cells > MAX_CELLS_PER_TRACE * u64::from(survey.traces);
        ensure!(
            geometry.allow_sparse || !self.is_sparse,
            error
                .suggest("if the survey has that shape, pass {}", [Remedy::switch("allow_sparse")])
        );
        Ok(())
    }

    /// Numbers the traces of each gather from 1, in the order of the files. The grid must be dense.
    pub fn count_traces(&mut self, geometry: &Geometry) {
        let Some(axis) = geometry.template.axis(TRACE) else { return };
        let columns = &self.columns[..axis];
        let mut counts = vec![0u32; columns.iter().map(|own| own.lines.numbers.len()).product()];
        for row in self.values.chunks_exact_mut(axis + 1) {
            let nest = |cell, (own, line): (&Column, &i64)| {
                cell * own.lines.numbers.len()
                    + own.lines.numbers.partition_point(|other| other < line)
            };
            let count = &mut counts[columns.iter().zip(&*row).fold(0, nest)];
            *count += 1;
            row[axis] = (*count).into();
        }
        self.list(axis);
    }
}
