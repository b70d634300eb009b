//! A worker's side of an ingest, a copy or a check.

use ambizarr::internal::tasks::{Received, Task};
use ambizarr::internal::{CheckTask, CopyTask};
use ambizarr::{Result, Store};

use crate::ingest::{AlignTask, DrawTask, StitchTask};
use crate::volume::{CompareTask, PyramidTask};

/// Runs the task in the text of a [`Message`](ambizarr::Message), given the `stores` that the
/// message names. Gives the reply for its [`Executor`](ambizarr::Executor).
pub fn run_task(stores: &[Store], text: &str) -> Result<String> {
    let task = Received::parse(stores, text)?;
    match task.kind() {
        DrawTask::KIND => task.run::<DrawTask>(),
        StitchTask::KIND => task.run::<StitchTask>(),
        AlignTask::KIND => task.run::<AlignTask>(),
        PyramidTask::KIND => task.run::<PyramidTask>(),
        CompareTask::KIND => task.run::<CompareTask>(),
        CheckTask::KIND => task.run::<CheckTask>(),
        _ => task.run::<CopyTask>(),
    }
}
