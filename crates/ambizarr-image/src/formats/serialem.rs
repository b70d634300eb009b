//! SerialEM's text files: an `.mdoc` describes the planes of an MRC file, and an `.idoc` lists a
//! TIFF file for each plane. Either gives the places of a montage's pieces.

use std::collections::{HashMap, HashSet};

use ambizarr::internal::files::decode_text;
use ambizarr::internal::input::Input;
use ambizarr::{Result, ensure, error};

use super::source::Source;
use super::tiff;
use super::vendor::taken_as_sections;
use crate::error::damaged;
use crate::metadata::Conversion;
use crate::plane::Plane;
use crate::reading::Reading;
use crate::sections::Piece;
use crate::stack::Stack;

const MAX_TEXT_BYTES: u64 = 256 << 20;

type Fields = HashMap<String, String>;
/// The x and y of a piece's first pixel, and its section. SerialEM's y points up.
pub(super) type Coordinates = [i64; 3];

/// Lines of `key = value`, in blocks that each start with `[kind = name]`.
pub(super) struct Autodoc {
    globals: Fields,
    /// The name and the fields of each block that describes a plane.
    planes: Vec<(String, Fields)>,
}

impl Autodoc {
    pub fn read(path: &Input) -> Result<Self> {
        let source = Source::open(path)?;
        ensure!(source.size <= MAX_TEXT_BYTES, InvalidInput, "is too large to be SerialEM's");
        let bytes = source.read(0, source.size)?;
        let mut doc = Self { globals: Fields::new(), planes: Vec::new() };
        let mut fields = Some(&mut doc.globals);
        for line in decode_text(&bytes).lines() {
            let Some((key, value)) = line.split_once('=') else { continue };
            match (key.trim(), value.trim()) {
                ("[ZValue" | "[Image", name) => {
                    doc.planes.push((name.trim_end_matches(']').trim().into(), Fields::new()));
                    fields = doc.planes.last_mut().map(|plane| &mut plane.1);
                }
                (key, _) if key.starts_with('[') => fields = None,
                (key, value) => {
                    if let Some(fields) = &mut fields {
                        fields.insert(key.into(), value.into());
                    }
                }
            }
        }
        Ok(doc)
    }

    /// The MRC file that an `.mdoc` was written for.
    pub fn image_file(&self) -> Option<&str> {
        self.globals.get("ImageFile").map(|path| file_name(path))
    }

    /// In ångströms. SerialEM writes 1 where it has no calibration.
    pub fn pixel_size(&self) -> Option<f64> {
        let mut blocks = [&self.globals].into_iter().chain(self.planes.first().map(|own| &own.1));
        let size = blocks.find_map(|fields| fields.get("PixelSpacing")?.parse().ok());
        size.filter(|size| *size > 0.0 && *size != 1.0)
    }

    pub fn is_a_montage(&self) -> bool {
        self.globals.get("Montage").is_some_and(|flag| flag != "0")
            || self.planes.iter().any(|plane| plane.1.contains_key("PieceCoordinates"))
    }

    /// The coordinates of each of an MRC file's `count` planes, if all have some.
    pub fn mrc_coordinates(&self, count: u64) -> Option<Vec<Coordinates>> {
        let numbered = self.planes.iter().filter_map(|own| Some((own.0.parse().ok()?, &own.1)));
        let numbered: HashMap<u64, _> = numbered.collect();
        coordinates(&(0..count).map(|at| numbered.get(&at).copied()).collect::<Option<Vec<_>>>()?)
    }
}

/// The paths are those of the microscope's computer.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Where SerialEM has aligned every piece of a section, those places overrule the nominal ones.
fn coordinates(planes: &[&Fields]) -> Option<Vec<Coordinates>> {
    let triple = |fields: &Fields, key: &str| -> Option<Coordinates> {
        let number = |word: &str| word.parse().ok().filter(|own: &f64| own.abs() < 2e9);
        let numbers =
            fields.get(key)?.split_whitespace().map(|word| Some(number(word)?.round() as i64));
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    let nominal = planes.iter().map(|fields| triple(fields, "PieceCoordinates"));
    let mut places = nominal.collect::<Option<Vec<_>>>()?;
    for key in ["AlignedPieceCoords", "AlignedPieceCoordsVS"] {
        let aligned: Vec<_> = planes.iter().map(|fields| triple(fields, key)).collect();
        let lacking = places.iter().zip(&aligned).filter(|(_, aligned)| aligned.is_none());
        let unaligned: HashSet<_> = lacking.map(|(place, _)| place[2]).collect();
        for (place, aligned) in places.iter_mut().zip(aligned) {
            if let Some([x, y, _]) = aligned.filter(|_| !unaligned.contains(&place[2])) {
                *place = [x, y, place[2]];
            }
        }
    }
    Some(places)
}

/// Makes a stack's planes the pieces of sections, which are counted from the lowest.
pub(super) fn make_montage(stack: &mut Stack, places: &[Coordinates]) {
    let first = places.iter().map(|place| place[2]).min().unwrap_or(0);
    let mut depth = 1;
    stack.about.conversions.insert(Conversion::Montage);
    for (order, ((index, _), &[x, y, z])) in (0..).zip(stack.planes.iter_mut().zip(places)) {
        *index = z.abs_diff(first);
        depth = depth.max(*index + 1);
        stack.pieces.push(Piece { order, corner: [y, x] });
    }
    stack.dimensions = vec![('z', depth)];
}

pub(super) fn open_idoc(path: &Input, reading: &Reading) -> Result<Stack> {
    let doc = Autodoc::read(path)?;
    let (mut planes, mut members, mut kind) = (Vec::<Plane>::new(), Vec::new(), None);
    for (name, _) in &doc.planes {
        let file = path.at(path.with_file_name(file_name(name)));
        let alone = Reading { alone: true, is_label: reading.is_label, ..Reading::default() };
        let tile = tiff::open(&file, &alone);
        let tile = tile.map_err(|error| error.at(format_args!("its image `{name}`")))?;
        let is_alike = *kind.get_or_insert_with(|| tile.data_type.clone()) == tile.data_type;
        ensure!(
            tile.planes.len() == 1 && is_alike,
            InvalidInput,
            "its image `{name}` is not a single plane of the type of the first"
        );
        planes.push(tile.planes[0].1.clone());
        members.push(file.to_path_buf());
    }
    let data_type = kind.ok_or_else(|| error!(InvalidInput, "lists no image"))?;
    let count = planes.len() as u64;
    let mut stack = Stack::new(data_type, vec![('z', count)], planes);
    if doc.is_a_montage() {
        let mut places = coordinates(&Vec::from_iter(doc.planes.iter().map(|plane| &plane.1)))
            .ok_or_else(|| damaged("one of its images has no PieceCoordinates"))?;
        // A TIFF's rows run down, and so against SerialEM's y.
        let top = places.iter().map(|place| place[1]).max().unwrap_or(0);
        places.iter_mut().for_each(|place| place[1] = top - place[1]);
        make_montage(&mut stack, &places);
    } else {
        stack.about.notices.extend(taken_as_sections(count, reading));
    }
    stack.about.measure([None, doc.pixel_size(), doc.pixel_size()], "angstrom");
    stack.about.members = members;
    Ok(stack)
}
