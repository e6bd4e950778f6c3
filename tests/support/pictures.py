"""Images made on the spot."""

import base64
import io
import re

from PIL import Image


def image(kind="PNG", size=(40, 20), **options):
    Image.new("RGB", size, "teal").save(made := io.BytesIO(), kind, **options)
    return made.getvalue()


def images_in(request):
    """The PNGs and JPEGs that reached the model, in whichever wire format."""
    encoded = re.findall(r"(?:^|,)((?:iVBORw0KGgo|/9j/)[\w+/=]+)$", request.text, re.MULTILINE)
    return [Image.open(io.BytesIO(base64.b64decode(each))) for each in encoded]
