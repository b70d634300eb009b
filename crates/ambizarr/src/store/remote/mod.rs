//! Objects in S3, Google Cloud Storage or Azure, or behind a web server.

mod client;
mod fetch;
mod parts;
mod profile;
mod swap;
mod transport;
mod upload;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use client::{Bucket, Service};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::backend::{Backend, Decide, Entry, First, Object, Piece, Source, join};
use crate::support::parallel::lock;
use crate::support::process::PerProcess;
use crate::{ErrorKind, Result, ensure, error};

pub(super) struct Remote {
    bucket: Bucket,
    /// Connections and locks must not cross a `fork`.
    shared: PerProcess<Arc<Shared>>,
}

/// What the open objects of one store share.
struct Shared {
    bucket: Bucket,

    server: String,
    /// Whether the server is known to honour conditions.
    trusted: AtomicBool,
    trial: Mutex<()>,
    cache: Mutex<fetch::Cache>,
}

impl Remote {
    /// Also gives the prefix within the bucket.
    pub fn new(scheme: &str, rest: &str, settings: &[(String, String)]) -> Result<(Self, String)> {
        let (bucket, prefix) = Bucket::parse(scheme, rest, settings)?;
        Ok((Self { bucket, shared: PerProcess::new() }, prefix))
    }

    fn shared(&self) -> Result<&Arc<Shared>> {
        self.shared.try_get(|| {
            let (bucket, server) = (self.bucket.clone(), self.bucket.server());
            Ok(Arc::new(Shared {
                bucket,
                server,
                trusted: false.into(),
                trial: Mutex::default(),
                cache: Mutex::default(),
            }))
        })
    }
}

impl Shared {
    fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        key: &str,
        may_repeat: bool,
        start: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F + Clone,
    ) -> Result<T> {
        let (path, region) = (parse_key(key)?, self.bucket.found_region());
        let attempt = || client::wait(start.clone()(self.bucket.client(may_repeat)?, path.clone()));
        match attempt()? {
            // It went to the wrong region, and so had no effect.
            Err(_) if self.bucket.found_region() != region => attempt()?,
            outcome => outcome,
        }
        .map_err(|cause| self.bucket.explain(&cause))
    }
}

fn parse_key(key: &str) -> Result<Path> {
    Path::parse(key).map_err(|cause| error!(InvalidInput, "is not a valid key: {cause}"))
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

    fn open(&self, key: &str, first: First) -> Result<Option<Box<dyn Object>>> {
        Ok(self.shared()?.open(key, first)?.map(|fetched| Box::new(fetched) as _))
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        self.shared()?.update(key, decide)
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        self.shared()?.put(key, pieces)
    }

    fn upload(&self, key: &str, file: std::fs::File) -> Result<()> {
        let (size, file) = (file.metadata()?.len(), Arc::new(file));
        self.shared()?
            .request(key, true, move |client, path| parts::upload(client, path, file, size))
    }

    fn delete(&self, key: &str) -> Result<()> {
        let shared = self.shared()?;
        lock(&shared.cache).forget(key);
        match shared.request(key, true, |client, path| async move { client.delete(&path).await }) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        let (shared, from) = (self.shared()?, parse_key(from)?);
        lock(&shared.cache).forget(to);
        shared.request(to, true, |client, to| async move { client.copy(&from, &to).await })
    }

    fn source(&self, key: &str) -> Option<Source> {
        let bucket = format!("{} {}", self.bucket.shown, self.bucket.server());
        Some(Source::Object { bucket, key: key.to_owned() })
    }

    fn take(&self, source: &Source, key: &str) -> Result<bool> {
        Ok(match (source, self.source(key)) {
            // A server may refuse, as S3 does above 5 GB. The bytes are then carried instead.
            (Source::Object { bucket, key: from }, Some(Source::Object { bucket: ours, .. })) => {
                *bucket == ours && self.copy(from, key).is_ok()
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
        self.shared()?.request(directory, true, move |client, prefix| async move {
            let (objects, directories) = match deep {
                true => (client.list(Some(&prefix)).try_collect().await?, Vec::new()),
                false => client
                    .list_with_delimiter(Some(&prefix))
                    .await
                    .map(|found| (found.objects, found.common_prefixes))?,
            };
            let objects =
                objects.into_iter().map(|own| (fetch::version(&own), own.location, Some(own.size)));
            let entry = |(version, path, size): (_, Path, _)| {
                let name = path.as_ref().strip_prefix(prefix.as_ref())?.trim_start_matches('/');
                // Consoles make an empty object to stand for a folder.
                (!name.is_empty()).then(|| Entry { name: name.to_owned(), size, version })
            };
            Ok(objects
                .chain(directories.into_iter().map(|path| (0, path, None)))
                .filter_map(entry)
                .collect())
        })
    }
}
