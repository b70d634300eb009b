"""Positions against NumPy, and coordinates against positions."""

import ambizarr as az
import hypothesis.extra.numpy as shapes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import equal


def filled(shape, **more):
    more = {
        "chunks": [2] * len(shape),
        "shards": [4] * len(shape),
        "lower": [-3] * len(shape),
    } | more
    array = az.create_array("a", shape, "int32", overwrite=True, sync=False, **more)
    model = np.arange(np.prod(shape, dtype=int), dtype="int32").reshape(shape)
    array[...] = model
    return array, model


@st.composite
def advanced(draw, shape):
    points = draw(st.sampled_from([(0,), (1,), (3,), (2, 2)]))

    def entry(length):
        position = st.integers(-length, length - 1)
        return st.one_of(st.slices(length), position, shapes.arrays(int, points, elements=position))

    key = [draw(entry(length)) for length in shape]
    if draw(st.booleans()):
        key = [item if not isinstance(item, np.ndarray) else slice(None) for item in key]
        axis = draw(st.integers(0, len(shape) - 1))
        rank = draw(st.integers(1, len(shape) - axis))
        key[axis : axis + rank] = [draw(shapes.arrays(bool, shape[axis : axis + rank]))]
    if draw(st.booleans()):
        key.insert(draw(st.integers(0, len(key))), draw(st.sampled_from([None, ...])))
    return tuple(key)


@pytest.mark.slow
@settings(max_examples=400)
@given(st.data())
def test_reads_and_writes_follow_numpy(data):
    shape = data.draw(shapes.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=7))
    basic = shapes.basic_indices(shape, allow_newaxis=True)
    key = data.draw(basic | advanced(shape) if shape and all(shape) else basic)
    array, model = filled(shape)
    equal(array[key], model[key], strict=True)
    assert type(array[key]) is type(model[key])
    full = np.shape(model[key])
    smaller = tuple(
        data.draw(st.sampled_from([1, n])) for n in full[data.draw(st.integers(0, len(full))) :]
    )
    value = -1 - np.arange(np.prod(smaller, dtype=int), dtype="int32").reshape(smaller[::-1]).T
    array[key] = model[key] = value
    equal(array[...], model)


@pytest.mark.slow
def test_scattered_points_and_outer_lists():
    array, model = filled((400, 3, 400), chunks=(50, 3, 50), shards=(200, 3, 200))
    rows, columns = np.random.default_rng(0).integers(0, 400, (2, 2, 300))
    for key in [(rows, slice(None), columns), (None, rows, 1, columns)]:
        equal(array[key], model[key], strict=True)
        array[key] = model[key] = -model[key]
    equal(array.oindex[[7, 2, 7], 1, ::-100], model[[7, 2, 7], 1, ::-100])
    array.oindex[[5, 1], :, [3, 0]] = model[np.ix_([5, 1], range(3), [3, 0])] = [8, 9]
    equal(np.asarray(array), model)


def test_coordinates_neither_wrap_nor_clip():
    array, model = filled((6, 4), lower=(-3, 10))
    equal(array.at[-3:2, :], model[:5])
    equal(array.at[[-1, -3], 13], model[[2, 0], 3])
    equal(array.at[::-2, 11:], model[::-2, 1:])
    array.at[-1, 10] = 77
    assert array[2, 0] == 77
    for key in [-4, 3, (0, 0), slice(-4, 0), slice(0, 4), [0, 3], (0, 10, 0), 1.5]:
        with pytest.raises(IndexError):
            array.at[key]
        with pytest.raises(IndexError):
            array.at[key] = 1


@pytest.mark.parametrize(
    ("dtype", "fits", "does_not"),
    [
        (
            "uint8",
            [255, 2.0, np.int64(7), True],
            [256, -1, 1.5, np.nan, np.int8(-1), "1", 1j, None],
        ),
        ("int64", [2**63 - 1], [2**63, np.uint64(2**63), 2.0**63, 2**70, np.datetime64("2020")]),
        (
            "float32",
            [0.1, np.nan, np.float64(0.5), 2**24],
            [np.float64(0.1), 1e300, np.int32(2**24 + 1)],
        ),
        ("float64", [np.int64(2**53)], [np.int64(2**53 + 1)]),
        ("bool", [1], [2]),
        ("U2", ["ab"], ["abc", 1]),
        (
            "M8[D]",
            ["2020-01-02", np.datetime64("2020-01-02T00")],
            [np.datetime64("2020-01-02T03"), "2020-01-02T03"],
        ),
    ],
)
def test_lossy_casts_are_refused(dtype, fits, does_not):
    array = az.create_array("a", 1, dtype)
    for value in fits:
        array[0] = value
        equal(array[0], np.array(value).astype(dtype))
    for value in does_not:
        with pytest.raises(ValueError, match="would change"):
            array[0] = value


def test_a_write_that_does_not_fit_changes_nothing():
    array, model = filled((6, 4))
    with pytest.raises(ValueError, match="does not fit"):
        array[4:9] = np.ones((5, 4))
    with pytest.raises(IndexError, match="outside the bounds"):
        array.write(np.ones((2, 4)), at=(-4, -3))
    with pytest.raises(ValueError, match="must match"):
        array.append(np.ones((2, 5)))
    equal(az.open_array("a")[...], model)


def test_sources_in_any_layout():
    array, model = filled((6, 4))
    wide = np.arange(200, dtype=">i4").reshape(10, 20)
    for source in [
        wide[8:2:-1, ::5],
        wide.astype("i4")[8:2:-1, ::-5],
        np.asfortranarray(model),
        wide.astype("i4")[0, :4],
    ]:
        array[...] = source
        equal(array[...], np.broadcast_to(source, (6, 4)))
