//! Blosc's shuffles, for elements of 1, 2, 4 or 8 bytes. The C library is built without AVX2.

use multiversion::multiversion;

/// Puts every element's first byte first, then every second byte, and so on.
pub(super) fn bytes(elements: &[u8], item: usize, planes: &mut [u8]) {
    match item {
        2 => shuffle::<2>(elements, planes),
        4 => shuffle::<4>(elements, planes),
        8 => shuffle::<8>(elements, planes),
        _ => planes.copy_from_slice(elements),
    }
}

/// Puts the bytes of each element of `item` bytes together again.
pub fn undo_bytes(planes: &[u8], item: usize, elements: &mut [u8]) {
    match item {
        2 => unshuffle::<2>(planes, elements),
        4 => unshuffle::<4>(planes, elements),
        8 => unshuffle::<8>(planes, elements),
        _ => elements.copy_from_slice(planes),
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn shuffle<const N: usize>(elements: &[u8], planes: &mut [u8]) {
    let elements = elements.as_chunks::<N>().0;
    for (byte, plane) in planes.chunks_exact_mut(elements.len()).enumerate() {
        // Shifting a word vectorizes, where picking a byte does not.
        let (start, shift) = (byte / 4 * 4, byte % 4 * 8);
        for (slot, element) in plane.iter_mut().zip(elements) {
            let mut word = [0; 4];
            word[..N.min(4)].copy_from_slice(&element[start..][..N.min(4)]);
            *slot = (u32::from_le_bytes(word) >> shift) as u8;
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn unshuffle<const N: usize>(planes: &[u8], elements: &mut [u8]) {
    let elements = elements.as_chunks_mut::<N>().0;
    let count = elements.len();
    let planes: [&[u8]; N] = std::array::from_fn(|byte| &planes[byte * count..][..count]);
    for (at, element) in elements.iter_mut().enumerate() {
        *element = std::array::from_fn(|byte| planes[byte][at]);
    }
}

/// Puts every byte's lowest bit first, then every second bit, and so on.
pub(super) type Bits = fn(&[[u8; 64]], &mut [[u8; 8]]);

/// `None` where the library is as quick.
#[allow(unsafe_code)]
pub(super) fn bits() -> Option<Bits> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return Some(|bytes, planes| unsafe { bits_with_avx2(bytes, planes) });
    }
    None
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn bits_with_avx2(bytes: &[[u8; 64]], planes: &mut [[u8; 8]]) {
    use std::arch::x86_64::{__m256i, _mm256_add_epi8, _mm256_movemask_epi8};
    for (at, line) in bytes.iter().enumerate() {
        let [mut low, mut high]: [__m256i; 2] = bytemuck::cast(*line);
        for bit in (0..8).rev() {
            let tops = [_mm256_movemask_epi8(low), _mm256_movemask_epi8(high)];
            planes[bit * bytes.len() + at] = bytemuck::cast(tops);
            (low, high) = (_mm256_add_epi8(low, low), _mm256_add_epi8(high, high));
        }
    }
}
