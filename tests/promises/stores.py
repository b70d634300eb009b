"""Small stores of each kind. Running this file writes them to a folder named for the release."""

import contextlib
import os
import struct
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import xarray as xr
from support import ROOT, cli, save

FOLDER = Path(__file__).parent
# Each form, with its lower bound and a compressor.
ARRAYS = {
    "plain": ((0, 0), "zstd"),
    "offset-keys": ((-4, 0), "gzip"),
    "regular-bounded": ((-3, -2), "blosc:zstd"),
    "bounds": ((-3, 1), "none"),
}
# The second is turned by a quarter.
TILES = """file,z,y,x,yy,yx,xy,xx
sections/z-1.png,-1,0,0,1,0,0,1
sections/z1.png,-1,0,-1,0,1,-1,0
"""
WARPS = """file,z,y,x,gain,offset,mask,warp
sections/z-1.png,0,0,0,0.5,3,mask.png,field.npy
"""


def ramp(lower, upper):
    """`100 * y + x` at each coordinate."""
    y, x = np.mgrid[tuple(map(slice, lower, upper))]
    return (100 * y + x).astype("int16")


def section(z):
    return (ramp((0, 0), (6, 10)) % 97 + 10 * z + 100).astype("uint8")


def samples(inline):
    return ramp((inline, 0), (inline + 1, 12)).reshape(3, 4).astype("float32")


def segy(*inlines):
    """Three crosslines of each inline, in IBM floats that are not normalized."""
    file = bytearray(b"C 1 A SURVEY FOR TESTS".ljust(3200) + bytes(400))
    struct.pack_into(">HxxHxxH", file, 3216, 4000, 4, 1)
    for inline in inlines:
        for crossline, trace in enumerate(samples(inline).astype(int), 1):
            file += struct.pack(">180x4i44x", 25 * inline, 25 * crossline, inline, crossline)
            file += struct.pack(">4I", *(0x46000000 | trace))
    return bytes(file)


@contextlib.contextmanager
def obstructed(path):
    """Interrupts a change, by damaging one object for as long as it lasts."""
    kept = path.read_bytes()
    path.write_bytes(b"damaged")
    with pytest.raises(az.CorruptDataError):
        yield
    path.write_bytes(kept)


def write_array(name, form, shards):
    lower, compressor = ARRAYS[form]
    array = az.create_array(name, (6, 4), "int16", (2, 4), shards, lower, form, compressor, -1)
    if form in ("regular-bounded", "bounds"):
        array.translate((1, -1))
    array[...], array.attrs["note"] = ramp(array.lower, array.upper), "kept"
    return array


def write():
    for form in ARRAYS:
        write_array(form, form, None)
        write_array(f"{form}-sharded", form, (4, 4))
    trimming = write_array("trimming", "plain", None)
    with obstructed(Path("trimming/c/1/0")):
        trimming.trim(0, before=3, form="bounds")

    for z in (-2, -1, 1):
        save(f"sections/z{z}.png", section(z))
    layout = ["--chunks", "2,4,4", "--shards", "4,8,16", "--levels", "3"]
    cli("ingest", "sections", "volume", "--voxel-size", "8,4,4", *layout)

    survey = az.mdio.create(ROOT / "examples/survey.json", "survey")
    survey["inline"][:], survey["headers"][3, 4] = range(100, 120), (7, 0.5)
    survey["amplitude"][3, :3, :4] = samples(103)

    for inline in (20, 19, 18):
        Path(f"inline{inline}.sgy").write_bytes(segy(inline))
    for name in ("swaths", "importing"):
        az.mdio.import_segy("inline20.sgy", name, chunks=(2, 4, 4), shards=(4, 4, 4))
        az.mdio.import_segy("inline19.sgy", name, add=True)
    with obstructed(Path("importing/amplitude/c/-1/0/0")):
        az.mdio.import_segy("inline18.sgy", "importing", add=True)


def days(first, end):
    return xr.Dataset({"rain": ("day", np.arange(first, end) / 2)}, {"day": np.arange(first, end)})


def write_since_0_2():
    """One store for each record that 0.1.0 lacks, or has in an earlier version."""
    layout = {"chunks": (2, 4, 4), "shards": (4, 8, 16), "levels": 2}
    for t, c, z in np.ndindex(2, 2, 2):
        save(f"run/day{t - 1}/{('DAPI', 'GFP')[c]}_z{z}.png", section(4 * t + 2 * c + z))
    az.ingest("run", "lapse", pattern="day{t}/{c}_z{z}.png", time_step="30s", **layout)

    Path("tiles.csv").write_text(TILES)
    az.ingest([], "mosaic", positions="tiles.csv", blend="feather", **layout)
    az.open_volume("mosaic", "r+").labels["cells"].write([[7]], at=(-1, 0, 0))

    az.mdio.import_segy(
        "inline20.sgy", "lossy", chunks=(2, 4, 4), compressor="zfp:0.5", fast=["time"]
    )

    for name in ("changing", "landing"):
        days(10, 16).to_zarr(name, encoding={"rain": {"chunks": (4,)}}, consolidated=False)
    with obstructed(Path("changing/rain/c/0")):
        az.open_group("changing", "r+").trim("day", before=1)
    with obstructed(Path("landing/rain/c/1")):
        az.open_group("landing", "r+").write(days(15, 18), "day")


def specimen(z):
    """Noise, which drifts by two rows and three columns with each section."""
    noise = np.random.default_rng(3).integers(1, 256, (80, 80), "uint8")
    return noise[8 + 2 * z :, 8 + 3 * z :][:64, :64]


def write_since_0_3():
    """One store for each record and each kind of output that 0.2.0 lacks."""
    layout = {"chunks": (2, 4, 4), "shards": (4, 8, 16), "levels": 2}
    with az.create_volume("streamed", downsample="max", **layout).stream(at=1, step=-2) as stream:
        for z in (1, -1):
            stream.append(section(z))
    cli("set", "streamed", "--display-range", "50:200")

    save("flawed/z0.png", section(0))
    Path("flawed/z1.png").write_bytes(Path("flawed/z0.png").read_bytes()[:-30])
    cli("ingest", "flawed", "failing", status=1)

    for z in (0, 1):
        save(f"drifting/z{z}.png", specimen(z))
    az.ingest("drifting", "aligned", align=True, chunks=(2, 32, 32), shards=(2, 128, 128))

    save("mask.png", np.tri(6, 10, 3, "uint8"))
    np.save("field.npy", np.full((2, 1, 1), 1, "float32"))
    Path("warps.csv").write_text(WARPS)
    az.ingest([], "warped", positions="warps.csv", **layout)

    for well, z in [("B02", 0), ("C10", -1)]:
        save(f"screen/{well}_z{z}.png", section(z))
    az.ingest("screen", "plate", pattern="{well}_z{z}.png", **layout)

    days(10, 12).to_zarr("stepped", encoding={"rain": {"chunks": (4,)}}, consolidated=False)
    az.open_group("stepped", "r+").write(days(7, 8), "day", step=1)
    az.copy("stepped", "published", form="plain", update=True)

    az.copy("volume", "plain-volume", form="plain", ome_version="0.6")
    az.copy("volume", "volume.ozx")


def forget_this_folder():
    """Records name source files by their whole paths. This hides where they were written."""
    for record in Path().rglob("*.json"):
        record.write_text(record.read_text().replace(os.getcwd(), "/elsewhere"))


if __name__ == "__main__":
    (FOLDER / az.__version__).mkdir()
    os.chdir(FOLDER / az.__version__)
    write()
    write_since_0_2()
    write_since_0_3()
    forget_this_folder()
