//! A target for each reader of images. TIFF and `.npy` are fuzzed through a whole ingest instead.

use std::ops::Range;
use std::path::Path;

use ambizarr::internal::Spares;
use ambizarr::{Array, DataType, Result, Store};
use ambizarr_image::{Calibration, Image, Reading};

use super::{fuzz, mutate};

/// Reads the header, and decodes the sections at both ends unless they claim to be large.
fn read(path: &Path) -> Result<()> {
    let reading = Reading { series: Some(0), ..Reading::default() };
    let image = Image::open(&Store::memory().inputs().at(path), &reading)?;
    let ends = [image.sections.first(), image.sections.last()].into_iter().flatten();
    ends.filter(|section| section.height * section.width < 1 << 20)
        .try_for_each(|section| image.decode(section, 1 << 20, &Spares::default(), |_| Ok(())))
}

/// Mutates `part` of the last of the files, and reads that. A panic in a reader becomes an error,
/// which will do for a library's, but not where `is_ours`.
fn fuzz_file(files: &[(&str, &[u8])], part: Range<usize>, is_ours: bool) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let (name, sound) = files[files.len() - 1];
    let path = folder.path().join(name);
    read(&path).unwrap();
    fuzz(&[], |random| {
        let (mut file, part) = (sound.to_vec(), part.start..part.end.min(sound.len()));
        mutate(random, &mut file, part, &[&[2], &[3], &[6], &[16], &[101], b"9", b"-", b"\n"]);
        std::fs::write(&path, file)?;
        read(&path).inspect_err(|error| {
            assert!(!is_ours || !error.to_string().contains("could not go on"), "{error}");
        })
    });
}

fn words(words: &[i32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn padded(mut bytes: Vec<u8>, length: usize) -> Vec<u8> {
    bytes.resize(length, 0);
    bytes
}

/// Two pieces of 4 x 3 pixels, side by side.
fn montage() -> Vec<u8> {
    let mut header = padded(words(&[4, 3, 2, 1, 0, 0, 0, 4, 3, 2]), 1024);
    for (at, values) in [(64, &[1, 2, 3][..]), (92, &[12]), (128, &[6 | 2 << 16])] {
        header[at..at + 4 * values.len()].copy_from_slice(&words(values));
    }
    [header, vec![0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0], vec![7; 48]].concat()
}

#[test]
fn mrc() {
    fuzz_file(&[("a.mrc", &montage())], 0..160, true);
}

fn exported(name: &str) -> Result<Vec<u8>> {
    let array = Array::builder(&[3, 4], DataType::UInt8).create(&Store::memory())?;
    let folder = tempfile::tempdir()?;
    let (path, calibration) = (folder.path().join(name), Calibration::default());
    ambizarr_image::export(&array, &calibration, array.bounds(), &[], &path, true, || Ok(()))?;
    Ok(std::fs::read(path)?)
}

#[test]
fn serialem() -> Result<()> {
    let text = |kind: &str, [first, second]: [&str; 2]| {
        let place = "PieceCoordinates = 0 0 0\nAlignedPieceCoords = 1 -2 0";
        format!("PixelSpacing = 2\n[{kind} = {first}]\n{place}\n[{kind} = {second}]\n{place}\n")
    };
    let (mdoc, idoc) = (text("ZValue", ["0", "1"]), text("Image", ["a.tif"; 2]));
    // Without places in the extended header, the .mdoc alone decides.
    let mut mrc = montage();
    mrc[128..132].fill(0);
    fuzz_file(&[("a.mrc", &mrc), ("a.mrc.mdoc", mdoc.as_bytes())], 0..usize::MAX, true);
    fuzz_file(&[("a.tif", &exported("a.tif")?), ("a.idoc", idoc.as_bytes())], 0..usize::MAX, true);
    Ok(())
}

#[test]
fn czi() {
    let segment = |name: &str, body: Vec<u8>| {
        let size = words(&[body.len() as i32, 0]);
        [padded(name.into(), 16), size.clone(), size, body].concat()
    };
    let (mut body, mut directory) = (Vec::new(), padded(words(&[4]), 128));
    for (x, t) in [(0, 0), (3, 0), (0, 1), (3, 1)] {
        let fields = words(&[1, 112 + body.len() as i32, 0, 0, 0]);
        let mut entry = [&b"DV"[..], &fields, &[0; 6], &words(&[4])].concat();
        for (letter, start, size) in [('X', x, 4), ('Y', 0, 3), ('T', t, 1), ('M', x, 1)] {
            entry.extend(words(&[letter as i32, start, size, 0, size]));
        }
        let head = padded([words(&[0, 0, 24, 0]), entry.clone()].concat(), 256);
        body.extend(segment("ZISRAWSUBBLOCK", [head, vec![7; 24]].concat()));
        directory.extend(entry);
    }
    let xml =
        "<a><Metadata><Information><Image><SizeT>2</SizeT></Image></Information></Metadata></a>";
    let metadata = [padded(words(&[xml.len() as i32]), 256), xml.into()].concat();
    let (metadata, at) = (segment("ZISRAWMETADATA", metadata), 112 + body.len());
    let places = words(&[(at + metadata.len()) as i32, 0, at as i32]);
    let header = segment("ZISRAWFILE", padded([padded(words(&[1]), 52), places].concat(), 80));
    let file = [header, body, metadata, segment("ZISRAWDIRECTORY", directory)].concat();
    for part in [0..file.len(), file.len() - 4 * 112..file.len()] {
        fuzz_file(&[("a.czi", &file)], part, true);
    }
}

#[test]
fn lif() {
    let dimension = |(number, count, stride)| {
        let sizes = format!(r#"NumberOfElements="{count}" BytesInc="{stride}" Length="1e-6""#);
        format!(r#"<DimensionDescription DimID="{number}" {sizes} Unit="m"/>"#)
    };
    let dimensions = [(1, 4, 2), (2, 3, 8), (4, 2, 24), (10, 2, 48)].map(dimension).concat();
    let xml = format!(
        r#"<LMSDataContainerHeader Version="2"><Element><Data><Image><ImageDescription>
        <Channels><ChannelDescription Resolution="12"/></Channels><Dimensions>{dimensions}</Dimensions>
        </ImageDescription><Attachment Name="TileScanInfo"><Tile/><Tile PosX="1e-6"/></Attachment>
        </Image></Data><Memory Size="96" MemoryBlockID="m"/></Element></LMSDataContainerHeader>"#
    );
    let folder = tempfile::tempdir().unwrap();
    let (path, length) = (folder.path().join("a.lif"), xml.len() as i32);
    let digits: Vec<_> = xml.match_indices(|own: char| own.is_ascii_digit()).collect();
    fuzz(&[], |random| {
        let mut text = xml.clone().into_bytes();
        for _ in 0..random.usize(..4) {
            text[random.choice(&digits).unwrap().0] = random.u8(b'0'..=b'9');
        }
        let mut file = [words(&[0x70, 2 * length + 5]), vec![0x2a], words(&[length])].concat();
        file.extend(text.into_iter().flat_map(|byte| [byte, 0]));
        let block = file.len();
        file.extend([words(&[0x70, 16]), vec![0x2a], words(&[96, 0]), vec![0x2a]].concat());
        file.extend([words(&[1]), b"m\0".to_vec(), vec![7; 96]].concat());
        if random.bool() {
            let start = if random.bool() { block } else { 0 };
            mutate(random, &mut file, start..block + 24, &[]);
        }
        std::fs::write(&path, file)?;
        read(&path).inspect_err(|error| assert!(!error.to_string().contains("could not go on")))
    });
}

/// The sample is what `write` in `tests/test_imaris.py` makes, in HDF5's form without checksums.
#[test]
fn imaris() {
    fuzz_file(&[("a.ims", include_bytes!("sample.ims"))], 0..usize::MAX, false);
}

#[test]
fn png_and_jpeg() -> Result<()> {
    // A checksum covers every chunk, so only a change after the last can be accepted.
    fuzz_file(&[("a.png", &[exported("a.png")?, vec![0; 32]].concat())], 0..usize::MAX, false);
    // One grey block of 8 x 8, with Huffman tables that have a single code.
    let table = |class| [&[0xff, 0xc4, 0, 20, class, 1][..], &[0; 16]].concat();
    let jpeg = [
        &[0xff, 0xd8, 0xff, 0xdb, 0, 67, 0][..],
        &[1; 64],
        &[0xff, 0xc0, 0, 11, 8, 0, 8, 0, 8, 1, 1, 0x11, 0],
        &table(0),
        &table(0x10),
        &[0xff, 0xda, 0, 8, 1, 1, 0, 0, 63, 0, 0x3f, 0xff, 0xd9],
    ];
    fuzz_file(&[("a.jpg", &jpeg.concat())], 0..usize::MAX, false);
    Ok(())
}

#[test]
fn dm_and_nd2() {
    let Some(data) = std::env::var_os("AMBIZARR_TEST_DATA") else {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "AMBIZARR_TEST_DATA is not set");
        return eprintln!("skipped: AMBIZARR_TEST_DATA is not set");
    };
    let real = |name| std::fs::read(Path::new(&data).join("instruments").join(name)).unwrap();
    fuzz_file(&[("a.dm3", &real("stack.dm3"))], 0..20_000, false);
    // Its map of chunks is at the end.
    let nd2 = real("example-zstack.nd2");
    fuzz_file(&[("a.nd2", &nd2)], nd2.len() - 4000..nd2.len(), false);
}
