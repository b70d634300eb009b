//! Bytes in memory: reusable buffers, and strided copies between them.

mod pool;
mod spares;
mod strided;

pub(crate) use pool::{Blob, Buffer, release_freed};
pub use spares::Spares;
pub(crate) use strided::{Shape, View, Window};

/// Whether `bytes` is nothing but `element`, bit for bit.
pub(crate) fn is_all(bytes: &[u8], element: &[u8]) -> bool {
    // A buffer repeats its first element exactly when it equals itself shifted by one.
    bytes.strip_prefix(element).is_some_and(|rest| *rest == bytes[..rest.len()])
}

/// Fills `bytes` with copies of `element`.
pub(crate) fn repeat(bytes: &mut [u8], element: &[u8]) {
    if is_all(element, &element[..1]) {
        return bytes.fill(element[0]);
    }
    let mut done = element.len().min(bytes.len());
    bytes[..done].copy_from_slice(&element[..done]);
    while done < bytes.len() {
        let more = done.min(bytes.len() - done);
        bytes.copy_within(..more, done);
        done += more;
    }
}
