//! One row of a table, whichever program wrote it.

use ambizarr::internal::Advice;
use ambizarr::{DataType, Result, ensure, error};
use ambizarr_image::Image;

use super::imod::Lines;
use crate::effects::Effects;
use crate::placement::{Blend, Matrix, Placement};
use crate::transform::{Chain, Transform};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ingest) struct Row {
    /// As the table spells it, with `/` between folders.
    pub name: String,
    /// What the volume's records call the file, if that is another name.
    pub recorded_name: Option<String>,
    pub t: Option<i64>,
    pub c: Option<Channel>,
    pub z: Option<i64>,
    pub placement: Placement,
    pub effects: Effects,
    /// The values that are stretched over the whole range of the image's type.
    pub range: Option<[f64; 2]>,
    pub blend: Option<Blend>,
    pub series: Option<usize>,
    pub axes: Option<String>,
    /// Whether the file stands for its whole image, which may span others.
    pub is_linked: bool,
    /// The time and z within the file, if the row is for one page. Its t and z are then that page's.
    pub page: Option<[u64; 2]>,
    /// Which piece of that page, if it is for one. Its c and its placement are then that piece's.
    pub piece: Option<u64>,
    /// The height and width that the table expects.
    pub shape: Option<[u64; 2]>,
    /// Whether its place is for the pixels as they are stored, whatever an Orientation tag says.
    pub places_stored_pixels: bool,
    /// The stage's Z, in nanometres.
    pub depth: Option<f64>,
    /// Where it stands, for a message.
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ingest) enum Channel {
    Number(i64),
    Word(String),
}

/// Some rows, and what the user should know of them.
#[derive(Default)]
pub(super) struct Parsed {
    pub rows: Vec<Row>,
    pub notices: Vec<Advice>,
    /// Where the first row may start, if later lines mean the same with only what is before that.
    pub head: Option<usize>,
    /// A column that looks as if it told apart images in one place, but is not read.
    pub ignored: Option<String>,
    /// In nanometres.
    pub voxel_size: Option<[f64; 3]>,
    /// In place of rows: IMOD's transform for each section.
    pub lines: Lines,
}

impl Parsed {
    /// Drops a range that all tiles share, if it is only what the programs write by default.
    pub fn drop_default_range(&mut self) {
        for default in [[0.0, 255.0], [0.0, 65535.0]] {
            if self.rows.iter().all(|row| row.range.is_none_or(|range| range == default)) {
                self.rows.iter_mut().for_each(|row| row.range = None);
            }
        }
    }
}

impl Row {
    /// A row that has no t, c or z.
    pub(super) fn new(name: &str, line: u64, position: [f64; 2], matrix: Matrix) -> Result<Self> {
        let name = name.replace('\\', "/");
        let name = name.trim_start_matches("./").to_owned();
        ensure!(!name.is_empty(), InvalidInput, "line {line} names no file");
        let placement = Placement::new(position, matrix)
            .map_err(|error| error.at(format_args!("line {line} (`{name}`)")))?;
        Ok(Self {
            name,
            t: None,
            c: None,
            z: None,
            placement,
            effects: Effects::default(),
            recorded_name: None,
            range: None,
            blend: None,
            series: None,
            axes: None,
            is_linked: false,
            page: None,
            piece: None,
            shape: None,
            places_stored_pixels: false,
            depth: None,
            line,
        })
    }

    /// A row of an aligner's, whose transforms are for the pixels as they are stored.
    pub(super) fn of_transforms(name: &str, line: u64, transforms: Vec<Transform>) -> Result<Self> {
        let (chain, last) = Chain::split(transforms);
        let mut row = Self::new(name, line, last.shift, last.matrix)?;
        (row.effects.chain, row.places_stored_pixels) = (chain, true);
        Ok(row)
    }

    /// An end that is left out is as in render.
    pub(super) fn with_range(self, low: Option<f64>, high: Option<f64>) -> Result<Self> {
        let [from, to] = [low.unwrap_or(0.0), high.unwrap_or(255.0)];
        ensure!(
            from < to,
            InvalidInput,
            "its intensity range, from {from} to {to}, is empty; give it its neighbours' range, or remove the tile"
        );
        Ok(Self { range: low.or(high).map(|_| [from, to]), ..self })
    }

    /// The file's name in the volume's records.
    pub fn known_as(&self) -> &str {
        self.recorded_name.as_ref().unwrap_or(&self.name)
    }

    /// The numbers of the image's sections that it places.
    pub fn sections_of(&self, image: &Image) -> Result<Vec<usize>> {
        let Some(page) = self.page else { return Ok((0..image.sections.len()).collect()) };
        let first = image.sections.partition_point(|own| [own.t, own.z] < page);
        let pieces =
            (first..).zip(&image.sections[first..]).take_while(|(_, own)| [own.t, own.z] == page);
        let picked = pieces.filter(|(_, own)| self.piece.is_none_or(|piece| piece == own.piece));
        let numbers = Vec::from_iter(picked.map(|own| own.0));
        ensure!(
            !numbers.is_empty(),
            InvalidInput,
            "{}: has {} pages at each of {} times, and lacks the page or piece that line {} names",
            image.path.display(),
            image.depth,
            image.times,
            self.line
        );
        Ok(numbers)
    }

    /// Its effects on an image of this type, with those of its range.
    pub fn effects_on(&self, data_type: &DataType) -> Result<Effects> {
        let Some([low, high]) = self.range else { return Ok(self.effects.clone()) };
        let top = match data_type {
            DataType::UInt8 => 255.0,
            DataType::UInt16 => 65535.0,
            DataType::Float32 | DataType::Float64 => 1.0,
            _ => {
                return Err(error!(
                    InvalidInput,
                    "is {data_type}, to which no intensity range is applied; remove its range from the table"
                ));
            }
        };
        // Bytes keep their values under the default for 16 bits too.
        if low == 0.0 && (high == top || (top, high) == (255.0, 65535.0)) {
            return Ok(self.effects.clone());
        }
        let gain = top / (high - low);
        Ok(Effects { clip: self.range, gain, offset: 0.0 - low * gain, ..self.effects.clone() })
    }
}
