//! OME-TIFF, whose XML says which page of which file each plane is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ambizarr::internal::files;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};
use openreadout_tiff::{OmeDocument, OmeImage, OmePixels, OmeTiffData, parse_ome_xml};

use super::file::{EXTENSIONS, Tiff, stack_of};
use crate::metadata::{Channel, ImageMetadata};
use crate::reading::{Reading, choose_series};
use crate::stack::{Dimension, Stack, plane_count};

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
    xml.stack(Some(tiff), reading).map(Some)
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
                for (index, page) in listed
                    .iter()
                    .map(|data| planes(data, &dimensions, &image.pixels, tiff.count()))
                    .collect::<Result<Vec<_>>>()?
                    .concat()
                {
                    pages.insert(index, tiff.page(page)?);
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
        describe_pixels(&image.pixels, &mut stack.about);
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

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|found| known.iter().any(|one| found.eq_ignore_ascii_case(one)))
}

/// Names in the XML are relative to its file, and may have been written on Windows.
fn beside(path: &Path, name: &str) -> PathBuf {
    path.parent().unwrap_or(Path::new("")).join(name.replace('\\', "/").trim_start_matches("./"))
}

fn describe(image: &OmeImage) -> String {
    let OmePixels { size_t, size_c, size_z, size_y, size_x, pixel_type, .. } = &image.pixels;
    let name = image.name.as_ref().unwrap_or(&image.id);
    format!("`{name}`, t {size_t}, c {size_c}, z {size_z}, y {size_y}, x {size_x}, {pixel_type}")
}

/// `SizeC` counts samples, and a page may hold several.
fn dimensions(pixels: &OmePixels, samples: u64) -> Result<Vec<Dimension>> {
    let order = pixels.dimension_order.to_lowercase().replace(['x', 'y'], "");
    let order = if order.is_empty() { "czt" } else { &order };
    ensure!(
        order.len() == 3 && "czt".chars().all(|axis| order.contains(axis)),
        InvalidInput,
        "its OME-XML has no valid `DimensionOrder`"
    );
    let length = |axis| match axis {
        'c' => u64::from(pixels.size_c) / samples,
        'z' => pixels.size_z.into(),
        _ => pixels.size_t.into(),
    };
    let dimensions: Vec<_> = order.chars().rev().map(|axis| (axis, length(axis).max(1))).collect();
    plane_count(&dimensions).map(|_| dimensions)
}

/// The index and the page of each plane that one `TiffData` names, in a file of `pages`.
fn planes(
    data: &OmeTiffData,
    dimensions: &[Dimension],
    pixels: &OmePixels,
    pages: usize,
) -> Result<Vec<(u64, usize)>> {
    let mut first = 0;
    for &(axis, length) in dimensions {
        let at = u64::from(match axis {
            'c' => data.first_c,
            'z' => data.first_z,
            _ => data.first_t,
        });
        // Some writers count the samples of RGB pages here too.
        let at = if axis == 'c' && at >= length {
            at * length / u64::from(pixels.size_c.max(1))
        } else {
            at
        };
        ensure!(at < length, InvalidInput, "its OME-XML names a plane that it lacks");
        first = first * length + at;
    }
    let left = plane_count(dimensions)? - first;
    let count = data
        .plane_count
        .map_or(if data.ifd.is_some() { 1 } else { pages as u64 }, u64::from)
        .min(left);
    let start = u64::from(data.ifd.unwrap_or(0));
    ensure!(
        start + count <= pages as u64,
        InvalidInput,
        "is truncated: its OME-XML names {} pages, but it has {pages}",
        start + count
    );
    Ok((0..count).map(|step| (first + step, (start + step) as usize)).collect())
}

fn describe_pixels(pixels: &OmePixels, about: &mut ImageMetadata) {
    about.measure(
        [pixels.physical_size_z, pixels.physical_size_y, pixels.physical_size_x],
        "micrometer",
    );
    about.time_step = pixels.time_increment.filter(|step| step.is_normal() && *step > 0.0);
    let channel = |own: &openreadout_tiff::OmeChannel| Channel {
        name: own.name.clone().filter(|name| !name.is_empty()),
        colour: own.color.map(|rgba| format!("{:06X}", rgba as u32 >> 8)),
        window: None,
    };
    about.channels =
        pixels.channels.iter().filter(|own| own.samples_per_pixel <= 1).map(channel).collect();
}
