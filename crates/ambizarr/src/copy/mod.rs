//! Copying arrays and groups: into other chunks, shards, codecs, forms or versions of Zarr.

mod describe;
mod files;
mod options;
mod padding;
mod transfer;
mod v2;
mod windows;

pub(crate) use describe::has_big_endian_records;
pub use files::nodes_in_folders;
pub use options::CopyOptions;
pub use transfer::CopyTask;
use transfer::{Tally, Transfer};
pub use windows::{Window, Windows};

use crate::array::Array;
use crate::group::{Group, Node, Nodes, OWN_RULES, arrays, principal_dimensions};
use crate::hierarchy;
use crate::recovery::{Gate, Purpose, no_marks};
use crate::store::Store;
use crate::support::notify;
use crate::support::remedy::Advice;
use crate::{Remedy, Result, ensure};

impl Array {
    /// Copies the array as it is stored now. Where only the packing changes, coded chunks are
    /// copied as they are.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        // The handle's bounds may be those of an array that has since been replaced.
        let open = |_: &Gate| self.confirmed(None, Self::open(self.store()));
        let (gate, array) = Gate::open(self.store(), Purpose::Export, no_marks, open)?;
        let nodes = Nodes::from([(String::new(), Node::Array(array))]);
        copy_nodes(&gate, &nodes, destination, options, |_| Ok(Windows::new()), |_| Ok(()))?;
        Self::open(destination)
    }
}

/// Copies these nodes, which were opened behind `gate`.
///
/// `own_windows` gives, with padding or without, the windows of arrays that
/// follow rules of their own. `finish` may change the copy before it appears, while it is still v3.
pub fn copy_nodes(
    gate: &Gate,
    nodes: &Nodes,
    destination: &Store,
    options: &CopyOptions,
    own_windows: impl Fn(bool) -> Result<Windows>,
    finish: impl FnOnce(&Store) -> Result<()>,
) -> Result<()> {
    options.listener.during(|| copy(gate, nodes, destination, options, own_windows, finish))
}

fn copy(
    gate: &Gate,
    nodes: &Nodes,
    destination: &Store,
    options: &CopyOptions,
    own_windows: impl Fn(bool) -> Result<Windows>,
    finish: impl FnOnce(&Store) -> Result<()>,
) -> Result<()> {
    let (source, dimensions) = (nodes[""].store(), principal_dimensions(nodes));
    options.check()?;
    hierarchy::check_apart(source, destination)?;
    for sizes in options.chunks.iter().chain(options.shards.iter().flatten()) {
        let rank = dimensions.len();
        ensure!(
            sizes.len() == rank,
            InvalidInput,
            "{source}: its largest array has {rank} axes, unlike {sizes:?}"
        );
    }
    let windows_with = |pad| windows::complete(nodes, own_windows(pad)?, options, pad);
    let windows = windows_with(options.pad)?;
    let shared_form = windows::shared_form(nodes);
    let (mut groups, mut copies, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    for (path, node) in nodes {
        if let Node::Group(group) = node {
            groups.push((path, group));
        }
    }
    for (path, array) in arrays(nodes) {
        let window = &windows[path];
        let builder = describe::describe(array, window, &dimensions, options, shared_form)?;
        builder.check().map_err(|error| error.at(array.store()))?;
        let layout = builder.metadata()?.layout;
        if layout.bounds != *array.bounds() || layout.grid.origin() != array.origin() {
            moved.push(path);
        }
        copies.push((path, array, builder, padding::plan(path, array, window)?));
    }
    let mut tally = Tally::default();
    let fill = |draft: &Store| {
        for (path, group) in &groups {
            let mut attributes = group.attributes();
            // The record speaks of coordinates, so it is false once they have changed.
            if moved.iter().any(|array| parent_of(array) == path.as_str()) {
                attributes.shift_remove(OWN_RULES);
            }
            Group::create(&draft.below(path)?, attributes, false)?;
        }
        for (path, from, builder, padding) in &copies {
            let to = &builder.create(&draft.below(path)?)?;
            let transfer = Transfer { from, window: &windows[*path], to, options };
            tally += transfer.run()?;
            padding.write(&transfer)?;
        }
        for path in nodes.keys() {
            files::copy_files(nodes, path, &draft.below(path)?, options.link)?;
        }
        finish(draft)?;
        let listing = groups.iter().filter(|(_, group)| group.is_consolidated());
        let mut listing = listing.map(|(path, _)| path.as_str());
        match options.is_v2() {
            true => v2::respell(draft, nodes, listing),
            false => listing.try_for_each(|path| Group::open(&draft.below(path)?)?.consolidate()),
        }
    };
    let confirmed = |draft: &Store| {
        fill(draft).map_err(|error| gate.explain(error))?;
        gate.confirm()
    };
    hierarchy::create_whole(
        destination,
        options.overwrite,
        &format!("a copy of {source}"),
        confirmed,
    )?;
    if options.link {
        let could_pad = options.is_plain() && !options.pad && tally.rewritten > 0;
        let padded = could_pad.then(|| windows_with(true).ok()).flatten();
        let gain = padded.map(|padded| windows::gain(nodes, &windows, &padded, options));
        notify::notice(report(tally, gain.transpose()?.unwrap_or(0)));
    }
    Ok(())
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
