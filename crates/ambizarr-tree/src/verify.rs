//! Verifying any kind.

use ambizarr::internal::verify_at;
use ambizarr::{Executor, Finding, Node, Problem, Result, Store};
use ambizarr_ome::{Container, Volume};

use crate::Tree;
use crate::gate::{verify_above, verify_update, verify_upgrade};
use crate::tree::has_own_rules;

/// Verifies whatever is at `store`, and all that is below it. With `repair`, mends what needs no
/// guess. It takes a place rather than a handle, since what is half made does not open.
pub fn verify(store: &Store, repair: bool) -> Result<Vec<Finding>> {
    verify_on(store, repair, &Executor::default())
}

/// Like [`verify`], with the decoding left to an executor.
pub fn verify_on(store: &Store, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
    let upgrade = verify_upgrade(store, repair)?;
    let root = |node, repair| verify_root(node, repair, executor);
    let (mut findings, is_there) = verify_at(store, repair, &root)?;
    if !is_there {
        // Removing what an interrupted copy left does not make the copy.
        let Some(removed) = findings.pop() else { return Node::open(store).map(|_| Vec::new()) };
        findings.push(match removed.repaired && removed.problem == Problem::Incomplete {
            true => {
                let advice = "what it wrote has been removed, so repeat it";
                Finding::new(Problem::Incomplete, removed.cause().clone().advise(advice), false)
            }
            false => removed,
        });
    }
    // The arrays of a broken write report their group's record too.
    let above = verify_above(store)?;
    findings.retain(|found| above.iter().all(|outer| outer.node != found.node));
    findings.splice(..0, above.into_iter().chain(upgrade).chain(verify_update(store)?));
    // What does not open is among the findings already.
    _ = Tree::open(store).and_then(|tree| tree.note_misread_forms());
    Ok(findings)
}

/// Gives up what stopped ingests into the volume at `store` have not stored. See [`Volume::abandon`].
pub fn abandon(store: &Store) -> Result<()> {
    Volume::open(store)?.abandon()
}

fn verify_root(node: Node, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
    let owner = match &node {
        Node::Array(array) => Volume::owning(array)?,
        Node::Group(_) => None,
    };
    let lost = match (&node, &owner) {
        (Node::Array(array), Some(_)) => Volume::losses(array, array.bounds())?,
        _ => Vec::new(),
    };
    let mut findings = verify_node(node, repair, executor)?;
    findings.extend(lost.into_iter().map(|cause| Finding::new(Problem::Damaged, cause, false)));
    let Some(volume) = owner else { return Ok(findings) };
    let redirect = |found: &Finding| {
        found.advised(|cause| Volume::redirect_remedy(&volume, cause), found.repaired)
    };
    Ok(findings.iter().map(redirect).collect())
}

fn verify_node(node: Node, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
    let member = |node, repair| verify_node(node, repair, executor);
    match Tree::nested(node)? {
        Tree::Array(array) => array.verify_on(repair, executor),
        Tree::Volume(mut volume) => volume.verify_with(repair, executor, &member),
        Tree::Dataset(dataset) => dataset.verify_on(repair, executor),
        Tree::Group(group) => {
            let kinds = (!has_own_rules(&group)).then_some(has_own_rules as _);
            let mut findings = group.verify_dimensions(repair, kinds)?;
            findings.extend(group.verify_members(repair, &member)?);
            if let Some(container) = Container::of(&group) {
                findings.extend(container.verify(repair)?);
            }
            Ok(findings)
        }
    }
}
