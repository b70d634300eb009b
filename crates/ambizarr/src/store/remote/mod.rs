//! Objects in S3, Google Cloud Storage or Azure, or behind a web server.

mod bulk;
mod client;
mod failure;
mod fetch;
mod parts;
mod profile;
mod session;
mod swap;
mod transport;
mod upload;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use client::{Bucket, Service};
use futures::TryStreamExt;
use object_store::path::Path;
use session::Session;

use super::Fence;
use super::backend::{Backend, Decide, Entry, First, Object, Piece, Source, join, pour};
use crate::support::process::PerProcess;
use crate::{Result, ensure};

pub(super) struct Remote {
    bucket: Bucket,
    fence: Option<Arc<Fence>>,
    /// Connections and locks must not cross a `fork`.
    session: PerProcess<Arc<Session>>,
}

impl Remote {
    /// Also gives the prefix within the bucket.
    pub fn new(scheme: &str, rest: &str, settings: &[(String, String)]) -> Result<(Self, String)> {
        let (bucket, prefix) = Bucket::parse(scheme, rest, settings)?;
        Ok((Self { bucket, fence: None, session: PerProcess::new() }, prefix))
    }

    fn session(&self) -> &Arc<Session> {
        self.session.get(|| Arc::new(Session::new(self.bucket.clone(), self.fence.clone())))
    }
}

impl Backend for Remote {
    fn locate(&self, key: &str) -> String {
        join(&self.bucket.shown, key)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn is_read_only(&self) -> bool {
        self.bucket.service == Service::Http || self.bucket.forbidden_means_absent
    }

    fn fenced(&self, fence: &Arc<Fence>) -> Option<Arc<dyn Backend>> {
        let (bucket, fence) = (self.bucket.clone(), Some(fence.clone()));
        let fenced = Self { bucket, fence, session: PerProcess::new() };
        fenced.session().trusted.store(self.session().trusted.load(Relaxed), Relaxed);
        Some(Arc::new(fenced))
    }

    fn open(&self, key: &str, first: First) -> Result<Option<Box<dyn Object>>> {
        Ok(self.session().open(key, first)?.map(|fetched| Box::new(fetched) as _))
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        self.session().update(key, decide)
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        self.session().put(key, pieces)
    }

    /// The object waits in the system's temporary directory until it is whole.
    fn stream(&self, key: &str, object: &dyn Object) -> Result<()> {
        // An overwrite could not move a larger object into its place.
        let fits = object.size() <= swap::MAX_BYTES;
        ensure!(fits, InvalidInput, "is over the limit of 5000 MiB; upload it with another tool");
        let file = tempfile::tempfile()?;
        pour(object, &file)?;
        self.upload(key, file)
    }

    fn upload(&self, key: &str, file: std::fs::File) -> Result<()> {
        let (size, file) = (file.metadata()?.len(), Arc::new(file));
        Ok(self
            .session()
            .request(key, true, move |client, path| parts::upload(client, path, file, size))?)
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.session().delete(&[key.to_owned()])
    }

    fn delete_many(&self, keys: &[String]) -> Result<()> {
        self.session().delete(keys)
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        Ok(self.session().copy(from, to)?)
    }

    fn source(&self, key: &str) -> Option<Source> {
        let bucket = format!("{} {}", self.bucket.shown, self.bucket.server());
        Some(Source::Object { bucket, key: key.to_owned() })
    }

    fn take(&self, source: &Source, key: &str) -> Result<bool> {
        Ok(match (source, self.source(key)) {
            // A server may refuse, as S3 does above 5 GB. The bytes are then carried instead.
            (Source::Object { bucket, key: from }, Some(Source::Object { bucket: ours, .. })) => {
                *bucket == ours && self.session().copy(from, key).is_ok()
            }
            _ => false,
        })
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        ensure!(
            !self.is_read_only(),
            Unsupported,
            "cannot be listed over HTTP; name an array, or use the store's own URL"
        );
        let listed = self.session().request(directory, true, move |client, prefix| async move {
            let (objects, directories) = match deep {
                true => (client.list(Some(&prefix)).try_collect().await?, Vec::new()),
                false => client
                    .list_with_delimiter(Some(&prefix))
                    .await
                    .map(|found| (found.objects, found.common_prefixes))?,
            };
            let objects = objects.into_iter().map(|own| {
                let touched = own.last_modified.timestamp_nanos_opt().map(|time| time as u64);
                (fetch::version(&own), own.location, Some(own.size), touched)
            });
            let entry = |(version, path, size, touched): (_, Path, _, _)| {
                let name = path.as_ref().strip_prefix(prefix.as_ref())?.trim_start_matches('/');
                // Consoles make an empty object to stand for a folder.
                (!name.is_empty()).then(|| Entry {
                    name: name.to_owned(),
                    size,
                    version,
                    edition: version,
                    touched,
                })
            };
            Ok(objects
                .chain(directories.into_iter().map(|path| (0, path, None, None)))
                .filter_map(entry)
                .collect())
        });
        Ok(listed?)
    }
}
