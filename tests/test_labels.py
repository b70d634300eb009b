"""Label images keep to their image."""

import ambizarr as az
import numpy as np
import pytest
import zarr
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr_models.v05.image import Image as OmeImage
from ome_zarr_models.v05.image_label import ImageLabel
from support import base, cli, equal, noise, save

MASK = noise((20, 20), "uint16") // 40 * 1000


@pytest.fixture
def image():
    volume = az.create_volume(
        "v", voxel_size=(8, 4, 4), chunks=(2, 8, 8), shards=(4, 16, 16), levels=3
    )
    volume.write(noise((4, 40, 40)), (0, 0, 0))
    return volume


def check_in_step(path="v"):
    volume = az.open_volume(path)
    label = volume.labels["mito"]
    for own, other in zip(label.levels, volume.levels, strict=True):
        assert (own.lower, own.shape, own.form) == (other.lower, other.shape, other.form)
    scales = [own.attrs["ome"]["multiscales"][0]["datasets"] for own in (label, volume)]
    assert scales[0] == scales[1] and az.verify(path)
    return label.levels


@pytest.mark.parametrize("way", ["flag", "path", "python"])
def test_a_label_is_a_valid_image_on_the_same_grid(image, way):
    if way == "python":
        image.labels["mito"].write(MASK, (2, 0, 0))
    else:
        dest = ["v", "--label", "mito"] if way == "flag" else ["v/labels/mito"]
        cli("ingest", save("z2.png", np.pad(MASK, (0, 20))), *dest)
    levels = check_in_step()
    equal(levels[0].at[2, :20, :20], MASK, strict=True)
    assert set(np.unique(levels[2][...])) <= {0, 1000, 2000}
    assert OmeImage.from_zarr(zarr.open_group("v", mode="r")).labels.attributes.ome.labels == [
        "mito"
    ]
    ImageLabel.from_zarr(zarr.open_group("v/labels/mito", mode="r"))
    assert any(node.data and node.data[0].dtype == "uint16" for node in Reader(parse_url("v"))())


def test_labels_move_with_their_image(image):
    image.labels.create("mito", "uint16").write(MASK, (2, 4, 4))
    image.write(noise((8, 8)), (-3, -9, 0))
    check_in_step()
    image.labels["mito"].write(MASK, (7, 0, 50))
    assert base().upper == (8, 40, 70)
    for words in [
        ("grow", "v", "--axis", "y", "--before", "5"),
        ("trim", "v", "--axis", "z", "--after", "2"),
        ("translate", "v", "--by", "4,8,-8"),
        ("convert", "v", "--form", "bounds"),
    ]:
        cli(*words)
        check_in_step()
    equal(check_in_step()[0].at[6, 12:32, -4:16], MASK)
    az.copy("v", "plain", form="plain")
    equal(check_in_step("plain")[0][...], check_in_step()[0][...])
    equal(
        zarr.open_array(az.zarr_store("v"), path="labels/mito/0", mode="r")[...],
        base("v/labels/mito")[...],
    )


def test_a_warped_label_invents_no_value(image):
    image.labels["mito"].write(MASK, (0, 3.3, 9.5), [[0.9, 0.3], [-0.3, 0.9]])
    assert set(np.unique(check_in_step()[0][...])) == {0, 1000, 2000}


def test_labels_are_a_mapping(image):
    image.labels["mito"] = whole = noise((4, 40, 40), "uint32")
    equal(check_in_step()[0][...], whole, strict=True)
    assert list(image.labels) == ["mito"] and image.labels.get("other") is None
    with pytest.raises(KeyError):
        az.open_volume("v").labels["other"]
    with pytest.raises(ValueError, match="integers"):
        image.labels.create("other", "float32")
