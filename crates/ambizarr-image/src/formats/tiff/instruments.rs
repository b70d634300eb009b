//! Zeiss LSM, slide scanners and other instruments, which the library reads or nobody here does.

use ambizarr::{Remedy, Result, ensure, error};
use openreadout_core::{Dataset, source};
use openreadout_tiff::{Flavor, TiffDataset};

use super::file::Tiff;
use super::tags::{DESCRIPTION, SOFTWARE};
use crate::formats::{extension, namespace, vendor};
use crate::nesting::{check_no_entities, check_xml_depth};
use crate::reading::Reading;
use crate::stack::Stack;
use crate::timestamps::steady_step;

const COMPRESSION: u16 = 259;
const XMP: u16 = 700;
const GEL: u16 = 33445;
const LSM: u16 = 34412;
const AGILENT: u16 = 37701;
const DNG: u16 = 50706;
const ARGOS: u16 = 65000;
const EER: u16 = 65001;
const NDPI: u16 = 65420;

/// Where the library starts to parse a tag's text as XML.
const XML_STARTS: [&str; 8] =
    ["<", "<?xml", "<scn", "<PerkinElmer", "<DataObject", "<iScan", "<EncodeInfo", "<metadata"];

/// Parts of the library's notes that leave the pixels right. Any other note is a refusal.
const HARMLESS_NOTES: [&str; 9] = [
    "TIFF sub-format",
    "overview/macro images",
    "does not list a page for every plane and is skipped",
    "tiles outside the scanned regions",
    "EER electron events",
    "EER metadata",
    "TIFF Orientation",
    "values are the counts",
    "acquisition stopped early",
];

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let (text, software) = (&tiff.description, tiff.text(0, SOFTWARE).unwrap_or_default());
    check_readable(tiff, &software, reading)?;
    let is_eer = |page| matches!(tiff.directory(page).uint(COMPRESSION), Some(65000..=65002));
    let is_for_the_library = [LSM, NDPI].into_iter().any(|tag| tiff.has(tag))
        || (tiff.has(GEL) && !tiff.has(AGILENT))
        || is_eer(0)
        || text.starts_with("Aperio")
        || ["<PerkinElmer-QPI", "<scn"].iter().any(|mark| text.contains(mark))
        || ["PerkinElmer-QPI", "Philips DP"].iter().any(|name| software.starts_with(name))
        || tiff.text(0, XMP).is_some_and(|xmp| xmp.contains("<iScan"));
    if !is_for_the_library {
        return Ok(None);
    }
    ensure!(
        tiff.size() <= 1 << 32 || !(tiff.has(LSM) || tiff.has(NDPI)),
        InvalidInput,
        "is an LSM or NDPI file of over 4 GiB, whose offsets wrap round; convert it to OME-TIFF"
    );
    tiff.check_whole()?;
    let tags = (0..tiff.count()).flat_map(|page| [DESCRIPTION, XMP, EER].map(|tag| (page, tag)));
    for text in tags.filter_map(|(page, tag)| tiff.text(page, tag)) {
        check_no_entities(&text)?;
        let mut starts = XML_STARTS.iter().filter_map(|start| text.find(start));
        starts.try_for_each(|start| check_xml_depth(&text[start..]))?;
    }
    let input = source::Input::new(tiff.path.to_path_buf(), namespace::of(&tiff.path));
    let notes = TiffDataset::open(&input).and_then(|own| own.info()).map_err(vendor::failed)?.notes;
    // A file that was saved again keeps an instrument's marks, and loses what they announce.
    if !tiff.has(GEL)
        && notes.iter().any(|note| note.ends_with(&format!(": {}", Flavor::Plain.id())))
    {
        return Ok(None);
    }
    if let Some(note) =
        notes.iter().find(|note| !HARMLESS_NOTES.iter().any(|own| note.contains(own)))
    {
        return Err(error!(InvalidInput, "cannot be read as it is meant ({note})")
            .advise("convert it to OME-TIFF with its maker's software or with Bio-Formats"));
    }
    let mut stack = vendor::TIFF.open(&tiff.path, reading)?;
    let orientation = tiff.orientation(tiff.full_pages()[0])?;
    stack.planes.iter_mut().for_each(|(_, plane)| *plane = plane.clone().oriented(orientation));
    stack.about.conversions.extend(orientation.conversion());
    if orientation.transposes {
        stack.about.swap_y_and_x();
    }
    if tiff.has(LSM) {
        correct_lsm(tiff, reading, &mut stack);
    }
    Ok(Some(stack))
}

/// Refuses the dialects whose pixels or pages are not what they seem, and that nothing here reads.
fn check_readable(tiff: &Tiff, software: &str, reading: &Reading) -> Result<()> {
    let text = &tiff.description;
    let overlaps = text.split_once("OverlapsXY=").and_then(|(_, rest)| rest.split(';').next());
    let overlaps = overlaps.is_some_and(|own| own.contains(|digit| matches!(digit, '1'..='9')));
    let scrambled = [
        (text.starts_with("FLIMimage parameters"), "a FLIMage file, whose rows hold lifetimes"),
        (software.starts_with("MedScan") && overlaps, "a Trestle slide, whose tiles overlap"),
        (tiff.has(DNG), "a DNG file of raw sensor data"),
        (extension(&tiff.path) == "ims", "an Imaris 3 file, whose tiles are sections"),
    ];
    if let Some((_, what)) = scrambled.iter().find(|own| own.0) {
        return Err(error!(InvalidInput, "is {what}").advise("export it as OME-TIFF"));
    }
    let unordered = [
        (software.starts_with("IndicaLabsImageWriter"), "Indica Labs"),
        (software == "ISS Vista", "ISS Vista"),
        (tiff.has(AGILENT), "Agilent"),
        (tiff.text(0, ARGOS).is_some_and(|own| own.starts_with("<Argos")), "Argos"),
    ];
    match unordered.iter().find(|own| own.0) {
        Some((_, maker)) if reading.axes.is_none() && tiff.full_pages().len() > 1 => {
            Err(error!(InvalidInput, "is from {maker}, whose pages need not be sections")
                .suggest("say what they are, as with {}", [Remedy::value("axes", "cyx")]))
        }
        _ => Ok(()),
    }
}

/// The library lists planes that a stopped run never took, and averages uneven times.
fn correct_lsm(tiff: &Tiff, reading: &Reading, stack: &mut Stack) {
    let length = |axis| {
        stack.dimensions.iter().filter(|own| own.0 == axis).map(|own| own.1).product::<u64>()
    };
    let (times, depth, channels) = (length('t'), length('z'), length('c'));
    let before = reading.series.unwrap_or(0) as u64 * times * depth;
    let pages = (tiff.full_pages().len() as u64).saturating_sub(before);
    stack.planes.retain(|(index, _)| index / channels < pages);
    let stamps = || {
        let record = tiff.directory(0).bytes(LSM)?;
        let start = Some(tiff.integer(record.get(132..136)?)).filter(|&start| start >= 8)?;
        let count = tiff.integer(&tiff.read(start + 4, 4)?);
        let list = tiff.read(start + 8, 8 * count).filter(|_| count == times)?;
        Some(
            (0..count)
                .zip(list.chunks(8).filter_map(|own| tiff.double(own, 0)))
                .collect::<Vec<_>>(),
        )
    };
    if let Some(stamps) = stamps() {
        stack.about.time_step =
            steady_step(stamps.into_iter().take(pages.div_ceil(depth) as usize));
    }
}
