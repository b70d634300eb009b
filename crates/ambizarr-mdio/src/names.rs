//! The variables of a dataset that was imported from SEG-Y.

pub const AMPLITUDE: &str = "amplitude";
pub const HEADERS: &str = "headers";
pub const MASK: &str = "trace_mask";
/// Revision 2's further trace headers.
pub const EXTENSIONS: &str = "extended_headers";
/// The stored words of samples that have more than one spelling and did not use the usual one.
pub const SPELLINGS: &str = "sample_spellings";
/// Which part of the vertical axis each trace came with, where that differs between them.
pub const EXTENTS: &str = "trace_extent";
/// Its attributes hold what surrounds the traces.
pub const FILE_HEADER: &str = "segy_file_header";
/// Our own attribute of that variable.
pub const FILE_RECORD: &str = "ambizarr";
