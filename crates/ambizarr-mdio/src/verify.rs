//! Verifying that no import or trim of a dataset is unfinished.

use ambizarr::internal::Pending;
use ambizarr::{Error, Finding, Problem, Remedy, Result, error};

use crate::Dataset;
use crate::segy::{Import, Recorded};
use crate::statistics::{self, Counting};

impl Dataset {
    /// Verifies the group, and that no import was interrupted. With `repair`, mends what needs no
    /// guess, which includes repeating an import whose files are still there.
    pub fn verify(&self, repair: bool) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for pending in self.group.pending()? {
            findings.extend(self.verify_import(&pending, repair)?);
        }
        let of_the_group = self.group.verify(repair)?;
        let has_trimmed =
            of_the_group.iter().any(|found| found.repaired && found.problem == Problem::Unfinished);
        findings.extend(of_the_group);
        let dataset = Self::open(self.store())?;
        if findings.iter().all(|found| found.repaired) {
            findings.extend(dataset.verify_copies(repair)?);
        }
        let Some(array) = dataset.counted_variable() else { return Ok(findings) };
        let counting = statistics::counting(array)?;
        if findings.iter().any(|found| !found.repaired)
            || (counting == Counting::Done && !has_trimmed)
        {
            return Ok(findings);
        }
        if counting == Counting::Unexplained && !has_trimmed || counting == Counting::NeverDone {
            findings.push(Finding::new(Problem::Incomplete, self.interrupted_earlier(), false));
            return Ok(findings);
        }
        if repair {
            statistics::recount(&mut array.clone())?;
            dataset.share_statistics()?;
        }
        let cause = error!(Conflict, "{}: its statistics are out of date", array.store())
            .suggest("{} counts them", [Remedy::repair(self.store())]);
        findings.push(Finding::new(Problem::Unfinished, cause, repair));
        Ok(findings)
    }

    /// Refuses a dataset that lacks traces because an import has not finished.
    pub fn check_finished(&self) -> Result<()> {
        self.group.check_finished()?;
        match self.counted_variable().map(statistics::counting).transpose()? {
            Some(Counting::NeverDone) => Err(self.interrupted_earlier()),
            _ => Ok(()),
        }
    }

    /// Release 0.1.0 did not record which files it was importing.
    fn interrupted_earlier(&self) -> Error {
        error!(
            Conflict,
            "{}: an import or a trim was interrupted, and no record says which",
            self.store()
        )
        .suggest("repeat that: an import with {}, and a trim as a resize", [Remedy::switch("add")])
    }

    fn verify_import(&self, pending: &Pending, repair: bool) -> Result<Option<Finding>> {
        let Some(Recorded { files, options }) = &Recorded::of(pending) else { return Ok(None) };
        if pending.is_alive(self.store())? || !self.group.pending()?.contains(pending) {
            return Ok(None);
        }
        let is_there = |(path, size): &(String, u64)| matches!(self.store().inputs().at(path).stat(), Ok(Some(file)) if file.size == *size);
        let problem =
            if files.iter().all(is_there) { Problem::Unfinished } else { Problem::Incomplete };
        let repair = repair && problem == Problem::Unfinished;
        if repair {
            Import::recorded(files, options)?.run(self.store())?;
        }
        Ok(Some(Finding::new(problem, pending.mark(self.store()).error(), repair)))
    }
}
