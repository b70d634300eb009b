//! The copy of one array: what of it is due, and making that.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::coordinates::decoding;
use super::destination::cannot_update;
use super::padding::{Padding, Role};
use super::record::{Copied, Version};
use super::transfer::{Tally, Transfer};
use super::{Coordinates, Destination, Window};
use crate::array::{Array, ArrayBuilder};
use crate::geometry::Region;
use crate::metadata::{Form, Metadata, PendingTrim};
use crate::recovery::Gate;
use crate::store::{Store, digest};
use crate::{ErrorKind, Result, ensure, error};

pub(super) struct ArrayCopy<'a> {
    from: &'a Array,
    window: &'a Window,
    destination: &'a Destination,
    builder: ArrayBuilder,
    padding: Padding,
    earlier: Option<&'a Copied>,
    pub copied: Copied,
    /// The regions that are copied or removed. These and the next are in the source's coordinates.
    pub changed: Vec<Region>,
    /// The boxes of the copy's objects that a stopped update has changed.
    touched: Vec<Region>,
    /// The stored bytes of the source's changed objects.
    bytes: u64,
}

impl<'a> ArrayCopy<'a> {
    /// Lists the source.
    pub fn plan(
        (path, from): (&str, &'a Array),
        window: &'a Window,
        builder: ArrayBuilder,
        role: Role,
        destination: &'a Destination,
    ) -> Result<Self> {
        let (Window { kept, span, .. }, earlier) = (window, destination.earlier(path));
        let (to, source) = (builder.metadata()?, &from.metadata.layout);
        let layout =
            json!([layout_of(&from.metadata), layout_of(&to), decoding(from), window.factors]);
        let layout = digest(layout.to_string());
        ensure!(
            earlier.is_none_or(|own| own.layout == layout),
            cannot_update(error!(
                Conflict,
                "{}: has been replaced by an array of another type, layout, packing or missing \
                 value, or by one whose numbers stand for other dates",
                from.store()
            ))
        );
        let listed = match from.objects().entries() {
            Err(error) if error.kind() == ErrorKind::Unsupported => None,
            listed => Some(listed?),
        };
        let before = earlier.and_then(|own| own.objects.as_ref());
        let (mut objects, mut changed, mut bytes) = (BTreeMap::new(), Vec::new(), 0);
        for (cell, entry) in listed.iter().flatten() {
            let (key, version) = (source.keys.print(cell), Version::of(entry));
            let Some(part) = source.grid.span(cell).intersection(kept) else { continue };
            let was = earlier.and_then(|own| source.grid.span(cell).intersection(&own.kept));
            if was.as_ref() != Some(&part)
                || !version.is_still(before.and_then(|own| own.get(&key)))
            {
                changed.push(was.map_or(part.clone(), |was| was.hull(&part)));
                bytes += entry.size.unwrap_or(0);
            }
            objects.insert(key, version);
        }
        let deleted = before.into_iter().flatten().filter(|own| !objects.contains_key(own.0));
        let deleted = deleted.filter_map(|own| source.keys.parse(own.0, kept.rank()));
        changed.extend(deleted.map(|cell| source.grid.span(&cell)));
        if listed.is_none() || earlier.is_some() && before.is_none() {
            changed = vec![kept.clone()];
        }
        if let Some(earlier) = earlier {
            changed.extend_from_slice(&earlier.unsettled);
            let padded = earlier.span.minus(&earlier.kept).into_iter();
            let padded = padded.filter(|_| earlier.padding.is_some());
            changed.extend(padded.filter_map(|part| part.intersection(kept)));
        }
        let back: Vec<_> =
            span.lower().iter().zip(to.layout.bounds.lower()).map(|(from, to)| from - to).collect();
        let touched = destination.update.iter().flat_map(|update| update.touched(path));
        let touched = touched.filter_map(|key| to.layout.keys.parse(key, kept.rank()));
        let touched: Vec<_> =
            touched.map(|cell| to.layout.grid.span(&cell).shifted(&back)).collect();
        changed.extend_from_slice(&touched);

        if !from.store().is_remote() {
            Version::await_tick(objects.values().copied());
        }
        let known = earlier.and_then(|own| own.coordinates.as_ref());
        let mut coordinates = Coordinates::follow(known, path, from, kept, &changed)
            .map_err(|e| if e.kind() == ErrorKind::Conflict { cannot_update(e) } else { e })?;
        let padding = Padding::plan((path, from), window, role, coordinates.as_mut(), destination)?;
        let copied = Copied {
            kept: kept.clone(),
            span: span.clone(),
            origin: from.origin(),
            layout,
            padding: padding.element(),
            coordinates,
            objects: listed.map(|_| objects),
            unsettled: Vec::new(),
        };
        Ok(Self {
            from,
            window,
            destination,
            builder,
            padding,
            earlier,
            copied,
            changed,
            touched,
            bytes,
        })
    }

    /// Whether [`run`](Self::run) may write an object.
    pub fn is_due(&self) -> bool {
        let extent = |own: &Copied| (own.kept.clone(), own.span.clone(), own.padding.clone());
        !self.changed.is_empty()
            || self.earlier.is_some_and(|own| extent(own) != extent(&self.copied))
            || !self.padding_due().is_empty()
    }

    pub fn run(&self, gate: &Gate, store: &Store) -> Result<Tally> {
        // An update has no draft to discard, so it checks the source before each of its writes.
        let pinned =
            self.destination.update.as_ref().map(|_| gate.pinned(self.from)).transpose()?;
        let (Copied { kept, span, padding, .. }, destination) = (&self.copied, self.destination);
        let transfer = Transfer {
            from: pinned.as_ref().unwrap_or(self.from),
            window: self.window,
            to: &self.builder.create(store)?,
            options: &destination.options,
            replaces: destination.update.is_some(),
            stores_padding: padding.is_some(),
        };
        let held =
            self.earlier.map(|own| if own.padding.is_some() { &own.span } else { &own.kept });
        if let Some(held) = Region::around(held.into_iter().chain(&self.touched)) {
            let wanted = if padding.is_some() { span } else { kept };
            clear(transfer.to, &transfer.forth(&held), &transfer.forth(wanted))?;
        }
        let mut tally = transfer.run(&self.changed)?;
        tally.rewritten =
            self.bytes.saturating_sub(tally.linked + tally.on_the_server + tally.carried);
        self.padding_due().iter().try_for_each(|part| self.padding.write(&transfer, part))?;
        Ok(tally)
    }

    /// The parts of the padding that are to be stored, and are not yet.
    fn padding_due(&self) -> Vec<Region> {
        let Copied { kept, span, padding: padding @ Some(_), .. } = &self.copied else {
            return Vec::new();
        };
        let all = span.minus(kept);
        let Some(earlier) = self.earlier.filter(|own| own.padding == *padding) else { return all };
        let new = earlier.span.minus(&earlier.kept).iter().fold(all.clone(), |parts, done| {
            parts.iter().flat_map(|part| part.minus(done)).collect()
        });
        let again = all
            .iter()
            .flat_map(|part| self.touched.iter().filter_map(|own| own.intersection(part)));
        new.into_iter().chain(again).collect()
    }
}

/// Removes from a `copy` what it has `held` outside the region that is `wanted`.
pub(super) fn clear(copy: &Array, held: &Region, wanted: &Region) -> Result<()> {
    let (metadata, held) = (&copy.metadata, held.hull(wanted));
    let Some(cut) = PendingTrim::between(&held, wanted, Form::Bounds) else { return Ok(()) };
    let layout = metadata.layout.changed(held, &copy.origin(), Form::Bounds)?;
    Array::from_document(copy.store(), metadata.patched(&layout, None))?.objects().clear(&cut)
}

/// What a reader that has the array open relies on, to find and decode its elements.
fn layout_of(metadata: &Metadata) -> Value {
    json!([
        metadata.data_type.to_json(),
        metadata.fill,
        metadata.codecs.listed,
        [metadata.chunks.cell_shape(), metadata.layout.grid.cell_shape()],
        metadata.layout.keys.print(&[1, 1]),
        metadata.dimension_names,
    ])
}
