//! What the mount table says of the file system that holds a store. Only Linux has such a table.

use std::path::Path;

use crate::{Result, error};

/// The storage option by which the user says that no other machine writes to the store.
pub(super) const SINGLE_MACHINE: &str = "single_machine";

/// File systems that other machines may share, and whose clients cache names.
const SHARED: [&str; 4] = ["nfs", "nfs4", "cifs", "smb3"];

/// File systems on this machine's own disks, which take direct writes well. A container's is an overlay.
const ON_A_DISK: [&str; 5] = ["ext4", "xfs", "btrfs", "f2fs", "overlay"];

/// File systems on which a writer cannot exclude another machine's writer, or cannot see its work,
/// with the mount options that make them so. No options means that they always are.
const UNCOORDINATED: [(&[&str], &[&str]); 6] = [
    (&["nfs", "nfs4"], &["nolock", "local_lock=all", "local_lock=flock", "nocto"]),
    (&["cifs", "smb3"], &["nobrl"]),
    (&["lustre"], &["localflock"]),
    (&["gfs2", "ocfs2"], &["localflocks"]),
    // BeeGFS can be set to lock on the server, but the mount table does not say whether it is.
    (&["gpfs", "beegfs"], &[]),
    (&["fuse.sshfs", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone"], &[]),
];

#[derive(Default)]
pub(super) struct Mount {
    point: String,
    kind: String,
    options: String,
}

impl Mount {
    /// The mount that holds `path`, which need not exist yet.
    pub fn of(path: &Path) -> Self {
        // Resolving the path first also mounts it, if that happens on demand.
        let existing = path.ancestors().find_map(|path| path.canonicalize().ok());
        let table = std::fs::read("/proc/self/mounts").unwrap_or_default();
        let table = String::from_utf8_lossy(&table);
        existing.and_then(|path| Self::find(&table, &path)).unwrap_or_default()
    }

    /// The deepest mount above `path`. Of two at one point, the later hides the earlier.
    fn find(table: &str, path: &Path) -> Option<Self> {
        let mounts = table.lines().filter_map(|line| {
            let mut fields = line.split(' ').skip(1);
            let point = fields.next()?.replace("\\040", " ").replace("\\134", "\\");
            let (kind, options) = (fields.next()?, fields.next()?);
            path.starts_with(&point).then(|| Self {
                point,
                kind: kind.into(),
                options: options.into(),
            })
        });
        mounts.max_by_key(|mount| mount.point.len())
    }

    /// Whether this machine may remember a name that another has since changed.
    pub fn caches_names(&self) -> bool {
        SHARED.contains(&self.kind.as_str())
    }

    pub fn is_a_local_disk(&self) -> bool {
        ON_A_DISK.contains(&self.kind.as_str())
    }

    /// Fails if writers on two machines are known to be able to undo each other's work.
    pub fn check_coordinated(&self) -> Result<()> {
        let Self { point, kind, options } = self;
        let known = UNCOORDINATED.iter().find(|(kinds, _)| kinds.contains(&kind.as_str()));
        let Some((_, harmful)) = known else { return Ok(()) };
        let (how, cure) = match options.split(',').find(|option| harmful.contains(option)) {
            Some(option) => (format!("{kind} with `{option}`"), "mount it without that option"),
            None if harmful.is_empty() => (kind.clone(), "write to another file system"),
            None => return Ok(()),
        };
        Err(error!(
            PermissionDenied,
            "{point} is mounted as {how}, so writers on two machines could undo each other's work"
        )
        .advise(format_args!(
            "if only this machine writes to the store, set the storage option \
             {SINGLE_MACHINE}=true, and otherwise {cure}"
        )))
    }
}
