//! Small valid files.

use std::ops::Range;

/// A `.npy` of bytes, all `value`.
pub fn npy(height: usize, width: usize, value: u8) -> Vec<u8> {
    let header =
        format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({height}, {width}), }}\n");
    [
        b"\x93NUMPY\x01\0",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        &vec![value; height * width],
    ]
    .concat()
}

/// Three crosslines of each inline, with four int16 samples of `100 * inline + crossline`.
pub fn segy(inlines: Range<i32>) -> Vec<u8> {
    let mut file = vec![0; 3600];
    for (at, value) in [(3216, 4000u16), (3220, 4), (3224, 3), (3500, 0x0200)] {
        file[at..at + 2].copy_from_slice(&value.to_be_bytes());
    }
    for (inline, crossline) in
        inlines.flat_map(|inline| (1..4).map(move |crossline| (inline, crossline)))
    {
        file.extend(
            [&[0; 188][..], &inline.to_be_bytes(), &i32::to_be_bytes(crossline), &[0; 44]].concat(),
        );
        file.extend(((100 * inline + crossline) as i16).to_be_bytes().repeat(4));
    }
    file
}
