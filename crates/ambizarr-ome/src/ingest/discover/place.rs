//! Giving each image its coordinates.

use ambizarr::internal::input::absolute;
use ambizarr::{Region, Remedy, Result, ensure, error};
use ambizarr_image::Conversion;

use super::channels::number_channels;
use super::check::{check_kind, check_read_alike, note_hidden};
use super::names::Fields;
use super::numbering;
use super::open::File;
use super::scale::{check_scale, check_unit};
use super::scheme::Scheme;
use super::sequence::first_sections;
use super::tables::{Channel, Table};
use crate::effects::Effects;
use crate::ingest::context::Context;
use crate::ingest::tile::{Pixels, Tile};
use crate::placement::Placement;
use crate::provenance::{Placed, Recorded};
use crate::roles::SectionAt;
use crate::volume::plus;

/// The tiles of some files, and the axes that they call for.
#[derive(Default)]
pub(in crate::ingest) struct Tiles {
    pub tiles: Vec<Tile>,
    pub has_times: bool,
    pub has_channels: bool,
    /// Whether names or rows give channels, so that more may come.
    pub names_channels: bool,
    /// Whether they give z, so that more sections may come.
    pub names_sections: bool,
    /// The thickness of a section in nanometres, if a table gives it.
    pub thickness: Option<f64>,
    /// The same of a voxel, which then overrules the images.
    pub voxel_size: Option<[f64; 3]>,
}

/// Where a file's first element goes.
pub(super) struct Start<'f> {
    pub file: &'f File,
    /// Its section, unless that follows from the files before it.
    pub at: SectionAt,
    pub placement: Placement,
    /// Whether the user has chosen its z, whatever its name.
    pub is_pinned: bool,
    /// The time and the channel that its name or row gives, and whether that gives z.
    t: Option<i64>,
    c: Option<Channel>,
    names_z: bool,
}

/// Turns files into tiles, each with its section and its place there.
pub(in crate::ingest) fn place(cx: Context, scheme: &mut Scheme, files: &[File]) -> Result<Tiles> {
    numbering::settle(cx, scheme, files)?;
    check_unit(cx, files)?;
    scheme.take_scale(&cx.target.source_rules()?);
    let (mut starts, mut retakes) = (Vec::new(), None);
    for file in files {
        scheme.names.add(&file.source.name);
        let start = start_of(cx, scheme, file, &mut retakes);
        starts.extend(cx.log.skip_if_watching(&file.source.path, start)?);
    }
    let each = starts.first().map_or(1, |start| start.file.opened.image.channels);
    let given: Vec<_> = starts.iter().map(|start| start.c.as_ref()).collect();
    let channels = number_channels(cx, scheme, each, &given)?;
    let numbers = first_sections(cx, scheme, &starts, &channels)?;
    let thickness = scheme.table.as_ref().and_then(Table::thickness);
    let voxel_size = scheme.table.as_ref().and_then(|table| table.voxel_size);
    let mut found = Tiles { thickness, voxel_size, ..Tiles::default() };
    for ((start, channel), number) in starts.iter().zip(channels).zip(numbers) {
        let File { source, opened } = start.file;
        if cx.log.has_failed(&source.path) {
            continue;
        }
        let table = scheme.table.as_ref().map(|table| table.id);
        let tiles = number.and_then(|z| {
            check_read_alike(cx, start.file)?;
            check_kind(cx, scheme, start.file, start.t, start.c.as_ref())?;
            check_scale(cx, scheme, start, z)?;
            tiles_of(cx, start.file, [start.at[0], z], channel, start.placement, table)
        });
        let Some(mut tiles) = cx.log.skip_if_watching(&source.path, tiles)? else { continue };
        tiles.iter_mut().for_each(|tile| tile.placed.is_pinned = start.is_pinned);
        found.tiles.extend(tiles);
        found.has_times |= start.t.is_some() || opened.image.has_times;
        found.names_channels |= start.c.is_some();
        found.has_channels |= start.c.is_some() || opened.image.has_channels;
        found.names_sections |= start.names_z || scheme.sequence.is_some();
    }
    super::companions::attach(cx, scheme, &mut found)?;
    note_hidden(cx, scheme, &found.tiles)?;
    scheme.registration.settle(cx.ingest, cx.target, &found.tiles)?;
    Ok(found)
}

/// `retakes` are those on record, once a file has made it worth reading them.
fn start_of<'f>(
    cx: Context,
    scheme: &Scheme,
    file: &'f File,
    retakes: &mut Option<Vec<(SectionAt, Placed)>>,
) -> Result<Start<'f>> {
    let (name, row) = (&file.source.name, file.source.row.as_ref().map(|row| &row.1));
    let fields = scheme.matcher.as_ref().map_or(Ok(Fields::default()), |matcher| {
        matcher.read(if row.is_some() { matcher.tail(name) } else { name })
    });
    let Some(row) = row else { return start_by_name(cx, scheme, file, fields, retakes) };
    let fields = fields?;
    ensure!(
        !(row.places_stored_pixels && file.opened.image.about.conversions.contains(&Conversion::Orientation)),
        error!(
            InvalidInput,
            "{}: has an Orientation tag that turns or mirrors it, but its layout places the pixels as they are stored",
            file.source.path.display()
        )
        .advise("set that tag to 1, or place the upright tiles by a CSV table")
    );
    let first = &file.opened.image.sections[0];
    if let Some([height, width]) = row.shape.filter(|shape| *shape != [first.height, first.width]) {
        let path = file.source.path.display();
        return Err(error!(
            InvalidInput,
            "{path}: is {} x {} pixels, but its transform is for {width} x {height}",
            first.width,
            first.height
        ));
    }
    let (t, z) = (row.t.or(fields.t), row.z.or(fields.z));
    Ok(Start {
        file,
        at: [t, z].map(Option::unwrap_or_default),
        placement: row.placement,
        is_pinned: false,
        t,
        c: row.c.clone().or(fields.c.map(Channel::Word)),
        names_z: z.is_some(),
    })
}

fn start_by_name<'f>(
    cx: Context,
    scheme: &Scheme,
    file: &'f File,
    fields: Result<Fields>,
    retakes: &mut Option<Vec<(SectionAt, Placed)>>,
) -> Result<Start<'f>> {
    let (name, has) = (&file.source.name, |own| scheme.matcher.iter().any(|m| m.has(own)));
    // A retake may lie in the folder of the others, where its name fits no pattern and no order.
    let is_in_order =
        scheme.sequence.is_some() && !(cx.ingest.watches && scheme.sequences_are_loaded);
    if cx.ingest.at.is_none()
        && (fields.is_err() || is_in_order)
        && let Some(start) = recorded_retake(cx, file, retakes)?
    {
        return Ok(Start {
            t: has('t').then_some(start.at[0]),
            c: start.c.filter(|_| has('c')),
            ..start
        });
    }
    let fields = match fields {
        Err(_) if cx.ingest.at.is_some() && !"tcyx".chars().any(has) => Fields::default(),
        Err(error) if cx.ingest.at.is_some() => {
            let pattern = [Remedy::option("pattern")];
            return Err(error
                .suggest("z alone does not place it, so give {} for its other fields", pattern));
        }
        fields => fields?,
    };
    // More files are to come, so a single picture is no lone file.
    let is_placed = scheme.is_settled()
        || !cx.ingest.watches
        || cx.ingest.is_of_one_file()
        || file.opened.image.sections.len() > 1;
    ensure!(
        is_placed,
        error!(InvalidInput, "`{name}` has no section number in its name").suggest(
            "leave it out with {}, or ingest it alone with {}",
            ["exclude", "at"].map(Remedy::option)
        )
    );
    let first = &file.opened.image.sections[0];
    let named = match &scheme.matcher {
        Some(matcher) => matcher.place(&fields, [first.height, first.width]),
        None => Ok(fields.shift()),
    };
    let named = named.map_err(|error| error.at(file.source.path.display()))?;
    let [y, x] = super::stage::corner(cx, scheme, file)?.unwrap_or([named[2], named[3]]);
    let [t, z, y, x] = plus([named[0], named[1], y, x], scheme.shift);
    let pinned = cx.ingest.at.map(|z| z.saturating_sub(file.opened.image.about.corner[1]));
    Ok(Start {
        file,
        at: [t, pinned.unwrap_or(z)],
        placement: Placement::at([y, x]),
        is_pinned: pinned.is_some(),
        t: fields.t.map(|_| t),
        c: fields.c.map(Channel::Word),
        names_z: fields.z.is_some() || pinned.is_some(),
    })
}

/// The place that an earlier run has given this file by hand, if one has.
fn recorded_retake<'f>(
    cx: Context,
    file: &'f File,
    retakes: &mut Option<Vec<(SectionAt, Placed)>>,
) -> Result<Option<Start<'f>>> {
    if let Some(records) = cx.target.records().filter(|_| retakes.is_none()) {
        let pinned = |(at, section): (SectionAt, Recorded)| {
            section.contents.tiles.into_iter().filter(|own| own.is_pinned).map(move |own| (at, own))
        };
        *retakes = Some(records.snapshot()?.into_iter().flat_map(pinned).collect());
    }
    let pixels = Pixels { opened: file.opened.clone(), number: 0 };
    for (at, old) in retakes.iter().flatten().filter(|own| own.1.file == file.source.name) {
        if pixels.is_recorded_by(old)? {
            let (c, placement) =
                (old.channels.map(|own| Channel::Number(own.0)), old.as_given().placement);
            return Ok(Some(Start {
                file,
                at: *at,
                placement,
                is_pinned: true,
                t: None,
                c,
                names_z: true,
            }));
        }
    }
    Ok(None)
}

/// A tile for each section of a file, or those that its row picks, with the first element at `at` and `channel`.
fn tiles_of(
    cx: Context,
    File { source, opened }: &File,
    at: SectionAt,
    channel: i64,
    placement: Placement,
    table: Option<u32>,
) -> Result<Vec<Tile>> {
    let (image, [t, z, y, x]) = (&opened.image, opened.image.about.corner);
    let path = absolute(&image.path).to_str().map(str::to_owned);
    let row = source.row.as_ref().map(|row| &row.1);
    let (page, piece) = row.map_or((None, None), |row| (row.page, row.piece));
    let effects = match row {
        Some(row) if cx.target.holds_labels(cx.ingest) => Ok(row.effects.clone()),
        Some(row) => row.effects_on(&image.data_type),
        None => Ok(Effects::default()),
    };
    let effects = effects.map_err(|error| error.at(source.path.display()))?;
    let tile = |number: usize| {
        let (pixels, section) =
            (Pixels { opened: opened.clone(), number }, &image.sections[number]);
        let (placement, channel) = match piece {
            Some(_) => (placement, channel),
            None => (
                placement.of_piece(section.corner)?,
                channel.saturating_add_unsigned(section.channels.start),
            ),
        };
        let placed = Placed {
            file: source.name.clone(),
            path: path.clone(),
            page: Some([section.t, section.z]),
            piece: section.piece,
            channels: Some((channel, section.channels.end - section.channels.start)),
            axes: opened.reading.axes.as_ref().map(ToString::to_string),
            series: opened.reading.series,
            alone: opened.reading.alone,
            table,
            placement: if table.is_some() { placement } else { placement.shifted([y, x]) },
            shape: [section.height, section.width],
            stamp: pixels.stamp(),
            effects: effects.clone(),
            is_fresh: true,
            ..Placed::default()
        };
        let own = if table.is_some() { [0, 0] } else { [t, z] };
        let within = if page.is_some() { [0, 0] } else { [section.t, section.z] };
        let at = [0, 1]
            .map(|axis| at[axis].saturating_add(own[axis]).saturating_add_unsigned(within[axis]));
        Region::at(&at, &[1, 1])
            .and(placed.bounds())
            .map_err(|error| error.at(source.path.display()))?;
        Ok(Tile {
            at,
            placed,
            pixels,
            path: source.path.clone(),
            row: source.row.as_ref().map(|row| row.0),
        })
    };
    row.map_or(Ok((0..image.sections.len()).collect()), |row| row.sections_of(image))?
        .into_iter()
        .map(tile)
        .collect()
}
