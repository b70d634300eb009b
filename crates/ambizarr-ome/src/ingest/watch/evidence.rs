//! Holding a watcher's first files until their names show which number is the section.

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result, error};

use crate::ingest::discover::{self, File, Source, commonest_kind, is_plain_alone};
use crate::ingest::run::Run;

#[derive(Default)]
pub(super) struct Evidence {
    held: Vec<Source>,
}

impl Evidence {
    /// Takes in what has arrived, and gives the files that can be placed.
    pub fn pass(&mut self, run: &Run, mut arrived: Vec<Source>) -> Result<Vec<Source>> {
        if arrived.is_empty() || run.scheme.is_settled() {
            return Ok(arrived);
        }
        self.held.retain(|held| arrived.iter().all(|source| source.path != held.path));
        arrived.append(&mut self.held);
        let files = discover::open(run.context(), &run.scheme, arrived)?;
        let sources = files.iter().map(|file| file.source.clone()).collect();
        match &commonest_kind(files.iter().map(File::named))[..] {
            [lone]
                if lone.name.contains(|c: char| c.is_ascii_digit())
                    && !lone.is_whole
                    && !is_plain_alone(lone, !run.ingest.steps.is_empty()) =>
            {
                let text = format!(
                    "`{}` does not show which number is the section, so it waits for the next file",
                    lone.name
                );
                run.log.note_once("evidence", || {
                    Advice::new(text).then("; {} would say", [Remedy::option("pattern")])
                });
                self.held = sources;
                Ok(Vec::new())
            }
            _ => Ok(sources),
        }
    }

    /// Reports the files that are still waiting.
    pub fn give_up(&mut self, run: &Run) {
        for source in self.held.drain(..) {
            let error = error!(
                InvalidInput,
                "`{}` was not stored, since no other file came to show which number is the section",
                source.name
            );
            run.log.fail(&source.path, error.suggest("give {}", [Remedy::option("pattern")]));
        }
    }
}
