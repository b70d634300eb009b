//! Writing a large shard past the page cache.
//!
//! Filling the cache takes the kernel about as long as compressing takes us, and pushes out the
//! files that are still to be read. So a shard that nobody is about to read goes straight to the
//! disk, apart from its last piece, which is its index.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::Mutex;
use std::time::SystemTime;

use memmap2::MmapMut;

use super::{Piece, Revision};
use crate::support::parallel::lock;
use crate::support::process::PerProcess;

/// Addresses, offsets and lengths are multiples of this, which suits nearly every disk.
const BLOCK_BYTES: usize = 4 << 10;
/// One huge page.
const STRETCH_BYTES: usize = 2 << 20;
const SMALLEST_BYTES: usize = 512 << 10;
const SPARE_STRETCHES: usize = 16;

/// The last four bytes of each piece of an uncached object, by where the piece ends. They are its
/// chunks' checksums, and reading each back would wait for the disk.
pub(crate) struct Tails {
    pub revision: Revision,
    pub by_end: HashMap<u64, [u8; 4]>,
}

/// Writes new pieces to an empty file. False, with nothing written, if that would gain nothing or
/// the file system does not allow it.
pub(super) fn write(mut file: &File, pieces: &[&[u8]]) -> io::Result<bool> {
    let size: usize = pieces.iter().map(|piece| piece.len()).sum();
    let before_index = size - pieces.last().map_or(0, |piece| piece.len());
    let mut left = before_index - before_index % BLOCK_BYTES;
    if left < SMALLEST_BYTES || set_direct(file, true).is_err() {
        return Ok(false);
    }
    super::pieces::reserve(file, size as u64);
    static SPARE: PerProcess<Mutex<Vec<MmapMut>>> = PerProcess::new();
    let spare = SPARE.get(Mutex::default);
    let reused = lock(spare).pop();
    let mut buffer = reused.map_or_else(around_a_huge_page, Ok)?;
    let start = buffer.as_ptr().align_offset(STRETCH_BYTES);
    let (stretch, mut filled) = (&mut buffer[start..][..STRETCH_BYTES], 0);
    for mut piece in pieces.iter().copied() {
        while left > 0 && !piece.is_empty() {
            let count = piece.len().min(left).min(STRETCH_BYTES - filled);
            stretch[filled..][..count].copy_from_slice(&piece[..count]);
            (piece, filled, left) = (&piece[count..], filled + count, left - count);
            if filled == STRETCH_BYTES || left == 0 {
                write_blocks(file, &stretch[..std::mem::take(&mut filled)])?;
            }
        }
        if !piece.is_empty() {
            set_direct(file, false)?;
            file.write_all(piece)?;
        }
    }
    let mut spare = lock(spare);
    if spare.len() < SPARE_STRETCHES {
        spare.push(buffer);
    }
    Ok(true)
}

/// A disk, and a virtual one above all, takes one run of memory much faster than scattered pages.
fn around_a_huge_page() -> io::Result<MmapMut> {
    let memory = MmapMut::map_anon(2 * STRETCH_BYTES)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// A file system that wants larger blocks says so only now, and gets them through the cache.
fn write_blocks(mut file: &File, mut blocks: &[u8]) -> io::Result<()> {
    while !blocks.is_empty() {
        match file.write(blocks) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => blocks = &blocks[count..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                return set_direct(file, false).and_then(|()| file.write_all(blocks));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The tails of a file that has just been written, if it can be told from every other version.
pub(super) fn tails(file: &File, pieces: &[&[u8]]) -> Option<Tails> {
    // The kernel's own times go in ticks, within which an inode may serve two versions of one size.
    let now = SystemTime::now();
    file.set_modified(now).ok()?;
    let stat = file.metadata().ok().filter(|stat| stat.modified().is_ok_and(|own| own == now))?;
    let mut end = 0;
    let tail = |piece: &&[u8]| {
        end += piece.len() as u64;
        piece.last_chunk().map(|tail| (end, *tail))
    };
    let by_end = pieces.iter().filter_map(tail).collect();
    Some(Tails { revision: Revision::of_file(&stat), by_end })
}

/// The bytes of some pieces, if all are new.
pub(super) fn new_bytes(pieces: &[Piece]) -> Option<Vec<&[u8]>> {
    fn bytes(piece: &Piece) -> Option<&[u8]> {
        if let Piece::New(bytes) = piece { Some(bytes) } else { None }
    }
    pieces.iter().map(bytes).collect()
}

#[cfg(target_os = "linux")]
fn set_direct(file: &File, is_on: bool) -> io::Result<()> {
    use nix::fcntl::{FcntlArg, OFlag, fcntl};
    fcntl(file, FcntlArg::F_SETFL(if is_on { OFlag::O_DIRECT } else { OFlag::empty() }))?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn set_direct(_: &File, _: bool) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
#[test]
fn pieces_of_any_length_arrive_whole() {
    let bytes: Vec<_> = (0..3 * STRETCH_BYTES).map(|at| (at % 251) as u8).collect();
    for lengths in [
        vec![STRETCH_BYTES, 16],
        vec![9, 0, 2 * STRETCH_BYTES + 7, BLOCK_BYTES, 3, 5, 2052],
        vec![SMALLEST_BYTES + 1, STRETCH_BYTES],
    ] {
        let pieces = Vec::from_iter(lengths.iter().enumerate().map(|(at, &n)| &bytes[at..][..n]));
        // The temporary directory may be in memory, and the build's is on a disk.
        let folder = std::env::current_exe().unwrap().with_file_name("");
        let file = tempfile::NamedTempFile::new_in(folder).unwrap();
        assert!(write(file.as_file(), &pieces).unwrap());
        assert!(std::fs::read(&file).unwrap() == pieces.concat());
    }
}
