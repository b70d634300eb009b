//! The `ambizarr` command as a function, so that the Python package can install it too.
//!
//! Each command parses its arguments, calls the libraries, and prints.

mod args;
mod change;
mod commands;
mod ingest_output;
mod output;
mod server;
mod signals;
mod wording;

use std::ffi::OsString;

use ambizarr::Listener;
use clap::Parser;

/// Zarr arrays that grow at both ends without moving a byte.
///
/// Coordinates are signed, and ranges are half-open. A PATH is a directory, or an s3://, gs://,
/// az:// or http(s):// URL.
#[derive(Parser)]
#[command(name = "ambizarr", bin_name = "ambizarr", version, max_term_width = 100)]
#[command(after_help = "Example:
  ambizarr ingest sections/ volume.zarr --voxel-size 50,4,4
  ambizarr serve volume.zarr")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Threads for coding [default: one per core]
    #[arg(long, global = true, value_name = "N", display_order = 900)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

/// Runs a command line, whose first word is the program's name, and gives the exit status: 0, 1 on
/// failure, or 2 on misuse.
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(error) => {
            // A complaint quotes the word that was not expected, which may be a URL with a secret.
            let text = error.to_string();
            match ambizarr::internal::mask_urls(text.clone()) {
                masked if masked != text => eprint!("{masked}"),
                _ => _ = error.print(),
            }
            return error.exit_code() as u8;
        }
    };
    ambizarr::set_threads(cli.threads.unwrap_or(0).into());
    let listener = Listener::default()
        .on_notice(|notice| output::warn("note", notice.worded(wording::word)))
        .on_progress(|at| output::progress(at.unit, at.done, at.total));
    match listener.during(|| cli.command.run()) {
        Ok(()) => 0,
        Err(error) => {
            output::warn("error", error.worded(wording::word));
            signals::end_if_signalled();
            1
        }
    }
}
