//! The rarer codecs, run by `zarrs`.

use std::borrow::Cow;
use std::io::Read;
use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use zarrs::array::{
    self as z, ArrayBytes, ArrayToBytesCodecTraits, BytesRepresentation, Codec, CodecError,
    CodecOptions,
};
use zarrs::metadata::v3::MetadataV3;

use super::inflation::inflates;
use crate::dtype::DataType;
use crate::support::member::Member;
use crate::{ErrorKind, Result, error};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// From array to array, one element at a time, so that it commutes with a transpose.
    Elementwise,
    Serializer,
    Filter,
}

pub(super) fn role(codec: &Member) -> Option<Role> {
    let name = codec.extension().ok()?.0;
    match name.strip_prefix("numcodecs.").unwrap_or(name) {
        "bitround" => Some(Role::Elementwise),
        "pcodec" => Some(Role::Serializer),
        "packbits" if name == "packbits" => Some(Role::Serializer),
        "zfp" | "zfpy" | "zarrs.zfp" if cfg!(feature = "zfp") => Some(Role::Serializer),
        "adler32" | "bz2" | "shuffle" => Some(Role::Filter),
        _ => None,
    }
}

/// From an array to bytes, with any elementwise codecs before that.
#[derive(Clone)]
pub(super) struct Serializer {
    chain: Arc<z::CodecChain>,
    data_type: z::DataType,
    fill: z::FillValue,
}

impl Serializer {
    pub fn parse(codecs: &[&Member], data_type: &DataType, fill: &[u8]) -> Result<Self> {
        let refuse = |cause| codecs[0].unsupported(format_args!("cannot be used: {cause}"));
        let listed: Vec<_> = codecs.iter().map(|codec| metadata(codec)).collect::<Result<_>>()?;
        let data_type = metadata(&Member::new("data_type", &data_type.to_json()))?;
        Ok(Self {
            chain: Arc::new(z::CodecChain::from_metadata(&listed).map_err(refuse)?),
            data_type: z::DataType::from_metadata(&data_type).map_err(refuse)?,
            fill: fill.into(),
        })
    }

    pub fn encode(&self, chunk: &[u8], shape: &[u64]) -> Result<Vec<u8>> {
        run(ErrorKind::Unsupported, |options| {
            let chunk = ArrayBytes::new_flen(chunk);
            self.chain.encode(chunk, &nonzero(shape), &self.data_type, &self.fill, options)
        })
    }

    pub fn decode(&self, coded: &[u8], shape: &[u64]) -> Result<Vec<u8>> {
        run(ErrorKind::Corrupt, |options| {
            let (coded, shape) = (coded.into(), nonzero(shape));
            Ok(self
                .chain
                .decode(coded, &shape, &self.data_type, &self.fill, options)?
                .into_fixed()?)
        })
    }
}

/// From bytes to bytes.
#[derive(Clone)]
pub(super) enum Filter {
    /// Run directly, because `zarrs` would inflate it without limit.
    Bz2(bzip2::Compression),
    Other(Arc<dyn z::BytesToBytesCodecTraits>),
}

impl Filter {
    pub fn parse(codec: &Member) -> Result<Option<Self>> {
        let (name, configuration) = codec.extension()?;
        if role(codec) != Some(Role::Filter) {
            return Ok(None);
        }
        if name.ends_with("bz2") {
            let level = configuration.get("level").integer_or(1, 1, 9)?;
            return Ok(Some(Self::Bz2(bzip2::Compression::new(level as u32))));
        }
        match Codec::from_metadata(&metadata(codec)?) {
            Ok(Codec::BytesToBytes(filter)) => Ok(Some(Self::Other(filter))),
            Ok(_) => Ok(None),
            Err(cause) => Err(codec.unsupported(format_args!("cannot be used: {cause}"))),
        }
    }

    pub fn encode(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Bz2(level) => Ok(drain(bzip2::bufread::BzEncoder::new(bytes, *level))?),
            Self::Other(codec) => run(ErrorKind::Unsupported, |o| codec.encode(bytes.into(), o)),
        }
    }

    pub fn decode(&self, coded: &[u8], limit: usize) -> Result<Vec<u8>> {
        let size = BytesRepresentation::BoundedSize(limit as u64);
        let bytes = match self {
            Self::Bz2(_) => drain(bzip2::bufread::BzDecoder::new(coded).take(limit as u64 + 1))
                .map_err(|cause| error!(Corrupt, "a bz2 chunk is damaged ({cause})"))?,
            Self::Other(codec) => {
                run(ErrorKind::Corrupt, |o| codec.decode(coded.into(), &size, o))?
            }
        };
        if bytes.len() > limit { Err(inflates("compressed", limit)) } else { Ok(bytes) }
    }
}

fn drain(mut reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

fn metadata(member: &Member) -> Result<MetadataV3> {
    serde_json::from_value(member.value.clone()).map_err(|cause| member.malformed(cause))
}

fn nonzero(shape: &[u64]) -> Vec<NonZeroU64> {
    shape.iter().filter_map(|&length| NonZeroU64::new(length)).collect()
}

/// Some of these codecs panic on damaged input. Chunks are already coded in parallel.
fn run<'a>(
    kind: ErrorKind,
    code: impl FnOnce(&CodecOptions) -> Result<Cow<'a, [u8]>, CodecError>,
) -> Result<Vec<u8>> {
    let options = CodecOptions::default().with_concurrent_target(1);
    match catch_unwind(AssertUnwindSafe(|| code(&options))) {
        Ok(Ok(bytes)) => Ok(bytes.into_owned()),
        Ok(Err(cause)) => {
            Err(crate::Error::new(kind, format_args!("a chunk's codec failed: {cause}")))
        }
        Err(_) => Err(crate::Error::new(kind, "a chunk's codec failed")),
    }
}
