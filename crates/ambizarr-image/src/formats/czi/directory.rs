//! A CZI file's segments: the directory of subblocks, the XML, and the attached timestamps.

use ambizarr::{Result, ensure, error};
use openreadout_core::limits::MAX_METADATA_BYTES;

use crate::error::damaged;
use crate::formats::source::{Source, little};

/// A segment starts with its name, the size set aside for it, and the size that is used.
pub(super) const SEGMENT_HEAD: u64 = 32;
/// Metadata, attachments and subblocks go on with a header of at least this size.
pub(super) const INNER_HEAD: u64 = 256;

/// The first segment of every file.
pub(super) struct FileHeader {
    /// The same in all the files of one document.
    pub document: Vec<u8>,
    /// 0 in the file that has the directory.
    pub part: u32,
    is_being_updated: bool,
    directory: u64,
    metadata: u64,
    attachments: u64,
}

/// The directory's entry for one rectangle of pixels.
#[derive(Clone, Debug)]
pub(super) struct Subblock {
    pub pixel_type: u64,
    pub compression: u64,
    pub part: u32,
    pub position: u64,
    pub is_in_pyramid: bool,
    pub dimensions: Vec<(char, Extent)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub start: i64,
    pub size: u64,
    /// Along X and Y, the pixels that stand for `size`.
    pub stored: u64,
}

impl Subblock {
    pub fn along(&self, letter: char) -> Extent {
        let found = self.dimensions.iter().find(|own| own.0 == letter);
        found.map_or(Extent { start: 0, size: 1, stored: 1 }, |own| own.1)
    }

    /// Whether it has fewer pixels than it covers.
    pub fn is_reduced(&self) -> bool {
        ['X', 'Y'].iter().any(|&letter| self.along(letter).stored < self.along(letter).size)
    }

    /// Parses the entry that `bytes` start with, and moves past it.
    fn parse(bytes: &mut &[u8]) -> Option<Self> {
        let head = bytes.split_off(..32).filter(|head| head.starts_with(b"DV"))?;
        let count = Some(little::<4>(head, 28)).filter(|count| *count <= 32)?;
        let dimension = |own: &[u8]| {
            let start = (little::<4>(own, 4) as i32).into();
            let (size, stored) = (little::<4>(own, 8).max(1), little::<4>(own, 16));
            (char::from(own[0]), Extent { start, size, stored })
        };
        Some(Self {
            pixel_type: little::<4>(head, 2),
            position: little::<8>(head, 6),
            part: little::<4>(head, 14) as u32,
            compression: little::<4>(head, 18),
            is_in_pyramid: head[22] != 0,
            dimensions: bytes.split_off(..20 * count as usize)?.chunks(20).map(dimension).collect(),
        })
    }
}

/// The size of the contents of the segment at `position`, all of which the file must hold.
pub(super) fn segment_size(source: &Source, position: u64, name: &str) -> Result<u64> {
    let head = source.read(position, SEGMENT_HEAD)?;
    ensure!(
        head.starts_with(name.as_bytes()),
        damaged(format_args!("there is no {name} segment at byte {position}"))
    );
    let size = Some(little::<8>(&head, 24)).filter(|used| *used > 0);
    let size = size.unwrap_or(little::<8>(&head, 16));
    source.check_holds(position + SEGMENT_HEAD, size).map(|()| size)
}

fn segment(source: &Source, position: u64, name: &str, least: u64) -> Result<Vec<u8>> {
    let size = segment_size(source, position, name)?;
    ensure!(
        (least..=MAX_METADATA_BYTES).contains(&size),
        damaged(format_args!("its {name} segment has {size} bytes"))
    );
    source.read(position + SEGMENT_HEAD, size)
}

impl FileHeader {
    pub fn read(source: &Source) -> Result<Self> {
        let bytes = segment(source, 0, "ZISRAWFILE", 80)?;
        let version = little::<4>(&bytes, 0);
        ensure!(version <= 1, InvalidInput, "is of CZI version {version}, which is unsupported");
        Ok(Self {
            document: bytes[16..32].to_vec(),
            part: little::<4>(&bytes, 48) as u32,
            directory: little::<8>(&bytes, 52),
            metadata: little::<8>(&bytes, 60),
            is_being_updated: little::<4>(&bytes, 68) != 0,
            attachments: little::<8>(&bytes, 72),
        })
    }

    pub fn subblocks(&self, source: &Source) -> Result<Vec<Subblock>> {
        ensure!(
            self.directory != 0 && !self.is_being_updated,
            error!(
                InvalidInput,
                "is truncated or still being written: its directory is unfinished"
            )
            .advise("if its writer has stopped, open it in ZEN and save it again")
        );
        let bytes = segment(source, self.directory, "ZISRAWDIRECTORY", 128)?;
        let mut entries = &bytes[128..];
        let subblocks = (0..little::<4>(&bytes, 0)).map(|_| Subblock::parse(&mut entries));
        subblocks.collect::<Option<_>>().ok_or_else(|| damaged("its directory cannot be read"))
    }

    pub fn xml(&self, source: &Source) -> Result<String> {
        if self.metadata == 0 {
            return Ok(String::new());
        }
        let bytes = segment(source, self.metadata, "ZISRAWMETADATA", INNER_HEAD)?;
        let xml = bytes[INNER_HEAD as usize..].get(..little::<4>(&bytes, 0) as usize);
        Ok(text(xml.ok_or_else(|| damaged("its XML is longer than its segment"))?))
    }

    /// The seconds at each time, if they are attached.
    pub fn timestamps(&self, source: &Source) -> Result<Vec<f64>> {
        if self.attachments == 0 {
            return Ok(Vec::new());
        }
        let list = segment(source, self.attachments, "ZISRAWATTDIR", INNER_HEAD)?;
        let entries = list[INNER_HEAD as usize..].chunks_exact(128);
        let mut entries = entries.take(little::<4>(&list, 0) as usize);
        let stamps = entries.find(|entry| entry[40..].starts_with(b"CZTIMS")).and_then(|entry| {
            // They may be in another file of the document, and the subblocks have stamps too.
            let bytes = segment(source, little::<8>(entry, 12), "ZISRAWATTACH", INNER_HEAD).ok()?;
            openreadout_czi::parse_time_stamps(&bytes[INNER_HEAD as usize..]).ok()
        });
        Ok(stamps.unwrap_or_default())
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}
