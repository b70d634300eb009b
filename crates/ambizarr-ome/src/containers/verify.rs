//! Whether a container's lists are true.

use std::collections::HashSet;

use ambizarr::internal::parallel;
use ambizarr::{ErrorKind, Finding, Group, Problem, Remedy, Result, error};

use super::{Container, READERS, ome_of};
use crate::Volume;
use crate::provenance::{dead_marks, live_marks};

impl Container {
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
    pub(crate) fn unlisted(&self, listed: &[String]) -> Result<Vec<(String, Group)>> {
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
