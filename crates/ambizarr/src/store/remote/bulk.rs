//! Work that the server does for us: copying an object, and deleting many.

use std::time::Duration;

use futures::{StreamExt, stream};
use object_store::ObjectStoreExt;

use super::client::Service;
use super::failure::{Cause, Failure};
use super::session::{Session, parse_key};
use crate::store::backoff::{self, Backoff, Setback};
use crate::support::parallel;
use crate::{Result, ensure};

const BUSY: Setback = Setback::Busy(Duration::ZERO);

impl Session {
    /// Replaces `to` with `from`. Returns only once the server has confirmed the copy, because the
    /// caller may delete `from` next.
    pub fn copy(&self, from: &str, to: &str) -> Result<(), Failure> {
        let source = parse_key(from)?;
        self.forget(to);
        let mut outcome =
            self.request(to, true, |client, to| async move { client.copy(&source, &to).await });
        let mut backoff = Backoff::default();
        while outcome.as_ref().is_err_and(|failure| failure.cause == Cause::CopyPending)
            && let Some(pause) = backoff.pause(BUSY)
        {
            backoff::sleep(pause)?;
            outcome =
                match self.request(to, true, |client, to| async move { client.head(&to).await }) {
                    Err(failure) if failure.cause == Cause::Absent => {
                        Err(crate::error!(Io, "was deleted while the server was copying it").into())
                    }
                    found => found.map(drop),
                };
        }
        outcome
    }

    /// Removes those of the objects that exist, with as many to a request as the service takes.
    pub fn delete(&self, keys: &[String]) -> Result<()> {
        let (per_request, at_once) = match self.bucket.service {
            Service::S3 => (1000, 4),
            Service::Azure => (256, 8),
            Service::Google | Service::Http => (1, 64),
        };
        keys.iter().for_each(|key| self.forget(key));
        parallel::for_each(at_once, keys.chunks(per_request), |keys| self.delete_batch(keys))
    }

    /// A server may refuse some keys of a batch. They are sent again while each round removes any.
    fn delete_batch(&self, keys: &[String]) -> Result<()> {
        let mut left = keys.iter().map(|key| parse_key(key)).collect::<Result<Vec<_>>>()?;
        let mut backoff = Backoff::default();
        loop {
            let paths = left.clone();
            let outcomes = self.request("", true, |client, _| async move {
                let count = paths.len();
                let outcomes = client.delete_stream(stream::iter(paths).map(Ok).boxed());
                let outcomes: Vec<_> = outcomes.collect().await;
                // A request that fails as a whole gives one error for all its keys.
                if outcomes.len() < count || (count == 1 && outcomes[0].is_err()) {
                    return outcomes.into_iter().map(|outcome| outcome.map(Ok)).collect();
                }
                Ok(outcomes)
            });
            let outcomes: Vec<_> = match outcomes {
                Err(failure) if failure.cause == Cause::Absent && left.len() == 1 => return Ok(()),
                outcomes => outcomes?,
            };
            let refused = left.iter().zip(outcomes).filter_map(|(path, outcome)| {
                let failure = self.bucket.explain(&outcome.err()?);
                (failure.cause != Cause::Absent).then(|| (path.clone(), failure))
            });
            let (refused, mut failures): (Vec<_>, Vec<Failure>) = refused.unzip();
            let Some(Failure { error, .. }) = failures.pop() else { return Ok(()) };
            ensure!(refused.len() < left.len(), error);
            backoff::sleep(backoff.pause(BUSY).ok_or(error)?)?;
            left = refused;
        }
    }
}
