//! Uploading a file in parts. The object appears only once the last has arrived.

use std::fs::File;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, Result};

use crate::store::read_at;

const PART_BYTES: u64 = 16 << 20;
/// S3's limit.
const MAX_PARTS: u64 = 10_000;
const AT_ONCE: usize = 4;

pub(super) async fn upload(
    client: Arc<dyn ObjectStore>,
    path: Path,
    file: Arc<File>,
    size: u64,
) -> Result<()> {
    let part = PART_BYTES.max(size.div_ceil(MAX_PARTS));
    let read = |start: u64| {
        let mut bytes = vec![0; part.min(size - start) as usize];
        read_at(&file, start, &mut bytes)
            .map_err(|cause| Error::Generic { store: "a scratch file", source: cause.into() })?;
        Ok::<_, Error>(bytes.into())
    };
    if size <= part {
        return client.put(&path, read(0)?).await.map(drop);
    }
    let mut upload = client.put_multipart(&path).await?;
    let parts = stream::iter((0..size).step_by(part as usize))
        .map(|start| Ok(upload.put_part(read(start)?)));
    let sent: Result<Vec<()>> = parts.try_buffer_unordered(AT_ONCE).try_collect().await;
    match sent {
        Ok(_) => upload.complete().await.map(drop),
        // Parts that are left behind are charged for.
        Err(error) => {
            _ = upload.abort().await;
            Err(error)
        }
    }
}
