//! What the commands that move bounds have in common: applying a change, and reporting it.

use ambizarr::{Change, Form, Group, Outcome, Result, Store};

use crate::output::{self, say};
use ambizarr_tree::Tree;

/// Applies a change to whatever is stored, and prints the outcome.
pub fn apply(store: &Store, change: &Change, dry_run: bool) -> Result<()> {
    let mut tree = Tree::open(store)?;
    let outcomes = if dry_run { tree.preview(change) } else { tree.apply(change) }?;
    for (path, outcome) in &outcomes {
        let separator = if path.is_empty() { "" } else { "/" };
        say(format_args!("{store}{separator}{path}: {}", describe(outcome)));
    }
    let has_new_form =
        |outcome: &&Outcome| ![outcome.form_before, Form::Plain].contains(&outcome.form_after);
    if dry_run {
        output::warn("note", "this was a dry run, and nothing was changed");
    } else if let Some(outcome) = outcomes.values().find(has_new_form) {
        let is_described = is_consolidated(store)
            || store.parent().is_some_and(|(parent, _)| is_consolidated(&parent));
        output::note_form(store, outcome.form_after, is_described);
    }
    Ok(())
}

fn is_consolidated(store: &Store) -> bool {
    Group::open(store).is_ok_and(|group| group.is_consolidated())
}

fn describe(outcome: &Outcome) -> String {
    let form = match (outcome.form_before, outcome.form_after) {
        (before, after) if before == after => after.to_string(),
        (before, after) => format!("{before} -> {after}"),
    };
    format!("{} -> {} ({form})", outcome.before, outcome.after)
}
