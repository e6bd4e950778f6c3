"""What both ends of the pipe agree on: a length, then a pickle of plain values."""

import pickle
import struct

HEADER = struct.Struct("<I")


def frame(message: object) -> bytes:
    content = pickle.dumps(message)
    return HEADER.pack(len(content)) + content
