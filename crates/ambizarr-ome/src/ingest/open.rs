//! Reading headers. An image that spans several files is opened once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ambizarr::internal::Spares;
use ambizarr::internal::{Advice, parallel};
use ambizarr::{ErrorKind, Remedy, Result, error};
use ambizarr_image::Reading;
use ambizarr_image::formats::is_index;

use super::run::Run;
use super::sources::{Source, file_name};
use super::tile::{File, Opened};

impl Run<'_> {
    pub fn open(&mut self, mut sources: Vec<Source>) -> Result<Vec<File>> {
        // Where each file is given a place, its image's other files have theirs.
        self.reading.alone =
            self.table.is_some() || self.naming.matcher.is_some() || self.naming.sequence.is_some();
        sources.sort_by_key(|source| source.row.is_some() || !is_index(&source.path));
        let (mut files, mut opened, mut members) =
            (Vec::new(), HashMap::new(), HashSet::<PathBuf>::new());
        let (mut rest, mut round) = (&sources[..], 1);
        // In rounds that double, so that few members of one image are opened before it is known.
        while let Some(now) = rest.split_off(..round.min(rest.len())).filter(|now| !now.is_empty())
        {
            let mut keys: Vec<_> = now
                .iter()
                .filter(|source| !members.contains(&source.path))
                .map(|source| self.key(source))
                .collect();
            let mut seen = HashSet::new();
            keys.retain(|key| !opened.contains_key(key) && seen.insert(key.clone()));
            let (reading, inputs) = (&self.reading, &self.inputs);
            let open = |key: (PathBuf, _)| {
                Ok((
                    Opened::new(&inputs.at(&key.0), &Reading { series: key.1, ..reading.clone() })
                        .map(Arc::new),
                    key,
                ))
            };
            opened.extend(
                parallel::map(parallel::threads() * 2, keys.into_iter(), open)?
                    .into_iter()
                    .map(|(image, key)| (key, image)),
            );
            for source in now {
                let Some(outcome) =
                    opened.get(&self.key(source)).filter(|_| !members.contains(&source.path))
                else {
                    continue;
                };
                let Some(opened) = self.skip_if_watching(
                    &source.path,
                    outcome.clone().map_err(|error| as_table(error, &source.path)),
                )?
                else {
                    continue;
                };
                let mut source = source.clone();
                if source.row.is_none() && !opened.image.about.members.is_empty() {
                    members.extend(opened.image.about.members.iter().cloned());
                    source.name = file_name(&opened.image.path);
                }
                self.tell_of(&source, &opened);
                files.push(File { source, opened });
            }
            round *= 2;
        }
        self.drop_undecodable(files)
    }

    fn key(&self, source: &Source) -> (PathBuf, Option<usize>) {
        (
            source.path.clone(),
            source.row.as_ref().and_then(|row| row.1.series).or(self.reading.series),
        )
    }

    /// Gives a file's notices, unless another file has had the same.
    fn tell_of(&mut self, source: &Source, opened: &Opened) {
        for notice in
            opened.image.about.notices.iter().map(|notice| notice.worded(self.ingest.wording))
        {
            self.note_once(&notice, || {
                Advice::new(format_args!("{}: {notice}", source.path.display()))
            });
        }
    }

    /// A new volume takes its type and channels from the first file, so that must decode.
    fn drop_undecodable(&mut self, mut files: Vec<File>) -> Result<Vec<File>> {
        let mut bad = 0;
        while let Some(File { source, opened }) =
            files.get(bad).filter(|_| self.volume.is_none() && self.kind.is_none())
        {
            let sections = &opened.image.sections;
            let mut ends = [0, sections.len() - 1].into_iter().take(sections.len());
            match ends.try_for_each(|at| {
                opened
                    .image
                    .decode(&sections[at], 1 << 20, &Spares::default(), |_| parallel::checkpoint())
            }) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    self.fail(&source.path, error)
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
}

/// A table that was given as an image.
fn as_table(error: ambizarr::Error, path: &Path) -> ambizarr::Error {
    let is_a_table = path.extension().is_some_and(|own| {
        ["csv", "tsv", "txt", "json"].iter().any(|end| own.eq_ignore_ascii_case(end))
    });
    match is_a_table {
        true => error!(InvalidInput, "{}: is no image", path.display())
            .suggest("give a table as {}", [Remedy::option("positions")]),
        false => error,
    }
}
