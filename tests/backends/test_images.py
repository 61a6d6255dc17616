import io

import numpy as np
import pytest
from PIL import Image

from cusp_agents.backends.images import prepare_image
from cusp_agents.errors import ImageError

UPRIGHT = Image.new("RGB", (32, 16), "white")
UPRIGHT.paste("black", (0, 0, 16, 8))


def saved(picture, kind="PNG", **options):
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(UPRIGHT.transpose(Image.Transpose.ROTATE_90), exif=exif)


def transparent():
    picture = Image.new("RGBA", UPRIGHT.size, (0, 0, 0, 0))
    picture.paste("black", (0, 0, 16, 8))
    return saved(picture)


@pytest.mark.parametrize(
    "data",
    [
        turned(),
        transparent(),
        saved(UPRIGHT.convert("CMYK"), "TIFF"),
        saved(UPRIGHT.convert("P")),
        saved(Image.fromarray(np.array(UPRIGHT.convert("L"), np.uint16) * 257)),
        saved(UPRIGHT, "WEBP", lossless=True),
        saved(UPRIGHT, "BMP"),
    ],
    ids=["exif", "transparent", "cmyk", "palette", "16-bit", "webp", "bmp"],
)
def test_a_picture_has_the_same_bytes_however_it_was_saved(tmp_path, data):
    (tmp_path / "wrong.jpg").write_bytes(data)
    assert prepare_image(tmp_path / "wrong.jpg") == prepare_image(UPRIGHT)


def test_a_missing_or_damaged_picture_is_named(tmp_path):
    with pytest.raises(ImageError, match=r"absent\.png"):
        prepare_image(tmp_path / "absent.png")
    for data in (b"", b"text", saved(UPRIGHT)[:60]):
        with pytest.raises(ImageError, match="damaged"):
            prepare_image(data)
