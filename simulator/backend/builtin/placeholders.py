"""Made-up contents for a resource that was listed with none. Each is a small, valid file of its type."""

import base64
import struct
import zlib
from collections.abc import Callable
from urllib.parse import quote

from simulator.protocol.jsonrpc import Json

# By subtype, or by the suffix of a URI. `%s` is a sentence with nothing in it that any of these would have to escape.
_TEXTS = {
    **dict.fromkeys(
        ("html", "htm"), "<!DOCTYPE html>\n<html><head><title>Sample</title></head><body><p>%s</p></body></html>\n"
    ),
    **dict.fromkeys(("markdown", "md"), "# Sample\n\n%s\n"),
    **dict.fromkeys(("yaml", "yml"), 'text: "%s"\n'),
    **dict.fromkeys(("javascript", "typescript", "css", "sql", "js", "ts"), "/* %s */\n"),
    **dict.fromkeys(("python", "sh", "graphql", "py"), "# %s\n"),
    **dict.fromkeys(("json", "ndjson", "jsonl"), '{"text": "%s"}\n'),
    **dict.fromkeys(("tab-separated-values", "tsv"), "id\ttext\n1\t%s\n"),
    "csv": "id,text\n1,%s\n",
    "toml": 'text = "%s"\n',
    "xml": '<?xml version="1.0" encoding="UTF-8"?>\n<text>%s</text>\n',
    "svg": '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"><title>%s</title></svg>\n',
    "xhtml": '<html xmlns="http://www.w3.org/1999/xhtml"><head><title>%s</title></head><body/></html>\n',
}


def placeholder(uri: str, media_type: object) -> Json:
    """Return the `text` or `blob` for that MIME type, or with none for the URI's suffix."""
    sentence = f"Made-up contents of {quote(uri, safe=':/?#=@%')}."
    essence = media_type.partition(";")[0].strip().lower() if isinstance(media_type, str) else ""
    family, _, subtype = essence.rpartition("/")
    # In `application/ld+json` the last word gives the syntax, and in `image/svg+xml` the first says more.
    kinds = subtype.removeprefix("x-").split("+") if essence else [uri.rpartition(".")[2].lower()]
    for kind in ["mp3"] if essence == "audio/mpeg" else kinds:
        if kind in _TEXTS:
            return {"text": _TEXTS[kind] % sentence}
        if kind in _FILES:
            return {"blob": base64.b64encode(_FILES[kind]()).decode()}
    return {"text": sentence} if family in ("", "text") else {"blob": base64.b64encode(sentence.encode()).decode()}


def _png() -> bytes:
    header = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(b"\0\x80", 0), b"IEND")
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _jpeg() -> bytes:
    # Each Huffman table has one code, for zero, so the only block is two bits long.
    one_code = b"\1" + bytes(16)
    segments = (
        (0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0"),
        (0xDB, b"\0" + b"\1" * 64),
        (0xC0, b"\x08\0\1\0\1\1\1\x11\0"),
        (0xC4, b"\0" + one_code + b"\x10" + one_code),
        (0xDA, b"\1\1\0\0\x3f\0"),
    )
    framed = (struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data for marker, data in segments)
    return b"\xff\xd8" + b"".join(framed) + b"\x3f\xff\xd9"


def _gif() -> bytes:
    screen, palette = struct.pack("<HHBBB", 1, 1, 0x80, 0, 0), b"\x80\x80\x80\0\0\0"
    return b"GIF89a" + screen + palette + b"," + struct.pack("<HHHHB", 0, 0, 1, 1, 0) + b"\2\2\x44\1\0;"


def _riff(form: bytes, *chunks: tuple[bytes, bytes]) -> bytes:
    body = form + b"".join(name + struct.pack("<I", len(data)) + data for name, data in chunks)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _webp() -> bytes:
    # Lossless, with five prefix codes of one symbol each.
    return _riff(b"WEBP", (b"VP8L", b"\x2f\0\0\0\0\x88\x88\x08\0\0"))


def _wav() -> bytes:
    return _riff(b"WAVE", (b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 16000, 2, 16)), (b"data", bytes(1600)))


def _mp3() -> bytes:
    # Silent mono frames, of 32 kbit/s at 32 kHz.
    return b"\xff\xfb\x18\xc0".ljust(144, b"\0") * 8


def _pdf() -> bytes:
    page = b"/Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << >>"
    data, table = b"%PDF-1.4\n", b"xref\n0 4\n0000000000 65535 f \n"
    for number, fields in enumerate((b"/Type /Catalog /Pages 2 0 R", b"/Type /Pages /Kids [3 0 R] /Count 1", page), 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n<< %s >>\nendobj\n" % (number, fields)
    return data + table + b"trailer\n<< /Size 4 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % len(data)


_FILES: dict[str, Callable[[], bytes]] = {
    "png": _png,
    "jpeg": _jpeg,
    "jpg": _jpeg,
    "gif": _gif,
    "webp": _webp,
    "pdf": _pdf,
    "wav": _wav,
    "wave": _wav,
    "mp3": _mp3,
    "zip": lambda: b"PK\5\6" + bytes(18),
    "gzip": lambda: b"\x1f\x8b\x08" + bytes(6) + b"\xff\3\0" + bytes(8),
}
