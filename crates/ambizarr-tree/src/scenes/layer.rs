//! An array's elements as a viewer shows them: in physical units, and NaN where there is no value.

use std::hash::{DefaultHasher, Hash, Hasher};

use ambizarr::{Array, DataType, Region, Result, Selection, ensure, error};
use serde_json::Value;

use super::encoding::Encoding;
use super::record::Record;

const MAX_VALUES: u64 = 1 << 20;
/// A step skips elements, but their chunks are decoded all the same.
const MAX_SPANNED: u64 = 1 << 30;

/// The elements of a region that lie a step apart on each axis.
#[derive(Clone, Debug)]
pub struct Sample {
    region: Region,
    pub(super) steps: Vec<u64>,
    pub(super) selection: Selection,
}

/// An array, with whatever tells its missing elements from its zeros.
#[derive(Clone, Debug)]
pub struct Layer {
    pub(super) array: Array,
    pub(super) record: Record,
}

impl Sample {
    /// `steps` has one for each axis.
    pub fn new(region: Region, steps: Vec<u64>) -> Result<Self> {
        ensure!(steps.len() == region.rank(), InvalidInput, "{region} needs a step for each axis");
        let mut each = steps.iter().enumerate();
        let selection =
            each.try_fold(Selection::from(&region), |own, (axis, &step)| own.step(axis, step))?;
        Ok(Self { region, steps, selection })
    }

    /// The box that it spans.
    pub fn region(&self) -> &Region {
        &self.region
    }
}

impl Layer {
    /// An array of which only its own attributes say what is missing.
    pub fn new(array: &Array) -> Self {
        Self::with_record(array, Record::Absent)
    }

    pub(super) fn with_record(array: &Array, record: Record) -> Self {
        Self { array: array.clone(), record }
    }

    /// For each sample, a number that changes whenever its values may have. An `f64` holds it exactly.
    pub fn editions(&self, samples: &[Sample]) -> Result<Vec<u64>> {
        samples.iter().try_for_each(|sample| self.check(sample))?;
        let regions = Vec::from_iter(samples.iter().map(|sample| sample.region.clone()));
        let attributes = Value::Object(self.array.attributes()).to_string();
        let each = self.array.editions(&regions)?.into_iter().zip(self.record.editions(&regions)?);
        Ok(each.map(|own| digest((own, &attributes)) >> 11).collect())
    }

    /// The values in C order, and their [edition](Self::editions). That is taken first, so a write
    /// during the read shows as a later change.
    pub fn read(&self, sample: &Sample) -> Result<(u64, Vec<f64>)> {
        let edition = self.editions(std::slice::from_ref(sample))?[0];
        Ok((edition, self.values(sample, &self.array.read_bytes(&sample.selection)?)?))
    }

    /// The elements as text: names, or values with every digit that an `f64` would lose.
    pub fn texts(&self, sample: &Sample) -> Result<Vec<String>> {
        self.check(sample)?;
        let (array, text) = (&self.array, |own: &[u8]| String::from_utf8_lossy(own).into_owned());
        if *array.dtype() == DataType::Text {
            return Ok(array
                .read_strings(&sample.selection)?
                .iter()
                .map(|own| text(own))
                .collect());
        }
        let bytes = array.read_bytes(&sample.selection)?;
        let elements = bytes.chunks(array.fill_value().len().max(1));
        let unpadded = |own: String| own.trim_end_matches('\0').to_owned();
        let utf32 = |own: &[u8]| -> String {
            own.as_chunks()
                .0
                .iter()
                .filter_map(|&unit| char::from_u32(u32::from_le_bytes(unit)))
                .collect()
        };
        let encoding = Encoding::of(array);
        let number =
            |(value, element): (f64, &[u8])| match (&encoding.number_type, element.try_into()) {
                _ if encoding.is_packed() || value.is_nan() => value.to_string(),
                (DataType::UInt64, Ok(word)) => u64::from_le_bytes(word).to_string(),
                (DataType::Int64, Ok(word)) => i64::from_le_bytes(word).to_string(),
                _ => value.to_string(),
            };
        Ok(match array.dtype() {
            DataType::FixedText(_) => elements.map(utf32).map(unpadded).collect(),
            DataType::FixedBytes(_) => elements.map(text).map(unpadded).collect(),
            _ => self.values(sample, &bytes)?.into_iter().zip(elements).map(number).collect(),
        })
    }

    fn check(&self, Sample { region, selection, .. }: &Sample) -> Result<()> {
        let count = selection.shape().into_iter().fold(1, u64::saturating_mul);
        ensure!(
            count <= MAX_VALUES && region.size() <= MAX_SPANNED,
            InvalidInput,
            "{region} is over the limit of {MAX_VALUES} values"
        );
        self.array.check_can_read(region)
    }

    fn values(&self, sample: &Sample, bytes: &[u8]) -> Result<Vec<f64>> {
        let unknown = || error!(InvalidInput, "{} cannot be shown", self.array.dtype());
        let (encoding, fill) = (Encoding::of(&self.array), self.array.fill_value());
        let mut values = encoding.number_type.to_f64(bytes).ok_or_else(unknown)?;
        let [scale, offset] = encoding.packing;
        // Data that the record lacks, as after a kill, is shown all the same.
        let has_fill = bytes.chunks(fill.len()).any(|element| element == fill);
        let written = if has_fill { self.record.written(sample)? } else { None };
        for (at, (value, element)) in values.iter_mut().zip(bytes.chunks(fill.len())).enumerate() {
            let is_unwritten = written.as_ref().is_some_and(|own| !own[at]) && element == fill;
            let is_missing = is_unwritten || encoding.is_missing(element, *value);
            *value = if is_missing { f64::NAN } else { *value * scale + offset };
        }
        Ok(values)
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
