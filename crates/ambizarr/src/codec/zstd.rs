//! Zstandard, with one context for each thread.

use std::cell::RefCell;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::inflation::inflates;
use crate::buffer::Buffer;
use crate::support::member::Member;
use crate::{Result, error};

thread_local! {
    static ENCODER: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Clone, Copy)]
pub(super) struct Zstd {
    pub level: i32,
    pub checksum: bool,
}

impl Zstd {
    pub fn parse(configuration: &Member) -> Result<Self> {
        configuration.only(&["level", "checksum"])?;
        let level = configuration.get("level").integer_or(0, -131_072, 22)? as i32;
        Ok(Self { level, checksum: configuration.get("checksum").value == true })
    }

    pub fn encode(&self, bytes: &[u8]) -> Result<Buffer> {
        let mut coded = Buffer::new(zstd_safe::compress_bound(bytes.len()));
        let length = ENCODER.with_borrow_mut(|context| {
            context.set_parameter(CParameter::CompressionLevel(self.level))?;
            context.set_parameter(CParameter::ChecksumFlag(self.checksum))?;
            context.compress2(&mut *coded, bytes)
        });
        coded.truncate(
            length.map_err(|code| error!(Io, "zstd: {}", zstd_safe::get_error_name(code)))?,
        );
        Ok(coded)
    }
}

pub(super) fn decode(coded: &[u8], limit: usize) -> Result<Buffer> {
    let is_one_frame = || zstd_safe::find_frame_compressed_size(coded) == Ok(coded.len());
    let size = match zstd_safe::get_frame_content_size(coded) {
        Ok(Some(size)) if size > limit as u64 => return Err(inflates("zstd", limit)),
        Ok(Some(size)) if size == limit as u64 || is_one_frame() => size as usize,
        _ => limit,
    };
    let mut bytes = Buffer::new(size);
    let length = DECODER.with_borrow_mut(|context| context.decompress(&mut *bytes, coded));
    bytes.truncate(length.map_err(|code| match zstd_safe::get_error_name(code) {
        cause if cause.contains("too small") => inflates("zstd", limit),
        cause => error!(Corrupt, "a zstd chunk is damaged ({cause})"),
    })?);
    Ok(bytes)
}
