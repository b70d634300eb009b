"""Small files in the formats of microscopes, with the fields that no public writer lets one set."""

import struct
from pathlib import Path

import numpy as np


def patch(path, offset, form, *values):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(struct.pack(form, *values))


def czi(path, subblocks, xml="", stamps=None, part=0, elsewhere=()):
    """Each subblock is a dict of `pixels`, its start along any dimension, and further fields.

    Gives the directory's entries, for the `elsewhere` of the document's first file.
    """

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    body, entries = b"", list(elsewhere)
    for block in subblocks:
        pixels = block["pixels"]
        kind = {"uint8": 0, "uint16": 1, "float32": 2}[pixels.dtype.name]
        sizes = dict(zip("YX", pixels.shape[-2:], strict=True))
        axes = [axis for axis in "XYZCTSMV" if axis in block or axis in sizes]
        at, compression = 544 + len(body), block.get("compression", 0)
        entry = struct.pack("<2siqii6xi", b"DV", kind, at, part, compression, len(axes))
        for axis in axes:
            stored = sizes.get(axis, len(pixels) if axis == block.get("along") else 1)
            size = stored * (block.get("reduced", 1) if axis in sizes else 1)
            entry += struct.pack("<4siifi", axis.encode(), block.get(axis, 0), size, 0, stored)
        tags, mask = block.get("tags", "").encode(), b""
        data = block.get("coded", pixels.tobytes())
        if "valid" in block:
            bits = np.packbits(block["valid"], axis=1)
            mask = struct.pack("<4I", *pixels.shape[::-1], 0, bits.shape[1]) + bits.tobytes()
            guid = bytes.fromhex("67eae3cbfc5b2b49a16aece378031448")
            mask = guid + struct.pack("<i", len(mask)) + mask
        head = struct.pack("<iiq", len(tags), len(mask), len(data)) + entry
        body += segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + tags + data + mask)
        entries.append(entry)
    metadata, attachments = 544 + len(body), 0
    text = f"<ImageDocument><Metadata>{xml}</Metadata></ImageDocument>".encode()
    body += segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(text)) + text)
    if stamps:
        entry = struct.pack("<2s10xq20x8s80s", b"A1", 544 + len(body), b"CZTIMS", b"TimeStamps")
        data = struct.pack(f"<ii{len(stamps)}d", 0, len(stamps), *stamps)
        body += segment(b"ZISRAWATTACH", struct.pack("<i12x128s112x", len(data), entry) + data)
        attachments = 544 + len(body)
        body += segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
    places = (part, 544 + len(body), metadata, 0, attachments)
    header = struct.pack("<i12x16s16xiqqiq", 1, b"one document", *places).ljust(512, b"\0")
    body += segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    Path(path).write_bytes(segment(b"ZISRAWFILE", header) + body)
    return entries


def lif(path, data, channels, dimensions, more="", nesting=0):
    """Channels are (bits, offset, tag), and dimensions (DimID, count, stride, length, unit)."""
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{bits}" '
        f'LUTName="{["Gray", "Red", "Green", "Blue"][tag]}" BytesInc="{offset}" BitInc="0"/>'
        for bits, offset, tag in channels
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{count}" Origin="0" '
        f'Length="{length}" Unit="{unit}" BytesInc="{stride}" BitInc="0"/>'
        for number, count, stride, length, unit in dimensions
    )
    xml = (
        f'<Element Name="a"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription>{more}</Image></Data>"
        f'<Memory Size="{len(data)}" MemoryBlockID="m"/></Element>'
    )
    xml = "<Element><Children>" * nesting + xml + "</Children></Element>" * nesting
    xml = f'<LMSDataContainerHeader Version="2">{xml}</LMSDataContainerHeader>'
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, len(data), 0x2A, 1) + b"m\0"
    Path(path).write_bytes(head + block + data)


def nd2_item(name, value):
    """A dict is a level of further items, and bytes are items that are already encoded."""
    if isinstance(value, bytes):
        return value
    name = (name + "\0").encode("utf-16-le")
    if isinstance(value, dict):
        items = b"".join(nd2_item(*item) for item in value.items())
        kind, body = 11, struct.pack("<IQ", len(value), 14 + len(name) + len(items)) + items
        body += bytes(8 * len(value))
    else:
        kind, form = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
        body = struct.pack(form, value)
    return bytes([kind, len(name) // 2]) + name + body


def nd2(path, frames, loops=(), seconds=(), attributes=None, picture=None, experiment=None):
    """Frames are of uint16. Loops are (eType, parameters), the outermost first."""
    for kind, parameters in reversed(loops):
        inner = {"ppNextLevelEx": {"": experiment}} if experiment else {}
        experiment = {"eType": kind, "uLoopPars": parameters} | inner
    count, height, width = frames.shape
    sizes = {"uiWidth": width, "uiHeight": height, "uiComp": 1, "uiSequenceCount": count}
    chunks = {
        "ND2 FILE SIGNATURE CHUNK NAME01!": b"Ver3.0".ljust(64, b"\0"),
        "ImageAttributesLV!": nd2_item("SLxImageAttributes", sizes | (attributes or {})),
        "ImageMetadataLV!": nd2_item("SLxExperiment", experiment or {}),
        "ImageMetadataSeqLV|0!": nd2_item("SLxPicture", {"dCalibration": 0.5} | (picture or {})),
        "CustomData|AcqTimesCache!": (np.array(seconds, "<f8") * 1e3).tobytes(),
    }
    chunks |= {f"ImageDataSeq|{at}!": bytes(8) + own.tobytes() for at, own in enumerate(frames)}

    def chunk(name, data):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name.encode() + data

    body = table = b""
    for name, data in chunks.items():
        table += name.encode() + struct.pack("<QQ", len(body), len(data))
        body += chunk(name, data)
    table += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(body))
    Path(path).write_bytes(body + chunk("ND2 FILEMAP SIGNATURE NAME 0001!", table))


def dm3(path, pixels, steps, kind=10, nesting=0):
    """Steps are each axis's (scale, unit), in NumPy's order. Kind 23 is of colour, in uint32."""

    def tag(name, value):
        head = struct.pack(">H", len(name)) + name.encode()
        if isinstance(value, dict | list):
            return b"\x14" + head + group(value)
        if isinstance(value, str):
            value = np.frombuffer(value.encode("utf-16-le"), "<u2")
        if isinstance(value, np.ndarray):
            info, data = [20, {2: 4, 4: 3}[value.itemsize], value.size], value.tobytes()
        else:
            code, form = (7, "<d") if isinstance(value, float) else (5, "<I")
            info, data = [code], struct.pack(form, value)
        return b"\x15" + head + b"%%%%" + struct.pack(f">{len(info) + 1}I", len(info), *info) + data

    def group(tags):
        items = tags.items() if isinstance(tags, dict) else [("", own) for own in tags]
        return struct.pack(">2xI", len(tags)) + b"".join(tag(*item) for item in items)

    axes = [{"Origin": 0.0, "Scale": scale, "Units": unit} for scale, unit in steps[::-1]]
    data = {"Data": pixels, "DataType": kind, "Dimensions": list(pixels.shape[::-1])}
    root = group({"ImageList": [{"ImageData": data | {"Calibrations": {"Dimension": axes}}}]})
    root = struct.pack(">2xIBH", 1, 0x14, 0) * nesting + root
    Path(path).write_bytes(struct.pack(">3I", 3, len(root), 1) + root + bytes(8))
