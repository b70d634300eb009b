//! What the open objects of one store share: the bucket, what is known of its server, and a cache.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{Attribute, Attributes, ObjectMeta, ObjectStore};

use super::client::{self, Bucket};
use super::failure::Failure;
use super::transport;
use crate::store::backend::First;
use crate::store::{Fence, backoff};
use crate::support::parallel::lock;
use crate::{Result, error};

/// Names the server that was seen to honour conditions before the object was written. Azure takes
/// only identifiers as names. The digit is the version of what it holds.
pub(super) const TRUSTED: Attribute =
    Attribute::Metadata(std::borrow::Cow::Borrowed("ambizarr1server"));
/// Holds the ids of the last writes that led to the object.
pub(super) const WRITES: Attribute =
    Attribute::Metadata(std::borrow::Cow::Borrowed("ambizarr1writes"));
/// Holds the id of the first of those writes, once that has dropped off the list.
pub(super) const FIRST_WRITE: Attribute =
    Attribute::Metadata(std::borrow::Cow::Borrowed("ambizarr1first"));
pub(super) const REMEMBERED_WRITES: usize = 32;
const MAX_CACHED_BYTES: usize = 32 << 20;

pub(super) struct Session {
    pub bucket: Bucket,
    /// As [`Bucket::server`].
    pub server: String,
    /// Whether the server is known to honour conditions.
    pub trusted: AtomicBool,
    /// Held while one thread finds that out.
    pub probing: Mutex<()>,
    fence: Option<Arc<Fence>>,
    cache: Mutex<Cache>,
}

/// The reply to one GET.
#[derive(Clone)]
pub(super) struct Reply {
    pub meta: ObjectMeta,
    pub attributes: Attributes,
    pub offset: u64,
    pub bytes: Bytes,
}

/// Shard indexes, each with the version that it belongs to.
#[derive(Default)]
struct Cache {
    replies: HashMap<String, (First, Reply)>,
    bytes: usize,
}

impl Session {
    pub fn new(bucket: Bucket, fence: Option<Arc<Fence>>) -> Self {
        let (server, trusted) = (bucket.server(), false.into());
        Self { bucket, server, trusted, probing: Mutex::default(), fence, cache: Mutex::default() }
    }

    /// Makes a request about `key`. If it `may_repeat`, transient failures are retried.
    pub fn request<T, F>(
        &self,
        key: &str,
        may_repeat: bool,
        start: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F + Clone,
    ) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (path, region) = (parse_key(key)?, self.bucket.found_region());
        let attempt = || {
            let waiting = Instant::now();
            while !self.fence.as_ref().map_or(Ok(true), |fence| fence.is_open(waiting))? {
                backoff::sleep(Fence::POLL_INTERVAL)?;
            }
            let request = start.clone()(self.bucket.client(may_repeat)?, path.clone());
            client::wait(transport::FENCE.scope(self.fence.clone(), request))
        };
        match attempt()? {
            // It went to the wrong region, and so had no effect.
            Err(_) if self.bucket.found_region() != region => attempt()?,
            outcome => outcome,
        }
        .map_err(|cause| self.bucket.explain(&cause))
    }

    pub fn cached(&self, key: &str, first: First) -> Option<Reply> {
        let cache = lock(&self.cache);
        cache.replies.get(key).filter(|cached| cached.0 == first).map(|cached| cached.1.clone())
    }

    pub fn remember(&self, key: &str, first: First, reply: Reply) {
        let mut cache = lock(&self.cache);
        if cache.bytes > MAX_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += reply.bytes.len() + 512;
        cache.replies.insert(key.to_owned(), (first, reply));
    }

    pub fn forget(&self, key: &str) {
        lock(&self.cache).replies.remove(key);
    }
}

/// The ids of the writes that led to a version, newest first.
pub(super) fn writes(reply: &Reply) -> Vec<&str> {
    reply.attributes.get(&WRITES).map(|ids| ids.split(',').collect()).unwrap_or_default()
}

/// The id of the first write in the chain that led to a version.
pub(super) fn first_write(reply: &Reply) -> Option<&str> {
    reply.attributes.get(&FIRST_WRITE).map(|id| id.as_ref()).or_else(|| writes(reply).pop())
}

pub(super) fn parse_key(key: &str) -> Result<Path> {
    Path::parse(key).map_err(|cause| error!(InvalidInput, "is not a valid key: {cause}"))
}
