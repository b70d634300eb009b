//! Giving each image its coordinates.

use std::collections::BTreeMap;

use ambizarr::internal::Advice;
use ambizarr::internal::input::absolute;
use ambizarr::{Region, Remedy, Result, ensure, error};
use ambizarr_image::Section;

use super::channels::number_channels;
use super::check::{check_kind, note_bit_depths, note_hidden};
use super::names::{Fields, Guess, commonest_kind, guess};
use super::open::File;
use super::scheme::Scheme;
use super::tables::Channel;
use crate::ingest::context::Context;
use crate::ingest::tile::{Pixels, Tile};
use crate::placement::Placement;
use crate::provenance::Placed;
use crate::roles::SectionAt;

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
}

/// Where a file's first element goes.
struct Start<'f> {
    file: &'f File,
    t: Option<i64>,
    c: Option<Channel>,
    z: Option<i64>,
    placement: Placement,
}

/// Turns files into tiles, each with its section and its place there.
pub(in crate::ingest) fn place(cx: Context, scheme: &mut Scheme, files: &[File]) -> Result<Tiles> {
    settle_pattern(cx, scheme, files)?;
    let mut starts = Vec::new();
    for file in files {
        scheme.names.add(&file.source.name);
        let start = start_of(cx, scheme, file);
        starts.extend(cx.log.skip_if_watching(&file.source.path, start)?);
    }
    let each = starts.first().map_or(1, |start| start.file.opened.image.channels);
    let given: Vec<_> = starts.iter().map(|start| start.c.as_ref()).collect();
    let channels = number_channels(cx, scheme, each, &given)?;
    let numbers = number_in_order(cx, scheme, &starts, &channels)?;
    let mut found = Tiles::default();
    for ((start, channel), number) in starts.iter().zip(channels).zip(numbers) {
        let File { source, opened } = start.file;
        if cx.log.has_failed(&source.path) {
            continue;
        }
        let table = scheme.table.as_ref().map(|table| table.id);
        let tiles = number.and_then(|z| {
            check_kind(cx, scheme, start.file, start.t, start.c.as_ref())?;
            tiles_of(start.file, [start.t.unwrap_or(0), z], channel, start.placement, table)
        });
        found.tiles.extend(cx.log.skip_if_watching(&source.path, tiles)?.into_iter().flatten());
        found.has_times |= start.t.is_some() || opened.image.has_times;
        found.names_channels |= start.c.is_some();
        found.has_channels |= start.c.is_some() || opened.image.has_channels;
        found.names_sections |= start.z.is_some() || scheme.sequence.is_some();
    }
    note_bit_depths(cx, files);
    note_hidden(cx, scheme, &found.tiles)?;
    Ok(found)
}

/// Finds the pattern that the names share, unless something else says where files go.
fn settle_pattern(cx: Context, scheme: &mut Scheme, files: &[File]) -> Result<()> {
    if scheme.table.is_some() || files.is_empty() {
        return Ok(());
    }
    if scheme.matcher.is_none() && scheme.sequence.is_none() {
        let named = files.iter().map(File::named);
        let named = if cx.ingest.watches { commonest_kind(named) } else { named.collect() };
        match guess(&named, cx.ingest.steps.get(&'z').copied())? {
            Guess::Numbered(matcher) => scheme.matcher = Some(matcher),
            Guess::Unnumbered
                if named[0].name.contains(|c: char| c.is_ascii_digit()) && !named[0].is_whole =>
            {
                let notice = Advice::new(format_args!(
                    "no number in `{}` looks like a section's, so it starts at z = 0",
                    named[0].name
                ));
                cx.log.note_once("unnumbered", || {
                    notice.then("; {} says otherwise", [Remedy::option("pattern")])
                });
            }
            Guess::Unnumbered => {}
        }
    }
    if let Some(text) = scheme.matcher.as_ref().map(|own| own.pattern.text.clone()) {
        cx.log.note_once("pattern", || {
            Advice::new(format_args!("sections are numbered by the pattern {text}"))
        });
    }
    Ok(())
}

fn start_of<'f>(cx: Context, scheme: &Scheme, file: &'f File) -> Result<Start<'f>> {
    let (name, row) = (&file.source.name, file.source.row.as_ref().map(|row| &row.1));
    let fields = match &scheme.matcher {
        Some(matcher) => matcher.read(if row.is_some() { matcher.tail(name) } else { name })?,
        None => Fields::default(),
    };
    let Some(row) = row else {
        // More files are to come, so a single picture is no lone file.
        let is_placed = scheme.matcher.is_some() || scheme.sequence.is_some() || !cx.ingest.watches;
        ensure!(
            is_placed || file.opened.image.sections.len() > 1,
            Unsupported,
            "`{name}` has no section number in its name"
        );
        let placement = Placement::at([fields.y, fields.x].map(Option::unwrap_or_default));
        return Ok(Start {
            file,
            t: fields.t,
            c: fields.c.map(Channel::Word),
            z: fields.z,
            placement,
        });
    };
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
    Ok(Start {
        file,
        t: row.t.or(fields.t),
        c: row.c.clone().or(fields.c.map(Channel::Word)),
        z: row.z.or(fields.z),
        placement: row.placement,
    })
}

/// Each file's first z.
fn number_in_order(
    cx: Context,
    scheme: &mut Scheme,
    starts: &[Start],
    channels: &[i64],
) -> Result<Vec<Result<i64>>> {
    let mut numbers: Vec<_> = starts.iter().map(|start| Ok(start.z.unwrap_or(0))).collect();
    let Some(sequence) = &mut scheme.sequence else { return Ok(numbers) };
    if let Some(records) = cx
        .target
        .records()
        .map(|records| records.knowing(&scheme.names))
        .filter(|_| !sequence.is_loaded || !cx.ingest.watches)
    {
        *sequence = Default::default();
        records.scan(
            |_, _| true,
            |sections| {
                for ([t, z], tile) in sections
                    .iter()
                    .flat_map(|(at, own)| own.contents.tiles.iter().map(move |tile| (*at, tile)))
                {
                    let [page_t, page_z] = tile.page.unwrap_or_default().map(|at| at as i64);
                    let group = [t - page_t, tile.channels.map_or(0, |own| own.0)];
                    [z, z - page_z].into_iter().for_each(|z| sequence.note(group, &tile.file, z));
                }
                Ok(())
            },
        )?;
    }
    sequence.is_loaded = true;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    starts.iter().zip(channels).enumerate().for_each(|(at, (start, &c))| {
        groups.entry([start.t.unwrap_or(0), c]).or_default().push(at)
    });
    for (group, members) in groups {
        let files: Vec<_> = members
            .iter()
            .map(|&at| (starts[at].file.source.name.as_str(), starts[at].file.opened.image.depth))
            .collect();
        members.iter().zip(sequence.number(group, &files)).for_each(|(&at, z)| numbers[at] = z);
    }
    Ok(numbers)
}

/// A tile for each section of a file, with the first element at `at` and `channel`.
fn tiles_of(
    File { source, opened }: &File,
    at: SectionAt,
    channel: i64,
    placement: Placement,
    table: Option<u32>,
) -> Result<Vec<Tile>> {
    let (image, [t, z, y, x]) = (&opened.image, opened.image.about.corner);
    let path = absolute(&image.path).to_str().map(str::to_owned);
    let tile = |(number, section): (usize, &Section)| {
        let pixels = Pixels { opened: opened.clone(), number };
        let placement = placement.of_piece(section.corner)?;
        let placed = Placed {
            file: source.name.clone(),
            path: path.clone(),
            page: Some([section.t, section.z]),
            piece: section.piece,
            channels: Some((
                channel.saturating_add_unsigned(section.channels.start),
                section.channels.end - section.channels.start,
            )),
            axes: opened.reading.axes.as_ref().map(ToString::to_string),
            series: opened.reading.series,
            alone: opened.reading.alone,
            table,
            placement: if table.is_some() { placement } else { placement.shifted([y, x]) },
            shape: [section.height, section.width],
            stamp: pixels.stamp(),
            crc32c: 0,
            is_cut: false,
            is_fresh: true,
        };
        let own = if table.is_some() { [0, 0] } else { [t, z] };
        let at = [0, 1].map(|axis| {
            at[axis].saturating_add(own[axis]).saturating_add_unsigned([section.t, section.z][axis])
        });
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
    image.sections.iter().enumerate().map(tile).collect()
}
