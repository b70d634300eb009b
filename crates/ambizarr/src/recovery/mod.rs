//! Every mark of unfinished work, behind one interface.
//!
//! Work that takes several writes leaves a *mark* from its first write to its last, and holds a
//! *lease* meanwhile, which tells whether it is still running. Whatever reads in order to hand data
//! on passes the *gate*, which looks for marks and notices when a node is replaced.
//!
//! | Work | Its mark |
//! |---|---|
//! | making, replacing or deleting a node | the object `.ambizarr-work/intent.json` |
//! | an upgrade | the object `.ambizarr-work/upgrade.json` |
//! | a group's change of bounds, or a series write | an entry in the attribute `ambizarr:intent` |
//! | a kind's own [`Work`], such as an import | an entry in the same attribute |
//! | an update of a copy | an entry in the same attribute of its root, be that an array or Zarr v2 |
//! | one array's trim | the attribute `ambizarr:trim` |
//! | what a kind keeps in records of its own | whatever its [`Inspector`] reports |

mod gate;
mod intent;
mod lease;
mod leftovers;
mod mark;
mod recheck;
mod stamp;
mod survey;
mod work;

pub use gate::{Gate, Purpose};
pub use intent::Pending;
pub(crate) use intent::{DraftStage, Intent, RecordWatch, UPGRADE_RECORD};
pub(crate) use lease::{Lease, LeaseName};
pub use leftovers::persists;
pub(crate) use leftovers::{abandoned_files, sweep};
pub use mark::{Inspector, Liveness, Mark, no_marks};
pub(crate) use mark::{advise_finishing_trim, unfinished_trim};
pub(crate) use recheck::check_no_dead_work;
pub(crate) use stamp::{Stamp, check_unreplaced, note_rewriting};
pub use survey::marks_above;
pub(crate) use survey::vacancy;
pub use work::{Running, Work};
