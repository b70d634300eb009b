"""Random deliveries, written and read by segyio: an import gives the truth, or refuses.

A truthful file must go in without options. One that lies must be refused, with the option that then
gives the truth.
"""

import random
import struct
from pathlib import Path

import ambizarr as az
import numpy as np
import pytest
import segyio
from support import files

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:Passing several")
CODE, STATIC, DELAY, MUTE, COUNT, INTERVAL, SCALAR = 29, 103, 109, 113, 115, 117, 215
FORMATS = {1: "ibm32", 5: "ieee32", 3: "int16", 8: "int8", 11: "uint16"}
LIES = ["no interval", "two intervals", "format", "width", "off the grid", "uneven"]


def write(path, draw, inlines, interval, lines):
    """A truthful swath. Its traces have their own delays, and some are dead or auxiliary."""
    spec, revision = segyio.spec(), draw.choice([0, 1, 1, 2])
    spec.format, spec.endian = draw.choice([1, 1, 5, *FORMATS]), draw.choice(["big", "little"])
    spec.samples = range(draw.randint(40, 50))
    # The shortest delay that is both whole and on the grid.
    step = int(np.lcm(interval, 1000)) // 1000
    first, spread = step * draw.randint(-3, 6), draw.choice([0, 0, 3])
    cells = [(inline, crossline, 1) for inline in inlines for crossline in range(20, 24)]
    cells[1] = (*cells[1][:2], draw.choice([0, 1, 2, 3, 11]))
    cells += [(*cells[0][:2], draw.choice([4, 6, 9]))] * draw.choice([0, 0, 1])
    if draw.random() < 0.5:
        draw.shuffle(cells)
    spec.tracecount, values = len(cells), np.random.default_rng(draw.getrandbits(32))
    with segyio.create(path, spec) as file:
        file.bin.update(hdt=interval)
        for at, (inline, crossline, code) in enumerate(cells):
            scalar = draw.choice([0, 1, -10]) if revision else 0
            times = {DELAY: first + step * draw.randint(0, spread), STATIC: 25, MUTE: 30}
            file.header[at] = {
                **{byte: time * (10 if scalar < 0 else 1) for byte, time in times.items()},
                **{CODE: code, COUNT: len(spec.samples), SCALAR: scalar},
                INTERVAL: draw.choice([0, interval]),
                **dict(zip(lines, (inline, crossline), strict=True)),
            }
            size = len(spec.samples)
            floats, integers = 1000 * values.normal(size=size), values.integers(1, 127, size)
            file.trace[at] = (floats if spec.format in (1, 5) else integers).astype(file.dtype)
    raw = bytearray(Path(path).read_bytes())
    raw[3500:3502] = revision, 0
    Path(path).write_bytes(raw)
    return spec


def scaled(header, byte):
    scalar = header[SCALAR] or 1
    return header[byte] * scalar if scalar > 0 else header[byte] / -scalar


def read(path, endian, lines):
    """Each live sample by its inline, crossline and time; and the statics and mutes that occur."""
    samples, others = {}, set()
    with segyio.open(path, ignore_geometry=True, endian=endian) as file:
        interval = file.bin[segyio.BinField.Interval] / 1000
        for header, trace in zip(file.header, file.trace.raw[:], strict=True):
            if header[CODE] in (0, 1, 11):
                cell, delay = [header[byte] for byte in lines], scaled(header, DELAY)
                others.add((scaled(header, STATIC), scaled(header, MUTE)))
                assert header[COUNT] == len(trace)
                # No true sample is zero, so zeros are padding.
                for at in np.flatnonzero(trace):
                    samples[*cell, delay + interval * at] = float(trace[at])
    return samples, others


def tell(lie, path, spec, interval):
    """Makes a file lie. Gives what its refusal must say, and the options that mend it."""
    raw, order = bytearray(Path(path).read_bytes()), "<" if spec.endian == "little" else ">"
    starts = range(3600, len(raw), (len(raw) - 3600) // spec.tracecount)
    live = [at for at in starts if struct.unpack_from(order + "h", raw, at + CODE - 1)[0] == 1]

    def put(byte, value):
        struct.pack_into(order + "h", raw, byte - 1, value)

    if lie == "no interval":
        for byte in 3217, *(start + INTERVAL for start in starts):
            put(byte, 0)
    elif lie == "two intervals":
        put(3217, 2 * interval)
        put(live[-1] + INTERVAL, interval)
    elif lie == "format" and spec.format in (1, 5):
        put(3225, 6 - spec.format)
    elif lie in ("format", "width"):
        put(3225, 3 if spec.format in (1, 5) else 5)
    elif lie == "off the grid":
        put(live[-1] + SCALAR, 0)
        put(live[-1] + DELAY, 1)
    else:
        put(live[-1] + COUNT, len(spec.samples) - 4)
    Path(path).write_bytes(raw)
    return {
        "no interval": ("interval", {"interval": f"{interval}us"}),
        "two intervals": ("interval", {"interval": f"{interval}us"}),
        "off the grid": ("off the grid", None),
        "uneven": ("length", None),
    }.get(lie, ("sample_format", {"sample_format": FORMATS[spec.format]}))


def stored(dataset):
    samples = dataset["amplitude"][...]
    labels = [dataset[name][...].tolist() for name in ("inline", "crossline", "time")]
    assert np.array_equal(np.isfinite(samples).any(2), dataset["trace_mask"][...])
    return {
        tuple(own[at] for own, at in zip(labels, place, strict=True)): float(samples[*place])
        for place in np.argwhere(np.isfinite(samples))
    }


@pytest.mark.parametrize("seed", [*range(48), 157])
def test_the_truth_or_a_refusal(seed):
    draw, truth, model = random.Random(seed), {}, None
    interval, swaths = draw.choice([2000, 2500, 4000]), [[10, 11], [12, 13], [7, 8]]
    for inlines in draw.sample(swaths, draw.randint(1, 3)):
        lines = draw.choice([(189, 193), (189, 193), (9, 21), (193, 17)])
        spec = write("a.sgy", draw, inlines, interval, lines)
        samples = read("a.sgy", spec.endian, lines)[0]
        options = {"header": dict(zip(("inline", "crossline"), lines, strict=True))}
        options |= {"add": True, "sync": False, "chunks": [4, 4, 32]}
        if draw.random() < 0.5:
            saying, mending = tell(draw.choice(LIES), "a.sgy", spec, interval)
            before = files("d")
            with pytest.raises(ValueError, match=saying):
                az.mdio.import_segy("a.sgy", "d", **options)
            assert files("d") == before
            if mending is None:
                continue
            options |= mending
        dataset = az.mdio.import_segy("a.sgy", "d", **options)
        truth, model = truth | samples, model or (spec.endian, lines)
        assert stored(dataset) == truth
    if not truth:
        return
    statistics = dataset["amplitude"].metadata["statsV1"]
    assert (statistics["count"], statistics["max"]) == (len(truth), max(truth.values()))
    times = sorted({time for *_, time in truth})
    first = draw.choice([time for time in times if time % 1 == 0])
    for low, high in (times[0], times[-1]), (first, first + draw.randint(10, 60)):
        part = dataset.sel(time=slice(low, high))
        try:
            az.mdio.export_segy(part, "out.sgy", overwrite=True, sync=False)
        except ValueError as error:
            assert "cannot hold a delay" in str(error) and interval == 2500 and low == first
            continue
        wanted = {key: value for key, value in truth.items() if low <= key[2] <= high}
        assert read("out.sgy", *model) == (wanted, {(25, 30)})
