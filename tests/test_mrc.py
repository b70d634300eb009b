"""MRC files against mrcfile, and SerialEM's montages."""

import gzip
import math
from pathlib import Path

import ambizarr as az
import mrcfile
import numpy as np
import pytest
import tifffile
from made_up_instruments import patch
from support import base, equal, files, noise

IMOD = 1146047817
MODEL = noise((2, 28, 40), "int16")
PLACES = [(x, y, z) for z in range(2) for x in (0, 12, 24) for y in (0, 12)]
PIECES = np.stack([MODEL[z, y : y + 16, x : x + 16] for x, y, z in PLACES])


def ingested(source="a.mrc", **options):
    return az.ingest(source, "v", overwrite=True, **options).volume


def pixels(source="a.mrc", **options):
    return ingested(source, **options).levels[0][...]


def write(data, name="a.mrc", extended=b"", **fields):
    with mrcfile.new(name, data, overwrite=True) as file:
        file.set_extended_header(np.frombuffer(extended, "V1"))
        for field, value in fields.items():
            file.header[field] = value


def write_montage(pieces=PIECES, exttyp=b"SERI"):
    """Each record has a tilt angle in front of its piece's place."""
    records = np.array([(0, *place) for place in PLACES], "<u2").tobytes()
    write(pieces, extended=records, exttyp=exttyp, ispg=0, cella=(160, 160, 120))
    patch("a.mrc", 128, "<2h", 8, 3)


def autodoc(kind, names, **keys):
    lines = ["PixelSpacing = 21.5", "Montage = 1", "[T = SerialEM: a title]"]
    for at, name in enumerate(names):
        lines.append(f"[{kind} = {name}]")
        lines += [f"{key} = {' '.join(map(str, own[at]))}" for key, own in keys.items()]
    return "\r\n".join([*lines, "[MontSection = 0]", "PieceCoordinates = 9 9 9"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_an_mrc_file_equals_what_was_written(seed):
    random = np.random.default_rng(seed)
    dtype = np.dtype(random.choice(["i1", "i2", "u2", "f2", "f4"]))
    model = random.integers(-99 * (dtype.kind != "u"), 99, random.integers(1, 9, 3)).astype(dtype)
    order, sizes = random.permutation(3), random.uniform(2, 20, 3)
    stored = model.transpose(order).astype(dtype.newbyteorder(random.choice(["<", ">"])))
    fields = dict(zip(["maps", "mapr", "mapc"], 3 - order, strict=True))
    fields |= dict(zip(["mz", "my", "mx"], model.shape, strict=True))
    extended = random.bytes(random.choice([0, 80, 333]))
    write(stored, extended=extended, cella=tuple(sizes * model.shape)[::-1], **fields)
    if random.integers(4) == 0:
        Path("a.mrc").write_bytes(gzip.compress(Path("a.mrc").read_bytes()))
    volume = ingested()
    equal(volume.levels[0][...], model.astype("f4" if dtype == "f2" else dtype), strict=True)
    assert (volume.voxel_size, volume.unit) == (pytest.approx(sizes, rel=1e-6), "angstrom")


def test_a_map_keeps_its_place():
    def place():
        scales = ingested().attrs["ome"]["multiscales"][0]
        steps = scales["datasets"][0]["coordinateTransformations"]
        steps += scales.get("coordinateTransformations", [])
        return np.sum([step["translation"] for step in steps if "translation" in step], 0).tolist()

    model = noise((3, 4, 5), "int16")
    write(model, cella=(10, 8, 6), nxstart=-2, nzstart=7)
    assert place() == [14, 0, -4]
    write(model, cella=(10, 8, 6), nxstart=-2, origin=(1.5, 2.5, 3.5))
    assert place() == [3.5, 2.5, 1.5]
    patch("a.mrc", 152, "<2i", IMOD, 0)
    assert place() == [-3.5, -2.5, -1.5]


def test_a_stack_of_volumes_has_times():
    write(model := noise((2, 3, 4, 5), "float32"))
    equal(pixels(), model)


def test_the_sign_of_bytes_follows_imods_flag_or_the_range():
    model = np.arange(100, 220, dtype="uint8").reshape(2, 6, 10)
    write(model.view("int8"), dmin=100, dmax=219)
    equal(pixels(), model, strict=True)
    for flags, dtype in [(0, "uint8"), (1, "int8")]:
        write(model.view("int8"))
        patch("a.mrc", 152, "<2i", IMOD, flags)
        equal(pixels(), model.view(dtype), strict=True)


def test_two_pixels_in_a_byte():
    model = noise((2, 3, 8)) % 16
    packed = (model[..., ::2] | model[..., 1::2] << 4).view("int8")
    write(packed, mode=101, nx=7)
    equal(pixels(), model[..., :7], strict=True)
    write(packed, cella=(12, 9, 6))
    patch("a.mrc", 152, "<2i", IMOD, 16)
    equal(pixels(), model, strict=True)
    assert az.open_volume("v").voxel_size == (3, 3, 3)


def test_rows_that_run_against_y_and_colour():
    write(model := noise((2, 3, 12), "int8"), mapr=-2)
    equal(pixels(), model[:, ::-1])
    write(model, mode=16, nx=4)
    equal(pixels(), model.reshape(2, 3, 4, 3).transpose(3, 0, 1, 2))


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        ({"nz": 2}, "bytes more than"),
        ({"nz": 4}, "truncated"),
        ({"mode": 3, "nx": 2}, "complex"),
        ({"mode": 7}, "MODE 7"),
        ({"mapc": 2}, "MAPC"),
        ({"ispg": 401, "mz": 2}, "MZ"),
        ({"cellb": (90, 94, 90)}, "CELLB.*zyx"),
    ],
)
def test_fields_that_are_refused(fields, saying):
    write(noise((3, 4, 4), "int16"), **fields)
    with pytest.raises(ValueError, match=saying):
        ingested()


def test_a_size_that_is_only_a_writers_default_is_unknown():
    model = noise((3, 4, 5), "int16")
    write(model, ispg=0, cella=(5, 4, 3))
    assert ingested().unit is None
    Path("a.mrc.mdoc").write_text("PixelSpacing = 2.5\n[ZValue = 0]\nTiltAngle = 3\n")
    assert ingested().voxel_size[1:] == (2.5, 2.5)
    write(model, ispg=0, cella=(50, 40, 30))
    assert "thickness" in " ".join(az.ingest("a.mrc", "v", overwrite=True).notices)
    write(model, ispg=0, cella=(50, 40, 1500))
    assert ingested().voxel_size == (500, 10, 10)


@pytest.mark.parametrize("exttyp", [b"SERI", b""])
def test_a_montage_is_placed_by_its_extended_header(exttyp):
    write_montage(exttyp=exttyp)
    equal(pixels(), MODEL, strict=True)
    before = files("v/0/c")
    az.ingest("a.mrc", "v")
    assert files("v/0/c") == before


def test_pieces_are_blended_and_moved_together():
    write_montage(np.stack([np.full((16, 16), 100 * (x == 12), "int16") for x, _, _ in PLACES]))
    assert pixels()[0, 5, 13] == 100
    assert 0 < pixels(blend="feather")[0, 5, 13] < 100
    write_montage()
    Path("at.csv").write_text("file,z,y,x,yy,yx,xy,xx\na.mrc,3,-5,7,0,1,1,0\n")
    for _ in range(2):
        az.ingest(None, "w", positions="at.csv")
        assert base("w").lower[1] == -5
        equal(base("w")[3:, :, 7:], MODEL.transpose(0, 2, 1))


def test_a_montage_is_placed_by_its_mdoc():
    write(PIECES, ispg=0)
    mdoc, planes = Path("a.mrc.mdoc"), range(len(PLACES))
    mdoc.write_text(autodoc("ZValue", planes, PieceCoordinates=PLACES))
    for source in ["a.mrc", mdoc]:
        equal(pixels(source), MODEL)
        assert az.open_volume("v").voxel_size[1:] == (21.5, 21.5)
    nominal = [(math.ceil(x * 1.1), y, z) for x, y, z in PLACES]
    mdoc.write_text(autodoc("ZValue", planes, PieceCoordinates=nominal, AlignedPieceCoords=PLACES))
    equal(pixels(), MODEL)
    mdoc.write_text(autodoc("ZValue", planes[:-1], PieceCoordinates=PLACES))
    with pytest.raises(ValueError, match="lacks PieceCoordinates"):
        ingested()


def test_a_montage_of_tiffs_is_placed_by_its_idoc():
    """SerialEM's y points up, and a TIFF has the top row first."""
    Path("in").mkdir()
    names = [f"m{at:04}.tif" for at in range(len(PLACES))]
    for name, piece in zip(names, PIECES, strict=True):
        tifffile.imwrite(f"in/{name}", piece[::-1])
    Path("in/m.idoc").write_text(autodoc("Image", names, PieceCoordinates=PLACES))
    for source in ["in/m.idoc", "in"]:
        equal(pixels(source), MODEL[:, ::-1])
    equal(pixels("in", pattern="m{z}.tif"), PIECES[:, ::-1])
    Path("in", names[3]).unlink()
    with pytest.raises((ValueError, FileNotFoundError), match=names[3]):
        ingested("in/m.idoc")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig"])
def test_an_idoc_from_windows_finds_names_with_accents(encoding):
    names = [f"Gewebe_ä{at}.tif" for at in range(len(PLACES))]
    for name, piece in zip(names, PIECES, strict=True):
        tifffile.imwrite(name, piece[::-1])
    Path("m.idoc").write_text(autodoc("Image", names, PieceCoordinates=PLACES), encoding)
    equal(pixels("m.idoc"), MODEL[:, ::-1])


def test_each_section_may_have_an_idoc_of_its_own():
    Path("in").mkdir()
    for z in range(2):
        names = [f"s{z}_{at:04}.tif" for at in range(6)]
        for name, piece in zip(names, PIECES[6 * z :], strict=False):
            tifffile.imwrite(f"in/{name}", piece[::-1])
        Path(f"in/s{z}.idoc").write_text(autodoc("Image", names, PieceCoordinates=PLACES))
    for _ in range(2):
        az.ingest("in", "v")
        equal(base()[...], MODEL[:, ::-1])
