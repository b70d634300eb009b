//! Verifying any kind.

use ambizarr::internal::verify_at;
use ambizarr::{Finding, Node, Problem, Result, Store};
use ambizarr_ome::Volume;

use crate::Tree;
use crate::tree::has_own_rules;

/// Verifies whatever is at `store`, and all that is below it. With `repair`, mends what needs no
/// guess. It takes a place rather than a handle, since what is half made does not open.
pub fn verify(store: &Store, repair: bool) -> Result<Vec<Finding>> {
    let (mut findings, is_there) = verify_at(store, repair, verify_root)?;
    if !is_there {
        // Removing what an interrupted copy left does not make the copy.
        let Some(removed) = findings.pop() else { return Node::open(store).map(|_| Vec::new()) };
        findings.push(match removed.repaired {
            true => {
                let advice = "what it wrote has been removed, so repeat it";
                Finding::new(Problem::Incomplete, removed.cause().clone().advise(advice), false)
            }
            false => removed,
        });
    }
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
        Tree::Volume(mut volume) => volume.verify_with(repair, verify_node),
        Tree::Dataset(dataset) => dataset.verify(repair),
        Tree::Group(group) => {
            let kinds = (!has_own_rules(&group)).then_some(has_own_rules as _);
            let mut findings = group.verify_dimensions(repair, kinds)?;
            findings.extend(group.verify_members(repair, verify_node)?);
            Ok(findings)
        }
    }
}
