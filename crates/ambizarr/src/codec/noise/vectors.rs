//! Coding 64 bytes at a time with AVX-512. The bits are those of [`Code::append_from_end`].

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::code::Code;

/// What 64 bytes can add to the output, with the overhang of the last store.
const GROUP_ROOM: usize = 2 * 64;

/// Codes whole groups from the end of `bytes`, if this processor and this code allow it. Gives the
/// bytes that are left, and the number of bits written.
pub(super) fn encode_from_end<'a>(
    bytes: &'a [u8],
    code: &Code,
    into: &mut [u8],
) -> (&'a [u8], usize) {
    // With codes of two bits or more, four fill a byte, so no three words meet in one.
    if is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("popcnt")
        && !code.lengths.contains(&1)
    {
        // SAFETY: the processor has the features.
        return unsafe { encode(bytes, code, into) };
    }
    (bytes, 0)
}

#[target_feature(enable = "avx512vbmi,avx512vbmi2,popcnt")]
fn encode<'a>(mut bytes: &'a [u8], code: &Code, into: &mut [u8]) -> (&'a [u8], usize) {
    // An entry has a code's bits, and in its top four their number.
    let entry = |value: usize| code.bits[value] | u16::from(code.lengths[value]) << 12;
    let table = |shift: u32| -> [__m512i; 4] {
        let bytes: [u8; 256] = std::array::from_fn(|value| (entry(value) >> shift) as u8);
        std::array::from_fn(|quarter| load(&bytes.as_chunks().0[quarter]))
    };
    let (lows, highs) = (table(0), table(8));
    // The last byte comes first, once unpacking has taken eight bytes from each sixteen.
    let order =
        load(&std::array::from_fn(|at| 63 - (at / 8 % 2 * 32 + at / 16 * 8 + at % 8) as u8));
    let (zero, seven, eight) = (_mm512_setzero_si512(), _mm512_set1_epi64(7), _mm512_set1_epi64(8));
    let places = load(&std::array::from_fn(|at| at as u8 % 8));
    let lowest_bytes = load(&std::array::from_fn(|at| at as u8 & 8));
    // The whole bytes so far, the number of bits beyond them, and the top byte of each last word.
    let (mut done, mut spare, mut tops) = (0, zero, zero);
    while let Some((rest, group)) = bytes.split_last_chunk()
        && done + GROUP_ROOM <= into.len()
    {
        let group = _mm512_permutexvar_epi8(order, load(group));
        let (low, high) = (look_up(&lows, group), look_up(&highs, group));
        for entries in [_mm512_unpacklo_epi8(low, high), _mm512_unpackhi_epi8(low, high)] {
            let (words, lengths) = join_fours(entries);
            let ends = _mm512_add_epi64(spare, running_sums(lengths));
            spare = _mm512_and_si512(_mm512_permutexvar_epi64(seven, ends), seven);
            // Each word starts with the bits that the one before it has left of a byte.
            let own_tops = _mm512_srlv_epi64(words, _mm512_sub_epi64(lengths, eight));
            let before = _mm512_alignr_epi64::<7>(own_tops, std::mem::replace(&mut tops, own_tops));
            let left = _mm512_and_si512(_mm512_sub_epi64(ends, lengths), seven);
            let carried = _mm512_srlv_epi64(before, _mm512_sub_epi64(eight, left));
            let words = _mm512_or_si512(carried, _mm512_sllv_epi64(words, left));
            // Then the whole bytes of all words are packed together.
            let counts = _mm512_srli_epi64::<3>(_mm512_add_epi64(left, lengths));
            let whole = _mm512_cmplt_epu8_mask(places, _mm512_shuffle_epi8(counts, lowest_bytes));
            into[done..][..64].copy_from_slice(&store(_mm512_maskz_compress_epi8(whole, words)));
            done += whole.count_ones() as usize;
        }
        bytes = rest;
    }
    let (top, spare) = (store(tops)[56], store(spare)[0]);
    if spare > 0 {
        into[done] = top >> (8 - spare);
    }
    (bytes, 8 * done + usize::from(spare))
}

#[inline(always)]
fn load(bytes: &[u8; 64]) -> __m512i {
    // SAFETY: both have one size, and any bits are valid in either.
    unsafe { std::mem::transmute(*bytes) }
}

#[inline(always)]
fn store(vector: __m512i) -> [u8; 64] {
    // SAFETY: as for `load`.
    unsafe { std::mem::transmute(vector) }
}

#[target_feature(enable = "avx512vbmi,avx512bw")]
#[inline]
fn look_up([a, b, c, d]: &[__m512i; 4], values: __m512i) -> __m512i {
    let (lower, upper) =
        (_mm512_permutex2var_epi8(*a, values, *b), _mm512_permutex2var_epi8(*c, values, *d));
    _mm512_mask_blend_epi8(_mm512_movepi8_mask(values), lower, upper)
}

/// Makes one word of each four entries, with the first in its lowest bits. Gives their lengths too.
#[target_feature(enable = "avx512bw")]
#[inline]
fn join_fours(entries: __m512i) -> (__m512i, __m512i) {
    let bits = _mm512_and_si512(entries, _mm512_set1_epi16(0xfff));
    let lengths = _mm512_srli_epi16::<12>(entries);

    let first = |both| _mm512_and_si512(both, _mm512_set1_epi32(0xffff));
    let second = _mm512_sllv_epi32(_mm512_srli_epi32::<16>(bits), first(lengths));
    let bits = _mm512_or_si512(first(bits), second);
    let lengths = _mm512_add_epi32(first(lengths), _mm512_srli_epi32::<16>(lengths));

    let first = |both| _mm512_and_si512(both, _mm512_set1_epi64(0xffff_ffff));
    let second = _mm512_sllv_epi64(_mm512_srli_epi64::<32>(bits), first(lengths));
    let lengths = _mm512_add_epi64(first(lengths), _mm512_srli_epi64::<32>(lengths));
    (_mm512_or_si512(first(bits), second), lengths)
}

/// Each lane, with all those before it added.
#[target_feature(enable = "avx512f")]
#[inline]
fn running_sums(lanes: __m512i) -> __m512i {
    let zero = _mm512_setzero_si512();
    let sums = _mm512_add_epi64(lanes, _mm512_alignr_epi64::<7>(lanes, zero));
    let sums = _mm512_add_epi64(sums, _mm512_alignr_epi64::<6>(sums, zero));
    _mm512_add_epi64(sums, _mm512_alignr_epi64::<4>(sums, zero))
}
