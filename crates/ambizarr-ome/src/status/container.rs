//! What a plate or a collection holds and lacks.

use std::collections::BTreeMap;
use std::ops::Range;

use ambizarr::internal::parallel;
use ambizarr::{ErrorKind, Result};
use serde::{Serialize, Serializer};

use crate::containers::READERS;
use crate::{Container, FailedFile, StatusReport, Volume};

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
}
