//! Keeping `statsV1` true through crashes and concurrent imports.
//!
//! Whoever is about to change the samples leaves a token in the attributes. If it found none, and
//! its own is still there at the end, it was alone, and adds what it counted. Otherwise the last to
//! leave a token counts everything afresh.

use ambizarr::internal::{json, random, record};
use ambizarr::{Array, Region, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Dataset;
use crate::names::{AMPLITUDE, FILE_HEADER, FILE_RECORD, MASK};

const TOKEN: &str = "ambizarr:counting";
const BLOCK_BYTES: u64 = 32 << 20;

/// As in mdio-python, `count` leaves zeros out. Unlike there, the extremes are true.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Statistics {
    count: u64,
    sum: f64,
    sum_squares: f64,
    min: f64,
    max: f64,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { count: 0, sum: 0.0, sum_squares: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Statistics {
    /// Counts the finite ones.
    pub fn add<T: Copy + Into<f64>>(&mut self, samples: &[T]) {
        // Separate lanes, so that the compiler may add them side by side.
        let mut lanes = [Self::default(); 4];
        let (blocks, rest) = samples.as_chunks::<4>();
        for block in blocks {
            lanes.iter_mut().zip(block).for_each(|(lane, &sample)| lane.add_one(sample.into()));
        }
        rest.iter().for_each(|&sample| self.add_one(sample.into()));
        lanes.iter().for_each(|lane| self.merge(lane));
    }

    #[inline(always)]
    fn add_one(&mut self, sample: f64) {
        if sample.is_finite() {
            self.count += u64::from(sample != 0.0);
            self.sum += sample;
            self.sum_squares += sample * sample;
            self.min = if sample < self.min { sample } else { self.min };
            self.max = if sample > self.max { sample } else { self.max };
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.sum_squares += other.sum_squares;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    fn to_json(self) -> Value {
        let known = if self.min <= self.max { self } else { Self { min: 0.0, max: 0.0, ..self } };
        let mut value = json!(Self {
            sum: known.sum.clamp(f64::MIN, f64::MAX),
            sum_squares: known.sum_squares.min(f64::MAX),
            ..known
        });
        value["histogram"] = json!({"counts": [], "binCenters": []});
        value
    }
}

pub(crate) struct Token {
    value: Value,
    /// The statistics before, if they could be trusted.
    base: Option<Statistics>,
}

impl Dataset {
    /// Whether it came from our own import.
    pub(crate) fn is_ours(&self) -> bool {
        self.variable(FILE_HEADER).is_ok_and(|array| array.attributes().contains_key(FILE_RECORD))
    }

    /// Counts the amplitude's `statsV1` afresh from its samples, if it has any.
    pub fn recount(&self) -> Result<()> {
        let stated = |array: &&Array| array.attributes().contains_key("statsV1");
        self.variable(AMPLITUDE)
            .ok()
            .filter(stated)
            .map_or(Ok(()), |array| recount(&mut array.clone()))?;
        self.share_statistics()
    }

    /// The variable whose statistics we keep, if there is one.
    pub(crate) fn counted_variable(&self) -> Option<&Array> {
        self.variable(AMPLITUDE).ok().filter(|array| self.is_ours() || is_pending(array))
    }
}

/// Stored statistics, whether they are an object or, as mdio-python's imports have them, its text.
pub(crate) fn parsed(stored: &Value) -> Result<Value> {
    stored.as_str().map_or_else(|| Ok(stored.clone()), |text| json::parse(text.as_bytes()))
}

/// New statistics, as text if the `old` ones were.
pub(crate) fn spelled_like(old: &Value, new: Value) -> Value {
    if old.is_string() { new.to_string().into() } else { new }
}

pub(crate) fn is_pending(array: &Array) -> bool {
    array.attributes().contains_key(TOKEN)
}

/// Whether the statistics are true, and if not, what is known of the reason.
#[derive(PartialEq)]
pub(crate) enum Counting {
    Done,
    /// The work that changed the samples had a record of its own.
    Due,
    /// Release 0.1.0 was interrupted, in a trim or in an import that added to the dataset.
    Unexplained,
    /// Release 0.1.0 was interrupted in the first import.
    NeverDone,
}

pub(crate) fn counting(array: &Array) -> Result<Counting> {
    let attributes = array.attributes();
    let Some(token) = attributes.get(TOKEN) else { return Ok(Counting::Done) };
    record::check_version(TOKEN, token).map_err(|error| error.at(array.store()))?;
    Ok(match (token["recorded"] == true, attributes.contains_key("statsV1")) {
        (true, _) => Counting::Due,
        (false, true) => Counting::Unexplained,
        (false, false) => Counting::NeverDone,
    })
}

/// Says that the samples are about to change.
pub(crate) fn begin(array: &mut Array) -> Result<Token> {
    let value = record::print(json!({"id": format!("{:016x}", random()), "recorded": true}));
    let mut token = Token { value, base: None };
    array.update_attributes(|attributes| {
        let pending = attributes.insert(TOKEN.to_owned(), token.value.clone());
        pending.iter().try_for_each(|other| record::check_version(TOKEN, other))?;
        let stored = attributes.get("statsV1");
        // mdio-python's are text, and their extremes start at 0, so one that is 0 may not be true.
        let is_true = |own: &Statistics| {
            stored.is_some_and(Value::is_object) || own.min != 0.0 && own.max != 0.0
        };
        let stored = stored
            .and_then(|stored| Statistics::deserialize(parsed(stored).ok()?).ok())
            .filter(is_true);
        token.base = stored.filter(|_| pending.is_none());
        Ok(())
    })?;
    Ok(token)
}

impl Token {
    /// For an array that this process has just created.
    pub fn for_empty(self) -> Self {
        Self { base: Some(Statistics::default()), ..self }
    }

    /// Says that samples with these statistics have been added.
    pub fn finish(self, array: &mut Array, added: &Statistics) -> Result<()> {
        if let Some(mut total) = self.base {
            total.merge(added);
            if self.store(array, total)? {
                return Ok(());
            }
        }
        recount(array)
    }

    fn store(&self, array: &mut Array, statistics: Statistics) -> Result<bool> {
        let mut is_ours = false;
        array.update_attributes(|attributes| {
            is_ours = attributes.get(TOKEN).is_some_and(|token| *token == self.value);
            if is_ours {
                attributes.shift_remove(TOKEN);
                let new = spelled_like(
                    attributes.get("statsV1").unwrap_or(&"".into()),
                    statistics.to_json(),
                );
                attributes.insert("statsV1".to_owned(), new);
            }
            Ok(())
        })?;
        Ok(is_ours)
    }
}

/// Counts afresh if a token is there.
pub(crate) fn settle(array: &mut Array) -> Result<()> {
    array.refresh()?;
    if is_pending(array) { recount(array) } else { Ok(()) }
}

pub(crate) fn recount(array: &mut Array) -> Result<()> {
    let token = begin(array)?;
    array.refresh()?;
    let mut total = Statistics::default();
    // Under ZFP a dead trace is not fill, so only the mask tells.
    let beside = array.store().parent().filter(|_| array.tolerance() > 0.0);
    let mask = beside.and_then(|(group, _)| Array::open(&group.child(MASK).ok()?).ok());
    for block in array.blocks(array.bounds(), BLOCK_BYTES, false) {
        let (bytes, item) = (array.read_bytes(&block)?, array.fill_value().len());
        let cells =
            |mask: &Array| mask.read_bytes(Region::new(block.ranges().take(mask.bounds().rank()))?);
        let is_live = mask.as_ref().map_or(Ok(vec![1]), cells)?;
        let live = bytes
            .chunks((bytes.len() / is_live.len()).max(1))
            .zip(is_live)
            .filter(|&(_, is_live)| is_live != 0);
        for piece in live.flat_map(|(trace, _)| trace.chunks(1 << 16)) {
            let samples = array.dtype().to_f64(piece).unwrap_or_default().into_iter();
            let data = samples
                .zip(piece.chunks_exact(item))
                .filter(|&(_, stored)| stored != array.fill_value());
            total.add(&Vec::from_iter(data.map(|(sample, _)| sample)));
        }
    }
    token.store(array, total).map(drop)
}
