//! OME-TIFF, whose XML says which page of which file each plane is.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ambizarr::internal::files;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};
use openreadout_tiff::{OmeDocument, OmeImage, OmeTiffData, parse_ome_xml};

use super::calibration;
use super::file::{EXTENSIONS, Tiff, stack_of};
use super::ome_xml::{check_unfolded, describe, describe_pixels, dimensions, fits, planes};
use crate::metadata::ImageMetadata;
use crate::nesting::check_xml_depth;
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};

const MAX_XML_BYTES: u64 = 256 << 20;

/// An OME-XML document, and the file that holds it.
struct Xml {
    document: OmeDocument,
    path: Input,
}

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let Some(mut xml) = Xml::of(tiff)? else { return Ok(None) };
    if let Some(pointer) = &xml.document.binary_only {
        let path = tiff.path.at(beside(&tiff.path, &pointer.metadata_file));
        if !path.exists()
            && (reading.axes.is_some() || (reading.alone && tiff.full_pages().len() == 1))
        {
            return Ok(None);
        }
        ensure!(
            path.exists(),
            error!(InvalidInput, "its OME-XML is in {}, which is missing", path.display()).suggest(
                "bring that file, or say what the pages are with {}",
                [Remedy::option("axes")]
            )
        );
        xml = Xml::read(&path).map_err(|error| error.at(path.display()))?;
    }
    match xml.undescribed_pages(tiff) {
        0 => xml.stack(Some(tiff), reading).map(Some),
        _ if reading.axes.is_some() => Ok(None),
        count => Err(error!(InvalidInput, "has {count} pages that its OME-XML does not describe")
            .suggest("{} takes all its pages as sections", [Remedy::value("axes", "zyx")])),
    }
}

pub(in crate::formats) fn open_companion(path: &Input, reading: &Reading) -> Result<Stack> {
    Xml::read(path)?.stack(None, reading)
}

impl Xml {
    fn of(tiff: &Tiff) -> Result<Option<Self>> {
        let text = &tiff.description;
        (text.contains("<OME") || text.contains(":OME "))
            .then(|| Self::parse(text, &tiff.path))
            .transpose()
    }

    fn read(path: &Input) -> Result<Self> {
        match has_extension(path, EXTENSIONS) {
            true => Self::parse(&Tiff::open(path)?.description, path),
            false => Self::parse(&files::read_text(path, MAX_XML_BYTES)?, path),
        }
    }

    fn parse(text: &str, path: &Input) -> Result<Self> {
        check_xml_depth(text)?;
        let document =
            parse_ome_xml(text).ok_or_else(|| error!(InvalidInput, "its OME-XML is malformed"))?;
        Ok(Self { document, path: path.to_owned() })
    }

    /// The file that holds these planes.
    fn file_of(&self, data: &OmeTiffData, is_the_only_file: bool) -> PathBuf {
        match &data.file_name {
            Some(name) if data.uuid.is_none() || data.uuid != self.document.uuid => {
                let path = beside(&self.path, name);
                // A file that has been renamed still gives its old name.
                if is_the_only_file && !has_extension(&self.path, &["ome"]) {
                    self.path.to_path_buf()
                } else {
                    path
                }
            }
            _ => self.path.to_path_buf(),
        }
    }

    fn files(&self, image: &OmeImage) -> Vec<PathBuf> {
        let all = self.document.images.iter().flat_map(|image| &image.pixels.tiff_data);
        let is_the_only_file = { all }.all(|data| {
            Some(&data.file_name) == image.pixels.tiff_data.first().map(|first| &first.file_name)
        });
        image.pixels.tiff_data.iter().map(|data| self.file_of(data, is_the_only_file)).collect()
    }

    fn check_image(&self, image: &OmeImage, reading: &Reading) -> Result<()> {
        let (listed, images) = (&image.pixels.tiff_data, &self.document.images);
        ensure!(
            !listed.is_empty() || std::ptr::eq(image, &images[0]),
            InvalidInput,
            "its OME-XML has no `TiffData` for {}, and so no pages",
            describe(image)
        );
        let unnamed: BTreeSet<_> = listed
            .iter()
            .filter(|data| data.file_name.is_none())
            .filter_map(|data| data.uuid.as_ref())
            .collect();
        ensure!(
            unnamed.len() <= 1,
            InvalidInput,
            "its OME-XML knows its other files only by `UUID`; give each a `FileName` there"
        );
        if reading.axes.is_none() { check_unfolded(&self.document, image) } else { Ok(()) }
    }

    /// How many pages like the first a file of its own has beyond those that the XML describes.
    fn undescribed_pages(&self, tiff: &Tiff) -> u64 {
        let (images, first) = (&self.document.images, tiff.full_pages()[0]);
        if images.is_empty()
            || images.iter().any(|image| self.files(image).iter().any(|file| *file != *tiff.path))
        {
            return 0;
        }
        let size = |page: usize| [256, 257].map(|tag| tiff.directory(page).uint(tag));
        let alike = tiff.full_pages().into_iter().filter(|&page| size(page) == size(first)).count();
        let described = images.iter().map(|image| image.pixels.plane_count());
        (alike as u64).saturating_sub(described.fold(0, u64::saturating_add))
    }

    /// `opened` is the file that the user named, unless that is the XML itself.
    fn stack(&self, opened: Option<&Tiff>, reading: &Reading) -> Result<Stack> {
        let alone = opened.filter(|_| reading.alone).map(|tiff| tiff.path.to_path_buf());
        let alone = alone.as_ref();
        let has_it = |image: &&OmeImage| {
            alone.is_none_or(|path| {
                image.pixels.tiff_data.is_empty() || self.files(image).contains(path)
            })
        };
        let images: Vec<_> = self
            .document
            .images
            .iter()
            .filter(|image| reading.series.is_some() || has_it(image))
            .collect();
        let image = images[choose_series(images.len(), reading, |at| describe(images[at]))?];
        let mut listed: Vec<_> =
            self.files(image).into_iter().zip(image.pixels.tiff_data.iter().cloned()).collect();
        self.check_image(image, reading)?;
        if listed.is_empty() {
            listed.push((self.path.to_path_buf(), OmeTiffData::default()));
        }
        let members: BTreeSet<_> = listed.iter().map(|(file, _)| file.clone()).collect();
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for (path, data) in
            listed.into_iter().filter(|(file, _)| alone.is_none_or(|path| file == path))
        {
            by_file.entry(path).or_default().push(data);
        }
        let (mut pages, mut dimensions) = (BTreeMap::new(), Vec::new());
        let (mut metadata, mut sources) = (ImageMetadata::default(), BTreeMap::new());
        for (path, listed) in by_file
            .iter()
            .filter(|(file, _)| !reading.may_be_partial || self.path.at(file).exists())
        {
            ensure!(
                self.path.at(path).exists(),
                error!(
                    InvalidInput,
                    "is part of an image whose file {} is missing",
                    path.display()
                )
                .suggest(
                    "bring that file, or place each file alone with {}",
                    [Remedy::option("pattern")]
                )
            );
            let other;
            let tiff = match opened.filter(|tiff| *tiff.path == **path) {
                Some(tiff) => tiff,
                None => {
                    other = Tiff::open(&self.path.at(path))
                        .map_err(|error| error.at(path.display()))?;
                    &other
                }
            };
            let mut take = || {
                tiff.check_whole()?;
                let first = tiff.page(listed[0].ifd.unwrap_or(0) as usize)?;
                dimensions = self::dimensions(&image.pixels, first.samples)?;
                check_member(tiff, &listed[0], &self.path)?;
                ensure!(
                    fits(&image.pixels, &first) || reading.axes.is_some(),
                    error!(
                        InvalidInput,
                        "has pages of {} x {} pixels, where its OME-XML says {} x {}",
                        first.width,
                        first.height,
                        image.pixels.size_x,
                        image.pixels.size_y
                    )
                    .suggest(
                        "to take them as they are, say what they are with {}",
                        [Remedy::option("axes")]
                    )
                );
                if pages.is_empty() {
                    calibration::measure(
                        tiff,
                        &[listed[0].ifd.unwrap_or(0) as usize],
                        &mut metadata,
                    );
                    describe_pixels(&image.pixels, &first, &mut metadata);
                }
                for data in listed {
                    for (index, page) in planes(data, &dimensions, &image.pixels, tiff.count())? {
                        ensure!(
                            *sources.entry(index).or_insert((path, page)) == (path, page),
                            InvalidInput,
                            "its OME-XML gives two pages for one plane"
                        );
                        if let Entry::Vacant(plane) = pages.entry(index) {
                            plane.insert(tiff.page(page)?);
                        }
                    }
                }
                Ok(())
            };
            take().map_err(|error: ambizarr::Error| error.at(path.display()))?;
        }
        let (count, found) = (plane_count(&dimensions)?, pages.len() as u64);
        let is_listed = image
            .pixels
            .tiff_data
            .iter()
            .any(|data| data.plane_count.is_some() || data.ifd.is_some());
        ensure!(
            found == count || is_listed || members.len() > 1,
            InvalidInput,
            "describes {count} planes, but has {found} pages; it is incomplete"
        );
        let mut stack = stack_of(dimensions, pages.into_iter().collect())?;
        metadata.notices.append(&mut stack.about.notices);
        metadata.name.clone_from(&image.name);
        let bits = metadata.bits.or(stack.about.bits);
        stack.about = ImageMetadata { bits, conversions: stack.about.conversions, ..metadata };
        if found < count && alone.is_none() && !reading.may_be_partial {
            stack.about.notices.push(ambizarr::internal::Advice::new(format_args!(
                "its OME-XML lists only {found} of its {count} planes"
            )));
        }
        if alone.is_none() && (members.len() > 1 || !members.contains(&self.path.to_path_buf())) {
            // Whichever file is named, the image goes by one name.
            stack.path = Some(
                if members.contains(&self.path.to_path_buf()) {
                    members
                        .iter()
                        .find(|path| self.path.at(path).exists())
                        .map_or(&*self.path, PathBuf::as_path)
                } else {
                    &self.path
                }
                .to_path_buf(),
            );
            stack.about.members = members.into_iter().chain([self.path.to_path_buf()]).collect();
        }
        Ok(stack)
    }
}

/// Refuses a file that has the name which the XML gives, and comes from another acquisition.
fn check_member(tiff: &Tiff, data: &OmeTiffData, xml: &Path) -> Result<()> {
    // Each file may hold the whole XML, which is too slow to parse again for one attribute.
    let root = tiff.description.split_once("<OME").and_then(|(_, rest)| rest.split('>').next());
    let own = root.and_then(|root| root.split_once("UUID=")?.1.split(['"', '\'']).nth(1));
    ensure!(
        *tiff.path == *xml || own.zip(data.uuid.as_deref()).is_none_or(|(own, named)| own == named),
        InvalidInput,
        "is not the file that {} names, as its UUID shows",
        xml.display()
    );
    Ok(())
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|found| known.iter().any(|one| found.eq_ignore_ascii_case(one)))
}

/// Names in the XML are relative to its file, and may have been written on Windows.
fn beside(path: &Path, name: &str) -> PathBuf {
    path.parent().unwrap_or(Path::new("")).join(name.replace('\\', "/").trim_start_matches("./"))
}
