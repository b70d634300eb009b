//! Reading headers. An image that spans several files is opened once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ambizarr::internal::{Spares, parallel};
use ambizarr::{ErrorKind, Remedy, Result, error};
use ambizarr_image::{Reading, asks_for_series};

use super::list::{Source, file_name};
use super::names::Named;
use super::retaken::{is_retaken, note_retaken};
use super::scheme::Scheme;
use crate::ingest::context::Context;
use crate::ingest::tile::Opened;
use ambizarr_image::formats::is_index;

/// A source whose header has been read.
#[derive(Clone)]
pub(in crate::ingest) struct File {
    pub source: Source,
    pub opened: Arc<Opened>,
}

impl File {
    pub fn named(&self) -> Named<'_> {
        let image = &self.opened.image;
        let is_old_kind = ambizarr_image::formats::stem(&self.source.name).is_some_and(|stem| {
            ["png", "tif", "tiff", "btf", "tf8", "jpg", "jpeg", "npy"]
                .contains(&self.source.name[stem.len() + 1..].to_lowercase().as_str())
        });
        let stands_alone = image.times > 1
            || !image.about.members.is_empty()
            || crate::images::holds_zarr(&self.opened.input);
        let is_whole = stands_alone || (!is_old_kind && (image.depth > 1 || image.channels > 1));
        Named { name: &self.source.name, is_a_stack: image.depth > 1, is_whole, stands_alone }
    }
}

/// Reads the header of each source.
pub(in crate::ingest) fn open(
    cx: Context,
    scheme: &Scheme,
    mut sources: Vec<Source>,
) -> Result<Vec<File>> {
    // Where each file is given a place, its image's other files have theirs.
    let reading = cx.ingest.reading(scheme.is_settled() && cx.ingest.at.is_none())?;
    let reading = Reading { is_label: cx.target.image.is_some(), ..reading };
    let key = |source: &Source| {
        let row = source.row.as_ref().map(|row| &row.1);
        let series = row.and_then(|row| row.series).or(reading.series);
        let alone = reading.alone && !row.is_some_and(|row| row.is_linked);
        (source.path.clone(), series, row.and_then(|row| row.axes.clone()), alone)
    };
    sources.sort_by_key(|source| source.row.is_some() || !is_index(&source.path));
    let (mut files, mut opened, mut members) =
        (Vec::new(), HashMap::new(), HashSet::<PathBuf>::new());
    let (mut rest, mut round) = (&sources[..], 1);
    // In rounds that double, so that few members of one image are opened before it is known.
    while let Some(now) = rest.split_off(..round.min(rest.len())).filter(|now| !now.is_empty()) {
        let mut keys: Vec<_> =
            now.iter().filter(|source| !members.contains(&source.path)).map(key).collect();
        let mut seen = HashSet::new();
        keys.retain(|key| !opened.contains_key(key) && seen.insert(key.clone()));
        let inputs = &cx.target.inputs;
        let open = |key: (PathBuf, _, Option<String>, _)| {
            let axes = key.2.as_deref().map(str::parse).transpose()?.or(reading.axes.clone());
            let reading = Reading { series: key.1, axes, alone: key.3, ..reading.clone() };
            Ok((Opened::new(&inputs.at(&key.0), &reading).map(Arc::new), key))
        };
        opened.extend(
            parallel::map(parallel::threads() * 2, keys.into_iter(), open)?
                .into_iter()
                .map(|(image, key)| (key, image)),
        );
        for source in now {
            let Some(outcome) =
                opened.get(&key(source)).filter(|_| !members.contains(&source.path))
            else {
                continue;
            };
            let mut outcome = outcome.clone().map_err(|error| as_table(error, &source.path));
            let is_bad = outcome.as_ref().is_err_and(|own| {
                matches!(own.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
            });
            if is_bad && source.row.is_none() && cx.ingest.at.is_none() {
                if is_retaken(cx, scheme, &source.path)? {
                    note_retaken(cx, &source.path);
                    continue;
                }
                let has_others = sources.len() > 1 || cx.ingest.member.is_some();
                let has_several = outcome.as_ref().is_err_and(asks_for_series);
                if has_others && !has_several && !cx.ingest.skips_bad_files {
                    let way = [Remedy::option("exclude")];
                    outcome = outcome.map_err(|own| own.suggest("{} leaves it out", way));
                }
            }
            let Some(opened) = cx.log.skip_if_watching(&source.path, outcome)? else { continue };
            let mut source = source.clone();
            if source.row.is_none() && !opened.image.about.members.is_empty() {
                members.extend(opened.image.about.members.iter().cloned());
                source.name = file_name(&opened.image.path);
            }
            for notice in &opened.image.about.notices {
                cx.log.note_file(&source.path, notice.clone());
            }
            files.push(File { source, opened });
        }
        round *= 2;
    }
    drop_undecodable(cx, scheme, files)
}

/// A new volume takes its type and channels from the first file, so that must decode.
fn drop_undecodable(cx: Context, scheme: &Scheme, mut files: Vec<File>) -> Result<Vec<File>> {
    let mut bad = 0;
    while let Some(File { source, opened }) =
        files.get(bad).filter(|_| cx.target.volume.is_none() && scheme.kind.is_none())
    {
        let sections = &opened.image.sections;
        let mut ends = [0, sections.len() - 1].into_iter().take(sections.len());
        match ends.try_for_each(|at| {
            opened
                .image
                .decode(&sections[at], 1 << 20, &Spares::default(), |_| parallel::checkpoint())
        }) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                cx.log.fail(&source.path, error)
            }
            outcome => {
                outcome?;
                break;
            }
        }
        bad += 1;
    }
    // Their names still count as evidence for a pattern, and keep their place in an order.
    if bad == files.len() {
        files.clear();
    }
    Ok(files)
}

/// A table that was given as an image.
fn as_table(error: ambizarr::Error, path: &Path) -> ambizarr::Error {
    let is_a_table = path.extension().is_some_and(|own| {
        ["csv", "tsv", "txt", "json", "xml", "xf", "xg"]
            .iter()
            .any(|end| own.eq_ignore_ascii_case(end))
    });
    match is_a_table {
        true => error!(InvalidInput, "{}: is no image", path.display())
            .suggest("give a table as {}", [Remedy::option("positions")]),
        false => error,
    }
}
