//! Bringing samples to the type and the order of colours that an image has.

use ambizarr::DataType::{self, Float16, Float32, Float64, Int32, UInt8, UInt16, UInt32};

/// The narrowest type that holds every value of the others. A volume has one type for all channels.
pub(super) fn common_type(types: &[DataType]) -> DataType {
    let holds_all = |wide: &DataType| {
        types.iter().all(|own| match own {
            UInt8 => true,
            UInt16 => *wide != UInt8,
            Float16 => *wide == Float32,
            _ => own == wide,
        })
    };
    [UInt8, UInt16, UInt32, Int32, Float32].into_iter().find(holds_all).unwrap_or(Float64)
}

/// Little-endian samples as the type that [`common_type`] gave for them.
pub(super) fn widen(bytes: Vec<u8>, from: &DataType, to: &DataType) -> Vec<u8> {
    if from == to {
        return bytes;
    }
    let values = from.to_f64(&bytes).unwrap_or_default().into_iter();
    match to {
        UInt16 => values.flat_map(|value| (value as u16).to_le_bytes()).collect(),
        UInt32 | Int32 => values.flat_map(|value| (value as u32).to_le_bytes()).collect(),
        Float32 => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
        _ => values.flat_map(f64::to_le_bytes).collect(),
    }
}

/// Exchanges the first and the third of each pixel's `samples`, which have `item` bytes each.
pub(super) fn swap_red_and_blue(bytes: &mut [u8], samples: usize, item: usize) {
    for pixel in bytes.chunks_exact_mut(samples * item) {
        let (first, rest) = pixel.split_at_mut(item);
        first.swap_with_slice(&mut rest[item..2 * item]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_type_loses_no_value() {
        assert_eq!(common_type(&[UInt8, UInt8]), UInt8);
        assert_eq!(common_type(&[UInt8, UInt16]), UInt16);
        assert_eq!(common_type(&[Int32, UInt16]), Int32);
        assert_eq!(common_type(&[UInt16, Float16]), Float32);
        assert_eq!(common_type(&[UInt32, Float32]), Float64);
        assert_eq!(widen(vec![7, 200], &UInt8, &UInt16), [7, 0, 200, 0]);
    }
}
