//! Gzip and zlib, with one context for each thread.

use std::cell::RefCell;

use libdeflater::{CompressionLvl, Compressor, DecompressionError, Decompressor};

use super::inflation::inflates;
use crate::buffer::Buffer;
use crate::support::member::Member;
use crate::{Result, error};

/// Deflate expands its input by no more than this.
const BEST_RATIO: usize = 1032;

thread_local! {
    static ENCODER: RefCell<Option<(i32, Compressor)>> = const { RefCell::new(None) };
    static DECODER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

#[derive(Clone, Copy)]
pub(super) struct Deflate {
    level: i32,
    gzip: bool,
}

impl Deflate {
    pub fn parse(configuration: &Member, gzip: bool) -> Result<Self> {
        configuration.only(&["level"])?;
        let level = configuration.get("level").integer_or(-1, -1, 9)? as i32;
        Ok(Self { level: if level < 0 { 6 } else { level }, gzip })
    }

    pub fn encode(&self, bytes: &[u8]) -> Result<Buffer> {
        ENCODER.with_borrow_mut(|cached| {
            cached.take_if(|(level, _)| *level != self.level);
            let (_, encoder) = cached.get_or_insert_with(|| {
                (self.level, Compressor::new(CompressionLvl::new(self.level).unwrap_or_default()))
            });
            let mut coded = Buffer::new(encoder.gzip_compress_bound(bytes.len()));
            let length = match self.gzip {
                true => encoder.gzip_compress(bytes, &mut coded),
                false => encoder.zlib_compress(bytes, &mut coded),
            };
            coded.truncate(length.map_err(|cause| error!(Io, "deflate: {cause}"))?);
            Ok(coded)
        })
    }

    pub fn decode(&self, coded: &[u8], limit: usize) -> Result<Buffer> {
        let name = if self.gzip { "gzip" } else { "zlib" };
        let mut bytes = Buffer::new(limit.min(coded.len().saturating_mul(BEST_RATIO)));
        let length = DECODER.with_borrow_mut(|decoder| match self.gzip {
            true => decoder.gzip_decompress(coded, &mut bytes),
            false => decoder.zlib_decompress(coded, &mut bytes),
        });
        bytes.truncate(length.map_err(|cause| match cause {
            DecompressionError::InsufficientSpace => inflates(name, limit),
            DecompressionError::BadData => error!(Corrupt, "a {name} chunk is damaged"),
        })?);
        Ok(bytes)
    }
}
