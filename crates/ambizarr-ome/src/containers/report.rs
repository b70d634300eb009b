//! What a container holds and lacks, and whether its lists are true.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use ambizarr::internal::parallel;
use ambizarr::{ErrorKind, Finding, Group, Problem, Remedy, Result, error};
use serde::{Serialize, Serializer};

use super::plate::READERS;
use super::{Container, ome_of};
use crate::provenance::{dead_marks, live_marks};
use crate::{FailedFile, StatusReport, Volume};

/// What a plate or a collection holds and lacks. Its JSON is what `ambizarr status --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ContainerStatus {
    /// Whether every image is complete, and there is no problem and no failed file.
    pub ok: bool,
    /// `plate` or `collection`.
    pub kind: &'static str,
    /// The path and the status of each image, in the container's order.
    #[serde(serialize_with = "as_object")]
    pub images: Vec<(String, StatusReport)>,
    /// What is wrong with images as members: that one is gone, is unlisted or lacks channels.
    pub problems: BTreeMap<String, String>,
    /// The files that were left out, of any image or of none.
    pub failed: Vec<FailedFile>,
}

fn as_object<S: Serializer>(pairs: &[(String, StatusReport)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().map(|(path, report)| (path, report)))
}

impl Container {
    /// The [`report`](Volume::report) of each of its images, and what it lacks besides.
    pub fn status(&self, expect: Option<Range<i64>>, files: bool) -> Result<ContainerStatus> {
        let (record, listed) = (self.record()?, self.images()?);
        let unlisted = Vec::from_iter(self.unlisted(&listed)?.into_iter().map(|own| own.0));
        let look = |path: &String| -> Result<_> {
            let volume = Volume::open(&self.store().child(path)?)?;
            let has = usize::try_from(volume.channel_range().end).unwrap_or(0);
            let lacking = record.channel_keys.get(has..).unwrap_or_default().join(", ");
            Ok((volume.report(expect.clone(), files, None)?, lacking))
        };
        let all = [&listed[..], &unlisted[..]].concat();
        let outcomes = parallel::map(READERS, all.iter(), |path| Ok(look(path)))?;
        let (mut images, mut problems) = (Vec::new(), BTreeMap::new());
        for (path, outcome) in all.into_iter().zip(outcomes) {
            match outcome {
                Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
                    return Err(error);
                }
                Err(error) => _ = problems.insert(path, error.to_string()),
                Ok((report, lacking)) => {
                    if !lacking.is_empty() {
                        problems.insert(path.clone(), format!("lacks the channels {lacking}"));
                    }
                    images.push((path, report));
                }
            }
        }
        let advice = "is not listed yet; if its ingest has stopped, repeat it";
        problems.extend(unlisted.into_iter().map(|path| (path, advice.to_owned())));
        let homeless = record.failed.into_iter();
        let mut failed =
            Vec::from_iter(homeless.map(|(file, cause)| FailedFile { file, path: None, cause }));
        failed.extend(images.iter().flat_map(|own| own.1.status.failed.clone()));
        let ok =
            problems.is_empty() && failed.is_empty() && images.iter().all(|own| own.1.status.ok);
        Ok(ContainerStatus { ok, kind: self.kind(), images, problems, failed })
    }

    /// Checks its lists against what is stored. With `repair`, lists the finished images that they lack.
    pub fn verify(&self, repair: bool) -> Result<Vec<Finding>> {
        let (store, kind) = (self.store(), self.kind());
        let (listed, mut findings) = (self.images()?, Vec::new());
        let is_gone = parallel::map(READERS, listed.iter(), |path| {
            Ok(Group::open(&store.child(path)?).is_err_and(|own| own.kind() == ErrorKind::NotFound))
        })?;
        for (path, _) in listed.iter().zip(is_gone).filter(|own| own.1) {
            let cause = error!(Corrupt, "{store}/{path}: is listed by its {kind}, and is gone");
            findings.push(Finding::new(Problem::Damaged, cause.advise("ingest it again"), false));
        }
        for (path, group) in self.unlisted(&listed)? {
            // An unfinished image has a finding of its own, and is listed once that is mended.
            let is_marked = !(dead_marks(&group)?.is_empty() && live_marks(&group)?.is_empty());
            if is_marked || Volume::from_group(group.clone()).is_err() {
                continue;
            }
            let ome = ome_of(&group);
            let slot = match self.slot(&path, ome["version"].as_str()) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => None,
                slot => slot?,
            };
            let Some(slot) = slot else { continue };
            if repair {
                slot.list()?;
            }
            let cause =
                error!(Conflict, "{store}/{path}: is an image that its {kind} does not list")
                    .suggest("{} lists it", [Remedy::repair(store)]);
            findings.push(Finding::new(Problem::Unfinished, cause, repair).about(store));
        }
        Ok(findings)
    }

    /// The images that lie where it keeps its own, and are not `listed`.
    fn unlisted(&self, listed: &[String]) -> Result<Vec<(String, Group)>> {
        let (store, listed) = (self.store(), HashSet::<_>::from_iter(listed));
        if store.is_unlisted() {
            return Ok(Vec::new());
        }
        let mut paths = store.folders()?;
        for _ in 0..if self.is_plate() { 2 } else { 0 } {
            let below = |path: &String| {
                let names = store.child(path)?.folders()?.into_iter();
                Ok(Vec::from_iter(names.map(|name| format!("{path}/{name}"))))
            };
            let visible = paths.iter().filter(|path| !path.contains('.'));
            paths = parallel::map(READERS, visible, below)?.concat();
        }
        paths.retain(|path| {
            !listed.contains(path) && (self.is_plate() || path.parse::<usize>().is_ok())
        });
        let image = |path: String| {
            let group = Group::open(&store.child(&path).ok()?).ok().filter(Volume::describes)?;
            Some((path, group))
        };
        Ok(paths.into_iter().filter_map(image).collect())
    }
}
