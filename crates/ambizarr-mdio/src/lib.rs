//! MDIO v1 seismic datasets on Zarr v3, with opt-in sharding, and SEG-Y in and out.
//!
//! ```
//! use ambizarr::Store;
//! use ambizarr_mdio::{Dataset, Selector, Spec};
//!
//! let spec = Spec::parse(r#"{
//!   "metadata": {"name": "demo", "apiVersion": "1.0.0", "createdOn": "2026-01-02T03:04:05Z"},
//!   "variables": [
//!     {"name": "x", "dataType": "int32", "dimensions": [{"name": "x", "size": 4}]},
//!     {"name": "v", "dataType": "float32", "dimensions": ["x"],
//!      "metadata": {"chunkGrid":
//!        {"configuration": {"chunkShape": [2], "shardShape": [4]}}}},
//!     {"name": "h", "dimensions": ["x"], "dataType": {"fields": [
//!        {"name": "fold", "format": "uint8"}, {"name": "cdp_x", "format": "int16"}]}}]}"#)?;
//! let dataset = Dataset::create(&spec, &Store::memory(), false)?;
//! let (x, v) = (dataset.variable("x")?, dataset.variable("v")?);
//! x.write(x.bounds(), &[10, 20, 30, 40])?;
//! v.write(v.bounds(), &[1f32, 2.0, 3.0, 4.0])?;
//!
//! let middle = dataset.sel("x", &Selector::Between(Some(20.0), Some(30.0)))?;
//! assert_eq!(v.read::<f32>(middle.selection("v")?)?, [2.0, 3.0]);
//!
//! dataset.variable("h")?.write_bytes(middle.selection("h")?, &[60, 1, 0, 60, 2, 0])?;
//! assert_eq!(dataset.field::<i16>("h", "cdp_x")?, [0, 1, 2, 0]);
//! # Ok::<(), ambizarr::Error>(())
//! ```

mod cells;
mod change;
mod copies;
mod dataset;
mod marks;
mod matches;
mod metadata;
mod names;
mod new_variable;
mod per_trace;
pub mod segy;
mod select;
mod selector;
mod spec;
mod statistics;
mod verify;

pub use dataset::Dataset;
pub use matches::Matches;
pub use selector::Selector;
pub use spec::Spec;
