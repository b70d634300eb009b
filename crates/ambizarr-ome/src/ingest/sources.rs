//! Finding the image files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ambizarr::internal::input::{Input, absolute};
use ambizarr::internal::{Advice, parallel};
use ambizarr::{Error, Remedy, Result, ensure, error};
use ambizarr_image::formats::{self, is_zarr};
use ambizarr_image::units::convert;

use super::layouts::Row;
use super::run::Run;

/// Deeper than this, folders are taken for a loop of links.
const DEEPEST: usize = 32;

/// A file that was found, before its header is read.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    /// What our records call it.
    pub name: String,
    /// Its row, and that row's number, if a table places it.
    pub row: Option<(usize, Arc<Row>)>,
}

/// What the source folders hold.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<Source>,
    /// Those that were looked into.
    pub folders: Vec<PathBuf>,
    /// Images in formats that we do not read.
    others: Vec<PathBuf>,
    /// Images in folders that the pattern does not speak of, and folders that were not looked into.
    passed_over: Vec<PathBuf>,
}

impl Run<'_> {
    /// All files that are there now, in order.
    pub fn all_sources(&mut self) -> Result<Vec<Source>> {
        let listing = self.list()?;
        let sources =
            if self.table.is_some() { self.rows(&listing)? } else { listing.files.clone() };
        if sources.is_empty() {
            return Err(self.nothing_found(&listing));
        }
        let reaches_folders =
            self.naming.matcher.as_ref().is_some_and(|own| own.depth() != Some(0));
        for (paths, what) in [
            (&listing.others, "of an unsupported format"),
            (&listing.passed_over, "outside the pattern's folders"),
        ] {
            if let Some(first) = paths.first().filter(|first| {
                self.table.is_none() && (reaches_folders || formats::is_other_image(first))
            }) {
                self.ingest.note(Advice::new(format_args!(
                    "{} and {} more, {what}, are passed over",
                    first.display(),
                    paths.len() - 1
                )));
            }
        }
        Ok(sources)
    }

    /// Hidden files, and files that are not images, are passed over.
    pub fn list(&self) -> Result<Listing> {
        let (mut listing, matcher) =
            (Listing::default(), self.naming.matcher.as_ref().filter(|_| self.table.is_none()));
        for source in self.ingest.sources.iter().map(|path| self.inputs.at(path)) {
            let (source, facts) =
                (&source, source.stat().map_err(|error| error.at(source.display()))?);
            let is_a_folder = facts.is_none() && !is_zarr(source);
            if is_a_folder {
                let (before, depth) =
                    (listing.files.len(), matcher.map_or(0, |own| own.depth().unwrap_or(DEEPEST)));
                listing.walk(source, "", depth)?;
                if self.naming.sequence.is_some()
                    && matcher.is_none()
                    && listing.files.len() == before
                {
                    listing.walk(source, "", DEEPEST)?;
                }
                let (reached, others): (Vec<_>, Vec<_>) = listing
                    .files
                    .drain(before..)
                    .partition(|file| matcher.is_none_or(|own| own.reaches(&file.name)));
                listing.files.extend(reached);
                listing.passed_over.extend(others.into_iter().map(|file| file.path));
            } else if formats::is_other_image(source)
                || facts.is_none()
                || is_an_image(source)
                || formats::is_index(source)
                || self.ingest.sources.len() == 1
            {
                let whole =
                    absolute(source).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
                let name =
                    matcher.map_or_else(|| file_name(source), |own| own.tail(&whole).to_owned());
                listing.files.push(Source { path: source.to_path_buf(), name, row: None });
            }
        }
        let mut seen = HashSet::new();
        listing.files.retain(|file| seen.insert(file.path.clone()));
        if self.naming.sequence.is_some() && matcher.is_none() && self.ingest.sources.len() > 1 {
            name_by_path(&mut listing.files);
        }
        Ok(listing)
    }

    /// Reads the table again, and gives how many of its first rows are as they were.
    pub fn read_table(&mut self, is_complete: bool) -> Result<usize> {
        let Some(mut table) = self.table.take() else { return Ok(0) };
        let read = table.read(is_complete, &|image| self.pixel_size(image));
        let path = self.table.insert(table).path.clone();
        let (kept, notices) = read?;
        for notice in notices.iter().map(|notice| notice.worded(self.ingest.wording)) {
            self.note_once(&notice, || Advice::new(format_args!("{}: {notice}", path.display())));
        }
        Ok(kept)
    }

    /// In nanometres: what the user says, or else the volume, or else an image.
    fn pixel_size(&self, image: &Path) -> Result<[f64; 2]> {
        let options = &self.ingest.options;
        let of_volume = self
            .image
            .as_ref()
            .map(|own| &own.0)
            .or(self.volume.as_ref())
            .and_then(|volume| Some((*volume.voxel_size().last_chunk()?, volume.unit()?)));
        let of_image = || {
            crate::images::open(&self.inputs.at(image), &self.reading)
                .ok()
                .and_then(|own| Some(([own.about.voxel[1]?, own.about.voxel[2]?], own.about.unit?)))
        };
        let given =
            options.voxel_size.zip(options.unit_name()?).map(|([_, y, x], unit)| ([y, x], unit));
        let (sizes, unit) = given.or(of_volume).or_else(of_image).ok_or_else(|| {
            error!(
                InvalidInput,
                "gives positions in nanometres, and the size of a pixel is unknown"
            )
            .suggest("give {}", [Remedy::option("voxel_size")])
        })?;
        Ok(sizes.map(|size| convert(size, unit, "nanometer")))
    }

    /// The file of a table's row, if it has come.
    pub fn source_of_row(&mut self, number: usize) -> Source {
        let table = self.table.as_ref().expect("rows come from a table");
        let row = table.rows[number].clone();
        let ((path, is_elsewhere), place) =
            (table.locate(&row.name), table.path.display().to_string());
        if is_elsewhere {
            self.note_once("elsewhere", || {
                Advice::new(format_args!(
                    "{place}: its files are not where it says, but lie beside it: `{}` is {}",
                    row.name,
                    path.display()
                ))
            });
        }
        Source { path, name: row.name.clone(), row: Some((number, row)) }
    }

    /// Tells whether a table's file is among the sources. With none given, all are.
    pub fn narrowing(&self) -> impl FnMut(&Path) -> bool + use<> {
        let mut resolver = Resolver::default();
        let sources: BTreeSet<_> =
            self.ingest.sources.iter().map(|path| resolver.resolve(path)).collect();
        move |path| {
            sources.is_empty()
                || resolver.resolve(path).ancestors().any(|own| sources.contains(own))
        }
    }

    fn rows(&mut self, listing: &Listing) -> Result<Vec<Source>> {
        self.read_table(true)?;
        let (place, count) = self
            .table
            .as_ref()
            .map(|table| (table.path.display().to_string(), table.rows.len()))
            .unwrap_or_default();
        ensure!(count > 0, InvalidInput, "{place}: has no row below its header");
        let (mut rows, mut resolver): (Vec<_>, _) =
            ((0..count).map(|number| self.source_of_row(number)).collect(), Resolver::default());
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
        if let Some(file) = unlisted.iter().find(|file| self.ingest.sources.contains(&file.path)) {
            return Err(error!(InvalidInput, "{}: has no row in {place}", file.path.display()));
        }
        let mut is_wanted = self.narrowing();
        rows.retain(|row| is_wanted(&row.path));
        let paths: HashSet<_> = rows.iter().map(|row| &row.path).collect();
        let inputs = &self.inputs;
        let found = parallel::map(32, paths.into_iter(), |path| {
            Ok(inputs.at(path).exists().then_some(path))
        })?;
        let (is_there, mut names) =
            (found.into_iter().flatten().collect::<HashSet<_>>(), HashMap::new());
        for Source { path, name, row } in &rows {
            let line = row.as_ref().map_or(0, |row| row.1.line);
            match names.insert(path, name) {
                None => ensure!(
                    is_there.contains(path),
                    NotFound,
                    "{place}: line {line} names `{name}`, but there is no {}",
                    path.display()
                ),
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
            (count - rows.len(), "rows name files outside the sources"),
            (unlisted.len(), "images have no row"),
        ] {
            if left_out > 0 {
                self.ingest.note(Advice::new(format_args!(
                    "{place}: {left_out} {what}, and are passed over"
                )));
            }
        }
        Ok(rows)
    }

    fn nothing_found(&self, listing: &Listing) -> Error {
        if let Some(other) = listing.others.first() {
            return error!(
                Unsupported,
                "{}: is in an unsupported format: it is not {}",
                other.display(),
                formats::names()
            );
        }
        let places = self.ingest.positions.iter().chain(&self.ingest.sources).take(3);
        let places = places.map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
        let error = error!(NotFound, "{places}: no {} images were found", formats::names());
        match (listing.passed_over.first(), &self.naming.matcher) {
            (Some(first), Some(own)) => error.advise(format_args!(
                "{} does not fit the folders of the pattern `{}`",
                first.display(),
                own.pattern.text
            )),
            (Some(_), None) => error.suggest(
                "to look into its folders, give a pattern such as {}",
                [Remedy::value("pattern", "**/*_z{z}.tif")],
            ),
            (None, _) => error,
        }
    }
}

impl Listing {
    /// `below` is the folder's path from its source, with a last slash.
    fn walk(&mut self, folder: &Input, below: &str, depth: usize) -> Result<()> {
        let entries = folder.entries().map_err(|error| error.at(folder.display()))?;
        self.folders.push(folder.to_path_buf());
        for (entry, is_dir) in entries.into_iter().filter(|own| !file_name(&own.0).starts_with('.'))
        {
            let (path, name) = (entry.to_path_buf(), format!("{below}{}", file_name(&entry)));
            if is_dir {
                match (is_zarr(&entry), depth) {
                    (true, _) => {}
                    (false, 0) => self.passed_over.push(path),
                    (false, _) => self.walk(&entry, &format!("{name}/"), depth - 1)?,
                }
            } else if formats::stem(&name).is_some() || name.to_lowercase().ends_with(".nd") {
                self.files.push(Source { path, name, row: None });
            } else if formats::is_other_image(&path) {
                self.others.push(path);
            }
        }
        Ok(())
    }
}

fn is_an_image(path: &Path) -> bool {
    let name = file_name(path);
    formats::stem(&name).is_some() && !name.starts_with('.')
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Names files by their path below the folder that holds them all.
fn name_by_path(files: &mut [Source]) {
    let paths: Vec<_> = files.iter().map(|file| absolute(&file.path)).collect();
    let common = paths.first().and_then(|first| {
        first.ancestors().skip(1).find(|folder| paths.iter().all(|path| path.starts_with(folder)))
    });
    for (file, path) in files.iter_mut().zip(&paths) {
        let below = common.and_then(|common| path.strip_prefix(common).ok()).unwrap_or(path);
        file.name = below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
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
