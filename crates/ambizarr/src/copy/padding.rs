//! What a copy holds in front of its source's first element: where it is padded, and where the
//! source has been trimmed since the first copy.

use serde_json::json;

use super::coordinates::is_a_coordinate;
use super::record::Copied;
use super::transfer::Transfer;
use super::{Coordinates, Destination, Window, cannot_update};
use crate::array::Array;
use crate::dtype::{DataType, parse_fill};
use crate::geometry::Region;
use crate::support::member::Member;
use crate::{Error, Remedy, Result, error};

const BLOCK_BYTES: u64 = 64 << 20;

pub(super) enum Padding {
    Fill,
    /// One element, which readers take for missing.
    Missing(Vec<u8>),
    /// The elements of a dimension's coordinate array.
    Continued(Vec<Vec<u8>>),
    /// What earlier updates have copied, for dates that cannot be missing, such as a step's bounds.
    Earlier,
}

impl Padding {
    /// `is_a_variable` says that readers tell missing elements by value alone. The `known` values of
    /// a coordinate array are kept, and gain those that are made up.
    pub fn plan(
        (path, array): (&str, &Array),
        window: &Window,
        is_a_variable: bool,
        known: Option<&mut Coordinates>,
        destination: &Destination,
    ) -> Result<Self> {
        if window.span == window.kept || window.span.is_empty() {
            return Ok(Self::Fill);
        }
        let store = array.store();
        let option =
            if destination.options.pad { Remedy::switch("pad") } else { Remedy::option("region") };
        if is_a_coordinate(path, array) {
            let count = window.span.size() - window.kept.size();
            let way_on = |error: Error| match destination.update {
                Some(_) => cannot_update(error),
                None => error.suggest("leave out {}", [option]),
            };
            return values_in_front(array, window, known)?.map(Self::Continued).ok_or_else(|| {
                way_on(error!(
                    InvalidInput,
                    "{store}: its values are not evenly spaced, or cannot go {count} steps further back"
                ))
            });
        }
        match if is_a_variable { array.missing() } else { array.metadata.missing_value() } {
            Some(missing) if missing != array.fill_value() => Ok(Self::Missing(missing)),
            None if array.holds_dates() && was_copied(window, destination.earlier(path)) => {
                Ok(Self::Earlier)
            }
            None if is_a_variable => {
                let error = error!(
                    InvalidInput,
                    "{store}: has no missing value, so xarray would read the elements that its copy \
                     has in front of it as data"
                );
                Err(match destination.update {
                    Some(_) => error.suggest(
                        "give it the attribute `_FillValue`, or replace the copy by {} without {}",
                        ["overwrite", "update"].map(Remedy::switch),
                    ),
                    None => error
                        .suggest("give it the attribute `_FillValue`, or leave out {}", [option]),
                })
            }
            _ => Ok(Self::Fill),
        }
    }

    /// The element that is stored, if any. It is empty if each is another.
    pub fn element(&self) -> Option<Vec<u8>> {
        match self {
            Self::Fill => None,
            Self::Missing(element) => Some(element.clone()),
            Self::Continued(_) | Self::Earlier => Some(Vec::new()),
        }
    }

    /// Stores a `part` of it, in the source's coordinates.
    pub fn write(&self, transfer: &Transfer, part: &Region) -> Result<()> {
        let (copy, place) = (transfer.to, transfer.forth(part));
        match self {
            Self::Fill | Self::Earlier => Ok(()),
            Self::Missing(element) => {
                copy.blocks(&place, BLOCK_BYTES, true).try_for_each(|block| {
                    copy.write_bytes(&block, &element.repeat(block.size() as usize))
                })
            }
            Self::Continued(values) => {
                let first = part.lower()[0].abs_diff(transfer.window.span.lower()[0]) as usize;
                let values = &values[first..][..part.size() as usize];
                match copy.dtype().is_variable() {
                    true => copy.write_strings(place, values),
                    false => copy.write_bytes(place, &values.concat()),
                }
            }
        }
    }
}

/// Whether an `earlier` copy holds the source's own elements in all of a window's padding.
fn was_copied(Window { kept, span, .. }: &Window, earlier: Option<&Copied>) -> bool {
    let is_whole =
        |own: &&Copied| own.span == own.kept || own.padding == Padding::Earlier.element();
    earlier
        .filter(is_whole)
        .is_some_and(|own| span.minus(kept).iter().all(|part| own.span.contains(part)))
}

/// A coordinate array's values in front of those that are kept, if they are `known` or evident.
fn values_in_front(
    array: &Array,
    Window { kept, span, .. }: &Window,
    known: Option<&mut Coordinates>,
) -> Result<Option<Vec<Vec<u8>>>> {
    let front = span.lower()[0]..kept.lower()[0];
    let mut values: Vec<_> = front.clone().map(|at| known.as_ref()?.get(at)).collect();
    let size = array.dtype().size().filter(|_| values.contains(&None) && !kept.is_empty());
    if let Some(size) = size
        && let Some(made_up) =
            continued(array.dtype(), &array.read_bytes(kept)?, values.len() as u64)
    {
        for (value, made_up) in values.iter_mut().zip(made_up.chunks(size)) {
            value.get_or_insert_with(|| made_up.to_vec());
        }
    }
    let values: Option<Vec<_>> = values.into_iter().collect();
    if let Some((known, values)) = known.zip(values.as_ref()) {
        front.zip(values).for_each(|(at, value)| known.insert(at, value));
    }
    Ok(values)
}

/// The `count` elements that would come before evenly spaced `values`.
fn continued(data_type: &DataType, values: &[u8], count: u64) -> Option<Vec<u8>> {
    let element = |value| parse_fill(data_type, &Member::new("", &value)).ok();
    let steps = (1..=count).rev();
    if matches!(data_type, DataType::Float16 | DataType::Float32 | DataType::Float64) {
        let values = data_type.to_f64(values)?;
        let (first, last) = (values[0], *values[1..].last()?);
        let step = (last - first) / (values.len() - 1) as f64;
        let is_in_place = |(at, value): (usize, &f64)| {
            (first + at as f64 * step - value).abs() < step.abs() * 0.01
        };
        values.iter().enumerate().all(is_in_place).then_some(())?;
        let earlier = steps.map(|back| element(json!(first - back as f64 * step)));
        return Some(earlier.collect::<Option<Vec<_>>>()?.concat());
    }
    // Doubles would round dates that count nanoseconds.
    let values: Vec<i128> = match data_type {
        DataType::Int64 | DataType::DateTime { .. } | DataType::TimeDelta { .. } => {
            values.as_chunks().0.iter().map(|own| i64::from_le_bytes(*own).into()).collect()
        }
        _ => data_type.to_f64(values)?.into_iter().map(|value| value as i128).collect(),
    };
    let step = values.get(1)? - values[0];
    (step != 0 && values.windows(2).all(|pair| pair[1] - pair[0] == step)).then_some(())?;
    let earlier = |back| element(json!(i64::try_from(values[0] - i128::from(back) * step).ok()?));
    Some(steps.map(earlier).collect::<Option<Vec<_>>>()?.concat())
}
