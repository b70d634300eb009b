//! Finding the files that a table's rows name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use ambizarr::internal::{Advice, notify, parallel};
use ambizarr::{Result, ensure, error};

use super::list::{Listing, Source};
use super::names::{Matcher, Natural};
use super::scale::voxel_size;
use super::tables::{Resolver, Stack, Table};
use crate::ingest::context::Context;

/// The files of the rows that lie among the sources. Refuses a row whose file is missing.
pub(super) fn rows(
    cx: Context,
    table: &mut Table,
    matcher: Option<&Matcher>,
    listing: &Listing,
) -> Result<Vec<Source>> {
    read_table(cx, table, true)?;
    if table.names_no_files() {
        table.apply_to(&stacks(cx, matcher, listing)?)?;
    }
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

/// The sources' images, one behind the other in the order of their names, unless a pattern gives z.
fn stacks(cx: Context, matcher: Option<&Matcher>, listing: &Listing) -> Result<Vec<Stack>> {
    let (reading, inputs, mut files) =
        (cx.ingest.reading(true)?, &cx.target.inputs, listing.files.clone());
    files.sort_by_cached_key(|file| Natural::of(&file.path.to_string_lossy()));
    let open =
        |file: Source| Ok((crate::images::open(&inputs.at(&file.path), &reading)?, file.name));
    let (mut next, mut taken) = (0, HashSet::new());
    let stack = |(image, name): (ambizarr_image::Image, String)| {
        let fields = matcher.map(|own| own.read(own.tail(&name))).transpose()?;
        let fields = fields.unwrap_or_default();
        let z = fields.z.unwrap_or(next);
        ensure!(
            taken.insert((fields.t, fields.c, z))
                && !matcher.is_some_and(|own| own.has('y') || own.has('x')),
            InvalidInput,
            "`{name}` is one tile of a montage, and IMOD's transforms are for whole sections; \
             blend each section into one image first"
        );
        next = z.saturating_add_unsigned(image.depth);
        Ok(Stack { name, image, z })
    };
    parallel::map(parallel::threads() * 2, files.into_iter(), open)?
        .into_iter()
        .map(stack)
        .collect()
}

/// Reads the table again, and gives how many of its first rows are as they were.
pub(in crate::ingest) fn read_table(
    cx: Context,
    table: &mut Table,
    is_complete: bool,
) -> Result<usize> {
    let size = |image: &Path, axis| {
        let open = || crate::images::open(&cx.target.inputs.at(image), &cx.ingest.reading(true)?);
        voxel_size(cx, axis, || Ok(open()?.about.space[axis].size_in("nanometer")))
    };
    let (mut resolver, mut names) = (Resolver::default(), None);
    let mut recorded_name = |path: &Path| {
        if names.is_none() {
            names = Some(recorded_names(cx, &mut resolver)?);
        }
        let names = names.as_ref().filter(|names| !names.is_empty());
        Ok(names.and_then(|names| names.get(&resolver.resolve(path)).cloned()))
    };
    let (kept, notices) = table.read(is_complete, &size, &mut recorded_name)?;
    ensure!(
        !(cx.ingest.watches && table.names_no_files()),
        InvalidInput,
        "{}: has IMOD's transforms, which are for all sections at once; ingest them without watching",
        table.path.display()
    );
    for notice in notices {
        cx.log.note_file(&table.path, notice);
    }
    Ok(kept)
}

/// What the volume's records call each of its files.
fn recorded_names(cx: Context, resolver: &mut Resolver) -> Result<HashMap<PathBuf, String>> {
    let mut names = HashMap::new();
    if let Some(records) = cx.target.records() {
        for page in records.pages()? {
            for tile in records.page(page)?.into_values().flat_map(|own| own.contents.tiles) {
                names.extend(tile.path.map(|path| (resolver.resolve(Path::new(&path)), tile.file)));
            }
        }
    }
    Ok(names)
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
    Source { path, name: row.known_as().to_owned(), row: Some((number, row)) }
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
