//! The `codecs` member.

use std::sync::Arc;

use super::numeric::Numeric;
use super::zfp::Zfp;
use super::{Chain, Filter, Serializer, Strings, foreign};
use crate::codec::shard::Sharding;
use crate::dtype::DataType;
use crate::geometry::{Grid, byte_count};
use crate::support::limits;
use crate::support::member::Member;
use crate::{ErrorKind, Result, error};

const SHARDING: &str = "sharding_indexed";

/// How an array's objects are coded.
#[derive(Clone)]
pub(crate) struct Codecs {
    pub sharding: Option<Sharding>,
    /// The codecs of an inner chunk, or why we cannot run them. Bounds can move either way.
    pub chain: Result<Chain>,
    /// Those codecs as they would be listed for an unsharded array.
    pub listed: Vec<serde_json::Value>,
}

/// What the codecs at one level of nesting are given.
struct Input<'a> {
    data_type: &'a DataType,
    fill: &'a [u8],
    grid: Grid,
}

impl Codecs {
    pub fn parse(member: &Member, data_type: &DataType, fill: &[u8], grid: &Grid) -> Result<Self> {
        let mut input = Input { data_type, fill, grid: grid.clone() };
        let mut codecs = member.items()?;
        let mut order: Vec<_> = (0..grid.0.len()).collect();
        let mut sharding = None;
        let transposes = codecs.iter().take_while(|codec| is_named(codec, "transpose")).count();
        if let [last] = &codecs[transposes..]
            && is_named(last, SHARDING)
        {
            // Transposing a shard is transposing its index and each of its chunks.
            for transpose in &codecs[..transposes] {
                permute(&mut order, transpose)?;
            }
            let (outer, inner) = parse_sharding(last, &order, &mut input)?;
            sharding = Some(outer);
            codecs.truncate(transposes);
            codecs.extend(inner.items()?);
        }
        let shape = input.grid.cell_shape();
        if byte_count(&shape, data_type.size().unwrap_or(1)).is_none_or(|n| n > limits::CHUNK_BYTES)
        {
            return Err(error!(
                Unsupported,
                "a chunk of `chunk_shape` {shape:?} and type {data_type} is over the limit of 2 \
                 GiB; use smaller chunks"
            ));
        }
        let chain = match parse_chain(member, &codecs, (0..order.len()).collect(), input) {
            Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
            chain => chain,
        };
        Ok(Self {
            sharding,
            chain,
            listed: codecs.iter().map(|codec| codec.value.clone()).collect(),
        })
    }
}

fn is_named(codec: &Member, name: &str) -> bool {
    codec.extension().is_ok_and(|extension| extension.0 == name)
}

fn parse_chain(
    list: &Member,
    codecs: &[Member],
    mut order: Vec<usize>,
    mut input: Input,
) -> Result<Chain> {
    let data_type = input.data_type;
    if let DataType::Unknown(name) = data_type {
        return Err(error!(Unsupported, "`data_type` is `{name}`, which this version cannot read"));
    }
    let fill: Arc<[u8]> =
        if data_type.is_variable() { &[0; Strings::ITEM] } else { input.fill }.into();
    if byte_count(&input.grid.cell_shape(), fill.len()).is_none_or(|n| n > limits::CHUNK_BYTES) {
        return Err(list.unsupported("code chunks that are over the limit of 2 GiB"));
    }
    let (mut serializer, mut filters, mut foreign) = (None, Vec::new(), Vec::new());
    for (at, codec) in codecs.iter().enumerate() {
        let (name, configuration) = codec.extension()?;
        if Numeric::is_named(name) {
            let numeric = Numeric::parse(codec, data_type)?;
            let (data_type, coded_fill) = (&numeric.stored, numeric.encode(&fill, &fill)?);
            let input = Input { data_type, fill: &coded_fill, grid: input.grid };
            if serializer.is_some() || !foreign.is_empty() {
                return Err(codec.unsupported("may follow only a transpose, or one of its kind"));
            }
            let inner = parse_chain(list, &codecs[at + 1..], order.clone(), input)?;
            if inner.order != order && !numeric.is_elementwise() {
                return Err(codec.unsupported("may not come before a transpose"));
            }
            let order = inner.order.clone();
            let serializer = Serializer::Numeric(numeric, Box::new(inner));
            return Ok(Chain { fill, order, serializer, filters });
        }
        let filter = Filter::parse(codec, fill.len())?;
        let known = matches!(name, "transpose" | "bytes" | "vlen-utf8" | "vlen-bytes" | SHARDING);
        if filter.is_none() && !known && !Zfp::is_named(name) && foreign::role(codec).is_none() {
            return Err(
                codec.unsupported(format_args!("is `{name}`, a codec that this version lacks"))
            );
        }
        if filter.is_some() != serializer.is_some() {
            return Err(codec.malformed(format_args!(
                "(`{name}`) is out of order: array codecs come first, then one such as `bytes`, \
                 then compressors"
            )));
        }
        match name {
            _ if filter.is_some() => filters.extend(filter),
            "transpose" => permute(&mut order, codec)?,
            _ if foreign::role(codec) == Some(foreign::Role::Elementwise) => foreign.push(codec),
            _ if Zfp::is_named(name) && foreign.is_empty() => {
                serializer = Some(Serializer::Zfp(Zfp::parse(codec, data_type)?))
            }
            _ if !known || !foreign.is_empty() => {
                foreign.push(codec);
                serializer = Some(Serializer::Foreign(foreign::Serializer::parse(
                    &foreign, data_type, &fill,
                )?));
            }
            SHARDING => {
                let (sharding, inner) = parse_sharding(codec, &order, &mut input)?;
                let input = Input { grid: input.grid.clone(), ..input };
                let inner = parse_chain(&inner, &inner.items()?, order.clone(), input)?;
                serializer = Some(Serializer::Shard(sharding, Box::new(inner)));
            }
            _ if data_type.is_variable() != (name != "bytes") => {
                return Err(codec.malformed(format_args!("(`{name}`) cannot code {data_type}")));
            }
            "bytes" => {
                // The older `structured` type leaves the byte order out, and is little-endian.
                let optional = data_type.word() == 1 || matches!(data_type, DataType::Struct(_));
                serializer = Some(match is_big_endian(&configuration, optional)? {
                    true if data_type.word() > 1 => Serializer::BigEndian(data_type.clone()),
                    _ => Serializer::LittleEndian,
                });
            }
            _ => serializer = Some(Serializer::Strings(Arc::new(Strings::new(input.fill)))),
        }
    }
    let serializer = serializer.ok_or_else(|| list.malformed("lacks a codec such as `bytes`"))?;
    Ok(Chain { fill, order, serializer, filters })
}

fn is_big_endian(configuration: &Member, optional: bool) -> Result<bool> {
    configuration.only(&["endian"])?;
    match configuration.get("endian") {
        absent if optional && absent.value.is_null() => Ok(false),
        endian => Ok(endian.choice(&["little", "big"])? == 1),
    }
}

fn permute(order: &mut Vec<usize>, transpose: &Member) -> Result<()> {
    let (rank, configuration) = (order.len(), transpose.get("configuration"));
    configuration.only(&["order"])?;
    let member = configuration.get("order");
    let axes: Vec<_> = match member.value.as_str() {
        Some("C") => (0..rank).collect(),
        Some("F") => (0..rank).rev().collect(),
        _ => {
            let axis = |axis: &Member| Ok(axis.integer(0, rank as i64 - 1)? as usize);
            member.per_axis(rank)?.iter().map(axis).collect::<Result<_>>()?
        }
    };
    if !(0..rank).all(|axis| axes.contains(&axis)) {
        return Err(member.expected("a list of each axis once"));
    }
    *order = axes.iter().map(|&axis| order[axis]).collect();
    Ok(())
}

/// Gives the sharding and its inner codecs, and leaves `input` describing the inner chunks.
fn parse_sharding<'a>(
    codec: &Member<'a>,
    order: &[usize],
    input: &mut Input,
) -> Result<(Sharding, Member<'a>)> {
    let configuration = codec.get("configuration");
    configuration.only(&["chunk_shape", "codecs", "index_codecs", "index_location"])?;
    let member = configuration.get("chunk_shape");
    let mut chunk_shape = vec![0; order.len()];
    for (length, &axis) in member.per_axis(order.len())?.iter().zip(order) {
        let chunk = length.integer(1, limits::CHUNK_EDGE as i64)? as u64;
        if let Some(shard) = input.grid.0[axis].lengths().find(|shard| shard % chunk != 0) {
            let below = (shard / chunk).max(1) * chunk;
            return Err(length.malformed(format_args!(
                "is {chunk}, but the shard's {shard} on axis {axis} is no multiple of it; \
                 a shard of {below} or {} would be",
                below + chunk
            )));
        }
        chunk_shape[axis] = chunk;
    }
    let index_codecs = configuration.get("index_codecs");
    let (bytes, checksum) = match index_codecs.items()?.as_slice() {
        [bytes] if is_named(bytes, "bytes") => (bytes.clone(), false),
        [bytes, sum] if is_named(bytes, "bytes") && is_named(sum, "crc32c") => {
            (bytes.clone(), true)
        }
        _ => return Err(index_codecs.unsupported("must be `bytes`, or `bytes` and `crc32c`")),
    };
    let location = configuration.get("index_location").present();
    let sharding = Sharding {
        order: order.to_vec(),
        index_first: location.map(|at| at.choice(&["end", "start"])).transpose()? == Some(1),
        checksum,
        big_endian: is_big_endian(&bytes.get("configuration"), true)?,
        chunk_shape,
    };
    if sharding.slots(&input.grid.cell_shape()).is_none() {
        return Err(member.unsupported(format_args!(
            "cuts a shard into more than the limit of {} inner chunks; use smaller shards",
            limits::CHUNKS_PER_SHARD
        )));
    }
    input.grid = Grid::regular(&input.grid.origin(), &sharding.chunk_shape);
    Ok((sharding, configuration.get("codecs")))
}
