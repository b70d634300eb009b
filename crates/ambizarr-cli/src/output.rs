//! Results go to stdout. Notices and progress go to stderr.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use ambizarr::Form;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

/// Drawn only on a terminal.
static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta} left");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
});

/// Names from files and stores must not steer the terminal.
fn printable(text: impl Display) -> String {
    let escape = |c: char| {
        if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.into() }
    };
    text.to_string().chars().map(escape).collect()
}

/// Prints a result. A reader that has gone away, as `head` does, is no error.
pub fn say(line: impl Display) {
    BAR.finish_and_clear();
    _ = writeln!(std::io::stdout(), "{}", printable(line));
}

pub fn say_json(value: &Value) {
    _ = writeln!(std::io::stdout(), "{}", ambizarr::internal::json::print(value));
}

pub fn warn(label: &str, line: impl Display) {
    let print = || _ = writeln!(std::io::stderr(), "{label}: {}", printable(line));
    if BAR.length().is_some() { BAR.suspend(print) } else { print() }
}

pub fn progress(what: &'static str, done: u64, total: u64) {
    if BAR.is_finished() {
        BAR.reset();
    }
    BAR.set_message(what);
    BAR.set_length(total);
    BAR.set_position(done);
    if done == total {
        BAR.finish_and_clear();
    }
}

/// `1 shard`, `2 shards`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A further count in a summary, such as `, 2 done before`, unless it is zero.
pub fn also(number: u64, what: &str) -> String {
    if number == 0 { String::new() } else { format!(", {number} {what}") }
}

/// Sizes as the command line takes them.
pub fn list(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

/// The values of an MDIO dimension, from a dataset's summary.
pub fn dimension(facts: &Value) -> String {
    let [first, last] = ["first", "last"]
        .map(|end| facts[end].as_number().map_or("-".to_owned(), ToString::to_string));
    format!("{first} to {last} ({})", count(facts["size"].as_u64().unwrap_or(0), "value"))
}

/// Prints rows with their columns aligned.
pub fn table(rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    for row in rows {
        let cells = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:<0$}", widths[column].min(60)));
        say(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

/// Says what it means for other readers that `what` is no longer plain.
pub fn note_form(what: impl Display, form: Form, is_consolidated: bool) {
    let readers = match form {
        Form::Plain => return,
        Form::OffsetKeys => {
            "zarr-python reads it with ambizarr installed, but other readers refuse or misread it"
        }
        Form::RegularBounded => "other Zarr readers refuse or misread it",
        _ => "other Zarr readers refuse it",
    };
    let scope =
        if is_consolidated { " (the whole group, as its metadata is consolidated)" } else { "" };
    warn(
        "note",
        format_args!(
            "{what} is now {form}: {readers}{scope}; `ambizarr serve` gives them standard Zarr, \
             as does `ambizarr copy {} TWIN.zarr --form plain --link --pad`",
            quote_path(&what.to_string())
        ),
    );
}

/// A value as the command line takes it.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) if text.starts_with(char::is_alphanumeric) => text.clone(),
        Value::Array(items) => list(items.iter().map(text)),
        other => {
            ambizarr::internal::json::print(other).split_whitespace().collect::<Vec<_>>().join(" ")
        }
    }
}

/// The bounds among some facts.
pub fn bounds(facts: &Value) -> String {
    let sides = |name: &str| facts[name].as_array().cloned().unwrap_or_default();
    let ranges: Vec<_> = sides("lower")
        .iter()
        .zip(sides("upper"))
        .map(|(lower, upper)| format!("{lower}:{upper}"))
        .collect();
    format!("[{}]", ranges.join(", "))
}

/// A word as a shell takes it.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:=,".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => shlex::try_quote(word).unwrap_or_default(),
    }
}

/// A path that starts with a dash would be taken for a flag.
pub fn quote_path(path: &str) -> String {
    quote(&format!("{}{path}", if path.starts_with('-') { "./" } else { "" })).into_owned()
}

/// A size, or the word for one that is not known.
pub fn size(size: Option<f64>) -> String {
    size.filter(|size| !size.is_nan()).map_or("unknown".to_owned(), |size| size.to_string())
}

/// A volume's sizes in space, and their unit.
pub fn voxel_size(volume: &ambizarr_ome::Volume) -> String {
    let sizes = volume.voxel_size().iter().zip(volume.axes(0));
    let sizes = sizes.filter(|(_, axis)| axis.role.is_spatial()).map(|(own, _)| size(Some(*own)));
    format!("{} {}", list(sizes), volume.unit().unwrap_or("(no unit)"))
}
