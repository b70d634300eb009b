//! Verifying a group.

use super::dimensions::{Contents, Kinds, disagreement, earlier_trim};
use super::intents::each_alone;
use super::{Group, Node};
use crate::hierarchy::{self, Finding, Problem, leftovers};
use crate::metadata::document::NAME;
use crate::metadata::{Document, Metadata};
use crate::recovery::persists;
use crate::store::Store;
use crate::store::tasks::Executor;
use crate::support::json;
use crate::{Remedy, Result, error};

/// Verifies a node by the rules of its kind, and with `true` repairs it.
pub type Verifier<'a> = &'a dyn Fn(Node, bool) -> Result<Vec<Finding>>;

/// Verifies what is at `store`, which may be a node in the making. Also says whether a node is
/// there afterwards.
pub fn verify_at(store: &Store, repair: bool, verify: Verifier) -> Result<(Vec<Finding>, bool)> {
    let mut findings = Vec::from_iter(hierarchy::verify_draft(store, repair)?);
    let node = Document::find(store)?.map(|found| Node::from_document(store, found)).transpose()?;
    let is_there = node.is_some();
    findings.extend(node.map(|node| verify(node, repair)).transpose()?.into_iter().flatten());
    Ok((findings.into_iter().map(|found| found.about(store)).collect(), is_there))
}

impl Group {
    /// Verifies everything in it, that no change is unfinished, that arrays agree with their
    /// coordinate arrays, and that consolidated metadata is true. With `repair`, mends what needs no
    /// guess. `ambizarr-tree` also knows the rules of volumes and datasets.
    pub fn verify(&self, repair: bool) -> Result<Vec<Finding>> {
        self.verify_on(repair, &Executor::default())
    }

    /// Like [`verify`](Self::verify), with the decoding left to an executor.
    pub fn verify_on(&self, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
        let mut findings = self.verify_dimensions(repair, None)?;
        findings.extend(self.verify_members(repair, &|node, repair| match node {
            Node::Array(array) => array.verify_on(repair, executor),
            Node::Group(group) => group.verify_on(repair, executor),
        })?);
        Ok(findings)
    }

    /// The part of [`verify`](Self::verify) that compares arrays. It comes first, because finishing
    /// one array's trim alone could lose the record for the others. Given the `kinds`, this is no
    /// pyramid, and its arrays must agree even where there is no coordinate array.
    pub fn verify_dimensions(&self, repair: bool, kinds: Kinds) -> Result<Vec<Finding>> {
        let mut findings = Vec::from_iter(self.verify_change(repair, &each_alone)?);
        findings.extend(self.verify_earlier_trims(repair, kinds)?);
        if findings.iter().any(|finding| !finding.repaired) {
            return Ok(findings);
        }
        let mut differences = Vec::new();
        persists(self.store(), || {
            let contents = Contents::of(self, kinds)?;
            let names = contents.dimensions().into_iter();
            let names = names.filter(|name| kinds.is_some() || contents.has_coordinates(name));
            differences = names
                .filter_map(|name| disagreement(self, &contents.bound_by(&name), &name))
                .collect();
            if !differences.is_empty() && !self.pending()?.is_empty() {
                differences.clear();
            }
            Ok(!differences.is_empty())
        })?;
        findings.extend(
            differences.into_iter().map(|cause| Finding::new(Problem::Disagreement, cause, false)),
        );
        Ok(findings)
    }

    fn verify_earlier_trims(&self, repair: bool, kinds: Kinds) -> Result<Vec<Finding>> {
        let (contents, mut findings) = (Contents::of(self, kinds)?, Vec::new());
        for name in contents.dimensions() {
            let steps = earlier_trim(&contents.bound_by(&name), &name);
            let Some((leader, _)) = steps.last() else { continue };
            for (array, change) in steps.iter().filter(|_| repair) {
                // Its author may have finished it by now, and the arrays have grown again.
                if crate::Array::open(leader.store())?.metadata.pending_trim.is_some() {
                    (*array).clone().apply(change)?;
                }
            }
            let cause = error!(Conflict, "{}: a trim of `{name}` is unfinished", self.store)
                .suggest("if it has stopped, finish it with {}", [Remedy::repair(&self.store)]);
            findings.push(Finding::new(Problem::Unfinished, cause, repair));
        }
        Ok(findings)
    }

    /// The rest of [`verify`](Self::verify): each member, and what the group says of them.
    pub fn verify_members(&self, repair: bool, verify: Verifier) -> Result<Vec<Finding>> {
        let mut findings = leftovers(self.store(), false, repair)?;
        for name in self.folders()? {
            let found = verify_at(&self.store.child(&name)?, repair, verify)?.0;
            // Each array of a broken write reports it, and so does this group, once.
            findings.extend(found.into_iter().filter(|found| !found.is_about(&self.store)));
        }
        let mut paths = Vec::new();
        let lags = || {
            self.misdescribed().map(|found| {
                paths = found;
                !paths.is_empty()
            })
        };
        if persists(self.store(), lags)? {
            if repair {
                hierarchy::update_consolidated(&self.store, &Document::load(&self.store)?, &paths)?;
            }
            let cause = error!(
                Conflict,
                "{}: its consolidated metadata is out of date for {}",
                self.store(),
                paths.join(", ")
            );
            findings.push(Finding::new(Problem::Unfinished, cause, repair));
        }
        Ok(findings)
    }

    /// The arrays whose bounds or attributes differ from what the consolidated metadata says.
    fn misdescribed(&self) -> Result<Vec<String>> {
        let document = Document::load(self.store())?;
        let mut paths = Vec::new();
        for (path, described) in
            hierarchy::consolidated(&document).filter(|_| !document.is_v2).into_iter().flatten()
        {
            // Other writers respell codecs and defaults when they consolidate.
            let essence = |bytes: &[u8]| {
                let document = Document::parse(bytes).ok()?;
                let layout = Metadata::parse(document.clone()).ok().map(|metadata| metadata.layout);
                Some((document.attributes(), layout))
            };
            let stored = self.store().child(path)?.get(NAME)?;
            if stored.and_then(|bytes| essence(&bytes))
                != essence(json::print(described).as_bytes())
            {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }
}
