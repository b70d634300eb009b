//! Following a table of positions as it grows or is rewritten.

use std::collections::HashMap;

use ambizarr::Result;

use super::files::Files;
use super::seen::{QUIET, Seen};
use crate::ingest::context::Context;
use crate::ingest::discover::{self, Row, Source};
use crate::ingest::run::Run;

/// Reads the table again if it has changed, or has rested long enough for its last line to count.
pub(super) fn follow(run: &mut Run, seen: &mut Seen, files: &mut Files) -> Result<()> {
    let path = run.ingest.positions.clone().unwrap_or_default();
    let (has_changed, is_complete) = (seen.look(&path), seen.since.elapsed() >= 3 * QUIET);
    if !has_changed && (seen.is_handled || !is_complete) {
        return Ok(());
    }
    seen.is_handled = is_complete || seen.stamp.is_none();
    let Run { ingest, target, log, scheme, .. } = &mut *run;
    let Some(table) = &mut scheme.table else { return Ok(()) };
    let kept = match discover::read_table(Context { ingest, target, log }, table, is_complete) {
        // It may be in the middle of a rewrite.
        Err(_) if !is_complete => return Ok(()),
        kept => kept?,
    };
    run.log.forget_failure(&path);
    let (mut last, rewritten) = (HashMap::new(), files.split_off(kept));
    run.finds_moves |= !rewritten.is_empty() && run.ingest.replace;
    let earlier: HashMap<_, _> = rewritten
        .into_iter()
        .flatten()
        .map(|(source, seen)| (describe(&mut last, &source), seen))
        .collect();
    last.clear();
    let (Some(table), mut is_wanted) = (&run.scheme.table, discover::narrowing(run.context()))
    else {
        return Ok(());
    };
    for number in kept..table.rows.len() {
        let source = Some(discover::source_of_row(run.context(), table, number))
            .filter(|source| is_wanted(&source.path));
        let before = source.as_ref().filter(|_| !earlier.is_empty());
        match before.and_then(|source| earlier.get(&describe(&mut last, source))) {
            Some(&seen) if seen.stamp.is_some() && seen.is_handled => {
                files.add_handled(source.map(|source| (source, seen)))
            }
            _ => files.add(run, source),
        }
    }
    Ok(())
}

/// A row, and the one before it in its section, which `last` keeps track of. A row whose description
/// is as it was needs no new look.
fn describe(last: &mut HashMap<[Option<i64>; 2], String>, source: &Source) -> Option<String> {
    let row = source.row.as_ref().map(|row| &row.1)?;
    let previous = last.insert([row.t, row.z], row.name.clone());
    Some(format!("{:?}", (Row { line: 0, ..(**row).clone() }, previous)))
}
