//! The header of NumPy's `.npy` format.
//!
//! The `npyz` crate is not used, because it refuses Python 2's files, Latin-1 field names and types
//! such as `datetime64[10s]`, and its parser does not limit nesting.

use std::io::{Read, Seek, SeekFrom};

use ambizarr::{DataType, Result, ensure, error};
use serde_json::Value;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 20;

/// What a `.npy` file says of its elements.
#[derive(Debug)]
pub struct Header {
    /// Their type.
    pub data_type: DataType,
    /// Whether their most significant byte comes first.
    pub big_endian: bool,
    /// Whether the first axis varies fastest.
    pub fortran_order: bool,
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// Where the elements start.
    pub offset: u64,
}

impl Header {
    /// Also checks that the file is long enough for its elements.
    pub fn read(file: &mut (impl Read + Seek)) -> Result<Self> {
        let size = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        let mut start = [0; 12];
        ensure!(
            file.read_exact(&mut start).is_ok() && start.starts_with(MAGIC),
            InvalidInput,
            "is not a .npy file"
        );
        let (offset, length) = match start[6] {
            1 => (10, u16::from_le_bytes([start[8], start[9]]).into()),
            2 | 3 => (12, u32::from_le_bytes([start[8], start[9], start[10], start[11]])),
            version => {
                return Err(error!(Unsupported, "is .npy version {version}, and we read 1 to 3"));
            }
        };
        ensure!(
            length <= MAX_HEADER_BYTES,
            InvalidInput,
            "has a header of {length} bytes; the limit is 1 MiB"
        );
        let mut text = vec![0; length as usize];
        file.seek(SeekFrom::Start(offset))?;
        ensure!(file.read_exact(&mut text).is_ok(), InvalidInput, "is truncated within its header");
        let text = if start[6] == 3 {
            String::from_utf8_lossy(&text).into_owned()
        } else {
            text.into_iter().map(char::from).collect()
        };
        let malformed = || error!(InvalidInput, "has a malformed .npy header");
        let members: Value =
            serde_json::from_str(&literal_to_json(&text)).map_err(|_| malformed())?;
        let (data_type, big_endian) = DataType::from_numpy(&members["descr"])?;
        let item = data_type.size().ok_or_else(|| {
            error!(InvalidInput, "holds Python objects; save numbers or fixed-width text")
        })?;
        let shape: Vec<u64> =
            serde_json::from_value(members["shape"].clone()).map_err(|_| malformed())?;
        let fortran_order = members["fortran_order"].as_bool().ok_or_else(malformed)?;
        let offset = offset + u64::from(length);
        let bytes = shape.iter().try_fold(item as u64, |bytes, &length| bytes.checked_mul(length));
        ensure!(
            bytes.is_some_and(|bytes| bytes <= size - offset),
            InvalidInput,
            "is truncated: {} bytes are too few for {shape:?} of {data_type}",
            size - offset
        );
        Ok(Self { data_type, big_endian, fortran_order, shape, offset })
    }

    /// The bytes of one element.
    pub fn item(&self) -> usize {
        self.data_type.size().unwrap_or(1)
    }
}

/// The header is a Python literal of dicts, tuples, lists, strings, integers and booleans.
fn literal_to_json(text: &str) -> String {
    let mut json = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            quote @ ('\'' | '"') => {
                let string: String =
                    characters.by_ref().take_while(|&next| next != quote).collect();
                json.push_str(&Value::from(string).to_string());
            }
            '(' => json.push('['),
            ')' | ']' | '}' => {
                json.truncate(json.trim_end_matches(',').len());
                json.push(if character == '}' { '}' } else { ']' });
            }
            // Python 2 marked long integers.
            'L' if json.ends_with(|last: char| last.is_ascii_digit()) => {}
            _ if character.is_whitespace() => {}
            _ => json.push(character.to_ascii_lowercase()),
        }
    }
    json
}

pub(crate) fn print_header(data_type: &DataType, shape: &[u64]) -> Result<Vec<u8>> {
    fn literal(descr: &Value) -> String {
        let field = |field: &Value| format!("({}, {}), ", field[0], literal(&field[1]));
        descr.as_array().map_or(descr.to_string(), |fields| {
            format!("[{}]", fields.iter().map(field).collect::<String>())
        })
    }
    let descr = data_type.size().and(data_type.to_numpy());
    let descr =
        descr.ok_or_else(|| error!(Unsupported, "cannot hold elements of type {data_type}"))?;
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let mut text =
        format!("{{'descr': {}, 'fortran_order': False, 'shape': ({shape}), }}", literal(&descr));
    let is_simple = text.is_ascii() && text.len() < 60_000;
    let before = MAGIC.len() + if is_simple { 4 } else { 6 };
    text.push_str(&" ".repeat(63 - (before + text.len()) % 64));
    text.push('\n');
    let length = (text.len() as u32).to_le_bytes();
    let (version, length) = if is_simple { (1, &length[..2]) } else { (3, &length[..]) };
    Ok([MAGIC, &[version, 0], length, text.as_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn read(text: &[u8]) -> Result<Header> {
        let length = (text.len() as u16).to_le_bytes();
        Header::read(&mut Cursor::new([MAGIC, &[1, 0], &length, text, &[0; 96]].concat()))
    }

    #[test]
    fn headers_of_every_age_are_read_and_printed_back() {
        let types: [(&[u8], Value); 3] = [
            (b"'<u2'", "<u2".into()),
            (b"'<M8[10s]'", "<M8[10s]".into()),
            (b"[('\xb5m', '<f4')]", serde_json::json!([["\u{b5}m", "<f4"]])),
        ];
        for (descr, expected) in types {
            let text =
                [b"{'descr': ", descr, b", 'fortran_order': False, 'shape': (3L, 4L), }"].concat();
            let Header { data_type, shape, .. } = read(&text).unwrap();
            assert_eq!((data_type.to_numpy(), &shape[..]), (Some(expected), &[3, 4][..]));
            let file = [print_header(&data_type, &shape).unwrap(), vec![0; 96]].concat();
            let again = Header::read(&mut Cursor::new(file)).unwrap();
            assert_eq!((again.data_type, again.shape, again.offset % 64), (data_type, shape, 0));
        }
    }

    #[test]
    fn a_deeply_nested_header_is_refused() {
        assert!(read(&[[b'['; 20_000], [b']'; 20_000]].concat()).is_err());
    }
}
