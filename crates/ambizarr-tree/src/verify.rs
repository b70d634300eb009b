//! Verifying any kind.

use ambizarr::internal::verify_at;
use ambizarr::{ErrorKind, Finding, Node, Problem, Result, Store};
use ambizarr_ome::{Ingest, Volume};

use crate::Tree;
use crate::gate::{verify_above, verify_upgrade};
use crate::tree::has_own_rules;

/// Verifies whatever is at `store`, and all that is below it. With `repair`, mends what needs no
/// guess. It takes a place rather than a handle, since what is half made does not open.
pub fn verify(store: &Store, repair: bool) -> Result<Vec<Finding>> {
    let upgrade = verify_upgrade(store, repair)?;
    let (mut findings, is_there) = verify_at(store, repair, verify_root)?;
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
    findings.splice(..0, above.into_iter().chain(upgrade));
    // What does not open is among the findings already.
    _ = Tree::open(store).and_then(|tree| tree.note_misread_forms());
    Ok(findings)
}

fn verify_root(node: Node, repair: bool) -> Result<Vec<Finding>> {
    let owner = match &node {
        Node::Array(array) => Volume::owning(array)?,
        Node::Group(_) => None,
    };
    let findings = verify_node(node, repair)?;
    let Some(volume) = owner else { return Ok(findings) };
    let redirect = |found: &Finding| {
        found.advised(|cause| Volume::redirect_remedy(&volume, cause), found.repaired)
    };
    Ok(findings.iter().map(redirect).collect())
}

fn verify_node(node: Node, repair: bool) -> Result<Vec<Finding>> {
    match Tree::nested(node)? {
        Tree::Array(array) => array.verify(repair),
        Tree::Volume(volume) => verify_volume(volume, repair),
        Tree::Dataset(dataset) => dataset.verify(repair),
        Tree::Group(group) => {
            let kinds = (!has_own_rules(&group)).then_some(has_own_rules as _);
            let mut findings = group.verify_dimensions(repair, kinds)?;
            findings.extend(group.verify_members(repair, verify_node)?);
            Ok(findings)
        }
    }
}

/// An ingest that was interrupted is finished from its files, if they are still there.
fn verify_volume(mut volume: Volume, repair: bool) -> Result<Vec<Finding>> {
    let mut findings = volume.verify_with(repair, verify_node)?;
    let is_undrawn = |found: &&mut Finding| {
        repair && found.problem == Problem::Incomplete && found.node.is_none()
    };
    if let Some(found) = findings.iter_mut().find(is_undrawn) {
        *found = match Ingest::finish_recorded(&volume) {
            Ok(()) => Finding::new(Problem::Unfinished, found.cause().clone(), true),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) => {
                found.advised(|cause| cause.advise(format_args!("repeat it, since {error}")), false)
            }
            Err(error) => return Err(error),
        };
    }
    Ok(findings)
}
