"""OME-Zarr in one zipped file."""

import functools
import http.server
import json
import os
import pickle
import shutil
import threading
import zipfile
from pathlib import Path

import ambizarr as az
import ngff_zarr
import numpy as np
import pytest
import services
import tensorstore as ts
import zarr
from support import base, cli, equal, files, info, levels, noise, refused, served


def volume(start=(0, 0, 0), shape=(6, 20, 20), chunks=(2, 8, 8)):
    shards = [2 * own for own in chunks]
    made = az.create_volume("v", voxel_size=(3, 2, 2), chunks=chunks, shards=shards, levels=2)
    made.write(noise(shape), start)
    return made


def test_the_file_is_as_the_rfc_recommends():
    volume().labels["mito"].write(noise((2, 4, 4)), (0, 0, 0))
    Path("v/README.txt").write_text("größe")
    az.copy("v", "v.ozx", link=True)
    assert sorted(os.listdir()) == ["v", "v.ozx"] and os.stat("v/0/c/0/0/0").st_mode & 0o200
    with zipfile.ZipFile("v.ozx") as file:
        names = file.namelist()
        documents = [name for name in names if name.endswith("zarr.json")]
        assert names[: len(documents)] == sorted(documents, key=lambda name: name.count("/"))
        assert {own.compress_type for own in file.infolist()} == {zipfile.ZIP_STORED}
        assert file.testzip() is None and file.read("README.txt").decode() == "größe"
        assert json.loads(file.comment)["ome"]["version"] == "0.5"
        for shard in [name for name in files("v") if "/c/" in name]:
            assert file.read(shard) == Path("v", shard).read_bytes()
    with zarr.storage.ZipStore("v.ozx") as store:
        equal(zarr.open_group(store, mode="r")["labels/mito/0"], base("v/labels/mito")[...])
    kvstore = {"driver": "zip", "base": f"file://{Path.cwd()}/v.ozx", "path": "0/"}
    equal(ts.open({"driver": "zarr3", "kvstore": kvstore}).result().read().result(), base()[...])


@pytest.mark.parametrize("version", ["0.5", "0.6"])
def test_a_grown_volume_keeps_its_place(version):
    volume((-3, 0, 5))
    az.copy("v", "v.OZX", ome_version=version)
    os.rename("v.OZX", "v.ozx")
    image = ngff_zarr.from_ngff_zarr("v.ozx", validate=True).images[0]
    equal(np.asarray(image.data), base()[...])
    assert image.translation["z"] == -9 and ngff_zarr.read_ozx_version("v.ozx") == version


@pytest.mark.slow
def test_every_command_that_reads_takes_it():
    volume().labels["mito"].write(noise((2, 4, 4)), (0, 0, 0))
    cli("copy", "v", "v.ozx")
    assert info("v.ozx")["shape"] == [6, 20, 20]
    assert json.loads(cli("status", "v.ozx", "--json").stdout)["stored"] == [[0, 6]]
    cli("verify", "v.ozx")
    cli("read", "v.ozx/labels/mito", "mito.npy")
    equal(np.load("mito.npy"), base("v/labels/mito")[...])
    cli("copy", "v.ozx", "copied")
    cli("ingest", "v.ozx", "ingested")
    np.testing.assert_equal(levels("copied"), levels())
    equal(base("ingested")[...], base()[...])
    equal(pickle.loads(pickle.dumps(base("v.ozx")))[...], base()[...])
    with served("v.ozx") as urls:
        equal(zarr.open_array(f"{urls['zarr']}/0", mode="r"), base()[...])
    for words in [("ingest", "v", "new.ozx"), ("grow", "v.ozx", "--axis", "z", "--after", "1")]:
        refused(*words, saying=["zipped", "cannot be changed"])


def test_a_plate_is_read_from_a_web_server_and_its_fields_are_ingested():
    volume().labels["mito"].write(noise((2, 4, 4)), (0, 0, 0))
    well = {"path": "A/1", "rowIndex": 0, "columnIndex": 0}
    plate = {"rows": [{"name": "A"}], "columns": [{"name": "1"}], "wells": [well]}
    root = zarr.create_group("p", attributes={"ome": {"version": "0.5", "plate": plate}})
    attributes = {"ome": {"version": "0.5", "well": {"images": [{"path": "0"}]}}}
    root.create_group("A").create_group("1", attributes=attributes)
    az.copy("v", "p/A/1/0", sync=False)
    az.copy("p", "p.ozx", ome_version="0.6", sync=False)
    field = ngff_zarr.from_hcs_zarr("p.ozx", validate=True).get_well("A", "1").get_image(0)
    equal(np.asarray(field.images[0].data), base()[...])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=os.getcwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/p.ozx"
        for source, dest in [("p.ozx", "near"), (url, "far")]:
            assert az.verify(source)
            for written in [6, 0]:
                assert az.ingest(f"{source}/A/1/0", dest, sync=False).written == written
            az.ingest(f"{source}/A/1/0/labels/mito", dest, label="mito", sync=False)
            for path in ["", "/labels/mito"]:
                equal(base(dest + path)[...], base(f"v{path}")[...])
        server.shutdown()
    os.rename("p.ozx", "v/inner.ozx")
    with pytest.raises(ValueError, match=r"inner\.ozx, and no zipped OME-Zarr may lie in another"):
        az.copy("v", "outer.ozx")


def test_objects_beyond_4_gib_are_read():
    volume()
    with open("v.ozx", "wb") as file:
        # A hole, which takes no space.
        file.seek(5 << 30)
        with zipfile.ZipFile(file, "w") as archive:
            for name in files("v"):
                archive.write(Path("v", name), name)
    np.testing.assert_equal(levels("v.ozx"), levels())


def test_other_tools_files():
    volume()
    shutil.make_archive("folder", "zip", base_dir="v")
    os.rename("folder.zip", "folder.ozx")
    np.testing.assert_equal(levels("folder.ozx"), levels())
    image = ngff_zarr.to_ngff_image(base()[...], "zyx")
    ngff_zarr.to_ngff_zarr("theirs.ozx", ngff_zarr.to_multiscales(image, []))
    equal(base("theirs.ozx")[...], base()[...])
    assert az.verify("theirs.ozx") and az.verify("folder.ozx")
    os.rename("v", "directory.ozx")
    az.open_volume("directory.ozx", "r+").write(noise((1, 2, 2)), (6, 0, 0))


def test_damage_is_named():
    volume()
    az.copy("v", "v.ozx", compressor="none")
    whole = Path("v.ozx").read_bytes()
    at = whole.index(base()[0, 0, :8].tobytes())
    Path("v.ozx").write_bytes(whole[:at] + b"\0" + whole[at + 1 :])
    assert "0/c/0/0/0" in str(az.verify("v.ozx").findings)
    Path("v.ozx").write_bytes(whole.replace(b'"nanometer"', b'"picometer"'))
    with pytest.raises(Exception, match=r"zarr\.json: is damaged"):
        az.open_volume("v.ozx")
    for content in [whole[:-200], b"", b"text"]:
        Path("v.ozx").write_bytes(content)
        with pytest.raises(Exception, match=r"v\.ozx.*cut short"):
            az.open_volume("v.ozx")
    with zipfile.ZipFile("v.ozx", "w", zipfile.ZIP_LZMA) as file:
        file.write("v/zarr.json", "zarr.json")
    with pytest.raises(Exception, match="other than Deflate"):
        az.open_volume("v.ozx")
    with pytest.raises(FileNotFoundError, match=r"absent\.ozx"):
        az.open_volume("absent.ozx")


def test_refusals_leave_nothing_and_an_open_handle_keeps_its_version():
    made = volume()
    az.copy("v", "v.ozx")
    opened, before = base("v.ozx"), base()[...]
    made.write(noise((6, 20, 20), seed=1), (0, 0, 0))
    os.mkdir("folder.ozx")
    for source, dest, options, saying in [
        ("v", "v.ozx", {}, "exists already"),
        ("v", "v.ozx", {"update": True}, "written whole"),
        ("v", "w.ozx", {"form": "bounds"}, "is plain"),
        ("v", "w.ozx", {"zarr_format": 2}, "Zarr v3"),
        ("v", "w.ozx", {"region": "50:60"}, "no part of"),
        ("v/0", "w.ozx", {}, "no OME-Zarr"),
        ("v", "folder.ozx", {}, "is a directory"),
        ("v", "v/w.ozx", {}, "overlaps"),
        ("v.ozx", "v.ozx", {"overwrite": True}, "overlaps"),
    ]:
        with pytest.raises(Exception, match=saying):
            az.copy(source, dest, **options)
    assert sorted(os.listdir()) == ["folder.ozx", "v", "v.ozx"]
    az.copy("v", "v.ozx", overwrite=True)
    equal(opened[...], before)
    equal(base("v.ozx")[...], base()[...])


def test_a_url_is_read_by_ranges(s3, proxy, url):
    volume(shape=(8, 512, 512), chunks=(2, 128, 128))
    az.copy("v", f"{url}/v.ozx", storage_options=proxy.options)
    key = f"{url.rpartition('/')[2]}/v.ozx"
    size = services.client(s3).head_object(Bucket=services.BUCKET, Key=key)["ContentLength"]
    proxy.take()
    remote = az.open_volume(f"{url}/v.ozx", storage_options=proxy.options)
    equal(remote.levels[0][3, :9, :9], base()[3, :9, :9])
    asked = [ranged[6:].split("-") for _, path, ranged in proxy.take() if path.endswith(".ozx")]
    assert sum(int(last) - int(first or 0) for first, last in asked) < size / 10
    assert len(asked) < 20 and az.verify(f"{url}/v.ozx", storage_options=proxy.options)
