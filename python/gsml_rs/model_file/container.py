"""The file layout: a signature, a version, a JSON header, binary blobs, and a checksum."""

import hashlib
import json
import os
import struct
from typing import Any

from .. import limits
from ..files import StrPath, atomic_write
from .errors import ModelFormatError

SIGNATURE = b"\x89GSML\r\n\x1a"
VERSION = 2
_LENGTH_PREFIX = struct.Struct("<Q")
_PREAMBLE_SIZE = len(SIGNATURE) + 4
_DIGEST_SIZE = hashlib.sha256().digest_size


def write_container(path: StrPath, header: Any, blobs: list[bytes]) -> None:
    chunks = [SIGNATURE, VERSION.to_bytes(4, "little")]
    for section in [json.dumps(header, allow_nan=False, separators=(",", ":")).encode(), *blobs]:
        chunks += [_LENGTH_PREFIX.pack(len(section)), section]
    limits.MODEL_BYTES.check(sum(map(len, chunks)) + _DIGEST_SIZE)
    checksum = hashlib.sha256()
    with atomic_write(path) as stream:
        for chunk in chunks:
            checksum.update(chunk)
            stream.write(chunk)
        stream.write(checksum.digest())


def read_container(path: StrPath) -> tuple[int, Any, list[bytes]]:
    """Returns the format version, the header and the binary blobs."""
    with open(path, "rb") as stream:
        preamble = stream.read(_PREAMBLE_SIZE)
        if not SIGNATURE.startswith(preamble[: len(SIGNATURE)]):
            raise ModelFormatError("is not a gsml_rs model file (the file signature does not match)")
        if os.fstat(stream.fileno()).st_size > (max_bytes := limits.MODEL_BYTES.maximum):
            raise ModelFormatError(f"exceeds the maximum model file size, {max_bytes >> 30} GiB")
        contents = memoryview(stream.read())
    body, checksum = contents[:-_DIGEST_SIZE], hashlib.sha256(preamble)
    checksum.update(body)
    if checksum.digest() != contents[-_DIGEST_SIZE:]:
        raise ModelFormatError("is corrupt: the checksum does not match, so it was truncated or modified")
    version = int.from_bytes(preamble[len(SIGNATURE) :], "little")
    if version > VERSION:
        raise ModelFormatError(
            f"was written by a newer version of gsml_rs (format {version}, newer than {VERSION}); upgrade gsml_rs"
        )
    if version < 1:
        raise ModelFormatError("is corrupt: the format version is 0")
    sections = []
    while body:
        end = _LENGTH_PREFIX.size + int.from_bytes(body[: _LENGTH_PREFIX.size], "little")
        if end > len(body):
            raise ModelFormatError("is corrupt: a section's length exceeds the file size")
        sections.append(bytes(body[_LENGTH_PREFIX.size : end]))
        body = body[end:]
    return version, json.loads(sections[0]), sections[1:]
