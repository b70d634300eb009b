//! Zstandard, with one context for each thread.

use std::cell::RefCell;

use zstd::zstd_safe::zstd_sys::ZSTD_EndDirective::{ZSTD_e_end, ZSTD_e_flush};
use zstd::zstd_safe::{
    self, CCtx, CParameter, DCtx, InBuffer, OutBuffer, ResetDirective, SafeResult,
};

use super::inflation::inflates;
use super::noise;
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
        self.frame(zstd_safe::compress_bound(bytes.len()), |context, into| {
            // Other levels search harder or less hard than the probe for repeats allows for.
            let is_usual = self.level == 1 && !self.checksum;
            let quick = is_usual.then(|| noise::encode(bytes, into)).flatten();
            quick.map_or_else(|| context.compress2(into, bytes), Ok)
        })
    }

    /// One frame, in which each part of this length has entropy tables of its own.
    pub fn encode_parts(&self, bytes: &[u8], length: usize) -> Result<Buffer> {
        let parts = bytes.chunks(length);
        let count = parts.len();
        // With this much room, each call takes all of its part.
        self.frame(count * zstd_safe::compress_bound(length), |context, into| {
            let mut into = OutBuffer::around(into);
            context.set_pledged_src_size(Some(bytes.len() as u64))?;
            for (number, part) in (1..).zip(parts) {
                let then = if number < count { ZSTD_e_flush } else { ZSTD_e_end };
                let left =
                    context.compress_stream2(&mut into, &mut InBuffer::around(part), then)?;
                assert_eq!(left, 0, "zstd went beyond its own bound");
            }
            Ok(into.pos())
        })
    }

    fn frame(
        &self,
        room: usize,
        code: impl FnOnce(&mut CCtx, &mut [u8]) -> SafeResult,
    ) -> Result<Buffer> {
        let mut coded = Buffer::new(room);
        let length = ENCODER.with_borrow_mut(|context| {
            context.reset(ResetDirective::SessionOnly)?;
            context.set_parameter(CParameter::CompressionLevel(self.level))?;
            context.set_parameter(CParameter::ChecksumFlag(self.checksum))?;
            code(context, &mut coded)
        });
        coded.truncate(
            length.map_err(|code| error!(Io, "zstd: {}", zstd_safe::get_error_name(code)))?,
        );
        Ok(coded)
    }
}

/// A block of a frame decodes to at most so many bytes.
pub(super) const BLOCK_BYTES: usize = 128 << 10;

/// Like [`decode`], but may stop after the block that holds byte `end`, leaving the rest arbitrary.
pub(super) fn decode_up_to(coded: &[u8], size: usize, end: usize) -> Result<Buffer> {
    const HAS_CHECKSUM: u8 = 1 << 2;
    // A frame's own checksum is tested only at its end.
    let may_stop = end.next_multiple_of(BLOCK_BYTES) < size
        && zstd_safe::get_frame_content_size(coded).is_ok_and(|own| own == Some(size as u64))
        && coded[4] & HAS_CHECKSUM == 0
        && zstd_safe::find_frame_compressed_size(coded) == Ok(coded.len());
    if may_stop {
        let mut bytes = Buffer::new(size);
        let made = DECODER.with_borrow_mut(|context| {
            context.reset(ResetDirective::SessionOnly)?;
            let mut into = OutBuffer::around(&mut bytes[..end]);
            let mut from = InBuffer::around(coded);
            context.decompress_stream(&mut into, &mut from).map(|_| into.pos())
        });
        if made == Ok(end) {
            return Ok(bytes);
        }
    }
    decode(coded, size)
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
