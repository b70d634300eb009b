//! Zarr arrays that grow at both ends without moving a byte.
//!
//! An [`Array`] has signed coordinates. Growing it in front is one write of its metadata, at any
//! size, and every element keeps its coordinate and its chunk.
//!
//! ```
//! use ambizarr::{Array, DataType, Region, Store};
//!
//! let store = Store::memory(); // or Store::open("volume.zarr")?, or an s3:// URL
//! let mut array = Array::builder(&[2, 3], DataType::Int32).chunks(&[2, 2]).create(&store)?;
//! array.write(array.bounds(), &[0, 1, 2, 10, 11, 12])?;
//!
//! array.prepend(0, &[-10, -9, -8])?;
//! assert_eq!(array.bounds(), &Region::new([-1..2, 0..3])?);
//! assert_eq!(array.read::<i32>(Region::new([-1..1, 0..2])?)?, [-10, -9, 0, 1]);
//! # Ok::<(), ambizarr::Error>(())
//! ```
//!
//! Calls block, use every core, and are durable when they return. Any number of threads and
//! processes may write one array at once.

#[cfg(target_endian = "big")]
compile_error!("ambizarr keeps elements little-endian in memory");

mod array;
mod bounds;
mod buffer;
mod codec;
mod copy;
mod dtype;
mod geometry;
mod group;
mod hierarchy;
mod metadata;
mod objects;
mod recovery;
mod store;
mod support;
mod upgrade;
mod view;

pub use array::{Array, ArrayBuilder, Batch, Usage};
pub use bounds::{Axis, Change, Outcome};
pub use codec::Compressor;
pub use copy::CopyOptions;
pub use dtype::{DataType, Element};
pub use geometry::{Region, Selection};
pub use group::{Group, Node, Series, Stage};
pub use hierarchy::{Finding, Problem};
pub use metadata::Form;
pub use store::tasks::{Executor, Message};
pub use store::{Store, StoreOptions};
pub use support::error::{Error, ErrorKind, Result};
pub use support::json::JsonObject;
pub use support::notify::{Listener, Notice, Progress};
pub use support::parallel::set_threads;
pub use support::remedy::Remedy;
pub use view::PlainView;

/// For this project's other crates, which are released in step with this one. Like every other
/// item that is hidden from the documentation, it is not promised.
///
/// | To | Use |
/// |---|---|
/// | make a node that appears whole or not at all | `Draft`, `create_whole` |
/// | copy, upgrade or verify a tree with kinds that the engine does not know | `Nodes`, `copy_nodes`, `Destination`, `Kinds`, `Update`, `nodes_in_folders`, `Window`, `upgrade_nodes`, `Verifier`, `verify_at`, `persists` |
/// | copy a tree into one zipped file, and know such a file | `copy_zipped`, `wants_a_zipped_copy`, `is_named_ozx` |
/// | name N5 and precomputed, where Zarr was expected | `foreign_format` |
/// | undo HDF5's filters | `fletcher32`, `unshuffle` |
/// | tell whether a later view keeps the meaning of every index | `Indexes` |
/// | record work that takes several writes | `Work`, `Running`, `Pending`, `Planned` |
/// | read only what is whole, and ask what is unfinished | `Gate`, `Purpose`, `Inspector`, `Mark`, `Liveness`, `no_marks`, `marks_above` |
/// | keep one array computed from another | `Derivation`, `Reduction`, `Kernel`, `commit_reducing` |
/// | tell a lost object from one never written | `Expected`, `expect_objects`, `loss_at` |
/// | reuse the memory of batches | `Spares`, `reuse_memory` |
/// | leave copies and checks to other processes | `tasks`, `CopyTask`, `CheckTask` |
/// | give notices, which may name options, and report progress | `notify`, `Advice` |
/// | read and write JSON, our records and the user's own files | `json`, `record`, `files`, `input` |
/// | use the engine's threads | `parallel` |
/// | chain a builder's optional setting, name the `bytes` codec, draw an id | `Optional`, `little_endian`, `random` |
/// | watch and fail a store's operations, in tests | `probe` |
#[doc(hidden)]
#[allow(missing_docs)]
pub mod internal {
    pub use crate::array::{
        CheckTask, Derivation, commit_reducing, expect_objects, loss_at, reuse_memory,
    };
    pub use crate::buffer::Spares;
    pub use crate::codec::{fletcher32, little_endian, unshuffle};
    pub use crate::copy::{
        CopyTask, Destination, Kinds, Regions, Update, Window, Windows, cannot_update, copy_nodes,
        copy_zipped, nodes_in_folders, unfinished_update, wants_a_zipped_copy,
    };
    pub use crate::group::{Nodes, Planned, Verifier, can_name_an_array, verify_at};
    pub use crate::hierarchy::{Draft, create_whole};
    pub use crate::metadata::foreign::foreign_format;
    pub use crate::objects::{Expected, Kernel, Reduction};
    pub use crate::recovery::{
        Gate, Inspector, Liveness, Mark, Pending, Purpose, Running, Work, marks_above, no_marks,
        persists,
    };
    #[cfg(feature = "probe")]
    pub use crate::store::probe;
    pub use crate::store::{files, input, is_named_ozx, random, tasks};
    pub use crate::support::optional::Optional;
    pub use crate::support::remedy::Advice;
    pub use crate::support::secrets::mask_urls;
    pub use crate::support::{json, notify, parallel, record};
    pub use crate::upgrade::{unfinished_upgrade, upgrade_nodes};
    pub use crate::view::Indexes;
}
