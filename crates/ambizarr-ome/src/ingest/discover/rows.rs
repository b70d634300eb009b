//! Finding the files that a table's rows name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use ambizarr::internal::input::absolute;
use ambizarr::internal::{Advice, notify, parallel};
use ambizarr::{Remedy, Result, ensure, error};

use super::list::{Listing, Source, file_name};
use super::tables::Table;
use crate::ingest::context::Context;
use ambizarr_image::formats;
use ambizarr_image::units::convert;

/// The files of the rows that lie among the sources. Refuses a row whose file is missing.
pub(super) fn rows(cx: Context, table: &mut Table, listing: &Listing) -> Result<Vec<Source>> {
    read_table(cx, table, true)?;
    let (place, count) = (table.path.display().to_string(), table.rows.len());
    ensure!(count > 0, InvalidInput, "{place}: has no row below its header");
    let (mut rows, mut resolver): (Vec<_>, _) =
        ((0..count).map(|number| source_of_row(cx, table, number)).collect(), Resolver::default());
    let listed: HashSet<_> = rows
        .iter()
        .filter(|_| !listing.files.is_empty())
        .map(|row| resolver.resolve(&row.path))
        .collect();
    let unlisted: Vec<_> = listing
        .files
        .iter()
        .filter(|file| !listed.contains(&resolver.resolve(&file.path)))
        .collect();
    if let Some(file) = unlisted.iter().find(|file| cx.ingest.sources.contains(&file.path)) {
        return Err(error!(InvalidInput, "{}: has no row in {place}", file.path.display()));
    }
    let mut is_wanted = narrowing(cx);
    rows.retain(|row| is_wanted(&row.path));
    let paths: HashSet<_> = rows.iter().map(|row| &row.path).collect();
    let inputs = &cx.target.inputs;
    let found =
        parallel::map(32, paths.into_iter(), |path| Ok(inputs.at(path).exists().then_some(path)))?;
    let (is_there, mut names) =
        (found.into_iter().flatten().collect::<HashSet<_>>(), HashMap::new());
    for Source { path, name, row } in &rows {
        let line = row.as_ref().map_or(0, |row| row.1.line);
        match names.insert(path, name) {
            None if is_there.contains(path) => {}
            None => {
                let error = error!(
                    NotFound,
                    "{place}: line {line} names `{name}`, but there is no {}",
                    path.display()
                );
                cx.log.skip_if_watching::<()>(path, Err(error))?;
            }
            Some(other) => ensure!(
                other == name
                    || Path::new(name) == path
                    || !name.contains('/')
                    || !other.contains('/'),
                InvalidInput,
                "{place}: `{other}` and `{name}` would both be {}; bring them with their folders",
                path.display()
            ),
        }
    }
    for (left_out, what) in [
        (count - rows.len(), "rows name files that are excluded or outside the sources"),
        (unlisted.len(), "images have no row"),
    ] {
        if left_out > 0 {
            notify::notice(Advice::new(format_args!(
                "{place}: {left_out} {what}, and are passed over"
            )));
        }
    }
    rows.retain(|row| !cx.log.has_failed(&row.path));
    Ok(rows)
}

/// Reads the table again, and gives how many of its first rows are as they were.
pub(in crate::ingest) fn read_table(
    cx: Context,
    table: &mut Table,
    is_complete: bool,
) -> Result<usize> {
    let (kept, notices) = table.read(is_complete, &|image| pixel_size(cx, image))?;
    for notice in notices {
        cx.log.note_file(&table.path, notice);
    }
    Ok(kept)
}

/// The size of a pixel in nanometres: what the user says, or else the volume, or else an image.
fn pixel_size(cx: Context, image: &Path) -> Result<[f64; 2]> {
    let options = &cx.ingest.options;
    let volume = cx.target.image.as_ref().map(|own| &own.0).or(cx.target.volume.as_ref());
    let of_volume = volume.and_then(|volume| volume.description.pixel_size());
    let of_image = || {
        let image =
            crate::images::open(&cx.target.inputs.at(image), &cx.ingest.reading(false).ok()?);
        let [_, y, x] = image.ok()?.about.space.map(|axis| axis.size_in("nanometer"));
        Some([y?, x?])
    };
    let given = options.voxel_size.zip(options.unit_name()?);
    let given = given.map(|([_, y, x], unit)| [y, x].map(|size| convert(size, unit, "nanometer")));
    given.or(of_volume).or_else(of_image).ok_or_else(|| {
        error!(InvalidInput, "gives positions in nanometres, and the size of a pixel is unknown")
            .suggest("give {}", [Remedy::option("voxel_size")])
    })
}

/// The file of a table's row, if it has come.
pub(in crate::ingest) fn source_of_row(cx: Context, table: &Table, number: usize) -> Source {
    let row = table.rows[number].clone();
    let ((path, is_elsewhere), place) = (table.locate(&row.name), table.path.display().to_string());
    if is_elsewhere {
        cx.log.note_once("elsewhere", || {
            Advice::new(format_args!(
                "{place}: its files are not where it says, but lie beside it: `{}` is {}",
                row.name,
                path.display()
            ))
        });
    }
    Source { path, name: row.name.clone(), row: Some((number, row)) }
}

/// Tells whether a table's file is among the sources, and not excluded. With no sources, all are.
pub(in crate::ingest) fn narrowing(cx: Context) -> impl FnMut(&Path) -> bool + use<> {
    let mut resolver = Resolver::default();
    let sources: BTreeSet<_> =
        cx.ingest.sources.iter().map(|path| resolver.resolve(path)).collect();
    let excluded = cx.target.excluded.clone();
    move |path| {
        let is_among = sources.is_empty()
            || resolver.resolve(path).ancestors().any(|own| sources.contains(own));
        is_among && !excluded.has(path)
    }
}

/// Gives the same path for any spelling of its folder, whether or not the file is there yet.
#[derive(Default)]
struct Resolver(HashMap<PathBuf, PathBuf>);

impl Resolver {
    fn resolve(&mut self, path: &Path) -> PathBuf {
        let whole = absolute(path);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match whole
            .parent()
            .zip(whole.file_name())
            .filter(|_| formats::stem(&file_name(path)).is_some())
        {
            Some((folder, name)) => {
                self.0.entry(folder.to_owned()).or_insert_with(|| real(folder)).join(name)
            }
            None => real(&whole),
        }
    }
}
