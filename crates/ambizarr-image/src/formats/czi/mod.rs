//! Zeiss's CZI. The library parses the XML and decompresses. The subblocks are found and placed
//! here, since it refuses channels of different types, and joins a mosaic before we could blend it.

mod directory;
mod pixels;
mod scenes;
mod subblock;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::{Result, ensure, error};
use directory::{FileHeader, Subblock};
use openreadout_czi::xml::{argb_to_rgb, parse_image_xml};
use openreadout_czi::{ImageXml, master_path, part_path};
use pixels::{Mosaic, Pixels, Tile};
use scenes::{Scene, scenes};
use subblock::EXPORT;

use super::source::Source;
use super::vendor::{channel, refuse_unless_named, time_step};
use crate::error::damaged;
use crate::nesting::check_xml_depth;
use crate::plane::Plane;
use crate::reading::{Reading, choose_series};
use crate::sections::Piece;
use crate::stack::{Stack, plane_count};
use crate::timestamps::steady_step;

/// The files of a document, by their part's number.
type Files = BTreeMap<u32, (Input, Source)>;

pub(super) fn recognizes(head: &[u8], _: &Path) -> bool {
    head.starts_with(openreadout_czi::FILE_MAGIC)
}

pub(super) fn open(given: &Input, reading: &Reading) -> Result<Stack> {
    let (path, source, header) = first_part(given)?;
    let (subblocks, text) = (header.subblocks(&source)?, header.xml(&source)?);
    let files = files(&path, &source, &header, &subblocks)?;
    check_xml_depth(&text)?;
    let parsed = parse_image_xml(&text);
    let is_unreadable = parsed.is_none() && !text.is_empty();
    let xml = parsed.unwrap_or_default();
    let scenes = scenes(&subblocks, &xml)?;
    let scene = &scenes[choose_series(scenes.len(), reading, |at| scenes[at].describe())?];
    let mut stack = planes(scene, &files)?;
    if is_unreadable {
        stack.about.notices.push(Advice::new("its XML cannot be parsed, so its sizes are unknown"));
    }
    measure(&text, &xml, scene, reading, &mut stack)?;
    stack.about.name.clone_from(&scene.name);
    stack.about.origin = origin(&xml, scene, &stack);
    let stamps = timestamps(scene, &header.timestamps(&source)?, &files)?;
    stack.about.time_step = time_step(xml.t_increment_s, &stamps);
    if stack.planes[0].1.samples == 1 {
        let described = xml.channels.iter().skip(scene.ranges[2].start.max(0) as usize);
        stack.about.channels = Vec::from_iter(described.map(|own| {
            channel(
                own.channel_name.clone(),
                own.color_argb.as_deref().and_then(argb_to_rgb).as_deref(),
            )
        }));
    }
    if files.len() > 1 {
        stack.about.members = files.values().map(|file| file.0.to_path_buf()).collect();
        stack.path = Some(path.to_path_buf());
    }
    Ok(stack)
}

/// The file that has the document's directory. A long acquisition goes on in `name (1).czi`.
fn first_part(given: &Input) -> Result<(Input, Source, FileHeader)> {
    let read = |path: Input| {
        let source = Source::open(&path)?;
        FileHeader::read(&source).map(|header| (path, source, header))
    };
    let own = read(given.clone())?;
    if own.2.part == 0 {
        return Ok(own);
    }
    let first = master_path(given).and_then(|path| read(given.at(path)).ok());
    first.filter(|first| first.2.part == 0 && first.2.document == own.2.document).ok_or_else(|| {
        error!(InvalidInput, "is part {} of a document whose first file is missing", own.2.part)
            .advise("put that beside it, with the names that ZEN gave them")
    })
}

/// Opens every file of the document, and refuses one that ends before its last subblock does.
fn files(path: &Input, source: &Source, header: &FileHeader, all: &[Subblock]) -> Result<Files> {
    let mut lasts = BTreeMap::new();
    for subblock in all {
        let last: &mut &Subblock = lasts.entry(subblock.part).or_insert(subblock);
        *last = std::cmp::max_by_key(*last, subblock, |own| own.position);
    }
    let mut files = Files::from([(0, (path.clone(), source.clone()))]);
    for (part, last) in lasts {
        if part > 0 {
            files.insert(part, later_part(path, header, part)?);
        }
        last.open(&files[&part].1)?;
    }
    Ok(files)
}

fn later_part(first: &Input, header: &FileHeader, part: u32) -> Result<(Input, Source)> {
    let spaced = part_path(first, part);
    let name = spaced.file_name().unwrap_or_default().to_string_lossy();
    let unspaced = name.replace(&format!(" ({part})"), &format!("({part})"));
    let found = [&*name, &unspaced].map(|name| first.at(first.with_file_name(name)));
    let path = found.into_iter().find(Input::exists).ok_or_else(|| {
        error!(InvalidInput, "goes on in `{name}`, which is missing").advise("put that beside it")
    })?;
    let source = Source::open(&path)?;
    let own = FileHeader::read(&source)?;
    ensure!(
        (own.part, &own.document) == (part, &header.document),
        damaged(format_args!("`{name}` is not its part {part}"))
    );
    Ok((path, source))
}

/// The planes that have subblocks. Those that were never taken stay missing.
fn planes(scene: &Scene, files: &Files) -> Result<Stack> {
    let ([times, depth, channels], origin) = (scene.lengths(), scene.origin());
    let dimensions = vec![('t', times), ('z', depth), ('c', channels)];
    plane_count(&dimensions)?;
    let count =
        scene.subblocks.iter().fold(0, |count: u64, own| count.saturating_add(own.planes()));
    let size: u64 = files.values().map(|file| file.1.size).sum();
    ensure!(count <= size, damaged(format_args!("{size} bytes are too few for {count} planes")));
    plane_count(&[('?', count)])?;
    let (data_type, samples) = scene.format()?;
    let mut mosaics = BTreeMap::<_, Vec<_>>::new();
    for &subblock in &scene.subblocks {
        subblock.check_compression()?;
        let extents = ['T', 'Z', 'C'].map(|letter| subblock.along(letter));
        ensure!(
            extents.iter().filter(|own| own.size > 1).count() < 2,
            error!(InvalidInput, "has a subblock that spans more than one of T, Z and C")
                .advise(EXPORT)
        );
        let corner = [0, 1].map(|axis| scene.corner(subblock)[axis].saturating_sub(origin[axis]));
        let (subblock, file) = (Arc::new(subblock.clone()), &files[&subblock.part].0);
        for number in 0..subblock.planes() {
            let [t, z, c] = [0, 1, 2].map(|axis| {
                extents[axis].start.abs_diff(scene.ranges[axis].start) + number % extents[axis].size
            });
            let tile = Tile { subblock: subblock.clone(), file: file.clone(), number, corner };
            mosaics.entry((t * depth + z) * channels + c).or_default().push(tile);
        }
    }
    let mut stack = Stack::new(data_type.clone(), dimensions, []);
    stack.is_rgb = channels == 1 && samples > 1;
    for (index, tiles) in mosaics {
        let mosaic = Arc::new(Mosaic { tiles, data_type: data_type.clone() });
        for (at, tile) in mosaic.tiles.iter().enumerate() {
            let ([height, width], decoder) =
                (tile.subblock.shape(), Arc::new(Pixels(mosaic.clone(), at)));
            stack.planes.push((index, Plane { height, width, samples, decoder, number: 0 }));
            stack.pieces.push(Piece { order: at as u64, corner: tile.corner });
        }
    }
    Ok(stack)
}

fn measure(
    text: &str,
    xml: &ImageXml,
    scene: &Scene,
    reading: &Reading,
    stack: &mut Stack,
) -> Result<()> {
    let document = roxmltree::Document::parse(text).ok();
    let of_z = |names: &[&str]| {
        let path = [&["Metadata", "Information", "Image", "Dimensions", "Z"], names].concat();
        openreadout_core::xml::path(document.as_ref()?.root_element(), &path)?.text().map(str::trim)
    };
    if let Some(shear) = of_z(&["ZAxisShear"]).filter(|shear| !["", "None"].contains(shear)) {
        let cause =
            format_args!("has sheared sections (ZAxisShear is {shear}), which ZEN can deskew");
        refuse_unless_named(reading, cause, stack)?;
    }
    let offsets = of_z(&["Positions", "List", "Offsets"]).unwrap_or_default().split_whitespace();
    let offsets: Vec<f64> = offsets.filter_map(|offset| offset.parse().ok()).collect();
    let distances = (0..).zip(offsets.iter().map(|offset| (offset - offsets[0]).abs()));
    // Sections that are unevenly spaced have no one thickness.
    let is_even = offsets.len() < 3 || steady_step(distances).is_some();
    let sizes = &xml.scaling;
    let [y, x] =
        [sizes.distance_y, sizes.distance_x].map(|size| size.map(|size| size / scene.zoom));
    stack.about.measure([sizes.distance_z.filter(|_| is_even), y, x], "micrometer");
    Ok(())
}

/// Where a scene's first pixel lies: by the stage position of its centre, or else in the document's frame.
fn origin(xml: &ImageXml, scene: &Scene, stack: &Stack) -> Option<[f64; 2]> {
    let described = xml.scenes.get(&(scene.subblocks[0].along('S').start as u32));
    let centre = described.and_then(|own| Some([own.center_y_um?, own.center_x_um?]));
    let along = |axis: usize| {
        let size = stack.about.space[axis + 1].scale?;
        Some(match centre {
            Some(centre) => centre[axis] - (scene.shape()[axis] as f64 - 1.0) / 2.0 * size,
            None => scene.origin()[axis] as f64 * size,
        })
    };
    Some([along(0)?, along(1)?])
}

/// The seconds at each time: of one plane that every time has in a subblock of its own, or else from
/// the attachment, which all scenes share.
fn timestamps(scene: &Scene, attached: &[f64], files: &Files) -> Result<Vec<(u64, f64)>> {
    let (times, mut stamps) = (&scene.ranges[0], BTreeMap::new());
    let place = |own: &Subblock| ['Z', 'C', 'M'].map(|letter| own.along(letter).start);
    let first = scene.subblocks.iter().map(|own| place(own)).min();
    for subblock in scene.subblocks.iter().filter(|own| Some(place(own)) == first) {
        let t = subblock.along('T').start.abs_diff(times.start);
        if times.end - times.start > 1 && !stamps.contains_key(&t) {
            let Some(time) = subblock.open(&files[&subblock.part].1)?.time()? else { break };
            stamps.insert(t, time);
        }
    }
    let stamps = Vec::from_iter(stamps);
    if steady_step(stamps.iter().copied()).is_some() || (attached.len() as i64) < times.end {
        return Ok(stamps);
    }
    let of_times = attached.iter().copied().take(times.end as usize).skip(times.start as usize);
    Ok((0..).zip(of_times).collect())
}
