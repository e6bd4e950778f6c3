"""An uploaded image, redrawn so that every model and browser takes it."""

import io
from contextlib import suppress

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
LONGEST_SIDE = 1_568  # models scale anything larger down themselves
MOST_PIXELS = 64_000_000
LARGEST_PNG = 2**20
SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def picture_of(content: bytes) -> bytes | None:
    """A PNG or a JPEG, upright and without its metadata. None for anything that is not a readable image."""
    from PIL import Image, ImageOps

    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
        is_photo = image.format in ("JPEG", "MPO")
        image.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
        if image.width * image.height > MOST_PIXELS:
            return None
        image = ImageOps.exif_transpose(image).convert("RGBA")
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        opaque = Image.new("RGB", image.size, "white")
        opaque.paste(image, mask=image)
        for kind in ("JPEG",) if is_photo else ("PNG", "JPEG"):
            opaque.save(drawn := io.BytesIO(), kind, quality=88)
            if drawn.tell() <= LARGEST_PNG:
                break
        return drawn.getvalue()
    return None


def media_type_of(picture: bytes) -> str | None:
    return next((name for signature, name in SIGNATURES.items() if picture.startswith(signature)), None)
