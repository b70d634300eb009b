//! Reading one version of a remote object.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::{GetOptions, GetRange, ObjectMeta};

use super::client::{FORBIDDEN_MEANS_ABSENT, Service};
use super::failure::{Cause, Failure};
use super::session::{Reply, Session, TRUSTED, first_write, writes};
use crate::buffer::{Blob, Buffer};
use crate::store::Revision;
use crate::store::backend::{First, Object};
use crate::{Error, ErrorKind, Result, error};

/// A larger object is read by ranges, even if all of it is wanted.
const MAX_AT_ONCE: u64 = 128 << 20;

pub(super) struct Fetched {
    session: Arc<Session>,
    key: String,
    pub first: Reply,
    /// False while all that we know comes from the cache.
    confirmed: AtomicBool,
}

impl Session {
    /// `None` if there is no such object. A body of over `most` bytes is left unread.
    fn get(&self, key: &str, options: GetOptions, most: u64) -> Result<Option<Reply>, Failure> {
        let reply = self.request(key, true, move |client, path| async move {
            let wants_body = !options.head;
            let result = client.get_opts(&path, options).await?;
            let (meta, attributes, range) =
                (result.meta.clone(), result.attributes.clone(), result.range.clone());
            let length =
                Some(range.end - range.start).filter(|length| wants_body && *length <= most);
            let mut body = Buffer::new(length.unwrap_or(0) as usize);
            body.truncate(0);
            let mut stream = result.into_stream();
            while Some(body.len() as u64) < length
                && let Some(piece) = stream.try_next().await?
            {
                body.append(&piece);
            }
            // Reading to the end lets the connection be used again.
            if length.is_some() {
                stream.try_next().await?;
            }
            Ok((
                Reply { meta, attributes, offset: range.start, bytes: Bytes::from_owner(body) },
                length,
            ))
        });
        match reply {
            Err(failure) if failure.cause == Cause::Absent => Ok(None),
            Err(Failure { error, .. }) if error.kind() == ErrorKind::PermissionDenied => {
                let advice = format!(
                    "check the credentials, or set skip_signature=true for public data; if a public \
                     bucket answers so for absent chunks, set {FORBIDDEN_MEANS_ABSENT}=true"
                );
                if self.bucket.forbidden_means_absent {
                    Ok(None)
                } else {
                    Err(error.advise(advice).into())
                }
            }
            Err(failure) => Err(failure),
            Ok((reply, Some(length))) if length != reply.bytes.len() as u64 => {
                Err(error!(Io, "the connection dropped").into())
            }
            Ok((reply, _)) => {
                if reply
                    .attributes
                    .get(&TRUSTED)
                    .is_some_and(|server| server.as_ref() == self.server)
                {
                    self.trusted.store(true, Relaxed);
                }
                Ok(Some(reply))
            }
        }
    }

    pub fn head(&self, key: &str) -> Result<Option<Reply>> {
        Ok(self.get(key, GetOptions { head: true, ..Default::default() }, 0)?)
    }

    /// Reads all of an object of up to `most` bytes.
    pub fn fetch(self: &Arc<Self>, key: &str, most: u64) -> Result<Option<Fetched>> {
        Ok(self.get(key, GetOptions::default(), most)?.map(|reply| self.object(key, reply, true)))
    }

    pub fn open(self: &Arc<Self>, key: &str, first: First) -> Result<Option<Fetched>> {
        if let Some(reply) = self.cached(key, first) {
            return Ok(Some(self.object(key, reply, false)));
        }
        let (range, most) = match first {
            First::Whole => return self.fetch(key, MAX_AT_ONCE),
            First::Head(bytes) => (GetRange::Bounded(0..bytes), bytes),
            // Azure takes no suffix range, so its first request learns only the size.
            First::Tail(_) if self.bucket.service == Service::Azure => {
                return Ok(self.head(key)?.map(|reply| self.object(key, reply, true)));
            }
            First::Tail(bytes) => (GetRange::Suffix(bytes), bytes),
        };
        let reply =
            match self.get(key, GetOptions { range: Some(range), ..Default::default() }, most) {
                Err(failure) if failure.cause == Cause::NoRange => {
                    return self.fetch(key, u32::MAX.into());
                }
                reply => reply?,
            };
        let Some(mut reply) = reply else { return Ok(None) };
        if strong_tag(&reply.meta).is_some() {
            reply.bytes = Bytes::copy_from_slice(&reply.bytes);
            self.remember(key, first, reply.clone());
        }
        Ok(Some(self.object(key, reply, true)))
    }

    fn object(self: &Arc<Self>, key: &str, first: Reply, confirmed: bool) -> Fetched {
        Fetched { session: self.clone(), key: key.to_owned(), first, confirmed: confirmed.into() }
    }
}

/// `If-Match` never matches a weak tag.
fn strong_tag(meta: &ObjectMeta) -> Option<String> {
    meta.e_tag.clone().filter(|tag| !tag.starts_with("W/"))
}

/// A digest of an object's tag, or else its time.
pub(super) fn version(meta: &ObjectMeta) -> u64 {
    let digest = |tag: &String| crc_fast::crc32_iscsi(tag.trim_matches('"').as_bytes()).into();
    meta.e_tag.as_ref().map_or(meta.last_modified.timestamp() as u64, digest)
}

pub(super) fn is_same_version(a: &ObjectMeta, b: &ObjectMeta) -> bool {
    (&a.e_tag, a.size) == (&b.e_tag, b.size)
        && (a.e_tag.is_some() || a.last_modified == b.last_modified)
}

impl Fetched {
    fn replaced(&self) -> Error {
        self.session.forget(&self.key);
        error!(Conflict, "was replaced while it was being read")
    }
}

impl Object for Fetched {
    fn size(&self) -> u64 {
        self.first.meta.size
    }

    fn version(&self) -> u64 {
        version(&self.first.meta)
    }

    fn revision(&self) -> Revision {
        match writes(&self.first).first().zip(first_write(&self.first)) {
            Some((newest, first)) => Revision::of_writes(newest, first),
            // A tag may be a digest of the content, and so the same after an overwrite.
            None => Revision::of((self.version(), self.first.meta.last_modified.timestamp())),
        }
    }

    fn read(&self, range: Range<u64>) -> Result<Blob> {
        let Reply { meta, offset, bytes, .. } = &self.first;
        if range.is_empty() {
            return Ok(Vec::new().into());
        }
        if *offset <= range.start && range.end <= offset + bytes.len() as u64 {
            return Ok(Blob::part_of(bytes, range.start - offset..range.end - offset));
        }
        let length = range.end - range.start;
        let options = GetOptions {
            range: Some(range.into()),
            if_match: strong_tag(meta),
            ..Default::default()
        };
        match self.session.get(&self.key, options, length) {
            // The version is compared here too, for servers that pass over the condition.
            Ok(Some(reply))
                if is_same_version(meta, &reply.meta) && reply.bytes.len() as u64 == length =>
            {
                self.confirmed.store(true, Relaxed);
                Ok(Blob::Shared(reply.bytes))
            }
            Err(Failure { error, .. })
                if error.kind() != ErrorKind::Conflict && self.is_current().unwrap_or(true) =>
            {
                Err(error)
            }
            _ => Err(self.replaced()),
        }
    }

    fn confirm(&self) -> Result<()> {
        if self.confirmed.load(Relaxed) || self.is_current()? {
            Ok(())
        } else {
            Err(self.replaced())
        }
    }

    fn is_current(&self) -> Result<bool> {
        let is_current = self
            .session
            .head(&self.key)?
            .is_some_and(|now| is_same_version(&self.first.meta, &now.meta));
        if !is_current {
            self.replaced();
        }
        Ok(is_current)
    }
}
