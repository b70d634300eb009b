//! A TIFF file's directories, and its pages as the planes of a stack.

use std::cell::RefCell;
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::internal::{Advice, files};
use ambizarr::{Remedy, Result, ensure, error};
use openreadout_tiff::container::read_ifd;
use openreadout_tiff::{ByteOrder, ByteSource, Ifd, TiffFile};

use super::calibration;
use super::page::Page;
use super::tags::{DESCRIPTION, MIN_IS_WHITE, WIDTH};
use crate::error::damaged;
use crate::formats::{namespace, vendor};
use crate::metadata::ImageMetadata;
use crate::orientation::Orientation;
use crate::reading::Reading;
use crate::stack::{Dimension, Stack, plane_count};

pub const EXTENSIONS: &[&str] =
    &["tif", "tiff", "btf", "tf8", "tf2", "stk", "lsm", "svs", "qptiff", "ndpi", "scn"];
const NEW_SUBFILE_TYPE: u16 = 254;
const OLD_SUBFILE_TYPE: u16 = 255;
const SUB_DIRECTORIES: u16 = 330;
const MAX_TAG_BYTES: u64 = 256 << 20;

pub(super) struct Tiff {
    pub path: Input,
    /// The first page's description.
    pub description: String,
    file: TiffFile,
    pub source: RefCell<ByteSource>,
}

impl Tiff {
    pub fn open(path: &Input) -> Result<Self> {
        let (file, source) =
            TiffFile::open_in(&namespace::of(path), path).map_err(vendor::failed)?;
        let (path, source) = (path.to_owned(), RefCell::new(source));
        let mut tiff = Self { path, description: String::new(), file, source };
        if tiff.count() == 0 {
            tiff.check_whole()?;
            return Err(damaged("it has no page"));
        }
        tiff.description = tiff.text(0, DESCRIPTION).unwrap_or_default();
        Ok(tiff)
    }

    /// Refuses a file of which the library could not read every directory and tag.
    pub fn check_whole(&self) -> Result<()> {
        self.file.problems.first().map_or(Ok(()), |problem| Err(damaged(&problem.detail)))
    }

    /// Refuses a file whose first page has a child that is no reduced copy of it.
    pub fn check_children(&self) -> Result<()> {
        let parent = self.directory(0);
        let child = |offset| read_ifd(&mut self.source.borrow_mut(), offset, &mut Vec::new()).ok();
        let offsets = parent.uints(SUB_DIRECTORIES).unwrap_or_default();
        let is_an_image = |child: Ifd| is_full(&child) && child.uint(WIDTH) >= parent.uint(WIDTH);
        ensure!(
            !offsets.into_iter().take(64).filter_map(child).any(is_an_image),
            InvalidInput,
            "keeps images of full size in SubIFDs; save them as pages"
        );
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.file.ifds.len()
    }

    pub fn size(&self) -> u64 {
        self.file.file_len
    }

    pub fn directory(&self, page: usize) -> &Ifd {
        &self.file.ifds[page]
    }

    /// Whether the first page has a tag.
    pub fn has(&self, tag: u16) -> bool {
        self.directory(0).field(tag).is_some()
    }

    /// The pages that are not flagged as previews, pyramid levels or masks, unless all are.
    pub fn full_pages(&self) -> Vec<usize> {
        let full: Vec<_> = (0..self.count()).filter(|&at| is_full(self.directory(at))).collect();
        if full.is_empty() { (0..self.count()).collect() } else { full }
    }

    /// A tag as text, in whichever encoding it has.
    pub fn text(&self, page: usize, tag: u16) -> Option<String> {
        let (directory, field) = (self.directory(page), self.directory(page).field(tag)?);
        match directory.text(tag) {
            Some(text) if !text.contains(char::REPLACEMENT_CHARACTER) => Some(text.to_owned()),
            Some(_) if field.value_offset.is_none() => self.texts(page, tag)?.into_iter().next(),
            Some(_) => Some(files::decode_text(&self.read(field.value_offset?, field.count)?)),
            None => directory.bytes(tag).map(files::decode_text),
        }
    }

    /// The text of each entry of a tag. The library keeps only the first, and tifffile puts its own
    /// description after the user's.
    pub fn texts(&self, page: usize, tag: u16) -> Option<Vec<String>> {
        let (word, head) = if self.file.header.big_tiff { (8, 8) } else { (4, 2) };
        let (start, entry_bytes) = (self.directory(page).offset, 4 + 2 * word);
        let count = self.integer(&self.read(start, head)?);
        let table = self.read(start + head, count * entry_bytes as u64)?;
        let text = |entry: &[u8]| {
            let (length, value) = (self.integer(&entry[4..4 + word]), &entry[4 + word..]);
            let inline = value.get(..length as usize).map(<[u8]>::to_vec);
            Some(files::decode_text(&inline.or_else(|| self.read(self.integer(value), length))?))
        };
        let entries = table.chunks(entry_bytes);
        entries
            .filter(|entry| self.integer(&entry[..2]) == u64::from(tag))
            .take(4)
            .map(text)
            .collect()
    }

    /// Some of the file's bytes, if it has them.
    pub fn read(&self, offset: u64, length: u64) -> Option<Vec<u8>> {
        (length <= MAX_TAG_BYTES).then(|| self.source.borrow_mut().read_at(offset, length).ok())?
    }

    /// An unsigned integer of up to 8 bytes, in the file's byte order.
    pub fn integer(&self, bytes: &[u8]) -> u64 {
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        match self.file.header.byte_order {
            ByteOrder::Big => bytes.iter().fold(0, append),
            ByteOrder::Little => bytes.iter().rev().fold(0, append),
        }
    }

    /// The float of 8 bytes that starts at `at`, in the file's byte order.
    pub fn double(&self, bytes: &[u8], at: usize) -> Option<f64> {
        Some(f64::from_bits(self.integer(bytes.get(at..at + 8)?)))
    }

    pub fn page(&self, number: usize) -> Result<Arc<Page>> {
        ensure!(number < self.count(), InvalidInput, "is truncated: it lacks page {number}");
        Page::new(&self.path, &self.file, number).map(Arc::new)
    }

    /// These pages, in order, as the planes along `dimensions`, with the sizes that their tags give.
    pub fn stack(
        &self,
        mut dimensions: Vec<Dimension>,
        pages: &[usize],
        reading: &Reading,
    ) -> Result<Stack> {
        self.check_whole()?;
        let (count, found) = (plane_count(&dimensions)?, pages.len() as u64);
        if count != found {
            ensure!(
                reading.axes.is_some(),
                error!(InvalidInput, "describes {count} planes, but has {found} pages").suggest(
                    "it is incomplete, or was edited; {} takes the pages that it has as sections",
                    [Remedy::value("axes", "zyx")]
                )
            );
            dimensions = vec![('?', found)];
        }
        let numbered = (0..).zip(pages).map(|(index, &page)| Ok((index, self.page(page)?)));
        let mut stack = stack_of(dimensions, numbered.collect::<Result<_>>()?)?;
        calibration::measure(self, pages, &mut stack.about);
        Ok(stack)
    }

    /// Like [`stack`](Self::stack), where only the first page has a directory, and the others follow
    /// its pixels. MetaMorph writes every stack so, and ImageJ and tifffile those of over 4 GiB.
    pub fn contiguous_stack(
        &self,
        dimensions: Vec<Dimension>,
        first: usize,
        reading: &Reading,
    ) -> Result<Stack> {
        let (count, page) = (plane_count(&dimensions)?, self.page(first)?);
        let held = self.contiguous_pages(&page);
        if held < count || count == 1 {
            // The only page of a file that was split off a stack keeps the stack's description.
            ensure!(
                held == 1 || count == 1,
                InvalidInput,
                "is truncated: it should hold {count} images, and has {held}"
            );
            return self.stack(dimensions, &[first], reading);
        }
        let mut stack = stack_of(dimensions, vec![(0, page.clone())])?;
        stack.planes = (0..).zip((0..count).flat_map(|skip| page.planes(skip))).collect();
        calibration::measure(self, &[first], &mut stack.about);
        Ok(stack)
    }

    /// Gives `about` sizes in z and in the stored y and x, which an Orientation may exchange.
    pub fn measure(
        &self,
        page: usize,
        [z, y, x]: [Option<f64>; 3],
        unit: &'static str,
        about: &mut ImageMetadata,
    ) {
        let [y, x] = self.orientation(page).unwrap_or_default().upright([y, x]);
        about.measure([z, y, x], unit);
    }

    pub fn orientation(&self, page: usize) -> Result<Orientation> {
        Orientation::from_tag(self.directory(page).uint(Orientation::TAG))
    }

    /// How many pages like this one fit between its start and whatever follows the pixels.
    pub fn contiguous_pages(&self, page: &Page) -> u64 {
        let Some([start, bytes]) = page.raw_extent() else { return 1 };
        let directories = self.file.ifds.iter().map(|directory| directory.offset);
        let end = directories.filter(|&offset| offset > start).min().unwrap_or(self.size());
        end.saturating_sub(start) / bytes
    }
}

fn is_full(directory: &Ifd) -> bool {
    directory.uint(NEW_SUBFILE_TYPE).unwrap_or(0) & 0b101 == 0
        && directory.uint(OLD_SUBFILE_TYPE) != Some(2)
}

/// A stack of pages, each with its index along `dimensions`.
pub(super) fn stack_of(
    mut dimensions: Vec<Dimension>,
    pages: Vec<(u64, Arc<Page>)>,
) -> Result<Stack> {
    let first = pages.first().ok_or_else(|| error!(InvalidInput, "holds no image"))?.1.clone();
    let all = |holds: &dyn Fn(&Page) -> bool| pages.iter().all(|(_, page)| holds(page));
    ensure!(
        all(&|page| page.kind() == first.kind()
            && page.separate_planes() == first.separate_planes()),
        InvalidInput,
        "has pages that differ in type or channels; save each kind to a file of its own"
    );
    ensure!(
        all(&|page| (page.photometric == MIN_IS_WHITE) == (first.photometric == MIN_IS_WHITE)),
        InvalidInput,
        "has both min-is-white and min-is-black pages; save them all with one PhotometricInterpretation"
    );
    // Some writers mean the first page's tags for all, and some readers take them so.
    ensure!(
        first.orientation.unwrap_or_default() == Default::default()
            || all(&|page| page.orientation.is_some()),
        InvalidInput,
        "has an Orientation on its first page, and none on others; set that tag on every page"
    );
    let separate = first.separate_planes();
    dimensions.extend((separate > 1).then_some(('c', separate)));
    plane_count(&dimensions)?;
    let mut stack =
        Stack { is_rgb: first.is_rgb(), ..Stack::new(first.data_type.clone(), dimensions, []) };
    for (index, page) in &pages {
        stack.planes.extend((index * separate..).zip(page.planes(0)));
        stack.about.conversions.extend(page.orientation.and_then(Orientation::conversion));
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
