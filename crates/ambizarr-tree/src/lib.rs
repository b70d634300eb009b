//! What is stored at a path, of any kind: copied, verified, changed and shown by its own rules.
//!
//! A volume inside a group, a label inside a volume and a well inside a plate all keep their rules,
//! which the engine alone does not know. The command and the Python package both go through here.
//!
//! ```
//! use ambizarr::{CopyOptions, DataType, Form, Group, JsonObject, Region, Store};
//! use ambizarr_ome::{Volume, VolumeOptions};
//! use ambizarr_tree::Tree;
//!
//! let (store, copy) = (Store::memory(), Store::memory());
//! Group::create(&store, JsonObject::new(), false)?;
//! let mut volume = Volume::create(&store.child("cell")?, DataType::UInt8, &VolumeOptions::default())?;
//! volume.write(&Region::new([-2..-1, 0..2, 0..2])?, &[7u8; 4])?;
//!
//! Tree::open(&store)?.copy_to(&copy, &CopyOptions::default().form(Form::Plain))?;
//! assert!(ambizarr_tree::verify(&copy, false)?.is_empty());
//! # Ok::<(), ambizarr::Error>(())
//! ```

mod change;
mod copy;
mod elements;
mod facts;
mod forms;
mod gate;
mod nodes;
mod plates;
mod scenes;
mod shown;
mod tree;
mod upgrade;
mod verify;
mod view;

pub use gate::marks;
pub use scenes::{Layer, Sample, Scene};
pub use tree::Tree;
pub use upgrade::upgrade;
pub use verify::{abandon, verify, verify_on};
pub use view::{restore_view, view_as_v2};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct TheRustPage;
