//! Which arrays share a dimension, and whether they agree on it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Group, Node, Nodes, arrays};
use crate::array::Array;
use crate::bounds::Change;
use crate::metadata::Form;
use crate::metadata::document::OWN_RULES;
use crate::{Error, Remedy, Result, error};

/// Tells the subgroups that follow rules of their own, if the caller knows of such kinds.
pub type Kinds = Option<fn(&Group) -> bool>;

/// Arrays by path. The one with the most axes comes first.
pub(super) type Members<'a> = Vec<(&'a String, &'a Array)>;

/// Everything below a group, as it was at one moment.
pub(super) struct Contents {
    pub nodes: Nodes,
    /// The subgroups whose dimensions are all their own.
    apart: BTreeSet<String>,
}

impl Contents {
    pub fn of(group: &Group, kinds: Kinds) -> Result<Self> {
        let mut contents = Self { nodes: group.descendants()?, apart: BTreeSet::new() };
        let is_apart = |(path, node): &(&String, &Node)| match (node, kinds) {
            (Node::Array(_), _) => false,
            (Node::Group(group), Some(has_own_rules)) => has_own_rules(group),
            (Node::Group(group), None) => {
                group.attributes().contains_key(OWN_RULES) || contents.is_ragged(path)
            }
        };
        contents.apart =
            contents.nodes.iter().filter(is_apart).map(|(path, _)| path.clone()).collect();
        Ok(contents)
    }

    /// Whether a subgroup's arrays have the same dimensions at different lengths, as in a pyramid.
    fn is_ragged(&self, path: &str) -> bool {
        let own =
            self.chosen(|inner, _| inner.rsplit_once('/').is_some_and(|split| split.0 == path));
        own.windows(2).any(|pair| {
            let (a, b) = (pair[0].1, pair[1].1);
            a.dimension_names() == b.dimension_names() && a.bounds().shape() != b.bounds().shape()
        })
    }

    pub fn chosen(&self, choose: impl Fn(&str, &Array) -> bool) -> Members<'_> {
        let mut members: Vec<_> =
            arrays(&self.nodes).filter(|(path, array)| choose(path, array)).collect();
        members.sort_by_key(|(_, array)| std::cmp::Reverse(array.bounds().rank()));
        members
    }

    /// Every dimension name, once.
    pub fn dimensions(&self) -> Vec<String> {
        let names = arrays(&self.nodes)
            .flat_map(|(_, array)| array.dimension_names().iter().flatten().cloned());
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether a path lies in a subgroup that follows its own rules.
    pub fn is_apart(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.apart.contains(&path[..end]))
    }

    /// Whether an array has the group's dimension `name`, rather than a subgroup's of that name.
    pub fn shares(&self, path: &str, array: &Array, name: &str) -> bool {
        let has_its_own = |(end, _)| self.nodes.contains_key(&format!("{}/{name}", &path[..end]));
        axis_named(array, name).is_some()
            && !self.is_apart(path)
            && !path.match_indices('/').any(has_its_own)
    }

    pub fn has_coordinates(&self, name: &str) -> bool {
        matches!(self.nodes.get(name), Some(Node::Array(array)) if axis_named(array, name).is_some())
    }

    /// The arrays that have reason to agree on a dimension. Those in subgroups have none, unless
    /// they inherit its coordinate array.
    pub fn bound_by(&self, name: &str) -> Members<'_> {
        let is_inherited = self.has_coordinates(name);
        self.chosen(|path, array| {
            self.shares(path, array, name) && (is_inherited || !path.contains('/'))
        })
    }
}

fn axis_named(array: &Array, name: &str) -> Option<usize> {
    array.dimension_names().iter().position(|own| own.as_deref() == Some(name))
}

pub(super) fn range_of(array: &Array, name: &str) -> Range<i64> {
    array.bounds().range(axis_named(array, name).unwrap_or(0))
}

/// Says how some arrays of `group` differ on a dimension, if they do, and what would align them.
pub(super) fn disagreement(group: &Group, members: &Members, name: &str) -> Option<Error> {
    let (&(first, leader), rest) = members.split_first()?;
    let range = range_of(leader, name);
    let &(other, array) = rest.iter().find(|(_, array)| range_of(array, name) != range)?;
    let (own, axis) = (range_of(array, name), axis_named(array, name)?);
    let error = error!(
        Conflict,
        "{}: `{name}` spans {range:?} in `{first}` but {own:?} in `{other}`, and no record says why",
        group.store()
    );
    // Growth cannot leave ranges that differ and are equally long.
    let remedy = if own.end.abs_diff(own.start) == range.end.abs_diff(range.start) {
        let mut by = vec![0; array.bounds().rank()];
        by[axis] = range.start.saturating_sub(own.start);
        Remedy::Translate { path: array.store().to_string(), by }
    } else {
        let ranges = || members.iter().map(|(_, array)| range_of(array, name));
        Remedy::Resize {
            path: group.store().to_string(),
            axis: name.to_owned(),
            lower: ranges().map(|range| range.start).min(),
            upper: ranges().map(|range| range.end).max(),
            allow_trim: false,
            form: None,
        }
    };
    Some(error.suggest("if they are meant to agree, run {}", [remedy]))
}

/// The rest of a group's trim that release 0.1.0 began, whose only record is in one array. That
/// array comes last, so that the record outlasts the work.
pub(super) fn earlier_trim<'a>(members: &Members<'a>, name: &str) -> Vec<(&'a Array, Change)> {
    let recorded = members.iter().find_map(|&(path, array)| {
        let (cut, axis) = (array.metadata.pending_trim.as_ref()?, axis_named(array, name)?);
        let sides = (cut.lower[axis], cut.upper[axis]);
        (cut.may_be_the_groups && sides != (None, None)).then_some((path, array, sides, cut.form))
    });
    let Some((path, leader, (lower, upper), form)) = recorded else { return Vec::new() };
    // An array that did not start out as the leader did was no part of that trim.
    let was_level = |array: &Array| {
        let (own, old) = (range_of(array, name), range_of(leader, name));
        lower.is_none_or(|cut| [old.start, cut].contains(&own.start))
            && upper.is_none_or(|cut| [old.end, cut].contains(&own.end))
    };
    let followers = members.iter().filter(|member| member.0 != path && was_level(member.1));
    let step = |array: &'a Array| {
        let named = Some(form).filter(|form| array.form() == Form::Plain && *form != Form::Plain);
        (array, Change::resize(name, lower, upper).for_repair().form(named))
    };
    followers.map(|member| member.1).chain([leader]).map(step).collect()
}
