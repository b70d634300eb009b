//! Listing the image files in the source folders.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ambizarr::internal::input::{Input, absolute};
use ambizarr::internal::{foreign_format, is_named_ozx, notify};
use ambizarr::{Error, ErrorKind, Remedy, Result, error};

use super::exclude::Excluded;
use super::scheme::Scheme;
use super::tables::Row;
use crate::ingest::context::Context;
use ambizarr_image::formats::{self, is_zarr};

/// How deep a pattern with `**/` looks.
const MAX_DEPTH: usize = 32;

/// A file that was found, before its header is read.
#[derive(Clone, Debug)]
pub(in crate::ingest) struct Source {
    pub path: PathBuf,
    /// What our records call it.
    pub name: String,
    /// Its row, and that row's number, if a table places it.
    pub row: Option<(usize, Arc<Row>)>,
}

/// What the source folders hold.
#[derive(Default)]
pub(in crate::ingest) struct Listing {
    pub files: Vec<Source>,
    /// The folders that were looked into.
    pub folders: Vec<PathBuf>,
    /// Images in formats that we do not read.
    others: Vec<Source>,
    /// Images in folders that the pattern does not speak of, and folders that were not looked into.
    passed_over: Vec<PathBuf>,
    excluded: Excluded,
    /// The real paths of the folders that are being walked, outermost first.
    walking: Vec<PathBuf>,
    /// The links to folders that have been followed, each by its real folder and its name.
    links: HashSet<PathBuf>,
}

/// Hidden files, and files that are not images, are passed over.
pub(in crate::ingest) fn list(cx: Context, scheme: &Scheme) -> Result<Listing> {
    let matcher = scheme.matcher.as_ref().filter(|_| scheme.table.is_none());
    let excluded = &cx.target.excluded;
    let mut listing = Listing { excluded: excluded.clone(), ..Listing::default() };
    for source in cx.ingest.sources.iter().filter(|path| !excluded.has(path)) {
        let source = cx.target.inputs.at(source);
        listing.links.clear();
        let (source, facts) = (&source, source.stat());
        // A web server's folder is not found.
        if facts.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            check_not_foreign(source)?;
        }
        let facts = facts.map_err(|error| error.at(source.display()))?;
        let is_a_folder = facts.is_none() && !is_zarr(source);
        if is_a_folder {
            let (before, depth) =
                (listing.files.len(), matcher.map_or(0, |own| own.depth().unwrap_or(MAX_DEPTH)));
            listing.walk(source, "", depth)?;
            if listing.files.len() == before {
                check_not_foreign(source)?;
            }
            if scheme.sequence.is_some() && matcher.is_none() && listing.files.len() == before {
                listing.walk(source, "", MAX_DEPTH)?;
            }
            // An .idoc places its TIFFs, unless a table or a pattern for their names does.
            let places_tiffs =
                scheme.table.is_some() || matcher.is_some_and(|own| !is_idoc(&own.pattern.text));
            let (reached, others): (Vec<_>, Vec<_>) = listing
                .files
                .drain(before..)
                .filter(|file| !(places_tiffs && is_idoc(&file.name)))
                .partition(|file| matcher.is_none_or(|own| own.reaches(&file.name)));
            listing.files.extend(reached);
            listing.passed_over.extend(others.into_iter().map(|file| file.path));
        } else if formats::is_other_image(source)
            || facts.is_none()
            || is_an_image(source)
            || formats::is_index(source)
            || source.ancestors().any(is_named_ozx)
            || cx.ingest.sources.len() == 1
        {
            if facts.is_some() && !is_an_image(source) && !is_named_ozx(source) {
                check_not_foreign(source)?;
            }
            let whole = absolute(source).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            let name = matcher.map_or_else(|| file_name(source), |own| own.tail(&whole).to_owned());
            listing.files.push(Source { path: source.to_path_buf(), name, row: None });
        }
    }
    listing.take_lookalikes();
    let mut seen = HashSet::new();
    listing.files.retain(|file| seen.insert(file.path.clone()));
    if let Some(flat_field) = &scheme.flat_field {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| absolute(path));
        let is_it = |path: &Path| {
            path.file_name() == flat_field.file_name() && real(path) == real(flat_field)
        };
        listing.files.retain(|file| !is_it(&file.path));
    }
    if scheme.sequence.is_some() && matcher.is_none() && cx.ingest.sources.len() > 1 {
        name_by_path(&mut listing.files);
    }
    Ok(listing)
}

/// Refuses N5 and Neuroglancer precomputed by name.
fn check_not_foreign(source: &Input) -> Result<()> {
    source.store().ok().and_then(|store| foreign_format(&store)).map_or(Ok(()), Err)
}

pub(super) fn nothing_found(cx: Context, scheme: &Scheme, listing: &Listing) -> Error {
    if let Some(other) = listing.others.first() {
        return error!(
            Unsupported,
            "{}: is in an unsupported format: it is not {}",
            other.path.display(),
            formats::names()
        );
    }
    let places = cx.ingest.positions.iter().chain(&cx.ingest.sources).take(3);
    let places = places.map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    let error = error!(NotFound, "{places}: no {} images were found", formats::names());
    match (listing.passed_over.first(), &scheme.matcher) {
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

/// Names the first of the images that a listing leaves out.
pub(super) fn note_passed_over(scheme: &Scheme, listing: &Listing) {
    let reaches_folders = scheme.matcher.as_ref().is_some_and(|own| own.depth() != Some(0));
    let others = Vec::from_iter(listing.others.iter().map(|file| file.path.clone()));
    for (paths, what) in [
        (&others, "of an unsupported format"),
        (&listing.passed_over, "outside the pattern's folders"),
    ] {
        let first = paths.first().filter(|path| reaches_folders || formats::is_other_image(path));
        if let Some(first) = first {
            let more = paths.len() - 1;
            notify::notice(format!("{} and {more} more, {what}, are passed over", first.display()));
        }
    }
}

impl Listing {
    /// `below` is the folder's path from its source, with a last slash.
    fn walk(&mut self, folder: &Input, below: &str, depth: usize) -> Result<()> {
        let entries = folder.entries().map_err(|error| error.at(folder.display()))?;
        self.folders.push(folder.to_path_buf());
        self.walking.push(folder.canonicalize().unwrap_or_else(|_| folder.to_path_buf()));
        for (entry, is_dir) in entries {
            if file_name(&entry).starts_with('.') || self.excluded.has(&entry) {
                continue;
            }
            let (path, name) = (entry.to_path_buf(), format!("{below}{}", file_name(&entry)));
            if is_dir {
                match (is_zarr(&entry), depth) {
                    (true, _) => {}
                    (false, 0) => self.passed_over.push(path),
                    (false, _) if self.leads_in_a_circle(&entry) => {}
                    (false, _) => self.walk(&entry, &format!("{name}/"), depth - 1)?,
                }
            } else if formats::stem(&name).is_some()
                || name.to_lowercase().ends_with(".nd")
                || is_idoc(&name)
            {
                self.files.push(Source { path, name, row: None });
            } else if formats::is_other_image(&path) {
                self.others.push(Source { path, name, row: None });
            }
        }
        self.walking.pop();
        Ok(())
    }

    /// An image that we do not read, but whose name differs from the sources' only in its numbers, is
    /// one of them. It counts as a source, so that it is refused and leaves no hole. A kind of file
    /// that accompanies sources under their own names holds no further section.
    fn take_lookalikes(&mut self) {
        if self.others.is_empty() {
            return;
        }
        let stem = |file: &Source| file.path.with_extension("");
        let series = |file: &Source| {
            stem(file).to_string_lossy().replace(|c: char| c.is_ascii_digit() || c == '-', "")
        };
        let kind = |file: &Source| file.path.extension().map(OsStr::to_ascii_lowercase);
        let stems: HashSet<_> = self.files.iter().map(stem).collect();
        let known: HashSet<_> = self.files.iter().map(series).collect();
        let companions: HashSet<_> =
            self.others.iter().filter(|file| stems.contains(&stem(file))).map(kind).collect();
        self.files.extend(self.others.extract_if(.., |file| {
            known.contains(&series(file)) && !companions.contains(&kind(file))
        }));
    }

    /// Whether a folder is a link back to one that is being walked, or a link that has been followed
    /// already under another path.
    fn leads_in_a_circle(&mut self, folder: &Path) -> bool {
        let Some(target) = folder.is_symlink().then(|| folder.canonicalize().ok()).flatten() else {
            return false;
        };
        let link = self.walking.last().map(|parent| parent.join(file_name(folder)));
        self.walking.iter().any(|outer| outer.starts_with(&target))
            || !self.links.insert(link.unwrap_or_default())
    }
}

fn is_idoc(name: &str) -> bool {
    name.to_lowercase().ends_with(".idoc")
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
