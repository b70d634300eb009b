//! What every stage may read.

use super::log::Log;
use super::options::Ingest;
use super::target::Target;

/// The caller's options, the destination as it stands, and where notices and failures go.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub ingest: &'a Ingest,
    pub target: &'a Target,
    pub log: &'a Log<'a>,
}
