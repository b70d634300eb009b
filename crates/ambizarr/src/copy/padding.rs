//! What a copy holds in front of its source's first element: where it is padded, and where the
//! source has been trimmed since the first copy.

use std::collections::BTreeMap;

use serde_json::json;

use super::coordinates::{MAX_VALUES, is_a_coordinate};
use super::record::Copied;
use super::transfer::Transfer;
use super::{Coordinates, Destination, Window, cannot_update, parent_of};
use crate::array::Array;
use crate::dtype::{DataType, parse_fill};
use crate::geometry::Region;
use crate::group::{Nodes, arrays};
use crate::store::join;
use crate::support::member::Member;
use crate::{Error, Remedy, Result, error};

const BLOCK_BYTES: u64 = 64 << 20;

/// How readers tell an array's missing elements.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// By their value alone.
    Variable,
    /// It is a variable that holds the edges of this coordinate's cells, in that one's calendar.
    Bounds(&'a Array),
    Other,
}

/// The coordinates whose cells have edges, by the path of the array that holds those.
pub(super) fn bounded(nodes: &Nodes) -> BTreeMap<String, &Array> {
    let named = arrays(nodes).filter_map(|(path, array)| {
        let attributes = array.attributes();
        let name = attributes.get("bounds").or(attributes.get("climatology"))?.as_str()?;
        Some((join(parent_of(path), name), array))
    });
    named.collect()
}

pub(super) enum Padding {
    Fill,
    /// One element, which readers take for missing.
    Missing(Vec<u8>),
    /// The elements of a dimension's coordinate array.
    Continued(Vec<Vec<u8>>),
    /// What earlier updates have copied, for a step's bounds and for dates that cannot be missing.
    Earlier,
}

impl Padding {
    /// The `known` values of a coordinate array are kept, and gain those that are made up.
    pub fn plan(
        (path, array): (&str, &Array),
        window: &Window,
        role: Role,
        known: Option<&mut Coordinates>,
        destination: &Destination,
    ) -> Result<Self> {
        if window.span == window.kept || window.span.is_empty() {
            return Ok(Self::Fill);
        }
        let store = array.store();
        let option =
            if destination.options.pad { Remedy::switch("pad") } else { Remedy::option("region") };
        let way_on = |error: Error| match destination.update {
            Some(_) => cannot_update(error),
            None => error.suggest("leave out {}", [option.clone()]),
        };
        if is_a_coordinate(path, array) {
            let count = window.span.size() - window.kept.size();
            return values_in_front(array, window, known)?.map(Self::Continued).ok_or_else(|| {
                way_on(error!(
                    InvalidInput,
                    "{store}: its values are not evenly spaced, or cannot go {count} steps further back"
                ))
            });
        }
        let is_a_variable = !matches!(role, Role::Other);
        let was_copied = was_copied(window, destination.earlier(path));
        if let Role::Bounds(coordinate) = role {
            if was_copied {
                return Ok(Self::Earlier);
            }
            if coordinate.has_another_calendar() {
                return Err(way_on(error!(
                    InvalidInput,
                    "{store}: its calendar has no missing date, for the steps that its copy has in \
                     front of it"
                )));
            }
        }
        match if is_a_variable { array.missing() } else { array.metadata.missing_value() } {
            Some(missing) if missing != array.fill_value() => Ok(Self::Missing(missing)),
            None if array.holds_dates() && was_copied => Ok(Self::Earlier),
            None if is_a_variable => {
                let error = error!(
                    InvalidInput,
                    "{store}: has no missing value, so xarray would read the elements that its copy \
                     has in front of it as data"
                );
                Err(match destination.update {
                    Some(_) => error.suggest(
                        "give it the attribute `_FillValue`, and replace the copy by {} without {}",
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
    if span.size() - kept.size() > MAX_VALUES {
        return Ok(None);
    }
    let mut values: Vec<_> = front.clone().map(|at| known.as_ref()?.get(at)).collect();
    // Dates that came and went between two updates lie between known ones, whatever their step.
    if let Some(seen) = values.iter().rposition(Option::is_some).filter(|_| array.holds_dates())
        && let Some(last) = values[seen].clone()
        && let Some(next) = known.as_ref().and_then(|known| known.get(front.end))
        && let Some(made_up) = between(array.dtype(), &[last, next].concat(), values.len() - seen)
    {
        values.truncate(seen + 1);
        values.extend(made_up.into_iter().map(Some));
    }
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

fn is_a_float(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Float16 | DataType::Float32 | DataType::Float64)
}

/// Doubles would round dates that count nanoseconds.
fn integers(data_type: &DataType, values: &[u8]) -> Option<Vec<i128>> {
    Some(match data_type {
        DataType::Int64 | DataType::DateTime { .. } | DataType::TimeDelta { .. } => {
            values.as_chunks().0.iter().map(|own| i64::from_le_bytes(*own).into()).collect()
        }
        _ => data_type.to_f64(values)?.into_iter().map(|value| value as i128).collect(),
    })
}

/// The elements that cut the way between two `ends` into so many even `steps`.
fn between(data_type: &DataType, ends: &[u8], steps: usize) -> Option<Vec<Vec<u8>>> {
    let element = |value| parse_fill(data_type, &Member::new("", &value)).ok();
    if is_a_float(data_type) {
        let [from, to] = data_type.to_f64(ends)?[..] else { return None };
        let value = |at: usize| from + (to - from) * at as f64 / steps as f64;
        return (1..steps).map(|at| element(json!(value(at)))).collect();
    }
    let [from, to] = integers(data_type, ends)?[..] else { return None };
    let steps = Some(steps as i128).filter(|steps| *steps <= (to - from).abs())?;
    (1..steps)
        .map(|at| element(json!(i64::try_from(from + (to - from) * at / steps).ok()?)))
        .collect()
}

/// The `count` elements that would come before evenly spaced `values`.
fn continued(data_type: &DataType, values: &[u8], count: u64) -> Option<Vec<u8>> {
    let element = |value| parse_fill(data_type, &Member::new("", &value)).ok();
    let steps = (1..=count).rev();
    if is_a_float(data_type) {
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
    let values = integers(data_type, values)?;
    let step = values.get(1)? - values[0];
    (step != 0 && values.windows(2).all(|pair| pair[1] - pair[0] == step)).then_some(())?;
    let earlier = |back| element(json!(i64::try_from(values[0] - i128::from(back) * step).ok()?));
    Some(steps.map(earlier).collect::<Option<Vec<_>>>()?.concat())
}
