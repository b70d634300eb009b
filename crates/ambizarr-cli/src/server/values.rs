//! Elements for the viewer. A query is `START:END` or `START:END:STEP` for each axis.

use ambizarr::{Array, DataType, Region, Result, Selection, ensure, error};

const MAX_VALUES: u64 = 1 << 20;
/// A step skips elements, but their chunks are decoded all the same.
const MAX_SPANNED: u64 = 1 << 30;

/// The box that a query spans, and its step on each axis.
pub fn parse(query: &str) -> Result<(Region, Vec<u64>)> {
    let axis = |text: &str| match text
        .split(':')
        .map(|own| own.parse().ok())
        .collect::<Option<Vec<i64>>>()?[..]
    {
        [start, end] => Some((start..end, 1)),
        [start, end, step] if step > 0 => Some((start..end, step as u64)),
        _ => None,
    };
    let axes: Option<(Vec<_>, _)> = query.split(',').map(axis).collect();
    let (ranges, steps) =
        axes.ok_or_else(|| error!(InvalidInput, "the query must be START:END for each axis"))?;
    Ok((Region::new(ranges)?, steps))
}

fn read(array: &Array, query: &str) -> Result<Vec<u8>> {
    let (region, steps) = parse(query)?;
    let selection = steps
        .into_iter()
        .enumerate()
        .try_fold(Selection::from(&region), |own, (axis, step)| own.step(axis, step))?;
    let count = selection.shape().into_iter().fold(1, u64::saturating_mul);
    ensure!(
        count <= MAX_VALUES && region.size() <= MAX_SPANNED,
        InvalidInput,
        "{region} is over the limit of {MAX_VALUES} values"
    );
    ensure!(array.dtype().to_f64(&[]).is_some(), InvalidInput, "{} cannot be shown", array.dtype());
    array.read_bytes(selection)
}

/// As little-endian `f64`.
pub fn numbers(array: &Array, query: &str) -> Result<Vec<u8>> {
    let numbers = array.dtype().to_f64(&read(array, query)?).unwrap_or_default();
    Ok(numbers.into_iter().flat_map(f64::to_le_bytes).collect())
}

/// As text, one on each line, with every digit that an `f64` would lose.
pub fn exact(array: &Array, query: &str) -> Result<String> {
    let bytes = read(array, query)?;
    let words = bytes.as_chunks().0.iter().copied();
    let lines: Vec<_> = match array.dtype() {
        DataType::UInt64 => words.map(|word| u64::from_le_bytes(word).to_string()).collect(),
        DataType::Int64 => words.map(|word| i64::from_le_bytes(word).to_string()).collect(),
        other => other.to_f64(&bytes).unwrap_or_default().iter().map(f64::to_string).collect(),
    };
    Ok(lines.join("\n"))
}
