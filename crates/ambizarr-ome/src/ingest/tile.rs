//! The tile: one image on its way into the volume. Every stage takes or returns tiles.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ambizarr::internal::input::{Input, is_url};
use ambizarr::internal::{Spares, parallel};
use ambizarr::{Region, Result, ensure, error};
use ambizarr_image::{Image, Reading, Section};

use crate::provenance::{Placed, Stamp, checksum};
use crate::resample::{Emit, Footprint, Layer};
use crate::roles::SectionAt;

/// An image whose header has been read.
pub(super) struct Opened {
    pub image: Image,
    pub reading: Reading,
    pub input: Input,
    /// Each file that holds its pixels, with its checksum once that is known.
    files: HashMap<PathBuf, (Stamp, OnceLock<Result<u32>>)>,
}

/// The pixels of one section of one file.
#[derive(Clone)]
pub(super) struct Pixels {
    pub opened: Arc<Opened>,
    /// The section's number within the file.
    pub number: usize,
}

/// The pixels of one section of one file, and where they go.
#[derive(Clone)]
pub(super) struct Tile {
    pub at: SectionAt,
    /// Its checksum is filled in when it is drawn.
    pub placed: Placed,
    pub pixels: Pixels,
    /// The file as it was found.
    pub path: PathBuf,
    /// Its row, if a table places it.
    pub row: Option<usize>,
}

impl Opened {
    pub fn new(path: &Input, reading: &Reading) -> Result<Self> {
        // Stamped first, so that a file which changes while it is read is seen to have changed.
        let mut files = HashMap::from([(path.to_path_buf(), (Stamp::of(path)?, OnceLock::new()))]);
        let image = crate::images::open(path, reading)?;
        for file in image.sections.iter().flat_map(Section::files) {
            if !files.contains_key(file) {
                files.insert(file.to_owned(), (Stamp::of(&path.at(file))?, OnceLock::new()));
            }
        }
        Ok(Self { image, reading: reading.clone(), input: path.clone(), files })
    }
}

impl Pixels {
    /// The pixels that a record speaks of, from the file at `path`, which must be as it was.
    pub fn of_record(
        record: &Placed,
        z: i64,
        path: &Input,
        is_label: bool,
        opened: &mut HashMap<(PathBuf, Option<usize>), Arc<Opened>>,
    ) -> Result<Self> {
        let key = (path.to_path_buf(), record.series);
        if !opened.contains_key(&key) {
            let axes = record.axes.as_deref().map(str::parse).transpose()?;
            let reading = Reading {
                axes,
                series: record.series,
                alone: record.alone || record.page.is_none(),
                may_be_partial: true,
                is_label,
            };
            opened.insert(key.clone(), Arc::new(Opened::new(path, &reading)?));
        }
        let (opened, page) = (opened[&key].clone(), record.page);
        let sections = &opened.image.sections;
        let number = sections.iter().position(|own| {
            own.piece == record.piece
                && page.map_or(sections.len() == 1, |page| page == [own.t, own.z])
        });
        let pixels = number.map(|number| Self { opened: opened.clone(), number });
        let changed =
            || error!(InvalidInput, "{}: is not what section {z} was drawn from", path.display());
        let pixels = pixels.ok_or_else(changed)?;
        ensure!(pixels.is_recorded_by(record)?, changed());
        Ok(pixels)
    }

    pub fn section(&self) -> &Section {
        &self.opened.image.sections[self.number]
    }

    /// These pixels as `placed` has them, to be painted within `parts`.
    pub fn layer<'a>(
        &'a self,
        placed: &Placed,
        parts: Vec<Region>,
        spares: &'a Spares,
    ) -> Result<Layer<'a>> {
        let decode = move |band_bytes, emit: &mut Emit| {
            self.opened.image.decode(self.section(), band_bytes, spares, |band| {
                emit(band.channel, band.rows, band.bytes)
            })
        };
        let (footprint, effects) = (Footprint::of(placed)?, placed.effects.clone());
        Ok(Layer { footprint, effects, parts, pixels: Box::new(decode) })
    }

    /// Decodes the pixels, only to learn whether that works.
    pub fn check(&self) -> Result<()> {
        let spares = Spares::default();
        self.opened.image.decode(self.section(), 1 << 20, &spares, |_| parallel::checkpoint())
    }

    pub fn stamp(&self) -> Stamp {
        self.section()
            .files()
            .into_iter()
            .fold(Stamp::default(), |all, file| all.and(self.opened.files[file].0))
    }

    /// The checksum to record. An object's tag survives copying, so that is not downloaded twice for one.
    pub fn checksum(&self) -> Result<u32> {
        if is_url(&self.opened.input) { Ok(0) } else { self.sum() }
    }

    fn sum(&self) -> Result<u32> {
        let Opened { files, input, .. } = &*self.opened;
        let of_file = |file: &Path| files[file].1.get_or_init(|| checksum(&input.at(file))).clone();
        self.section()
            .files()
            .into_iter()
            .try_fold(0, |all: u32, file| Ok(all.rotate_left(1) ^ of_file(file)?))
    }

    /// Whether the file of an earlier tile is still where it was.
    pub fn still_finds(&self, old: &Placed) -> bool {
        old.path.as_ref().is_some_and(|path| self.opened.input.at(path).exists())
    }

    /// Whether these are the pixels on record, wherever the record puts them.
    pub fn is_recorded_by(&self, record: &Placed) -> Result<bool> {
        let (stamp, section, reading) = (self.stamp(), self.section(), &self.opened.reading);
        let is_read_alike = record.page.is_none_or(|page| page == [section.t, section.z])
            && record.piece == section.piece
            && record.shape == [section.height, section.width]
            && record.series.unwrap_or(0) == reading.series.unwrap_or(0);
        // A claimed tile has no checksum until it is drawn, so its file is summed instead.
        let recorded_sum = || match &record.path {
            Some(path) if record.lacks_checksum() => checksum(&self.opened.input.at(path)).ok(),
            _ => Some(record.crc32c),
        };
        Ok(is_read_alike
            && record.stamp.size == stamp.size
            && (record.stamp == stamp || recorded_sum() == Some(self.sum()?)))
    }
}
