//! Which slices of a scene hold data.
//!
//! A volume's record says so, and so does a seismic dataset's mask. Any other array is read, as far
//! as a budget goes.

use ambizarr::{Array, ErrorKind, Region, Result, ensure};
use ambizarr_ome::Status;
use serde_json::{Value, json};

use super::Scene;
use super::encoding::Encoding;
use super::record::{Record, traces_of};

const BUDGET_BYTES: u64 = 256 << 20;
const BLOCK_BYTES: u64 = 4 << 20;
const LONGEST_AXIS: u64 = 1 << 20;

/// What is known of a slice. Of two findings, the later in this list holds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum State {
    Missing,
    /// It holds only a fill value that reads as data, so it may or may not have been written.
    Blank,
    /// It would cost too much to tell.
    Unknown,
    Stored,
}

impl Scene {
    /// Runs of slices across `axis`, within `region`, as `[start, end, state]`. A volume's states are
    /// the keys of its status, and may overlap. An array's are `stored`, `missing`, `blank` and `unknown`.
    pub fn presence(&self, axis: usize, region: &Region) -> Result<Value> {
        let layer = self.base();
        layer.array.check_can_read(region)?;
        ensure!(axis < region.rank(), InvalidInput, "{region} has no axis {axis}");
        if let Some(volume) = self.volume()?.filter(|_| axis + 3 == region.rank()) {
            return Ok(runs_of(volume.status_within(region, None)?));
        }
        ensure!(
            region.shape()[axis] <= LONGEST_AXIS,
            InvalidInput,
            "that axis is too long to list"
        );
        let states = match &layer.record {
            Record::Traces(mask) if axis < mask.bounds().rank() => {
                read(mask, |element| element == [0], axis, &traces_of(mask, region)?)?
            }
            _ => {
                let encoding = Encoding::of(&layer.array);
                let is_missing = |element: &[u8]| {
                    let numbers = encoding.number_type.to_f64(element);
                    numbers.is_some_and(|own| encoding.is_missing(element, own[0]))
                };
                read(&layer.array, is_missing, axis, region)?
            }
        };
        let mut end = region.lower()[axis];
        let run = |run: &[State]| {
            end += run.len() as i64;
            let name = ["missing", "blank", "unknown", "stored"][run[0] as usize];
            json!([end - run.len() as i64, end, name])
        };
        Ok(states.chunk_by(|a, b| a == b).map(run).collect())
    }
}

fn runs_of(status: Status) -> Value {
    let incomplete = status.incomplete.into_iter().flat_map(|own| own.missing).collect();
    let states = [
        ("stored", status.stored),
        ("missing", status.missing),
        ("unknown", status.unknown),
        ("incomplete", incomplete),
        ("unfinished", status.unfinished),
        ("unmatched", status.unmatched.iter().map(|own| [own.z, own.z + 1]).collect()),
        ("lost", status.lost),
    ];
    let runs = states.into_iter().flat_map(|(name, runs)| {
        runs.into_iter().map(move |[start, end]| json!([start, end, name]))
    });
    runs.collect()
}

/// The state of each slice of `region`.
fn read(
    array: &Array,
    is_missing: impl Fn(&[u8]) -> bool,
    axis: usize,
    region: &Region,
) -> Result<Vec<State>> {
    let fill = array.fill_value();
    let of_fill = match array.masks().is_empty() {
        _ if is_missing(fill) => State::Missing,
        true => State::Blank,
        // Where missing elements have a value of their own, the fill value is data.
        false => State::Stored,
    };
    let judge = |run: &[u8]| {
        let (mut state, mut last) = (State::Missing, &[][..]);
        for element in run.chunks(fill.len()) {
            if element != last && !is_missing(element) {
                if element != fill || of_fill == State::Stored {
                    return State::Stored;
                }
                state = of_fill;
            }
            last = element;
        }
        state
    };
    let parts: Vec<_> = match array.stored_parts() {
        Err(error) if error.kind() == ErrorKind::Unsupported => vec![region.clone()],
        parts => parts?.iter().filter_map(|part| part.intersection(region)).collect(),
    };
    let length = region.shape()[axis];
    let slices = |part: &Region| {
        let index = |at: i64| at.abs_diff(region.lower()[axis]) as usize;
        index(part.lower()[axis])..index(part.upper()[axis])
    };
    let (mut states, mut covered) =
        (vec![State::Missing; length as usize], vec![0; length as usize]);
    let mut budget = BUDGET_BYTES;
    for block in parts.iter().flat_map(|part| array.blocks(part, BLOCK_BYTES, false)) {
        let (states, cost) = (&mut states[slices(&block)], block.size() * fill.len() as u64);
        covered[slices(&block)]
            .iter_mut()
            .for_each(|own| *own += block.size() / states.len() as u64);
        if cost > budget || states.iter().all(|own| *own == State::Stored) {
            states.iter_mut().for_each(|own| own.note(State::Unknown));
            continue;
        }
        budget -= cost;
        let run = block.shape()[axis + 1..].iter().product::<u64>() as usize * fill.len();
        for (bytes, at) in array.read_bytes(&block)?.chunks(run).zip((0..states.len()).cycle()) {
            if states[at] != State::Stored {
                states[at].note(judge(bytes));
            }
        }
    }
    // What no object holds reads as fill.
    let sparse = states.iter_mut().zip(covered).filter(|own| own.1 < region.size() / length);
    sparse.for_each(|(state, _)| state.note(of_fill));
    Ok(states)
}

impl State {
    fn note(&mut self, found: Self) {
        if found > *self {
            *self = found;
        }
    }
}
