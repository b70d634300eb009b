use std::ops::Range;
use std::path::PathBuf;

use ambizarr::{Result, ensure};
use ambizarr_ome::{Container, Source, StoredSection, Volume};
use serde_json::json;

use crate::args::{List, Reading, Span};
use crate::output::{self, count, say};

/// So many ranges of sections are printed in a line. The JSON has them all.
const MAX_RANGES: usize = 20;

/// Say which sections of a volume are stored, missing or lost, and which files failed
///
/// Exits with 1 if anything is missing, lost, unfinished, failed or unmatched. Ranges are START:END, without END.
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr status volume.zarr --expect 0:2000")]
pub struct Status {
    /// A volume, a label image, a plate or a collection
    path: PathBuf,
    /// The sections that should be there [default: from the first stored to the last]
    #[arg(long, value_name = "START:END", allow_hyphen_values = true, value_parser = range)]
    expect: Option<Range<i64>>,
    /// Also list each section's files, and when it was stored
    #[arg(long)]
    files: bool,
    /// Also name the file and pixel behind this element
    #[arg(long, value_name = "Z,Y,X", allow_hyphen_values = true)]
    at: Option<List<i64>>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

fn range(text: &str) -> Result<Range<i64>, &'static str> {
    match text.parse() {
        Ok(Span::Range(Some(start), Some(end))) if start <= end => Ok(start..end),
        _ => Err("must be START:END, as in 0:2000 for the sections 0 to 1999"),
    }
}

impl Status {
    pub fn run(self) -> Result<()> {
        let store = self.reading.open(&self.path)?;
        if let Some(container) = Container::find(&store)? {
            return self.of_images(&container);
        }
        let volume = Volume::open(&store)?;
        let report = volume.report(self.expect, self.files, self.at.as_deref())?;
        if self.json {
            output::say_json(&json!(report));
        } else {
            say(format_args!("{store}:"));
            print(&report.status);
            report.files.iter().for_each(|sections| print_sections(sections));
            report.at.iter().for_each(|sources| print_sources(sources));
        }
        ensure!(report.status.ok, NotFound, "{store}: is not complete");
        Ok(())
    }

    /// A line for each complete image, and the details of the others.
    fn of_images(self, container: &Container) -> Result<()> {
        let (store, kind) = (container.store(), container.kind());
        ensure!(
            self.at.is_none(),
            InvalidInput,
            "{store}: is a {kind}, and --at needs the path of one of its images"
        );
        let report = container.status(self.expect, self.files)?;
        if self.json {
            output::say_json(&json!(report));
        } else {
            say(format_args!("{store}: {kind} of {}", count(report.images.len() as u64, "image")));
            for (path, own) in &report.images {
                if own.status.ok {
                    say(format_args!("{path}: {}", sections(&own.status.stored)));
                } else {
                    say(format_args!("{path}:"));
                    print(&own.status);
                }
                own.files.iter().for_each(|sections| print_sections(sections));
            }
            report.problems.iter().for_each(|(path, why)| say(format_args!("{path}: {why}")));
            report
                .failed
                .iter()
                .for_each(|own| say(format_args!("failed: {}: {}", own.file, own.cause)));
        }
        ensure!(report.ok, NotFound, "{store}: is not complete");
        Ok(())
    }
}

fn sections(runs: &[[i64; 2]]) -> String {
    let total = runs.iter().map(|run| run[1].abs_diff(run[0])).sum();
    let mut shown: Vec<_> = runs.iter().take(MAX_RANGES).copied().map(span).collect();
    shown.extend((runs.len() > MAX_RANGES).then(|| "...".to_owned()));
    if total == 0 {
        "none".to_owned()
    } else {
        format!("{}: z {}", count(total, "section"), shown.join(", "))
    }
}

fn span([start, end]: [i64; 2]) -> String {
    if end.abs_diff(start) == 1 { start.to_string() } else { format!("{start}:{end}") }
}

/// Names a time and a channel, where the volume has them.
fn place(time: Option<String>, channel: Option<i64>) -> String {
    let parts = [time.map(|t| format!("time {t}, ")), channel.map(|c| format!("channel {c}, "))];
    parts.into_iter().flatten().collect()
}

fn print(status: &ambizarr_ome::Status) {
    let line = |name: &str, text: String| say(format_args!("  {name:<11} {text}"));
    line("stored", sections(&status.stored));
    line("missing", sections(&status.missing));
    let others = [
        ("lost", &status.lost, "; `ambizarr verify` names the files to ingest again"),
        ("unfinished", &status.unfinished, "; if that ingest has stopped, repeat it"),
        ("unknown", &status.unknown, "; their writer kept no record"),
        ("blank", &status.blank, ""),
    ];
    for (name, runs, note) in others.into_iter().filter(|own| !own.1.is_empty()) {
        line(name, sections(runs) + note);
    }
    for part in &status.incomplete {
        line(
            "incomplete",
            format!(
                "{}lacks {}",
                place(part.times.map(span), part.channel),
                sections(&part.missing)
            ),
        );
    }
    for (odd, [height, width]) in
        status.odd_sized.iter().zip(status.usual_shape.into_iter().cycle())
    {
        let [y, x] = odd.shape;
        line(
            "odd size",
            format!("{}; {y} x {x}, where most are {height} x {width}", sections(&odd.sections)),
        );
    }
    status.failed.iter().for_each(|own| line("failed", format!("{}: {}", own.file, own.cause)));
    status.unmatched.iter().for_each(|own| line("unmatched", own.to_string()));
    status.last_stored.iter().for_each(|when| line("last stored", when.clone()));
}

fn print_sections(sections: &[StoredSection]) {
    let row = |section: &StoredSection| {
        let files = if section.files.is_empty() {
            "(written, not ingested)".to_owned()
        } else {
            section.files.join(", ")
        };
        let at = format!("{}z {}", place(section.time.map(|t| t.to_string()), None), section.z);
        vec![at, section.when.clone().unwrap_or("time unknown".to_owned()), files]
    };
    say("");
    output::table(&Vec::from_iter(sections.iter().map(row)));
}

fn print_sources(sources: &[Source]) {
    say("");
    if sources.is_empty() {
        say("no file is on record for that element");
    }
    for source in sources {
        let ([row, column], file) = (source.pixel, source.path.as_ref().unwrap_or(&source.file));
        let page = source
            .page
            .filter(|page| *page != [0; 2])
            .map(|[t, z]| format!("time {t}, section {z}, "));
        say(format_args!(
            "{}from {file}: {}row {row}, column {column}{}",
            place(source.time.map(|t| t.to_string()), source.channel),
            page.unwrap_or_default(),
            if source.may_be_overwritten { ", unless a later write replaced it" } else { "" }
        ));
    }
}
