//! Verifying that no import or trim of a dataset is unfinished.

use ambizarr::internal::{Advice, Pending};
use ambizarr::{Executor, Finding, Problem, Remedy, Result, error};

use crate::Dataset;
use crate::marks::unrecorded_work;
use crate::segy::ImportRecord;
use crate::statistics::{self, Counting};

impl Dataset {
    /// Verifies the group, and that no import was interrupted. With `repair`, mends what needs no
    /// guess, which includes repeating an import whose files are still there. While an import is
    /// running, that is all that is reported, and nothing is mended.
    pub fn verify(&self, repair: bool) -> Result<Vec<Finding>> {
        self.verify_on(repair, &Executor::default())
    }

    /// Like [`verify`](Self::verify), with the decoding left to an executor.
    pub fn verify_on(&self, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
        let (store, mut dead, mut findings) = (self.store(), Vec::new(), Vec::new());
        for pending in self.group.pending()? {
            let Some(record) = ImportRecord::of(&pending)? else { continue };
            if pending.is_alive(store)? {
                let cause = pending.mark(store).error_while_alive();
                return Ok(vec![Finding::new(Problem::UnderWay, cause, false)]);
            }
            dead.push((pending, record));
        }
        for (pending, record) in dead {
            // An import may have ended meanwhile, or been finished along with an earlier one.
            if self.group.pending()?.contains(&pending) {
                findings.push(self.verify_import(&pending, &record, repair)?);
            }
        }
        let of_the_group = self.group.verify_on(repair, executor)?;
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
            findings.push(Finding::new(Problem::Incomplete, unrecorded_work(store), false));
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

    fn verify_import(
        &self,
        pending: &Pending,
        record: &ImportRecord,
        repair: bool,
    ) -> Result<Finding> {
        let (store, cause) = (self.store(), pending.mark(self.store()).error());
        if !record.finds_its_files(store) {
            let advice = Advice::new("a file of it is missing or has changed, so bring that back")
                .then(", or give its new place, and run {}", [record.remedy(store)]);
            let with = |advice: Advice, own: Remedy| advice.then(" with {}", [own]);
            let cause = cause.advised(record.readings().into_iter().fold(advice, with));
            return Ok(Finding::new(Problem::Incomplete, cause, false));
        }
        if repair {
            record.import()?.run(store)?;
        }
        Ok(Finding::new(Problem::Unfinished, cause, repair))
    }
}
