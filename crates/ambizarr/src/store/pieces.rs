//! Writing an object's pieces to a new file.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};

use super::backend::Piece;

/// How much of a file that is to be synced is written before the disk is told to start on it.
const STRETCH_BYTES: u64 = 2 << 20;

/// New bytes go out in few system calls, and those of `old` are copied inside the kernel.
pub(super) fn write(
    mut file: &File,
    pieces: &[Piece],
    old: Option<&File>,
    will_sync: bool,
) -> io::Result<()> {
    reserve(file, pieces.iter().map(Piece::size).sum());
    let stretch = if will_sync { STRETCH_BYTES } else { u64::MAX };
    let (mut gathered, mut waiting) = (Vec::new(), 0);
    for piece in pieces {
        let mut done = 0;
        while done < piece.size() {
            let count = (piece.size() - done).min(stretch - waiting);
            match piece {
                Piece::New(bytes) => {
                    gathered.push(IoSlice::new(&bytes[done as usize..][..count as usize]));
                }
                Piece::Old(range) => {
                    write_gathered(file, &mut gathered)?;
                    let mut source = old.expect("old bytes come from an old object");
                    source.seek(SeekFrom::Start(range.start + done))?;
                    if io::copy(&mut source.take(count), &mut file)? != count {
                        return Err(ErrorKind::UnexpectedEof.into());
                    }
                }
            }
            (done, waiting) = (done + count, (waiting + count) % stretch);
            if waiting == 0 {
                write_gathered(file, &mut gathered)?;
                start_writeback(file);
            }
        }
    }
    write_gathered(file, &mut gathered)
}

/// Reserving the space at once is much cheaper than page by page. Not every file system can.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn reserve(file: &File, size: u64) {
    #[cfg(target_os = "linux")]
    if let Ok(size @ 0x4_0000..) = size.try_into() {
        _ = nix::fcntl::fallocate(file, nix::fcntl::FallocateFlags::empty(), 0, size);
    }
}

fn write_gathered(mut file: &File, gathered: &mut Vec<IoSlice>) -> io::Result<()> {
    let mut slices = &mut gathered[..];
    while !slices.is_empty() {
        match file.write_vectored(slices) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut slices, written),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    gathered.clear();
    Ok(())
}

/// Only a hint, which does not wait. The sync that follows reports any failure.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn start_writeback(file: &File) {
    use nix::libc::{SYNC_FILE_RANGE_WRITE, sync_file_range};
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe { sync_file_range(file.as_raw_fd(), 0, 0, SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File) {}

#[test]
fn pieces_that_straddle_stretches_arrive_whole() {
    let stretch = STRETCH_BYTES as usize;
    let bytes: Vec<_> = (0..3 * stretch).map(|at| (at % 251) as u8).collect();
    let mut old = tempfile::tempfile().unwrap();
    old.write_all(&bytes).unwrap();
    let ranges = [0..9, 5..2 * stretch + 7, 3..3, 8..8, 1..stretch + 500, 70..stretch - 440];
    let piece = |(number, range): (usize, &std::ops::Range<usize>)| match number % 2 {
        0 => Piece::New(bytes[range.clone()].to_vec().into()),
        _ => Piece::Old(range.start as u64..range.end as u64),
    };
    let pieces: Vec<_> = ranges.iter().enumerate().map(piece).collect();
    for will_sync in [false, true] {
        let new = tempfile::NamedTempFile::new().unwrap();
        write(new.as_file(), &pieces, Some(&old), will_sync).unwrap();
        assert!(std::fs::read(&new).unwrap() == ranges.clone().map(|own| &bytes[own]).concat());
    }
}
