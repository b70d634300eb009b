//! Which coordinate each line number has, on one spatial axis.

use std::collections::BTreeMap;
use std::ops::Range;

use ambizarr::{Array, DataType, Error, Remedy, Result, ensure, error};
use num_integer::gcd;

use super::keys::{Column, Keys};
use super::lines::{pack, real_of_key};
use crate::segy::field::Field;
use crate::segy::geometry::Geometry;

const MAX_AXIS_LENGTH: i64 = 1 << 24;

/// Axes whose numbers need follow no step. A line that is further than so many steps from the others,
/// or off their step, is put next to them.
const IRREGULAR: [&str; 7] =
    ["azimuth", "sail_line", "component", "epoch", "receiver", "receiver_line", "shot_line"];
const MAX_STEPS: i64 = 1000;

/// Line numbers along coordinates, at a step wherever they are not known.
pub(crate) struct Axis {
    pub name: &'static str,
    /// From line to coordinate. Both increase, and there is at least one.
    known: BTreeMap<i64, i64>,
    /// 0 if only the known lines have a place.
    pub step: i64,
    /// Whether its lines are the keys of numbers with fractions.
    pub is_real: bool,
}

impl Axis {
    /// For a first import. Unless gaps are filled, only the lines that occur get a coordinate.
    pub fn new(name: &'static str, column: &Column, fill_gaps: bool) -> Self {
        let (lines, is_real) = (&column.lines, column.is_real);
        let kept = if fill_gaps && !is_real { &lines.numbers[..1] } else { &lines.numbers };
        let step = if is_real { 0 } else { lines.step().unwrap_or(1) };
        Self { name, known: kept.iter().copied().zip(0..).collect(), step, is_real }
    }

    /// All the axes of a first import.
    pub fn of_keys(geometry: &Geometry, keys: &Keys, fill_gaps: bool) -> Vec<Self> {
        let columns = geometry.template.spatial.iter().zip(&keys.columns);
        columns.map(|(own, column)| Self::new(own.name, column, fill_gaps)).collect()
    }

    /// One whose lines are its coordinates.
    pub fn identity(name: &'static str) -> Self {
        Self { name, known: [(0, 0)].into(), step: 1, is_real: false }
    }

    /// Whether it places lines by those that are stored, and not by a rule that concurrent imports share.
    pub fn is_packed(&self) -> bool {
        self.step == 0
    }

    /// A line, as the user knows it.
    pub fn describe(&self, line: i64) -> String {
        if self.is_real { (real_of_key(line) as f32).to_string() } else { line.to_string() }
    }

    /// For a dataset whose coordinates from `lower` hold `stored`. An interrupted import, or a
    /// grow, leaves some without a line.
    pub fn stored(
        name: &'static str,
        lower: i64,
        stored: &[Option<i64>],
        column: &Column,
        agreed_step: Option<i64>,
    ) -> Result<Self> {
        let (swath, is_real) = (&column.lines, column.is_real);
        let pairs: Vec<_> =
            stored.iter().zip(lower..).filter_map(|(line, at)| Some(((*line)?, at))).collect();
        ensure!(
            pairs.is_sorted_by(|a, b| a.0 < b.0),
            InvalidInput,
            "the dataset's `{name}` does not increase, so no line can be added to it"
        );
        let steps = pairs
            .windows(2)
            .map(|pair| pair[1].0.saturating_sub(pair[0].0) / (pair[1].1 - pair[0].1));
        let first = swath.numbers[0];
        // A dataset of a single line takes the step of the swath.
        let of_swath = || {
            Some(gcd(
                swath.step()?,
                first.saturating_sub(pairs.first().map_or(first, |pair| pair.0)),
            ))
        };
        let step = steps.reduce(gcd).or(agreed_step).or_else(of_swath).unwrap_or(1).max(1);
        let known =
            if pairs.is_empty() { [(first, lower)].into() } else { pairs.into_iter().collect() };
        let mut axis = Self { name, known, step, is_real };
        let span = axis.known.values().next_back().map_or(lower, |last| *last) - lower
            + swath.numbers.len() as i64;
        let is_near = |&line: &i64| {
            axis.coordinate(line).is_ok_and(|at| (at - lower).abs() <= span + MAX_STEPS)
        };
        if is_real || IRREGULAR.contains(&name) && !swath.numbers.iter().all(is_near) {
            axis.step = 0;
            pack(&mut axis.known, &swath.numbers, lower).map_err(|lines| axis.no_slot(lines))?;
        }
        Ok(axis)
    }

    fn no_slot(&self, lines: [i64; 3]) -> Error {
        let [line, low, high] = lines.map(|line| self.describe(line));
        let error = error!(
            InvalidInput,
            "{} {line} has no slot: the dataset goes from {low} straight to {high}", self.name
        );
        match self.is_packed() {
            true => error.advise("import all the files together"),
            false => error.suggest(
                "import it again with {}, which keeps a place for every line",
                [Remedy::switch("fill_gaps")],
            ),
        }
    }

    /// The step, if a single line is known and others are `wanted`.
    pub fn inferred_step(&self, wanted: Range<i64>) -> Option<i64> {
        let is_alone = |at: &i64| self.known.len() == 1 && wanted != (*at..at + 1);
        self.known.values().any(is_alone).then_some(self.step).filter(|step| *step > 0)
    }

    pub fn coordinate(&self, line: i64) -> Result<i64> {
        if let Some(&at) = self.known.get(&line) {
            return Ok(at);
        }
        let (name, step) = (self.name, self.step);
        let (below, above) =
            (self.known.range(..=line).next_back(), self.known.range(line..).next());
        let (&near, &at) = below.or(above).expect("one line is known");
        ensure!(
            line.saturating_sub(near) % step == 0,
            error!(InvalidInput, "{name} {line} is off the dataset's step of {step} from {near}")
                .suggest("check {}, or import all the files together", [Remedy::option("header")])
        );
        if let Some(((&low, &low_at), (&high, &high_at))) = below.zip(above) {
            ensure!(
                (high_at - low_at).saturating_mul(step) == high - low,
                self.no_slot([line, low, high])
            );
        }
        let offset = line.saturating_sub(near) / step;
        ensure!(
            offset.abs() < MAX_AXIS_LENGTH,
            error!(
                InvalidInput,
                "{name} {line} lies {} lines from {near}, and the limit is {MAX_AXIS_LENGTH}",
                offset.abs()
            )
            .suggest("check {}", [Remedy::option("header")])
        );
        Ok(at + offset)
    }

    /// The line at each of these coordinates, if it has one.
    pub fn lines(&self, coordinates: Range<i64>) -> Vec<Option<i64>> {
        let by_coordinate: BTreeMap<_, _> =
            self.known.iter().map(|(&line, &at)| (at, line)).collect();
        let line = |at: i64| {
            let (&near, &line) =
                by_coordinate.range(..=at).next_back().or(by_coordinate.first_key_value())?;
            (near == at || self.step > 0)
                .then(|| line.saturating_add((at - near).saturating_mul(self.step)))
        };
        coordinates.map(line).collect()
    }

    /// Those lines as elements of the axis' variable.
    pub fn elements(&self, array: &Array, coordinates: Range<i64>) -> Result<Vec<u8>> {
        let field = element(array)?;
        let element = |line: Option<i64>| {
            let mut bytes = array.fill_value().to_vec();
            let Some(line) = line else { return Ok(bytes) };
            ensure!(
                spell(field, line, self.is_real, &mut bytes) && bytes != array.fill_value(),
                InvalidInput,
                "{}: holds {}, which has no room for {}; import all the files together",
                array.store(),
                array.dtype(),
                self.describe(line)
            );
            Ok(bytes)
        };
        Ok(self.lines(coordinates).into_iter().map(element).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The first of `wanted`, int64 and float64 that holds its lines at these coordinates.
    pub fn data_type(&self, wanted: &DataType, coordinates: Range<i64>) -> DataType {
        let lines = self.lines(coordinates);
        let holds = |data_type: &DataType| {
            // The greatest integer is the fill value.
            let room = if self.is_real || *data_type == DataType::Float32 { 0 } else { 1 };
            let fits = |field, line: i64| {
                [0, room]
                    .iter()
                    .all(|more| spell(field, line.saturating_add(*more), self.is_real, &mut [0; 8]))
            };
            Field::of_type(1, data_type)
                .is_some_and(|field| lines.iter().flatten().all(|&line| fits(field, line)))
        };
        [wanted.clone(), DataType::Int64, DataType::Float32]
            .into_iter()
            .find(holds)
            .unwrap_or(DataType::Float64)
    }
}

/// How a variable's elements are spelled.
pub(crate) fn element(array: &Array) -> Result<Field> {
    Field::of_type(1, array.dtype()).ok_or_else(|| {
        error!(
            InvalidInput,
            "{}: holds {}, not numbers that a header has",
            array.store(),
            array.dtype()
        )
    })
}

/// False unless `field` holds the line exactly.
fn spell(field: Field, line: i64, is_real: bool, bytes: &mut [u8]) -> bool {
    if is_real || field.is_float() {
        let value = if is_real { real_of_key(line) } else { line as f64 };
        return field.set_number(bytes, value, true) && field.number(bytes, true) == value;
    }
    field.set(bytes, line, true);
    field.get(bytes, true) == line
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::segy::survey::lines::{Lines, key_of_real};

    fn column(lines: impl IntoIterator<Item = i64>, is_real: bool) -> Column {
        Column { lines: Lines::distinct(lines.into_iter()), is_real }
    }

    #[test]
    fn a_line_off_the_step_or_without_a_slot_is_refused() {
        let lines = column([100, 102, 106], false);
        let (tight, filled) =
            (Axis::new("inline", &lines, false), Axis::new("inline", &lines, true));
        assert_eq!([96, 100, 106, 110].map(|line| tight.coordinate(line).unwrap()), [-2, 0, 2, 4]);
        assert!(tight.coordinate(104).is_err());
        assert_eq!([104, 106].map(|line| filled.coordinate(line).unwrap()), [2, 3]);
        assert!(filled.coordinate(103).is_err());
    }

    #[test]
    fn an_axis_takes_a_type_that_holds_its_lines() {
        let data_type = |last| {
            Axis::new("cdp", &column([1, last], false), false).data_type(&DataType::Int32, 0..2)
        };
        assert_eq!(data_type(2), DataType::Int32);
        // The greatest int32 is the fill value.
        assert_eq!(data_type(i32::MAX.into()), DataType::Int64);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_swath_lands_where_its_line_numbers_say(
            (first, step, lower, count) in (-5000..5000i64, 1..20i64, -50..50i64, 2..30i64),
            places in prop::collection::btree_set(-200..200i64, 1..20),
        ) {
            let stored: Vec<_> = (0..count).map(|at| Some(first + at * step)).collect();
            let swath = column(places.iter().map(|at| first + at * step), false);
            let axis = Axis::stored("inline", lower, &stored, &swath, None).unwrap();
            prop_assert_eq!(axis.lines(lower..lower + count), stored);
            for at in places {
                prop_assert_eq!(axis.coordinate(first + at * step).unwrap(), lower + at);
                prop_assert_eq!(axis.lines(lower + at..lower + at + 1), [Some(first + at * step)]);
            }
        }

        #[test]
        fn lines_with_fractions_keep_their_order_and_the_stored_ones_stay(
            quarters in prop::collection::btree_set(-400..400i32, 3..20),
            cut in any::<prop::sample::Index>(),
        ) {
            let keys: Vec<_> = quarters.iter().map(|&count| key_of_real(f64::from(count) / 4.0)).collect();
            let start = cut.index(keys.len() - 1);
            let stored = [Some(keys[start]), Some(keys[start + 1])];
            let axis = Axis::stored("azimuth", 0, &stored, &column(keys.clone(), true), None).unwrap();
            for ((key, count), at) in keys.into_iter().zip(quarters).zip(-(start as i64)..) {
                prop_assert_eq!(axis.coordinate(key).unwrap(), at);
                prop_assert_eq!(real_of_key(key), f64::from(count) / 4.0);
            }
        }
    }
}
