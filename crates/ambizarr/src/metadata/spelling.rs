//! The only place that parses a form, and the only place that prints one.

use serde_json::{Value, json};

use super::layout::Edges;
use super::{Form, Keys, Layout};
use crate::Result;
use crate::geometry::{Cuts, Grid, Region};
use crate::support::json::JsonObject;
use crate::support::limits::{self, COORDINATE};
use crate::support::member::Member;

pub(super) fn parse(document: &JsonObject) -> Result<Layout> {
    let member = |name| Member::of(document, name);
    let (shape, bounds) = (member("shape"), member("bounds").present());
    let (mut form, mut lower, lengths) = match &bounds {
        None => (Form::Plain, None, parse_shape(&shape)?),
        Some(bounds) if shape.value.is_null() => parse_bounds(bounds)?,
        Some(bounds) => return Err(bounds.malformed("replaces `shape`, but the array has both")),
    };
    let rank = lengths.len();
    let mut origin = vec![0; rank];

    let mut grid = member("chunk_grid");
    if let ("offset", configuration) = grid.extension()? {
        configuration.only(&["offset", "base_chunk_grid"])?;
        (form, origin) = (Form::Bounds, coordinates(&configuration.get("offset"), rank)?);
        grid = configuration.get("base_chunk_grid");
    }
    let (name, configuration) = grid.extension()?;
    let edges = match name {
        "regular" => {
            configuration.only(&["chunk_shape"]).map(|()| configuration.get("chunk_shape"))?
        }
        "regular_bounded" | "zarrs.regular_bounded"
            if name != "regular_bounded"
                || configuration.value.as_object().is_some_and(|c| c.len() == 1) =>
        {
            return Err(grid.unsupported(
                "is zarrs' `regular_bounded`, an unrelated grid with clipped edge chunks; \
                 rewrite the array with a regular grid",
            ));
        }
        "regular_bounded" if form == Form::Plain => {
            configuration.only(&["chunk_shape", "origin", "lower_bound"])?;
            (form, origin) =
                (Form::RegularBounded, coordinates(&configuration.get("origin"), rank)?);
            lower = Some(coordinates(&configuration.get("lower_bound"), rank)?);
            configuration.get("chunk_shape")
        }
        "rectilinear" => {
            configuration.only(&["kind", "chunk_shapes"])?;
            configuration.get("kind").choice(&["inline"])?;
            configuration.get("chunk_shapes")
        }
        "offset" | "regular_bounded" => {
            return Err(
                grid.malformed(format_args!("cannot be `{name}` under `bounds` or `offset`"))
            );
        }
        _ => return Err(grid.unsupported(format_args!("is `{name}`, a grid that we do not know"))),
    };
    let axes = edges.per_axis(rank)?;
    let parse_axis = |(axis, &origin)| parse_cuts(axis, origin, name == "rectilinear");
    let (cuts, listed): (Vec<_>, Vec<_>) =
        axes.iter().zip(&origin).map(parse_axis).collect::<Result<_>>()?;
    let grid = Grid(cuts);
    let rectilinear = (name == "rectilinear").then_some(listed);

    let encoding = member("chunk_key_encoding");
    let (keys, offset) = parse_keys(&encoding, rank)?;
    let mut lower: Vec<i128> = lower.unwrap_or(vec![0; rank]).into_iter().map(i128::from).collect();
    if let Some(offset) = offset {
        if form != Form::Plain || rectilinear.is_some() {
            return Err(
                encoding.unsupported("can be `offset` only with `shape` and a regular grid")
            );
        }
        let start = |(cell, length): (i64, u64)| i128::from(cell) * i128::from(length);
        (form, lower) =
            (Form::OffsetKeys, offset.into_iter().zip(grid.cell_shape()).map(start).collect());
    }
    let ranges =
        lower.iter().zip(lengths).map(|(&lower, length)| lower..lower + i128::from(length));
    let extent = bounds.unwrap_or(shape);
    let bounds = Region::checked(ranges)
        .map_err(|cause| extent.malformed(format_args!("is wrong: {cause}")))?;

    for (axis, edges) in rectilinear.iter().flatten().enumerate() {
        if bounds.lower()[axis] < origin[axis]
            || missing_edges(edges, &grid.0[axis], &bounds, axis) > 0
        {
            return Err(axes[axis].malformed(format_args!("does not cover the bounds {bounds}")));
        }
    }
    Ok(Layout { form, bounds, grid, keys, rectilinear })
}

fn axes<'a>(list: &Member<'a>) -> Result<Vec<Member<'a>>> {
    match list.value.as_array().map(Vec::len) {
        Some(rank) if rank > limits::RANK => {
            Err(list.unsupported(format_args!("has {rank} axes; the limit is {}", limits::RANK)))
        }
        _ => list.items(),
    }
}

fn parse_shape(shape: &Member) -> Result<Vec<u64>> {
    let length = |length: &Member| length.value.as_u64().ok_or_else(|| length.expected("a length"));
    axes(shape)?.iter().map(length).collect()
}

fn parse_bounds(bounds: &Member) -> Result<(Form, Option<Vec<i64>>, Vec<u64>)> {
    bounds.only(&["inclusive_min", "exclusive_max"])?;
    let rank = axes(&bounds.get("inclusive_min"))?.len();
    let lower = coordinates(&bounds.get("inclusive_min"), rank)?;
    let upper = bounds.get("exclusive_max").per_axis(rank)?;
    let length =
        |(upper, &lower): (&Member, _)| Ok(upper.integer(lower, COORDINATE)?.abs_diff(lower));
    let lengths = upper.iter().zip(&lower).map(length).collect::<Result<_>>()?;
    Ok((Form::Bounds, Some(lower), lengths))
}

fn coordinates(list: &Member, rank: usize) -> Result<Vec<i64>> {
    list.per_axis(rank)?.iter().map(|at| at.integer(-COORDINATE, COORDINATE)).collect()
}

fn parse_cuts(axis: &Member, origin: i64, may_list: bool) -> Result<(Cuts, Edges)> {
    let positive = |n: &Member| n.integer(1, limits::CHUNK_EDGE as i64).map(|n| n as u64);
    if !(may_list && axis.value.is_array()) {
        return Ok((Cuts::regular(origin, positive(axis)?), None));
    }
    let run = |edge: Member| match edge.items().as_deref() {
        Ok([length, count]) => Ok((positive(length)?, positive(count)?)),
        _ => Ok((positive(&edge)?, 1)),
    };
    let mut runs = axis.items()?.into_iter().map(run).collect::<Result<Vec<_>>>()?;
    if runs.is_empty() {
        runs.push((1, 0));
    }
    Ok((Cuts::listed(origin, &runs), Some(runs)))
}

/// How many cells the bounds reach beyond those that are listed.
fn missing_edges(edges: &Edges, cuts: &Cuts, bounds: &Region, axis: usize) -> u64 {
    let Some(runs) = edges else { return 0 };
    let needed = cuts.cells(cuts.origin..bounds.upper()[axis]).end as u64;
    runs.iter().fold(needed, |needed, run| needed.saturating_sub(run.1))
}

fn parse_keys(encoding: &Member, rank: usize) -> Result<(Keys, Option<Vec<i64>>)> {
    let (name, configuration) = encoding.extension()?;
    let offset = match name {
        "default" | "v2" => configuration.only(&["separator"]).map(|()| None)?,
        "offset" => {
            configuration.only(&["offset", "separator"])?;
            Some(coordinates(&configuration.get("offset"), rank)?)
        }
        _ => return Err(encoding.unsupported(format_args!("is `{name}`, which we do not know"))),
    };
    let v2 = name == "v2";
    let separator = match configuration.get("separator").present() {
        Some(separator) => separator.choice(&["/", "."])?,
        None => usize::from(v2),
    };
    Ok((Keys { v2, separator: ['/', '.'][separator] }, offset))
}

/// Writes the members whose meaning differs between `old` and `new`, each in its old place.
pub(super) fn patch(document: &mut JsonObject, old: Option<&Layout>, new: &Layout) {
    // The `offset` grid may stand beside `shape`, and stays so for as long as it can.
    let offset_beside_shape = |layout: &Layout| {
        document.contains_key("shape")
            && old.is_some_and(|old| old.form == Form::Bounds)
            && layout.bounds.lower().iter().all(|&at| at == 0)
            && layout.grid.origin().iter().any(|&at| at != 0)
    };
    let before = old.map(|old| print(old, offset_beside_shape(old)));
    for (at, (name, value)) in print(new, offset_beside_shape(new)).into_iter().enumerate() {
        let replaced = before.as_ref().map(|before| &before[at]);
        if replaced.is_some_and(|old| (old.0, &old.1) == (name, &value)) {
            continue;
        }
        let place = replaced.and_then(|old| document.keys().position(|key| key == old.0));
        document.shift_remove(replaced.map_or(name, |old| old.0));
        document.shift_remove(name);
        document.shift_insert(
            place.unwrap_or(usize::MAX).min(document.len()),
            name.to_owned(),
            value,
        );
    }
}

fn print(layout: &Layout, keep_shape: bool) -> [(&'static str, Value); 3] {
    let Layout { form, bounds, keys, .. } = layout;
    let named = |name: &str, configuration| json!({"name": name, "configuration": configuration});
    let (chunk_shape, origin) = (layout.grid.cell_shape(), layout.grid.origin());
    let extent = match form {
        Form::Bounds if !keep_shape => {
            ("bounds", json!({"inclusive_min": bounds.lower(), "exclusive_max": bounds.upper()}))
        }
        _ => ("shape", json!(bounds.shape())),
    };
    let base = match &layout.rectilinear {
        None => named("regular", json!({"chunk_shape": chunk_shape})),
        Some(axes) => {
            let axes =
                axes.iter().enumerate().map(|(axis, edges)| print_edges(edges, layout, axis));
            named("rectilinear", json!({"kind": "inline", "chunk_shapes": axes.collect::<Value>()}))
        }
    };
    let grid = match form {
        Form::RegularBounded => named(
            "regular_bounded",
            json!({"chunk_shape": chunk_shape, "origin": origin, "lower_bound": bounds.lower()}),
        ),
        _ if origin.iter().all(|&at| at == 0) => base,
        _ => named("offset", json!({"offset": origin, "base_chunk_grid": base})),
    };
    let encoding = match form {
        Form::OffsetKeys => {
            let offset = layout.grid.0.iter().zip(bounds.lower()).map(|(cuts, &at)| cuts.cell(at));
            named(
                "offset",
                json!({"offset": offset.collect::<Value>(), "separator": keys.separator}),
            )
        }
        _ => named(if keys.v2 { "v2" } else { "default" }, json!({"separator": keys.separator})),
    };
    [extent, ("chunk_grid", grid), ("chunk_key_encoding", encoding)]
}

/// Appending repeats the last length.
fn print_edges(edges: &Edges, layout: &Layout, axis: usize) -> Value {
    let cuts = &layout.grid.0[axis];
    let Some(mut runs) = edges.clone() else { return cuts.longest().into() };
    if let Some(last) = runs.last_mut() {
        last.1 += missing_edges(edges, cuts, &layout.bounds, axis);
    }
    let run = |(length, count)| if count == 1 { json!(length) } else { json!([length, count]) };
    runs.into_iter().filter(|run| run.1 > 0).map(run).collect()
}
