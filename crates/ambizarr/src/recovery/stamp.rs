//! Telling an array that has grown from another that has taken its place.
//!
//! Whoever replaces or deletes an array removes its metadata before its objects, and stores the new
//! metadata after the new objects. So if the metadata is the same version after a read as before it,
//! the read saw one array. If the version differs, the store says whether the new one descends from
//! the old: an object store by the ids of its last writes, and a disk by the array's directories,
//! which growth keeps and an overwrite does not.
//!
//! A series write may change elements and grow the array too, which its metadata would show as mere
//! growth. So such a write first leaves its id in a small object beside the metadata.

use serde::{Deserialize, Serialize};

use crate::geometry::Region;
use crate::metadata::document::{NAME, V2_NAMES};
use crate::metadata::{Document, Metadata};
use crate::store::{First, Lineage, Revision, Store};
use crate::{Result, ensure, error};

const REWRITING: &str = ".ambizarr-rewritten";

/// Identifies one stored version of a node's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    revision: Revision,
    /// On a disk, the ids of the node's directory and of `c` within it.
    directories: [Option<u64>; 2],
}

/// A node's metadata, with the stamp of that version.
#[derive(Clone, Debug)]
pub(super) struct Stamped {
    pub document: Document,
    pub stamp: Stamp,
}

/// How a later version of a node's metadata relates to an earlier one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kinship {
    Same,
    Descendant,
    Stranger,
    Unknown,
}

impl Stamped {
    pub fn find_v3(store: &Store) -> Result<Option<Self>> {
        let Some((bytes, revision)) = store.get_with_revision(NAME)? else { return Ok(None) };
        let document = Document::parse(&bytes).map_err(|error| error.at(store.locate(NAME)))?;
        Ok(Some(Self::new(store, document, revision)))
    }

    pub fn find(store: &Store) -> Result<Option<Self>> {
        if let Some(found) = Self::find_v3(store)? {
            return Ok(Some(found));
        }
        let open = |name| store.open_object(name, First::Whole).transpose();
        let Some(object) = V2_NAMES.into_iter().find_map(open).transpose()? else {
            return Ok(None);
        };
        Ok(Document::find(store)?.map(|document| Self::new(store, document, object.revision())))
    }

    fn new(store: &Store, document: Document, revision: Revision) -> Self {
        let id = |name| if document.is_group() { None } else { store.directory_id(name) };
        Self { stamp: Stamp { revision, directories: ["", "c"].map(id) }, document }
    }
}

impl Stamp {
    pub(super) fn is_same_version(&self, other: &Self) -> bool {
        self.revision.id == other.revision.id
    }

    /// What `later` is to this version of the array that `metadata` describes.
    pub(super) fn kinship(&self, later: &Self, metadata: &Metadata) -> Kinship {
        let descends = |is_so| if is_so { Kinship::Descendant } else { Kinship::Stranger };
        match (self.revision.lineage, later.revision.lineage, self.directories) {
            _ if self.is_same_version(later) => Kinship::Same,
            (_, _, [Some(own), _]) if later.directories[0] != Some(own) => Kinship::Stranger,
            (_, _, [_, Some(chunks)]) => descends(later.directories[1] == Some(chunks)),
            // Either the array had no objects to lose, or it has keys that no copy in Zarr v3 has.
            (_, _, [Some(_), None]) if !metadata.document.is_v2 => Kinship::Descendant,
            (Lineage::Unknown, ..) | (_, Lineage::Unknown, _) => Kinship::Unknown,
            (earlier, later, _) => descends(earlier == later),
        }
    }
}

/// Fails if the array that had this `metadata` and `stamp` has been replaced or deleted, or has lost
/// any of `region`.
pub(crate) fn check_unreplaced(
    store: &Store,
    metadata: &Metadata,
    stamp: Option<&Stamp>,
    region: Option<&Region>,
) -> Result<()> {
    compare(store, metadata, stamp, Stamped::find(store)?, region).map(drop)
}

/// [`check_unreplaced`], given what is stored `now`. Also gives that, parsed, and its kinship.
pub(super) fn compare(
    store: &Store,
    then: &Metadata,
    stamp: Option<&Stamp>,
    now: Option<Stamped>,
    region: Option<&Region>,
) -> Result<(Metadata, Kinship)> {
    let replaced = || error!(Conflict, "{store}: has been replaced by another array");
    let now = now.ok_or_else(|| gone(store))?;
    let kinship = stamp.map_or(Kinship::Unknown, |stamp| stamp.kinship(&now.stamp, then));
    let now = Metadata::parse(now.document).map_err(|_| replaced())?;
    let is_downgraded = now.document.is_v2 && !then.document.is_v2;
    ensure!(
        kinship != Kinship::Stranger && !is_downgraded && is_laid_out_alike(then, &now),
        replaced()
    );
    let Some(region) = region else { return Ok((now, kinship)) };
    let origins = now.layout.grid.origin().into_iter().zip(then.layout.grid.origin());
    let region = region.shifted(&Vec::from_iter(origins.map(|(new, old)| new.saturating_sub(old))));
    let bounds = &now.layout.bounds;
    let kept = now.pending_trim.as_ref().map_or_else(|| bounds.clone(), |trim| trim.clip(bounds));
    ensure!(
        region.is_empty() || kept.contains(&region),
        super::advise_finishing_trim(
            error!(Conflict, "{store}: has been trimmed or replaced there"),
            store,
            &now
        )
    );
    Ok((now, kinship))
}

/// Says that the series write `id` changes elements that the array at `store` has.
pub(crate) fn note_rewriting(store: &Store, id: &str) -> Result<()> {
    store.update(REWRITING, |_| Ok(Some(id.into())))
}

/// The last series write that changed elements of the node at `store`. A web server is not asked:
/// it may refuse such a name, and any change to its arrays counts as a replacement.
pub(super) fn last_rewriting(store: &Store, node: &Document) -> Result<Option<Vec<u8>>> {
    let may_have_one = node.members.contains_key("dimension_names") && !store.is_unlisted();
    if may_have_one { store.get(REWRITING) } else { Ok(None) }
}

pub(super) fn gone(store: &Store) -> crate::Error {
    error!(Conflict, "{store}: has been deleted, or is being replaced")
}

fn is_laid_out_alike(a: &Metadata, b: &Metadata) -> bool {
    let layout = |own: &Metadata| {
        let key = own.layout.keys.print(&vec![1; own.layout.bounds.rank()]);
        (own.chunks.cell_shape(), own.layout.grid.cell_shape(), own.codecs.sharding.is_some(), key)
    };
    (&a.data_type, &a.fill, &a.codecs.listed) == (&b.data_type, &b.fill, &b.codecs.listed)
        && layout(a) == layout(b)
}
