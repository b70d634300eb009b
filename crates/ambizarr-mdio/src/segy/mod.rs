//! SEG-Y revisions 0 to 2, to and from MDIO.
//!
//! ```no_run
//! use ambizarr_mdio::segy::{Export, Import};
//! let store = ambizarr::Store::open("survey.mdio")?;
//! Import::new(["swath2.sgy"]).chunks(&[32, 32, 128]).shards(&[128, 128, 512]).run(&store)?;
//! let report = Import::new(["swath1.sgy"]).add(true).run(&store)?;
//! Export::default().run(&report.dataset, "survey.sgy")?;
//! # Ok::<(), ambizarr::Error>(())
//! ```

mod coordinates;
mod export;
mod field;
mod file;
mod file_header;
mod fingerprint;
mod geometry;
mod header_fields;
mod import;
mod mapping;
mod parse;
mod plausible;
mod reader;
mod records;
mod samples;
mod scan;
mod stored_time;
mod survey;
mod templates;
mod text;
mod time;
mod trace_header;

pub use export::Export;
pub(crate) use geometry::unbinned_names;
pub use header_fields::HeaderFields;
pub(crate) use import::ImportRecord;
pub use import::{Import, Report};
pub(crate) use records::record_field;
pub use scan::{Dimension, Scan, Source, VaryingField, scan};
pub use survey::overview::{Amplitudes, Corner, Fold};
