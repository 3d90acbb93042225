"""Pictures as data URIs, for pages that need no other file."""

import base64
import io
from collections.abc import Sequence

import PIL.Image

from sbfpipe.arrays import Image


def photograph(image: Image) -> str:
    content = io.BytesIO()
    PIL.Image.fromarray(image).save(content, "jpeg", quality=85)
    return data_uri("image/jpeg", content)


def animation(frames: Sequence[Image], fps: float) -> str:
    content, (first, *rest) = io.BytesIO(), map(PIL.Image.fromarray, frames)
    options = {"duration": round(1000 / fps), "loop": 0, "quality": 60, "method": 0}
    first.save(content, "webp", save_all=True, append_images=rest, **options)
    return data_uri("image/webp", content)


def data_uri(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
