//! Which image each file belongs to, by its name and by the images that it holds.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use ambizarr::internal::{Advice, parallel};
use ambizarr::{ErrorKind, Remedy, Result};
use ambizarr_image::formats::is_index;
use ambizarr_image::{Axis, Image, Reading, Section, asks_for_series};

use super::setup::Setup;
use crate::containers::Well;
use crate::ingest::discover::{Fields, Natural, Source};
use crate::ingest::run::Run;

/// No reader takes a file of more images.
const MAX_SERIES: usize = 1 << 24;

/// Where an image goes in its container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    /// A field of this well, or of the well that is the destination.
    Field(Option<Well>, u64),
    /// The image of a collection that has this key.
    Series(String),
}

/// The files of one image.
pub(super) struct Routed {
    pub place: Place,
    pub name: String,
    /// Which of each file's images it is.
    pub series: Option<usize>,
    pub sources: Vec<Source>,
    /// What the files' names have for `{c}`.
    pub channels: BTreeSet<String>,
}

/// One of a file's images.
#[derive(Default)]
struct Found {
    /// `None` for the only one.
    series: Option<usize>,
    name: Option<String>,
    space: [Axis; 3],
    /// The first file with its pixels.
    holder: Option<PathBuf>,
    /// Whether the file is one of a set, of which each may describe the images of all.
    is_of_a_set: bool,
}

/// The images of these files: a plate's in the order of its wells, and a collection's in that of
/// their fields, or else of the files' names.
pub(super) fn route(scout: &Run, setup: &Setup, mut sources: Vec<Source>) -> Result<Vec<Routed>> {
    sources.sort_by_cached_key(|own| (!is_index(&own.path), Natural::of(&own.name)));
    let (mut images, mut numbers) = (Vec::<(_, Routed)>::new(), BTreeMap::new());
    let mut files = 0;
    let (mut members, mut holders) = (HashSet::new(), HashSet::new());
    for source in sources {
        if members.contains(&source.path) {
            continue;
        }
        let matcher = scout.scheme.matcher.as_ref();
        let read = matcher.map_or(Ok(Fields::default()), |own| own.read(&source.name));
        let Some(fields) = scout.log.skip_if_watching(&source.path, read)? else { continue };
        files += 1;
        let found = images_in(scout, setup, &source, &mut members);
        for found in scout.log.skip_if_watching(&source.path, found)?.into_iter().flatten() {
            let holder = holder_of(&source, &found);
            if !holders.insert((holder.path.clone(), found.series)) {
                continue;
            }
            let (place, name) = place_of(setup, &holder, &fields, &found);
            // An image is on record under one name, through whichever file of its set it was found.
            let is_alike = |own: Found| {
                (&own.name, &own.space, &own.holder) == (&found.name, &found.space, &found.holder)
            };
            let opens_it = holder.path != source.path
                && !is_index(&source.path)
                && open(scout, setup, &holder, found.series, &mut members).is_ok_and(is_alike);
            let source = if opens_it { holder } else { source.clone() };
            let at = *numbers.entry(place.clone()).or_insert_with(|| {
                let order = (
                    fields.well,
                    fields
                        .field
                        .or(found.series.filter(|_| setup.joins_files).map(|own| own as u64)),
                );
                let (sources, channels) = Default::default();
                let series = found.series.or(setup.ingest.series);
                images.push((order, Routed { place, name, series, sources, channels }));
                images.len() - 1
            });
            images[at].1.sources.push(source);
            images[at].1.channels.extend(fields.c.clone());
        }
    }
    images.sort_by_key(|own| own.0);
    if !setup.joins_files && files > 1 {
        scout.log.note_once("apart", || {
            Advice::new("each file has images of its own").then(
                "; if the files are times or sections of the same images, give a pattern such as {}",
                [Remedy::value("pattern", "*_t{t}.czi")],
            )
        });
    }
    Ok(images.into_iter().map(|own| own.1).collect())
}

/// An image's place, and its name.
fn place_of(setup: &Setup, source: &Source, fields: &Fields, found: &Found) -> (Place, String) {
    let number = fields.field.unwrap_or(found.series.unwrap_or(0) as u64);
    let own = found.name.clone();
    if setup.is_plate {
        let well = fields.well.map(|well| well.to_string()).or(setup.well.clone());
        let name = format!("{} field {number}", well.unwrap_or_default().replace('/', ""));
        return (Place::Field(fields.well, number), own.unwrap_or(name));
    }
    if setup.joins_files {
        let key = format!("{} {number}", if fields.field.is_some() { "field" } else { "series" });
        return (Place::Series(key.clone()), own.unwrap_or(key));
    }
    let file = &source.name;
    let is_alone = found.is_of_a_set || setup.ingest.sources == [source.path.clone()];
    let name = match (own, found.series) {
        (_, None) if !is_alone => file.clone(),
        (Some(own), _) if is_alone => own,
        (Some(own), _) => format!("{file}: {own}"),
        (None, Some(series)) => format!("{file}: series {series}"),
        (None, None) => file.clone(),
    };
    (Place::Series(format!("{file}#{number}")), name)
}

/// The images to take from a file. One that cannot be read is left out, and the others go on.
/// `members` gets the other files that they span.
fn images_in(
    scout: &Run,
    setup: &Setup,
    source: &Source,
    members: &mut HashSet<PathBuf>,
) -> Result<Vec<Found>> {
    if !setup.ingest.all_series {
        return Ok(vec![Found::default()]);
    }
    match open(scout, setup, source, None, members) {
        Err(error) if asks_for_series(&error) => {}
        only => return Ok(vec![only?]),
    }
    let mut found = Vec::new();
    for series in 0..MAX_SERIES {
        parallel::checkpoint()?;
        match open(scout, setup, source, Some(series), members) {
            Err(error) if asks_for_series(&error) => break,
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) =>
            {
                scout.log.fail(&source.path, error.at(format_args!("series {series}")));
            }
            image => found.push(image?),
        }
    }
    let is_of_a_set = found.iter().any(|own| own.is_of_a_set);
    Ok(found.into_iter().map(|own| Found { is_of_a_set, ..own }).collect())
}

fn open(
    scout: &Run,
    setup: &Setup,
    source: &Source,
    series: Option<usize>,
    members: &mut HashSet<PathBuf>,
) -> Result<Found> {
    let reading = Reading { series, ..setup.ingest.reading(setup.joins_files)? };
    let Image { sections, about, .. } =
        crate::images::open(&scout.target.inputs.at(&source.path), &reading)?;
    let holder = sections.iter().flat_map(Section::files).next().map(PathBuf::from);
    let (name, is_of_a_set) =
        (about.name.filter(|own| !own.trim().is_empty()), !about.members.is_empty());
    members.extend(about.members);
    Ok(Found { series, name, space: about.space, holder, is_of_a_set })
}

/// The file that stands for an image: in a set the first with its pixels, and otherwise the `source`.
fn holder_of(source: &Source, found: &Found) -> Source {
    let Some(path) = found.holder.clone().filter(|_| found.is_of_a_set) else {
        return source.clone();
    };
    let folders = &source.name[..source.name.rfind('/').map_or(0, |at| at + 1)];
    let name = format!("{folders}{}", path.file_name().unwrap_or_default().to_string_lossy());
    Source { path, name, row: None }
}
