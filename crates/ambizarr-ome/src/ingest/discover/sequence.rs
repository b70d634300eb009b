//! The files whose z follows from the files before them: those that are numbered in order, and the
//! stacks whose numbers count files.

use std::collections::BTreeMap;

use ambizarr::Result;

use super::names::Sequence;
use super::place::Start;
use super::scheme::Scheme;
use crate::ingest::context::Context;

/// Each file's first z.
pub(super) fn first_sections(
    cx: Context,
    scheme: &mut Scheme,
    starts: &[Start],
    channels: &[i64],
) -> Result<Vec<Result<i64>>> {
    let mut numbers: Vec<_> = starts.iter().map(|start| Ok(start.at[1])).collect();
    let of_stacks = scheme.matcher.as_ref().filter(|own| own.pattern.is_of_stacks);
    if scheme.sequence.is_none() && of_stacks.is_none() {
        return Ok(numbers);
    }
    let sequence = scheme.sequence.as_mut().unwrap_or(&mut scheme.stacks);
    let records = cx.target.records().map(|records| records.knowing(&scheme.names));
    if let Some(records) = records.filter(|_| !scheme.sequences_are_loaded || !cx.ingest.watches) {
        *sequence = Sequence::default();
        records.scan(
            |_, _| true,
            |sections| {
                for (&at, section) in &sections {
                    section.contents.tiles.iter().for_each(|tile| sequence.note(at, tile));
                }
                Ok(())
            },
        )?;
    }
    scheme.sequences_are_loaded = true;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (at, (start, &c)) in starts.iter().zip(channels).enumerate() {
        if !start.is_pinned {
            groups.entry([start.at[0], c]).or_default().push(at);
        }
    }
    for (group, members) in groups {
        let file = |&at: &usize| {
            (starts[at].file.source.name.as_str(), starts[at].file.opened.image.depth)
        };
        let files: Vec<_> = members.iter().map(file).collect();
        let sections = match of_stacks {
            Some(matcher) => sequence.follow_on(group, &files, matcher, scheme.shift[1]),
            None => sequence.number(group, &files, scheme.shift[1]),
        };
        members.iter().zip(sections).for_each(|(&at, z)| numbers[at] = z);
    }
    Ok(numbers)
}
