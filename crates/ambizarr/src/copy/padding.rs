//! What a copy holds in front of its source's first element.

use serde_json::json;

use super::Window;
use super::transfer::Transfer;
use crate::array::Array;
use crate::dtype::{DataType, parse_fill};
use crate::geometry::Region;
use crate::support::member::Member;
use crate::support::notify;
use crate::{Remedy, Result, error};

const BLOCK_BYTES: u64 = 64 << 20;

pub(super) enum Padding {
    Fill,
    /// One element, which readers take for missing.
    Missing(Vec<u8>),
    /// The values of a dimension's coordinate array.
    Continued(Vec<u8>),
}

pub(super) fn plan(path: &str, array: &Array, window: &Window) -> Result<Padding> {
    if window.span == window.kept {
        return Ok(Padding::Fill);
    }
    let name = path.rsplit('/').next().unwrap_or(path);
    if matches!(array.dimension_names(), [Some(only)] if only == name) {
        let count = window.span.size() - window.kept.size();
        let values = array.dtype().size().map(|_| array.read_bytes(&window.kept)).transpose()?;
        let values = values.and_then(|values| continued(array.dtype(), &values, count));
        return values.map(Padding::Continued).ok_or_else(|| {
            error!(
                InvalidInput,
                "{}: its values are not evenly spaced, or cannot go {count} steps further back",
                array.store()
            )
            .suggest("leave out {}", [Remedy::switch("pad")])
        });
    }
    let fill =
        array.dtype().to_f64(array.fill_value()).filter(|_| *array.dtype() != DataType::Bool);
    Ok(match (array.metadata.missing_value(), fill.as_deref()) {
        (Some(missing), _) if missing != array.fill_value() => Padding::Missing(missing),
        (None, Some([fill])) if !fill.is_nan() && !window.is_an_image => {
            let store = array.store();
            let text = format!("{store}: names no missing value, so its padding reads as {fill}");
            notify::notice(text);
            Padding::Fill
        }
        _ => Padding::Fill,
    })
}

impl Padding {
    pub fn write(&self, transfer: &Transfer) -> Result<()> {
        let (copy, window) = (transfer.to, transfer.window);
        let parts = window.span.minus(&window.kept).into_iter().map(|part| transfer.forth(&part));
        let write = |part: Region| match self {
            Self::Fill => Ok(()),
            Self::Continued(values) => copy.write_bytes(part, values),
            Self::Missing(element) => {
                copy.blocks(&part, BLOCK_BYTES, false).try_for_each(|block| {
                    copy.write_bytes(&block, &element.repeat(block.size() as usize))
                })
            }
        };
        parts.into_iter().try_for_each(write)
    }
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
