//! A TIFF file's directories, and its pages as the planes of a stack.

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::internal::{Advice, files};
use ambizarr::{Result, ensure, error};
use openreadout_tiff::{Ifd, TiffFile};

use super::page::Page;
use crate::error::damaged;
use crate::formats::{namespace, vendor};
use crate::plane::Plane;
use crate::stack::{Dimension, Stack, plane_count};

pub const EXTENSIONS: &[&str] =
    &["tif", "tiff", "btf", "tf8", "tf2", "stk", "lsm", "svs", "qptiff", "ndpi", "scn"];
pub(super) const DESCRIPTION: u16 = 270;
const SUBFILE_TYPE: u16 = 254;

pub(super) struct Tiff {
    pub path: Input,
    /// The first page's description.
    pub description: String,
    file: TiffFile,
}

impl Tiff {
    pub fn open(path: &Input) -> Result<Self> {
        let (file, _) = TiffFile::open_in(&namespace::of(path), path).map_err(vendor::failed)?;
        let mut tiff = Self { path: path.to_owned(), description: String::new(), file };
        if tiff.count() == 0 {
            tiff.check_whole()?;
            return Err(damaged("it has no page"));
        }
        tiff.description = tiff.text(0, DESCRIPTION).unwrap_or_default();
        Ok(tiff)
    }

    /// Refuses a file whose chain of directories breaks off, since pages may be missing.
    pub fn check_whole(&self) -> Result<()> {
        let breaks = ["truncated", "bad_ifd_offset", "too_many_ifds"];
        let problem = self.file.problems.iter().find(|problem| breaks.contains(&problem.code));
        problem.map_or(Ok(()), |problem| Err(damaged(&problem.detail)))
    }

    pub fn count(&self) -> usize {
        self.file.ifds.len()
    }

    pub fn size(&self) -> u64 {
        self.file.file_len
    }

    pub fn is_big_endian(&self) -> bool {
        self.file.header.byte_order == openreadout_tiff::ByteOrder::Big
    }

    pub fn directory(&self, page: usize) -> &Ifd {
        &self.file.ifds[page]
    }

    /// The pages that are not flagged as previews, pyramid levels or masks, unless all are.
    pub fn full_pages(&self) -> Vec<usize> {
        let is_full =
            |&page: &usize| self.directory(page).uint(SUBFILE_TYPE).unwrap_or(0) & 0b101 == 0;
        let full: Vec<_> = (0..self.count()).filter(is_full).collect();
        if full.is_empty() { (0..self.count()).collect() } else { full }
    }

    /// A tag as text, in whichever encoding it has.
    pub fn text(&self, page: usize, tag: u16) -> Option<String> {
        let (directory, field) = (self.directory(page), self.directory(page).field(tag)?);
        match directory.text(tag) {
            Some(text)
                if !text.contains(char::REPLACEMENT_CHARACTER) || field.value_offset.is_none() =>
            {
                Some(text.to_owned())
            }
            Some(_) => Some(files::decode_text(&self.read(field.value_offset?, field.count)?)),
            None => directory.bytes(tag).map(files::decode_text),
        }
    }

    /// Some of the file's bytes, if it has them.
    pub fn read(&self, offset: u64, length: u64) -> Option<Vec<u8>> {
        let fits = offset.checked_add(length)? <= self.size() && length <= 256 << 20;
        let (mut file, mut bytes) =
            (fits.then(|| self.path.open().ok())??, vec![0; length as usize]);
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
        Some(bytes)
    }

    pub fn page(&self, number: usize) -> Result<Arc<Page>> {
        ensure!(number < self.count(), InvalidInput, "is truncated: it lacks page {number}");
        Page::new(&self.path, &self.file, number).map(Arc::new)
    }

    /// These pages, in order, as the planes along `dimensions`.
    pub fn stack(&self, dimensions: Vec<Dimension>, pages: &[usize]) -> Result<Stack> {
        self.check_whole()?;
        let count = plane_count(&dimensions)?;
        ensure!(
            count == pages.len() as u64,
            InvalidInput,
            "describes {count} planes, but has {} pages; it is incomplete, or the rest are in other files",
            pages.len()
        );
        stack_of(
            dimensions,
            (0..)
                .zip(pages)
                .map(|(index, &page)| Ok((index, self.page(page)?)))
                .collect::<Result<_>>()?,
        )
    }

    /// Like [`stack`](Self::stack), where only the first page has a directory, and the others follow
    /// its pixels. ImageJ and tifffile write files of over 4 GiB so.
    pub fn contiguous_stack(&self, dimensions: Vec<Dimension>, first: usize) -> Result<Stack> {
        let (count, page) = (plane_count(&dimensions)?, self.page(first)?);
        let mut stack = stack_of(dimensions, vec![(0, page.clone())])?;
        let (bytes, first) = (page.raw_bytes(), stack.planes.remove(0).1);
        let fits =
            |bytes: &u64| bytes.saturating_mul(count).saturating_add(first.number) <= self.size();
        let bytes = bytes
            .filter(fits)
            .ok_or_else(|| error!(InvalidInput, "is truncated: it should hold {count} images"))?;
        stack.planes = (0..count)
            .map(|index| (index, Plane { number: first.number + index * bytes, ..first.clone() }))
            .collect();
        Ok(stack)
    }
}

/// A stack of pages, each with its index along `dimensions`.
pub(super) fn stack_of(
    mut dimensions: Vec<Dimension>,
    pages: Vec<(u64, Arc<Page>)>,
) -> Result<Stack> {
    let first = pages.first().ok_or_else(|| error!(InvalidInput, "holds no image"))?.1.clone();
    let is_alike = pages.iter().all(|(_, page)| {
        page.kind() == first.kind() && page.separate_planes() == first.separate_planes()
    });
    ensure!(
        is_alike,
        InvalidInput,
        "has pages that differ in type or channels; save each kind to a file of its own"
    );
    let separate = first.separate_planes();
    dimensions.extend((separate > 1).then_some(('c', separate)));
    let mut stack =
        Stack { is_rgb: first.is_rgb, ..Stack::new(first.data_type.clone(), dimensions, []) };
    for (index, page) in &pages {
        stack.planes.extend((index * separate..).zip(page.planes()));
    }
    stack.about.bits = Some(first.bits).filter(|bits| !bits.is_multiple_of(8));
    if let Some((_, other)) = pages.iter().find(|(_, page)| page.bits != first.bits) {
        let (own, others) = (first.bits, other.bits);
        stack.about.notices.push(Advice::new(format_args!(
            "its pages have {own} and {others} bits, and their values are not scaled to agree"
        )));
    }
    Ok(stack)
}
