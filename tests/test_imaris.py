"""Imaris files, written with h5py as the format's description lays them out."""

import shutil
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile
from image_support import ingested, pixels, refusal, sizes
from support import equal, noise

LEVEL = "DataSet/ResolutionLevel 0"
FIRST = f"{LEVEL}/TimePoint 0/Channel 0"
# The versions of HDF5's structures that Imaris writes today.
V110 = ("v110", "v110")
GZIP = {"compression": "gzip", "compression_opts": 1}


def characters(text):
    """Imaris stores text as an array of strings of one byte."""
    return np.frombuffer(text if isinstance(text, bytes) else text.encode(), "S1")


def state(file, group, spell=characters, **fields):
    attributes = file.require_group(group).attrs
    for name, value in fields.items():
        attributes[name] = spell(value if isinstance(value, bytes) else str(value))


def add(file, model, chunks=(4, 8, 16), suffix="", spell=characters, **how):
    """Adds a data set. `model` is along t, c, z, y and x, and its padding is not zero."""
    size = dict(zip("ZYX", model.shape[2:], strict=True))
    padding = [(0, -a % b) for a, b in zip(size.values(), chunks or (4, 8, 16), strict=True)]
    for t, c in np.ndindex(model.shape[:2]):
        group = f"DataSet{suffix}/ResolutionLevel 0/TimePoint {t}/Channel {c}"
        state(file, group, spell, **{f"ImageSize{axis}": size[axis] for axis in size})
        padded = np.pad(model[t, c], padding, constant_values=99)
        file[group].create_dataset("Data", data=padded, chunks=chunks, **how)
    state(file, f"DataSetInfo{suffix}/Image", spell, **size)


def write(model, path="a.ims", libver="earliest", userblock_size=None, **how):
    """Gives the file, still open."""
    file = h5py.File(path, "w", libver=libver, userblock_size=userblock_size)
    state(file, "/", ImarisDataSet="ImarisDataSet", ImarisVersion="5.5.0")
    add(file, model, **how)
    return file


def extents(least, most):
    fields = {f"ExtMin{axis}": own for axis, own in enumerate(least)}
    return fields | {f"ExtMax{axis}": own for axis, own in enumerate(most)}


@pytest.mark.parametrize(
    ("dtype", "how"),
    [
        ("uint8", {}),
        ("uint16", {"chunks": None}),
        ("uint16", GZIP | {"libver": V110}),
        ("uint16", GZIP | {"shuffle": True, "chunks": (1, 8, 8)}),
        ("uint16", {**hdf5plugin.LZ4(), "shuffle": True, "libver": V110}),
        ("uint8", {**hdf5plugin.LZ4(nbytes=100), "maxshape": (None, None, None)}),
        ("uint32", GZIP | {"shuffle": True, "fletcher32": True, "userblock_size": 512}),
        ("float32", {"compression": "lzf", "libver": V110, "maxshape": (None, 24, 48)}),
        ("uint8", {"fletcher32": True, "chunks": (7, 19, 35), "libver": V110}),
        (">u2", GZIP),
    ],
)
def test_types_and_storage(dtype, how):
    model = noise((2, 2, 7, 19, 35), dtype.lstrip(">")).astype(dtype)
    model[:, :, :4, :8] = 5
    write(model, **how).close()
    equal(pixels("a.ims"), model.astype(dtype.lstrip(">")), strict=True)


@pytest.mark.parametrize("libver", ["earliest", V110])
def test_times_and_channels_are_in_numeric_order(libver):
    model = noise((12, 11, 1, 2, 3))
    with write(model, libver=libver, chunks=None) as file:
        for c in range(11):
            state(file, f"DataSetInfo/Channel {c}", Name=f"dye {c}")
        stamps = {f"TimePoint{t + 1}": f"2024-02-29 23:59:59.{20 * t:03}" for t in range(12)}
        state(file, "DataSetInfo/TimeInfo", **stamps)
    volume = ingested("a.ims")
    equal(volume.levels[0][...], model)
    assert volume.channel_names == tuple(f"dye {c}" for c in range(11))
    assert volume.time_step == 0.02


@pytest.mark.parametrize("spell", [characters, str, lambda text: np.bytes_(text.encode())])
def test_sizes_places_and_channels(spell):
    with write(noise((3, 3, 5, 10, 20)), spell=spell) as file:
        box = extents((-100, 2000, 50), (900, 2800, 1550))
        state(file, "DataSetInfo/Image", spell, Unit="nm", **box)
        first = {"Name": "β-Tubulin 核", "Color": "1.000 0.502 0.000", "ColorRange": "10.0 200.5"}
        state(file, "DataSetInfo/Channel 0", spell, ColorMode="BaseColor", **first)
        state(file, "DataSetInfo/Channel 1", Name="5 µM".encode("latin-1"), Color="0 0 1")
        state(file, "DataSetInfo/Channel 2", spell, Name="(name not specified)")
        minutes = {
            f"TimePoint{t + 1}": f"2020-01-01 10:{at}:00" for t, at in enumerate([10, 11, 50])
        }
        state(file, "DataSetInfo/TimeInfo", spell, **minutes)
    volume = ingested("a.ims")
    assert (volume.voxel_size[-3:], volume.unit) == ((300, 80, 50), "nanometer")
    assert [axis.offset for axis in volume.axes[-3:]] == [200, 2040, -75]
    assert volume.channel_names[:2] == ("β-Tubulin 核", "5 µM")
    assert "specified" not in str(volume.channel_names[2])
    assert volume.channel_colors[:2] == ("FF8000", "0000FF")
    assert volume.display_range[0] == (10, 200.5)
    assert volume.time_step is None


@pytest.mark.parametrize(
    ("depth", "fields", "expected"),
    [
        (4, {}, (2, 0.5, 0.25)),
        (4, {"Unit": "µm"}, (2, 0.5, 0.25)),
        (4, {"Unit": "mm", "ExtMax0": "2,0"}, (2000, 500, 250)),
        (4, {"ExtMax2": -8}, (2, 0.5, 0.25)),
        (4, {"ExtMax2": 0}, (None, 0.5, 0.25)),
        (4, {"Z": 40}, (None, 0.5, 0.25)),
        (1, {}, (None, 0.5, 0.25)),
        (4, {"Unit": "pixels"}, None),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_is_unknown_stays_unknown(depth, fields, expected):
    with write(noise((1, 1, depth, 8, 8))) as file:
        state(file, "DataSetInfo/Image", **extents((0, 0, 0), (2, 4, 8)) | fields)
    volume = ingested("a.ims")
    if expected and expected[0] is None:
        assert volume.voxel_size == expected
    else:
        assert sizes(volume, 3) == expected


@pytest.mark.parametrize("fill", [0, 300])
@pytest.mark.filterwarnings("ignore")
def test_chunks_that_were_never_written(fill):
    with write(noise((1, 1, 11, 12, 20), "uint16")) as file:
        del file[f"{FIRST}/Data"]
        how = {"chunks": (4, 8, 16), "fillvalue": fill} | GZIP
        data = file[FIRST].create_dataset("Data", (12, 16, 32), "uint16", **how)
        data[:4, :8, :16], data[8:, 8:, 16:] = 1, 2
        model = data[:11, :12, :20]
    volume = ingested("a.ims")
    equal(volume.levels[0][...], model)
    assert list(map(list, volume.status().missing)) == ([] if fill else [[4, 8]])


@pytest.mark.filterwarnings("ignore")
def test_a_stopped_acquisition_gives_what_it_has():
    model = noise((3, 2, 2, 4, 4))
    with write(model) as file:
        del file[f"{LEVEL}/TimePoint 2/Channel 1/Data"], file[f"{LEVEL}/TimePoint 1"]
    model[1] = model[2, 1] = 0
    equal(pixels("a.ims"), model)


def test_each_data_set_is_a_series():
    models = [noise((1, 1, 2, 3, 4 + at), seed=at) for at in range(11)]
    with write(models[0]) as file:
        file.create_group("DataSetTimes")
        for at in range(1, 11):
            add(file, models[at], suffix=at)
        state(file, "DataSetInfo10/Image", Name="last", **extents((0, 0, 0), (7, 3, 4)))
    message = refusal("a.ims")
    assert "holds 11 images" in message and "10: `last`, t 1, c 1, z 2, y 3, x 14" in message
    equal(pixels("a.ims", series=2), models[2])
    assert sizes(ingested("a.ims", series=10), 3) == (2, 1, 0.5)


@pytest.mark.parametrize("libver", ["earliest", V110])
def test_links_are_followed(libver):
    model = noise((12, 2, 5, 9, 9))
    Path("in/raw").mkdir(parents=True)
    write(model, "in/raw/one.h5", **GZIP).close()
    write(model, "in/two.ims").close()
    with write(np.zeros_like(model), "in/a.ims", libver) as file:
        links = {f"{LEVEL}/TimePoint {t}": "raw/one.h5" for t in range(2, 12)}
        links |= {f"{LEVEL}/TimePoint 1/Channel {c}": "D:\\data\\two.ims" for c in range(2)}
        links |= {f"{FIRST}/Data": "./raw/one.h5"}
        for name, other in links.items():
            del file[name]
            file[name] = h5py.ExternalLink(other, name)
        del file[f"{LEVEL}/TimePoint 0/Channel 1/Data"], file[f"{LEVEL}/TimePoint 1/Channel 0"]
        file["moved"] = model[0, 1]
        file[f"{LEVEL}/TimePoint 0/Channel 1/Data"] = h5py.ExternalLink("a.ims", "moved")
        file[f"{LEVEL}/TimePoint 1/Channel 0"] = h5py.SoftLink(f"/{LEVEL}/TimePoint 5/Channel 1")
    model[1, 0] = model[5, 1]
    equal(pixels("in/a.ims"), model)
    equal(pixels("in"), model)
    shutil.rmtree("in/raw")
    assert "one.h5, which is missing" in refusal("in/a.ims")


def replace_data(file, **how):
    del file[f"{FIRST}/Data"]
    return file[FIRST].create_dataset("Data", data=noise((4, 8, 16)), **how)


def link_data(file, name):
    del file[f"{FIRST}/Data"]
    file[f"{FIRST}/Data"] = h5py.ExternalLink("a.ims", name)


def make_virtual(file):
    layout = h5py.VirtualLayout((4, 8, 16), "uint8")
    del file[f"{FIRST}/Data"]
    file[FIRST].create_virtual_dataset("Data", layout)


def drop_sizes(file):
    del file[FIRST].attrs["ImageSizeY"], file["DataSetInfo"]


@pytest.mark.parametrize(
    ("spoil", "saying"),
    [
        (lambda file: replace_data(file, **hdf5plugin.Zstd()), "32015"),
        (lambda file: replace_data(file, external=[("raw", 0, 512)]), "external storage"),
        (lambda file: replace_data(file, maxshape=(None,) * 3), "unlimited dimensions"),
        (lambda file: replace_data(file, dtype="uint64"), "uint64"),
        (lambda file: replace_data(file, dtype="uint16"), "another ImageSize or type"),
        (make_virtual, "virtual"),
        (lambda file: link_data(file, "absent"), "links to `absent`"),
        (lambda file: link_data(file, f"{FIRST}/Data"), "circle"),
        (lambda file: state(file, FIRST, ImageSizeX=17), "ImageSize"),
        (lambda file: state(file, FIRST, ImageSizeZ=-1), "ImageSizeZ"),
        (drop_sizes, "ImageSizeY"),
        (lambda file: file.move("DataSet", "Scene8"), "no image"),
        (lambda file: file.move(LEVEL, "DataSet/ResolutionLevel 1"), "ResolutionLevel 0"),
        (lambda file: file.move(f"{LEVEL}/TimePoint 0", f"{LEVEL}/TimePoint {10**9}"), "limit"),
    ],
)
def test_refusals_name_their_cause(spoil, saying):
    with write(noise((1, 2, 3, 5, 5)), libver=V110) as file:
        spoil(file)
    assert saying in refusal("a.ims")
    assert not Path("v").exists()


@pytest.mark.parametrize("libver", ["earliest", V110])
def test_open_and_truncated_files_are_refused(libver):
    with write(noise((1, 1, 8, 30, 30)), libver=libver) as file:
        file.flush()
        shutil.copy("a.ims", "open.ims")
    assert "still being written" in refusal("open.ims")
    whole = Path("a.ims").read_bytes()
    for length in [2, 100, len(whole) // 2, len(whole) - 1]:
        Path("cut.ims").write_bytes(whole[:length])
        assert "truncated" in refusal("cut.ims")


@pytest.mark.parametrize("how", [GZIP, {"fletcher32": True}])
def test_a_damaged_chunk_is_noticed(how):
    with write(noise((1, 1, 4, 8, 16)), **how) as file:
        at = file[f"{FIRST}/Data"].id.get_chunk_info(0).byte_offset + 100
    stored = bytearray(Path("a.ims").read_bytes())
    stored[at] ^= 1
    Path("a.ims").write_bytes(stored)
    assert "damaged" in refusal("a.ims")


def test_the_newest_layout_of_hdf5_is_refused_by_name():
    write(noise((1, 1, 2, 3, 4)), libver="v200", **GZIP).close()
    assert "HDF5 2.0" in refusal("a.ims")


def test_older_formats_are_refused_by_name():
    tifffile.imwrite("a.ims", noise((16, 16)), tile=(16, 16))
    assert "Imaris 3" in refusal("a.ims")
    Path("a.ims").write_bytes((5021964).to_bytes(4) + bytes(400))
    assert "Imaris 2.7" in refusal("a.ims")


def test_a_folder_of_files_that_lie_at_different_places():
    model = noise((2, 1, 3, 4, 4))
    Path("in").mkdir()
    for t in range(2):
        with write(model[t : t + 1], f"in/t{t}.IMS") as file:
            state(file, "DataSetInfo/Image", **extents((t, 0, 0), (t + 4, 4, 3)))
    equal(pixels("in", pattern="t{t}.IMS"), model)


@pytest.mark.slow
@pytest.mark.parametrize("how", [{}, GZIP])
def test_behind_a_url_a_chunk_is_fetched_once(proxy, url, upload, how):
    model = noise((1, 2, 48, 256, 256))
    Path("in").mkdir()
    write(model, "in/a.ims", chunks=(16, 128, 128), **how).close()
    upload("in")
    equal(pixels(f"{url}/a.ims", storage_options=proxy.options), model)
    ends = [map(int, ranged[6:].split("-")) for *_, ranged in proxy.take() if ranged]
    # A new volume's first file is tried at both ends, and every file is read for its checksum.
    assert sum(last - first for first, last in ends) < 4 * model.nbytes


@pytest.mark.slow
def test_chunks_that_outgrow_the_memory_for_them():
    """The three chunks take 192 MiB, and a plane is read in two steps."""
    z, y, x = np.ogrid[:2, :2100, :4100]
    model = (z + 2 * (y // 7) + 1000 * (x // 300)).astype("uint32")[None, None]
    write(model, chunks=(4, 2100, 2000), **hdf5plugin.LZ4()).close()
    assert (pixels("a.ims") == model).all()
