//! Measuring a piece of a plane: its percentiles from a sample, and its extremes from all of it.

use ambizarr::DataType;
use bytemuck::{Pod, pod_read_unaligned};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

/// One value in so many, and at least one, is left out at each end.
const OUTLIERS: usize = 1000;
/// The least and the most values that are sampled from a piece.
const SAMPLES: [usize; 2] = [1 << 12, 1 << 16];
/// So many extremes are kept side by side, so that the compiler compares whole vectors.
const LANES: usize = 64;

type Range = [f64; 2];

/// What has been seen of a channel's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Values {
    /// The hull of the percentiles of pieces that have any contrast.
    #[serde(skip_serializing_if = "Option::is_none")]
    bulk: Option<Range>,
    /// The hull of the values of blank pieces, which counts only while there are no others.
    #[serde(skip_serializing_if = "Option::is_none")]
    blank: Option<Range>,
    /// The least and the greatest value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Range>,
}

pub(super) fn hull(one: Option<Range>, other: Option<Range>) -> Option<Range> {
    one.into_iter().chain(other).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// The percentiles of some values, unless they are too few to tell an outlier.
fn percentiles(values: &[f64]) -> Option<Range> {
    let skipped = (values.len() / OUTLIERS).max(1);
    // Few values get among the lowest so far, so this is far quicker than a selection.
    let lowest_kept = |sign: f64| {
        let mut lowest = vec![f64::INFINITY; skipped + 1];
        for value in values.iter().map(|value| sign * value) {
            if value < lowest[skipped] {
                let at = lowest.partition_point(|own| *own <= value);
                lowest[at..].rotate_right(1);
                lowest[at] = value;
            }
        }
        sign * lowest[skipped]
    };
    (values.len() > 2 * skipped).then(|| [1.0, -1.0].map(lowest_kept))
}

/// The number `at` of a sequence that spreads evenly below `count`, in step with no period.
fn scattered(at: u64, count: u64) -> u64 {
    ((u128::from(at.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * u128::from(count)) >> 64) as u64
}

/// All numbers below `count`, or only `wanted` of them.
pub(super) fn sample(count: u64, wanted: u64) -> impl Iterator<Item = u64> {
    let stride = count / wanted.max(1);
    let picks = if stride < 2 { count } else { wanted };
    (0..picks).map(move |at| if stride < 2 { at } else { at * stride + scattered(at, stride) })
}

impl Values {
    /// Measures a piece of one plane.
    pub fn of(data_type: &DataType, bytes: &[u8]) -> Self {
        let (mut values, limits) = survey(data_type, bytes);
        values.retain(|value| value.is_finite());
        let Some([low, high]) = percentiles(&values) else {
            return Self { limits, ..Self::default() };
        };
        if low < high {
            return Self { bulk: Some([low, high]), blank: None, limits };
        }
        // Sparse spots are fewer than the outliers, and are all that there is to see.
        values.retain(|value| *value != low);
        match percentiles(&values) {
            Some(spots) => Self { bulk: hull(Some(spots), Some([low; 2])), blank: None, limits },
            None => Self { bulk: None, blank: Some([low; 2]), limits },
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.bulk = hull(self.bulk, other.bulk);
        self.blank = hull(self.blank, other.blank).filter(|_| self.bulk.is_none());
        self.limits = hull(self.limits, other.limits);
    }

    /// The range to show, once there is any to go by.
    pub fn window(&self) -> Option<Range> {
        self.bulk.or(self.blank.and(hull(self.blank, Some([0.0, 1.0]))))
    }
}

/// A sample of some elements, and the least and the greatest of all but NaN and infinities.
fn survey(data_type: &DataType, bytes: &[u8]) -> (Vec<f64>, Option<Range>) {
    macro_rules! of {
        ($number:ty) => {{
            let elements = bytes.as_chunks::<{ size_of::<$number>() }>().0;
            let wanted = (elements.len() / 64).clamp(SAMPLES[0], SAMPLES[1]);
            let picks = sample(elements.len() as u64, wanted as u64);
            let limits = extremes_within(bytes, [<$number>::MIN, <$number>::MAX]);
            let values = picks.map(|at| <$number>::from_le_bytes(elements[at as usize]) as f64);
            (values.collect(), limits.map(|both| both.map(|end| end as f64)))
        }};
    }
    match data_type {
        DataType::UInt8 => of!(u8),
        DataType::UInt16 => of!(u16),
        DataType::UInt32 => of!(u32),
        DataType::UInt64 => of!(u64),
        DataType::Int8 => of!(i8),
        DataType::Int16 => of!(i16),
        DataType::Int32 => of!(i32),
        DataType::Int64 => of!(i64),
        DataType::Float32 => of!(f32),
        DataType::Float64 => of!(f64),
        _ => (Vec::new(), None),
    }
}

/// The least and the greatest of the elements that lie within `limits`.
#[multiversion(targets("x86_64+avx2"))]
fn extremes_within<T: Pod + PartialOrd>(bytes: &[u8], limits: [T; 2]) -> Option<[T; 2]> {
    let [min, max] = limits;
    let (mut lows, mut highs) = ([max; LANES], [min; LANES]);
    let mut blocks = bytes.chunks_exact(LANES * size_of::<T>());
    for block in &mut blocks {
        widen(&mut lows, &mut highs, block, limits);
    }
    widen(&mut lows, &mut highs, blocks.remainder(), limits);
    let low = lows.into_iter().fold(max, |a, b| if b < a { b } else { a });
    let high = highs.into_iter().fold(min, |a, b| if b > a { b } else { a });
    (low <= high).then_some([low, high])
}

#[inline(always)]
fn widen<T: Pod + PartialOrd>(
    lows: &mut [T; LANES],
    highs: &mut [T; LANES],
    block: &[u8],
    [min, max]: [T; 2],
) {
    let values = block.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
    for ((low, high), value) in lows.iter_mut().zip(highs).zip(values) {
        *low = if (value < *low) & (value >= min) { value } else { *low };
        *high = if (value > *high) & (value <= max) { value } else { *high };
    }
}
