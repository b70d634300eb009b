//! Copying a tree. The engine copies the arrays, groups and files; each volume and dataset adds
//! what its kind needs.

use std::collections::BTreeMap;

use ambizarr::internal::{
    Advice, Destination, Gate, Inspector, Kinds, Nodes, Purpose, Regions, Update, Windows,
    copy_nodes, copy_zipped, nodes_in_folders, notify, wants_a_zipped_copy,
};
use ambizarr::{CopyOptions, Error, Group, Node, Remedy, Result, Store, ensure, error};
use ambizarr_mdio::Dataset;
use ambizarr_ome::hierarchy::{self, VolumeCopy};
use ambizarr_ome::{Container, Layout, Slot, Volume};
use serde_json::json;

use crate::Tree;
use crate::gate::{marks, marks_but_pyramids};
use crate::nodes::{groups, join, open_all, volumes};
use crate::tree::{has_own_rules, no_levels};

/// By the path of the volume.
type VolumeCopies = BTreeMap<String, VolumeCopy>;

impl Tree {
    /// Copies all of it, with any files in it that are not Zarr's. The copy appears whole or not at
    /// all, and every volume in it keeps its physical position. [`CopyOptions::update`] brings an
    /// earlier copy up to date. A `destination` that ends in `.ozx` becomes one zipped OME-Zarr.
    ///
    /// In a group, shapes and regions refer to the axes of the array that has the most. Other arrays
    /// take them by dimension name, except that those with a single axis keep their small chunks.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        self.copy(destination, options, false)
    }

    /// Like [`copy_to`](Self::copy_to), but computes each volume's coarser levels from level 0.
    pub fn copy_rebuilding_levels(
        &self,
        destination: &Store,
        options: &CopyOptions,
    ) -> Result<Self> {
        self.copy(destination, options, true)
    }

    /// Gives a copy the chunks and shards of a layout. Only a volume has one, and a plate or a
    /// collection, which takes that of its first image.
    pub fn lay_out(&self, layout: Layout, options: CopyOptions) -> Result<CopyOptions> {
        if let Self::Group(group) = self
            && let Some(container) = Container::of(group)
            && let Some(first) = container.first_image()?
        {
            return Volume::open(&group.store().child(&first)?)?.lay_out(layout, options);
        }
        match self {
            Self::Volume(volume) => volume.lay_out(layout, options),
            _ => Err(error!(InvalidInput, "{}: is no volume, and has no layout", self.store())
                .suggest("give {} and {}", ["chunks", "shards"].map(Remedy::option))),
        }
    }

    fn copy(
        &self,
        destination: &Store,
        options: &CopyOptions,
        rebuild_levels: bool,
    ) -> Result<Self> {
        if wants_a_zipped_copy(destination) {
            ensure!(
                ome_version(self.store())?.is_some(),
                InvalidInput,
                "{}: is no OME-Zarr, as the content of {destination} must be; copy it to a directory",
                self.store()
            );
            copy_zipped(self.store(), destination, options, |folder, options| {
                self.copy(folder, options, rebuild_levels)?;
                let order = json!({"centralDirectory": {"jsonFirst": true}});
                Ok(json!({"ome": {"version": ome_version(folder)?, "zipFile": order}}).to_string())
            })?;
            return Self::open(destination);
        }
        let slot = match self {
            Self::Volume(_) => Slot::find(destination, new_version(options))?,
            _ => None,
        };
        // An image takes the version of the plate or the collection that it joins.
        let options = &match slot.as_ref().map(Slot::version) {
            Some(version) if ome_version(self.store())?.as_ref() != Some(&version) => {
                options.clone().ome_version(&version)
            }
            _ => options.clone(),
        };
        let prepared = Destination::open(self.store(), destination, options, rebuild_levels)?;
        slot.iter().try_for_each(Slot::make_way)?;
        match self {
            Self::Array(array) if rebuild_levels => Err(no_levels(array.store())),
            Self::Array(array) if options.wanted_ome_version().is_some() => {
                Err(no_ome(array.store()))
            }
            Self::Array(array) => {
                let kept = prepared
                    .options()
                    .kept(array.bounds())
                    .unwrap_or_else(|_| array.bounds().clone());
                Volume::losses(array, &kept)?.into_iter().next().map_or(Ok(()), Err)?;
                // The handle's bounds may be those of an array that has since been replaced.
                let open = |_: &Gate| Node::open(array.store());
                let (gate, node) = Gate::open(array.store(), Purpose::Export, marks, open)?;
                let nodes = Nodes::from([(String::new(), node)]);
                copy_nodes(&gate, &nodes, &prepared, &())
            }
            _ => copy_group(self.store(), &prepared),
        }?;
        slot.iter().try_for_each(Slot::list)?;
        Self::open(destination)
    }
}

/// The version of OME-Zarr that the node at `store` has, where 0.4 counts as 0.5.
fn ome_version(store: &Store) -> Result<Option<String>> {
    let Node::Group(group) = Node::open(store)? else { return Ok(None) };
    hierarchy::check_convertible(&group)?;
    let attributes = hierarchy::as_version_0_5(&group).attributes();
    Ok(attributes.get("ome").and_then(|ome| ome["version"].as_str()).map(str::to_owned))
}

fn no_ome(store: &Store) -> Error {
    error!(InvalidInput, "{store}: holds no OME-Zarr of 0.4 or later")
        .suggest("leave out {}", [Remedy::option("ome_version")])
}

/// The version of OME-Zarr that a copy gets, unless it keeps its source's.
fn new_version(options: &CopyOptions) -> Option<&str> {
    options.wanted_ome_version().or(options.is_v2().then_some("0.4"))
}

fn copy_group(source: &Store, destination: &Destination) -> Result<()> {
    let (options, rebuild_levels) = (destination.options(), destination.rebuilds_levels());
    let rebuilds = rebuild_levels || options.has_region();
    let inspect: Inspector = if rebuilds { marks_but_pyramids } else { marks };
    // A volume's copy leaves out the tiles that a running ingest is drawing.
    let (gate, mut nodes) = Gate::open(source, Purpose::ExportBeside("ingest"), inspect, |gate| {
        let nodes = open_all(&Group::open(source)?, members)?;
        gate.cover(nodes.values().map(Node::store));
        Ok(nodes)
    })?;
    for (_, group) in groups(&nodes).filter(|_| !options.is_v2()) {
        hierarchy::check_convertible(group)?;
    }
    let has_ome = groups(&nodes).any(|(_, group)| group.attributes().contains_key("ome"));
    ensure!(has_ome || options.wanted_ome_version().is_none(), no_ome(source));
    if let Some(version) = new_version(options) {
        for (_, group) in groups(&nodes) {
            hierarchy::as_version(group.attributes(), version).map_err(|e| e.at(group.store()))?;
        }
    }
    let volumes = plan_volumes(&nodes, destination)?;
    for (path, plan) in &volumes {
        let (volume, copied) = (plan.source(), plan.windows(false)?.len());
        volume.paths()[copied..].iter().for_each(|level| _ = nodes.remove(&join(path, level)));
        let group = volume.group().with_attributes(plan.attributes(options.is_padded())?);
        nodes.insert(path.clone(), Node::Group(group));
    }
    let kinds = KindsOfTree { gate: &gate, nodes: &nodes, volumes: &volumes, options };
    copy_nodes(&gate, &nodes, destination, &kinds).map_err(|error| redirect_remedy(&volumes, error))
}

struct KindsOfTree<'a> {
    gate: &'a Gate,
    nodes: &'a Nodes,
    volumes: &'a VolumeCopies,
    options: &'a CopyOptions,
}

impl Kinds for KindsOfTree<'_> {
    fn windows(&self, pad: bool) -> Result<Windows> {
        let mut windows = Windows::new();
        for (path, plan) in self.volumes {
            let own = plan.windows(pad)?.into_iter();
            windows.extend(own.map(|(level, window)| (join(path, level), window)));
        }
        Ok(windows)
    }

    fn has_own_rules(&self, group: &Group) -> bool {
        has_own_rules(group)
    }

    fn finish(&self, draft: &Store, update: Option<&Update>) -> Result<Regions> {
        if let Some(plan) = self.volumes.get("").filter(|_| update.is_none()) {
            note_padding(plan, self.options)?;
        }
        let mut unsettled = Regions::new();
        for (path, plan) in self.volumes {
            let update = update.map(|update| (update, path.as_str()));
            let (torn, levels) = plan.finish(&draft.below(path)?, self.options, update)?;
            unsettled.extend(levels.into_iter().map(|(level, own)| (join(path, &level), own)));
            if torn > 0 {
                notify::notice(format!(
                    "{}: a writer was at work on {torn} of its sections; the copy leaves out the \
                     tiles that were being drawn",
                    plan.source().store()
                ));
            }
        }
        // A dataset's mask, headers and statistics describe its traces as they were at one moment.
        let has_a_dataset = groups(self.nodes).any(|(_, group)| Dataset::describes(group));
        ensure!(
            !(has_a_dataset && self.gate.confirm()?),
            Conflict,
            "{}: changed while it was being copied; try again",
            self.nodes[""].store()
        );
        for (path, group) in groups(self.nodes) {
            finish_group(group, &draft.below(path)?, self.options)?;
        }
        Ok(unsettled)
    }
}

fn note_padding(plan: &VolumeCopy, options: &CopyOptions) -> Result<()> {
    let (_, window) = plan.windows(options.is_padded())?.swap_remove(0);
    let (kept, span) = (window.kept.shape(), window.span.shape());
    if options.is_padded() && plan.forgoes_sharing(options)? {
        notify::notice(format!(
            "for {kept:?} elements, sharing the source's shards is not worth the padding, so the \
             copy has shards of its own, and the shape {span:?}"
        ));
    } else if window.span.size() / 2 > window.kept.size() {
        let notice =
            format!("the copy is padded from {kept:?} to {span:?}, to keep what is stored");
        let advice = "; without {} it is recoded, and has the source's shape";
        notify::notice(Advice::new(notice).then(advice, [Remedy::switch("pad")]));
    }
    Ok(())
}

/// A node may lie in a folder that is no group, and a copy must not lose it.
fn members(group: &Group) -> Result<Nodes> {
    let mut members = hierarchy::members(group)?;
    members.extend(nodes_in_folders(group.store(), &members)?);
    Ok(members)
}

fn plan_volumes(nodes: &Nodes, destination: &Destination) -> Result<VolumeCopies> {
    let (options, rebuild_levels) = (destination.options(), destination.rebuilds_levels());
    let (source, volumes) = (nodes[""].store(), volumes(nodes)?);
    ensure!(
        !rebuild_levels || !volumes.is_empty(),
        InvalidInput,
        "{source}: holds no volume, and has no levels"
    );
    for (_, group) in groups(nodes).filter(|_| options.has_region() && !volumes.contains_key("")) {
        ensure!(
            !Volume::describes(group) && !group.attributes().contains_key("multiscales"),
            InvalidInput,
            "{source}: a region is cut from one volume, such as {}",
            group.store()
        );
    }
    // At the edge of a region, the coarser levels hold what lies outside it.
    let rebuilds = rebuild_levels || options.has_region();
    let mut plans = VolumeCopies::new();
    // An image sorts before its labels.
    for (path, volume) in volumes {
        let folder = path.rsplit_once('/').map(|split| split.0);
        let image = plans.iter().find(|(above, _)| folder == Some(&join(above, "labels")));
        let bounds = volume.levels()[0].bounds().clone();
        let plan = match image {
            Some((_, image)) => image.of_label(volume, options)?,
            None if path.is_empty() => {
                let kept = options.kept(&bounds).map_err(|error| error.at(source))?;
                VolumeCopy::new(volume, kept, rebuilds, options)?
            }
            None => VolumeCopy::new(volume, bounds, rebuilds, options)?,
        };
        let plan = plan.anchored(|level| destination.start(&join(&path, level)).map(Vec::from))?;
        plans.insert(path, plan);
    }
    Ok(plans)
}

fn finish_group(source: &Group, copy: &Store, options: &CopyOptions) -> Result<()> {
    if options.has_region() && Dataset::describes(source) {
        Dataset::open(copy)?.recount()?;
    }
    for name in hierarchy::named_files(&source.attributes())
        .into_iter()
        .filter(|_| source.store().is_unlisted())
    {
        let bytes = source.store().get(name)?;
        copy.update(name, |_| Ok(bytes.clone()))?;
    }
    if let Some(version) = new_version(options).filter(|_| source.attributes().contains_key("ome"))
    {
        Group::open(copy)?.update_attributes(|attributes| {
            *attributes = hierarchy::as_version(std::mem::take(attributes), version)?;
            Ok(())
        })?;
    }
    Ok(())
}

/// A level cannot be resized alone, so advice to resize one becomes advice to repair its volume.
fn redirect_remedy(volumes: &VolumeCopies, error: Error) -> Error {
    let [Remedy::Resize { path, .. }] = error.remedies() else { return error };
    let owns =
        |volume: &&Volume| volume.levels().iter().any(|own| own.store().to_string() == *path);
    match volumes.values().map(VolumeCopy::source).find(owns) {
        Some(volume) => Volume::redirect_remedy(volume.store(), error),
        None => error,
    }
}
