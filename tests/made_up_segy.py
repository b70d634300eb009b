"""SEG-Y files that are written from nothing, and a survey for each of mdio-python's templates."""

import itertools
import math
import struct
from pathlib import Path

import numpy as np

PLACES = {
    **{"cdp": "21:int32", "channel": "13:int32", "offset": "37:int32", "angle": "37:int32"},
    **{"orig_field_record_num": "9:int32", "coordinate_scalar": "71:int16"},
    **{"source_coord_x": "73:int32", "source_coord_y": "77:int32", "unit": "89:int16"},
    **{"group_coord_x": "81:int32", "group_coord_y": "85:int32", "delay": "109:int16"},
    **{"cable": "137:int16", "gun": "171:int16", "shot_point": "197:int32"},
    **{"cdp_x": "181:int32", "cdp_y": "185:int32", "inline": "189:int32", "crossline": "193:int32"},
}
# These have no standard place.
UNUSUAL = {
    **{"azimuth": "233:float32", "sail_line": "41:uint16", "component": "43:uint8"},
    **{"inline_offset_tile": "45:int16", "crossline_offset_tile": "47:int16", "epoch": "49:int64"},
    **{"receiver": "57:uint32", "shot_line": "61:int32", "receiver_line": "65:int32"},
    **{"receiver_x": "205:int32", "receiver_y": "225:int32"},
}


def ibm(value):
    exponent = math.floor(math.log(abs(value), 16)) + 1 if value else -64
    fraction = round(abs(value) * 16.0 ** (6 - exponent))
    return struct.pack(">I", (value < 0) << 31 | (exponent + 64) << 24 | fraction)


def samples(trace, count=12):
    """They follow from the header, so a trace is the same in any file."""
    seed = [abs(int(4 * value)) for value in trace.values()]
    return np.random.default_rng(seed).normal(size=count).astype("f4")


def write(path, traces, places=None, count=12, gain=1):
    header = bytearray("C 1".ljust(3200).encode("cp500") + bytes(400))
    struct.pack_into(">HxxHxxH", header, 3216, 4000, count, 5)
    struct.pack_into(">H", header, 3254, 1)
    header[3500] = 1
    places = PLACES | UNUSUAL | (places or {})
    for trace in traces:
        own = bytearray(240)
        struct.pack_into(">HH", own, 114, count, 4000)
        for name, value in ({"coordinate_scalar": 1} | trace).items():
            byte, kind = places[name].split(":")
            raw = ibm(value) if kind == "ibm32" else np.array(value, kind).byteswap().tobytes()
            own[int(byte) - 1 : int(byte) - 1 + len(raw)] = raw
        header += own + (gain * samples(trace, count)).astype(">f4").tobytes()
    Path(path).write_bytes(header)
    return str(path)


def grid(**lines):
    return [dict(zip(lines, cell, strict=True)) for cell in itertools.product(*lines.values())]


def located(traces, **sums):
    """Adds fields, each of which is a sum over some others."""
    return [
        own | {name: 500 + sum(own[key] for key in keys.split()) for name, keys in sums.items()}
        for own in traces
    ]


def bins(**more):
    cells = grid(inline=range(110, 116), crossline=range(200, 205), **more)
    return located(cells, cdp_x="inline", cdp_y="inline crossline")


def line(**more):
    return located(grid(cdp=range(5, 11), **more), cdp_x="cdp", cdp_y="cdp cdp")


def shots(traces, source, group, records=True):
    sums = {"source_coord_x": source, "source_coord_y": f"{source} {source}"}
    sums |= {"orig_field_record_num": source} if records else {}
    return located(traces, group_coord_x=group, group_coord_y=f"{group} {group}", **sums)


def in_turn(traces, line):
    """Two guns fire in turn, and each line has its own shot points."""
    turn = [own.pop("turn") for own in traces]
    return [
        own | {"shot_point": 100 * own[line] + 2 * at + own["gun"] - 1}
        for own, at in zip(traces, turn, strict=True)
    ]


def irregular(unique):
    """The fold grows with the inline."""
    return [
        own | {"offset": 100 * (at if unique else at // 2) + unique * own["crossline"]}
        for own in bins()
        for at in range(1, own["inline"] - 107)
    ]


def surveys():
    """By name: a template, its traces, and the options of the import."""
    cables = grid(shot_point=range(10, 16), cable=range(1, 13), channel=range(1, 4))
    cables = shots([own | {"gun": 1} for own in cables], "shot_point", "shot_point cable channel")
    across = [own | {"channel": own["channel"] + 3 * own["cable"] - 3} for own in cables]
    towed = grid(sail_line=[7, 8, 9], gun=[1, 2], turn=range(3), cable=[1, 2], channel=[1, 2])
    nodes = grid(receiver=[301, 302, 303], shot_line=[4, 5], gun=[1, 2], turn=range(3))
    gathers = grid(receiver=[31, 32, 33], shot_line=[4, 6], shot_point=[7, 8])
    gathers = located(gathers, receiver_x="receiver", receiver_y="receiver receiver")
    land = grid(shot_line=[1, 2, 3], shot_point=[7, 8], receiver_line=[3, 4], receiver=[5, 6])
    epochs = grid(component=[1, 2, 3], epoch=range(17 * 10**14, 17 * 10**14 + 10**8, 3 * 10**7))
    tiles = bins(inline_offset_tile=[-1, 1], crossline_offset_tile=[-2, 0, 2])
    short = grid(shot_point=range(10, 16), channel=range(1, 5))
    plain = {
        "PostStack3DDepth": bins(),
        "PostStack2DTime": line(),
        "CdpOffsetGathers3DTime": bins(offset=[100, 200]),
        "CdpAngleGathers2DDepth": line(angle=[5, 15]),
        "CocaGathers3DTime": bins(offset=[100, 200], azimuth=[22.5, 67.5, 112.5]),
        "OffsetTiles3DTime": tiles,
        "StreamerShotGathers2D": shots(short, "shot_point", "shot_point channel"),
        "StreamerShotGathers3D": cables,
        "StreamerFieldRecords3D": shots(
            in_turn(towed, "sail_line"), "shot_point", "shot_point cable channel"
        ),
        "ReceiverGathers3D": shots(gathers, "shot_line shot_point", "receiver"),
        "ObnReceiverGathers3D": shots(in_turn(nodes, "shot_line"), "shot_point", "receiver"),
        "ShotReceiverLineGathers3D": shots(land, "shot_line shot_point", "receiver_line receiver"),
        "SingleNodeContRecvrGathers": shots(epochs, "component", "component"),
    }
    return {name: (name, traces, {}) for name, traces in plain.items()} | {
        "duplicates": ("CdpOffsetGathers3DTime", numbered(irregular(False)), {"duplicates": True}),
        "unbinned": ("CdpOffsetGathers3DTime", irregular(True), {"unbinned": ["offset"]}),
        "wrapped": ("StreamerShotGathers3D", across, {"wrap_channels": True}),
    }


def numbered(traces):
    return [own | {"orig_field_record_num": at} for at, own in enumerate(traces)]


def unusual(traces):
    return {name: place for name, place in UNUSUAL.items() if name in traces[0]}
