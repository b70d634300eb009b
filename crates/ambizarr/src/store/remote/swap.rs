//! Compare-and-swap by conditional PUT.
//!
//! A PUT whose reply is lost may have taken effect, and repeating a relative change would apply it
//! twice. So each version carries, in the store's own object metadata, the ids of the last few
//! writes that led to it. A writer in doubt looks for its id there.
//!
//! Some servers accept conditions and ignore them. Before trusting one, we try two PUTs that must
//! fail. Every object that we then write names that server in its metadata, so a later writer who
//! reads such an object skips the probe.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use object_store::{Attributes, ObjectStoreExt, PutMode, PutOptions, PutPayload, UpdateVersion};

use super::failure::{Cause, Failure};
use super::fetch::is_same_version;
use super::session::{
    FIRST_WRITE, REMEMBERED_WRITES, Reply, Session, TRUSTED, WRITES, first_write, writes,
};
use super::transport;
use crate::buffer::Blob;
use crate::store::backend::{Decide, Object, Piece, WriteAction};
use crate::store::backoff::{self, Backoff, Setback, random};
use crate::store::staging::TEMPORARY_SUFFIX;
use crate::support::parallel::lock;
use crate::{Error, ErrorKind, Result, ensure, error};

/// No multipart upload can be conditional, so an object must fit in one PUT.
pub(super) const MAX_BYTES: u64 = 5000 << 20;

fn payload(pieces: Vec<Piece>, old: Option<&dyn Object>) -> Result<PutPayload> {
    let size: u64 = pieces.iter().map(Piece::size).sum();
    ensure!(
        size <= MAX_BYTES,
        InvalidInput,
        "would take {size} bytes, but one PUT holds 5000 MiB; use smaller shards"
    );
    pieces.into_iter().map(|piece| piece.load(old).map(Blob::into_shared)).collect()
}

impl Session {
    pub fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        self.check_conditions(key)?;
        let id = format!("{:016x}", random());
        Ok(self.send(key, payload(pieces, None)?, PutMode::Overwrite, id, None)?)
    }

    pub fn update(self: &Arc<Self>, key: &str, decide: &mut Decide) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let fetched = self.fetch(key, MAX_BYTES)?;
            let old = fetched.as_ref().map(|fetched| fetched as &dyn Object);
            let payload = match decide(old)? {
                WriteAction::Keep => return Ok(()),
                WriteAction::Put(pieces) => payload(pieces, old)?,
                WriteAction::Delete => {
                    return Err(error!(Unsupported, "cannot be deleted conditionally"));
                }
            };
            self.check_conditions(key)?;
            if self.swap(key, fetched.as_ref().map(|fetched| &fetched.first), payload)? {
                return Ok(());
            }
            backoff.wait(error!(Conflict, "other writers keep replacing it"))?;
        }
    }

    /// Says whether the payload replaced `base`. False means that it surely did not.
    fn swap(&self, key: &str, base: Option<&Reply>, payload: PutPayload) -> Result<bool> {
        let id = format!("{:016x}", random());
        let earlier = base.map(writes).unwrap_or_default();
        let history =
            [id.as_str()].into_iter().chain(earlier.iter().copied()).take(REMEMBERED_WRITES);
        let history = history.collect::<Vec<_>>().join(",");
        let first = base.and_then(first_write).filter(|_| earlier.len() >= REMEMBERED_WRITES);
        let version = |base: &Reply| UpdateVersion {
            e_tag: base.meta.e_tag.clone(),
            version: base.meta.version.clone(),
        };
        let mode = base.map_or(PutMode::Create, |base| PutMode::Update(version(base)));
        let unknown =
            |cause: Error| error!(Io, "it is unknown whether the write took effect ({cause})");
        let mut backoff = Backoff::default();
        for attempt in 0.. {
            let sent = self.send(key, payload.clone(), mode.clone(), history.clone(), first);
            let Err(Failure { cause, error: failure }) = sent else { break };
            match failure.kind() {
                ErrorKind::Conflict if attempt == 0 => return Ok(false),
                ErrorKind::Io | ErrorKind::Conflict => {}
                _ => return Err(failure),
            }
            let now = self.head(key).map_err(unknown)?;
            let later = now.as_ref().map(writes).unwrap_or_default();
            let is_untouched = match (base, &now) {
                (Some(base), Some(now)) => {
                    is_same_version(&base.meta, &now.meta) && earlier == later
                }
                (base, now) => base.is_none() && now.is_none(),
            };
            if later.contains(&id.as_str()) {
                break;
            } else if !is_untouched {
                // Unless the history reaches back to our base, our write may have dropped off it.
                let reaches_back = earlier
                    .first()
                    .map_or((1..REMEMBERED_WRITES).contains(&later.len()), |newest| {
                        later.contains(newest)
                    });
                return if reaches_back { Ok(false) } else { Err(unknown(failure)) };
            } else if failure.kind() == ErrorKind::Conflict {
                return Ok(false);
            }
            let setback =
                if let Cause::Transient(setback) = cause { setback } else { Setback::Fault };
            let pause = transport::pause(&mut backoff, setback, &self.bucket.shown);
            backoff::sleep(pause.ok_or(failure)?)?;
        }
        Ok(true)
    }

    fn send(
        &self,
        key: &str,
        payload: PutPayload,
        mode: PutMode,
        history: String,
        first: Option<&str>,
    ) -> Result<(), Failure> {
        let attributes = [(WRITES, history), (TRUSTED, self.server.clone())].into_iter();
        let attributes =
            Attributes::from_iter(attributes.chain(first.map(|id| (FIRST_WRITE, id.to_owned()))));
        let may_repeat = mode == PutMode::Overwrite;
        let options = PutOptions { mode, attributes, ..Default::default() };
        self.forget(key);
        self.request(key, may_repeat, move |client, path| async move {
            client.put_opts(&path, payload, options).await.map(drop)
        })
    }

    fn check_conditions(&self, beside: &str) -> Result<()> {
        let _one_at_a_time = lock(&self.probing);
        if self.trusted.load(Relaxed) {
            return Ok(());
        }
        let key = format!("{beside}.{:016x}{TEMPORARY_SUFFIX}", random());
        let put = |mode: PutMode| {
            self.request(&key, true, move |client, path| async move {
                client.put_opts(&path, "probe".into(), mode.into()).await
            })
        };
        let is_refused = |mode| match put(mode) {
            Err(failure) if failure.error.kind() == ErrorKind::Conflict => Ok(true),
            outcome => outcome.map(|_| false).map_err(Error::from),
        };
        let stored = put(PutMode::Overwrite)?;
        let other = UpdateVersion {
            e_tag: Some(format!("\"{:032x}\"", random())),
            version: stored.version.map(|_| "1".to_owned()),
        };
        let honoured = is_refused(PutMode::Create)
            .and_then(|refused| Ok(refused && is_refused(PutMode::Update(other))?));
        // Credentials need not allow deleting, and the object is harmless.
        _ = self.request(&key, true, |client, path| async move { client.delete(&path).await });
        ensure!(
            honoured?,
            Unsupported,
            "this server ignores conditional writes (If-Match, If-None-Match), so concurrent \
             writers would lose data; use a server that honours them, or write to a disk and \
             upload the files"
        );
        self.trusted.store(true, Relaxed);
        Ok(())
    }
}
