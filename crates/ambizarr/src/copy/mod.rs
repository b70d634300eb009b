//! Copying arrays and groups: into other chunks, shards, codecs, forms or versions of Zarr.

mod array;
mod coordinates;
mod describe;
mod destination;
mod files;
mod options;
mod padding;
mod record;
mod transfer;
mod update;
mod v2;
mod windows;
mod zipped;

use std::collections::BTreeMap;

use array::ArrayCopy;
pub(crate) use coordinates::{Coordinates, decoding};
pub(crate) use describe::has_big_endian_records;
pub use destination::{Destination, cannot_update};
use files::Files;
pub use files::nodes_in_folders;
pub use options::CopyOptions;
use padding::Role;
use record::Record;
pub use transfer::CopyTask;
use transfer::Tally;
pub use update::{Update, unfinished_update};
pub use windows::{Window, Windows};
pub use zipped::{copy_zipped, wants_a_zipped_copy};

use crate::array::Array;
use crate::geometry::Region;
use crate::group::{Group, Node, Nodes, OWN_RULES, arrays, principal_dimensions};
use crate::hierarchy;
use crate::metadata::Form;
use crate::recovery::{Gate, Purpose, no_marks};
use crate::store::{Store, join};
use crate::support::notify;
use crate::support::remedy::Advice;
use crate::{ErrorKind, Remedy, Result, ensure};

/// By the path of an array, in its source's coordinates.
pub type Regions = BTreeMap<String, Vec<Region>>;

/// What the kinds in a tree add to its copy. `()` knows no kind.
pub trait Kinds {
    /// The windows of arrays that follow rules of their own, with padding or without.
    fn windows(&self, _pad: bool) -> Result<Windows> {
        Ok(Windows::new())
    }

    /// Whether a group has its own way to say which elements are missing.
    fn has_own_rules(&self, _group: &Group) -> bool {
        false
    }

    /// May change the `draft` before it appears, while it is still v3. Gives the regions in which it
    /// then differs from the source, which the next update copies again.
    fn finish(&self, _draft: &Store, _update: Option<&Update>) -> Result<Regions> {
        Ok(Regions::new())
    }
}

impl Kinds for () {}

impl Array {
    /// Copies the array as it is stored now. Where only the packing changes, coded chunks are
    /// copied as they are.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        let has_a_version = options.ome_version.is_some();
        ensure!(!has_a_version, InvalidInput, "{}: an array has no OME-Zarr version", self.store());
        let prepared = Destination::open(self.store(), destination, options, false)?;
        // The handle's bounds may be those of an array that has since been replaced.
        let open = |_: &Gate| self.confirmed(None, Self::open(self.store()));
        let (gate, array) = Gate::open(self.store(), Purpose::Export, no_marks, open)?;
        copy_nodes(&gate, &Nodes::from([(String::new(), Node::Array(array))]), &prepared, &())?;
        Self::open(destination)
    }
}

/// Copies these nodes, which were opened behind `gate`.
pub fn copy_nodes(
    gate: &Gate,
    nodes: &Nodes,
    destination: &Destination,
    kinds: &dyn Kinds,
) -> Result<()> {
    let (source, options) = (nodes[""].store(), &destination.options);
    options.check()?;
    let windows_with = |pad| windows::complete(nodes, kinds.windows(pad)?, options, pad);
    let mut windows = windows_with(options.pad)?;
    destination.anchor(nodes, &mut windows).map_err(cannot_update)?;
    let plan = CopyPlan::new(nodes, &windows, destination, kinds).map_err(|e| gate.explain(e))?;
    let fill = |draft: &Store| {
        let filled = plan.fill(gate, draft).map_err(|error| match error.kind() {
            ErrorKind::Conflict if options.update => gate.confirm().err().unwrap_or(error),
            _ => gate.explain(error),
        })?;
        gate.confirm().map(|_| filled)
    };
    let tally = match &destination.update {
        Some(update) => {
            let (tally, made, record) = fill(&update.draft())?;
            update.publish(&made, record).map(|()| tally)?
        }
        None => {
            let (store, what) = (&destination.store, format!("a copy of {source}"));
            let sealed = |draft: &Store| {
                let (tally, _, mut record) = fill(draft)?;
                record.seal(draft).map(|()| (tally, record))
            };
            let (tally, mut record) =
                hierarchy::create_whole(store, options.overwrite, &what, sealed)?;
            // The server's copies, which move the objects into place, may have other tags. The copy
            // is whole even if this fails, and an update then refuses it.
            if options.overwrite && store.is_remote() {
                _ = record.seal(store);
            }
            tally
        }
    };
    if options.link && destination.update.is_none() {
        let could_pad = options.is_plain() && !options.pad && tally.rewritten > 0;
        let padded = could_pad.then(|| windows_with(true).ok()).flatten();
        let gain = padded.map(|padded| windows::gain(nodes, &windows, &padded, options));
        notify::notice(report(tally, gain.transpose()?.unwrap_or(0)));
    }
    Ok(())
}

/// All that is decided before the first write.
struct CopyPlan<'a> {
    nodes: &'a Nodes,
    destination: &'a Destination,
    kinds: &'a dyn Kinds,
    arrays: BTreeMap<&'a String, ArrayCopy<'a>>,
    files: Files,
    /// The groups that have an array whose coordinates change.
    moved: Vec<&'a str>,
    /// Whether every array of the copy is plain.
    is_plain: bool,
}

impl<'a> CopyPlan<'a> {
    fn new(
        nodes: &'a Nodes,
        windows: &'a Windows,
        destination: &'a Destination,
        kinds: &'a dyn Kinds,
    ) -> Result<Self> {
        let (options, dimensions) = (&destination.options, principal_dimensions(nodes));
        for sizes in options.chunks.iter().chain(options.shards.iter().flatten()) {
            let (source, rank) = (nodes[""].store(), dimensions.len());
            ensure!(
                sizes.len() == rank,
                InvalidInput,
                "{source}: its largest array has {rank} axes, unlike {sizes:?}"
            );
        }
        let (shared_form, bounded) = (windows::shared_form(nodes), padding::bounded(nodes));
        let (mut copies, mut moved, mut is_plain) = (BTreeMap::new(), Vec::new(), true);
        for (path, array) in arrays(nodes) {
            let window = &windows[path];
            let builder = describe::describe(array, window, &dimensions, options, shared_form)?;
            builder.check().map_err(|error| error.at(array.store()))?;
            let layout = builder.metadata()?.layout;
            if layout.bounds != *array.bounds() || layout.grid.origin() != array.origin() {
                moved.push(parent_of(path));
            }
            is_plain &= layout.form == Form::Plain;
            let is_a_variable = array.dimension_names().iter().all(Option::is_some)
                && matches!(nodes.get(parent_of(path)), Some(Node::Group(own)) if !kinds.has_own_rules(own));
            let role = match bounded.get(path) {
                _ if !is_a_variable => Role::Other,
                Some(coordinate) => Role::Bounds(coordinate),
                None => Role::Variable,
            };
            let copy = ArrayCopy::plan((path, array), window, builder, role, destination)?;
            copies.insert(path, copy);
        }
        let files = Files::find(nodes, destination.update.as_ref())?;
        is_plain &= !copies.is_empty();
        Ok(Self { nodes, destination, kinds, arrays: copies, files, moved, is_plain })
    }

    /// Makes the copy in a `draft`. Also gives its nodes, as Zarr v3, and its record.
    fn fill(&self, gate: &Gate, draft: &Store) -> Result<(Tally, Nodes, Record)> {
        let (options, update) = (&self.destination.options, self.destination.update.as_ref());
        if let Some(update) = update {
            if self.files.is_due() || self.arrays.values().any(ArrayCopy::is_due) {
                update.begin()?;
            }
            let changed =
                self.arrays.iter().map(|(&path, own)| (path.clone(), own.changed.clone()));
            update.changed.replace(changed.collect());
        }
        let mut consolidated = Vec::new();
        for (path, node) in self.nodes {
            let Node::Group(group) = node else { continue };
            let mut attributes = group.attributes();
            // The record speaks of coordinates, so it is false once they have changed.
            if self.moved.contains(&path.as_str()) {
                attributes.shift_remove(OWN_RULES);
            }
            Group::create(&draft.below(path)?, attributes, false)?;
            if group.is_consolidated() || path.is_empty() && self.needs_a_listing(group)? {
                consolidated.push(path.as_str());
            }
        }
        let mut tally = Tally::default();
        for (path, copy) in &self.arrays {
            tally += copy.run(gate, &draft.below(path)?)?;
        }
        self.files.copy(self.nodes[""].store(), draft, options.link)?;
        let mut unsettled = self.kinds.finish(draft, update)?;
        let made = match update.is_some() || options.is_v2() {
            true => nodes_of(draft, self.nodes)?,
            false => Nodes::new(),
        };
        if let Some(update) = update {
            // A kind has computed these arrays, and knows only what they now hold.
            for (path, array) in arrays(&made).filter(|own| !self.arrays.contains_key(own.0)) {
                let Some(before) = update.earlier_array(path)? else { continue };
                array::clear(array, before.bounds(), array.bounds())?;
            }
        }
        if options.is_v2() {
            v2::respell(draft, &made, consolidated.into_iter())?;
        } else {
            consolidated
                .iter()
                .try_for_each(|path| Group::open(&draft.below(path)?)?.consolidate())?;
        }
        let copied = |(&path, copy): (&&String, &ArrayCopy)| {
            let unsettled = unsettled.remove(path).unwrap_or_default();
            (path.clone(), record::Copied { unsettled, ..copy.copied.clone() })
        };
        let earlier = update.iter().flat_map(|update| &update.record.arrays);
        let removed = earlier.filter(|own| !self.arrays.contains_key(own.0));
        let removed = removed.map(|(path, own)| (path.clone(), own.removed()));
        let record = Record {
            home: self.arrays.keys().next().map(|&path| path.clone()).unwrap_or_default(),
            source: self.nodes[""].store().identity(),
            options: options.remembered(self.is_plain),
            arrays: self.arrays.iter().map(copied).chain(removed).collect(),
            files: self.files.versions(),
            objects: BTreeMap::new(),
        };
        Ok((tally, made, record))
    }

    /// Whether the copy's root gets consolidated metadata that the source's `root` lacks. Without
    /// it, xarray could open some arrays before an update and some after.
    fn needs_a_listing(&self, root: &Group) -> Result<bool> {
        if !(self.destination.options.update && self.is_plain) || self.kinds.has_own_rules(root) {
            return Ok(false);
        }
        let Some(update) = &self.destination.update else { return Ok(true) };
        Ok(update.has_begun() || Group::open(update.store())?.is_consolidated())
    }
}

/// The nodes of a `draft`. It may have more levels than its `sources`, and nodes in plain folders.
fn nodes_of(draft: &Store, sources: &Nodes) -> Result<Nodes> {
    let mut nodes = Nodes::new();
    for path in sources.keys() {
        if nodes.contains_key(path) {
            continue;
        }
        let node = Node::open(&draft.below(path)?)?;
        if let Node::Group(group) = &node {
            nodes.extend(group.descendants()?.into_iter().map(|own| (join(path, &own.0), own.1)));
        }
        nodes.insert(path.clone(), node);
    }
    Ok(nodes)
}

fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |split| split.0)
}

/// `gain` is how many more bytes padding would have shared.
fn report(tally: Tally, gain: u64) -> Advice {
    let Tally { linked, on_the_server, carried, rewritten } = tally;
    let total = linked + on_the_server + carried + rewritten;
    let share = |bytes: u64| format!("{:.1}%", 100.0 * bytes as f64 / total.max(1) as f64);
    let parts = [
        (linked, "was linked"),
        (on_the_server, "was copied on the server"),
        (carried, "was copied without recoding, since the two places can share no object"),
    ];
    let parts = parts.into_iter().filter(|part| part.0 > 0);
    let mut parts: Vec<_> = parts.map(|(bytes, how)| format!("{} {how}", share(bytes))).collect();
    parts.push(format!("{} had to be copied into new objects", share(rewritten)));
    let notice = Advice::new(format_args!("of {total} stored bytes, {}", parts.join("; ")));
    match gain {
        0 => notice,
        _ => {
            notice.then("; {} would have saved copying ", [Remedy::switch("pad")]).and(share(gain))
        }
    }
}
