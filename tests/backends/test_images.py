import base64
import io

import numpy as np
import pytest
from PIL import Image

from cusp_agents.backends.images import prepare_image
from cusp_agents.backends.pages import prepare_images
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


def test_an_image_may_be_written_out_or_be_a_file_object():
    data = saved(UPRIGHT)
    text, used = base64.b64encode(data).decode(), io.BytesIO(data)
    used.read()
    for source in (f"data:image/png;base64,{text}", text.rstrip("="), bytearray(data), used, used):
        assert prepare_image(source) == prepare_image(UPRIGHT)


@pytest.mark.parametrize(
    "source",
    [
        "data:image/png;base64," + "QUJD" * 999,
        "data:," + "x" * 999,
        "x" * 9999,
        io.StringIO("x"),
        7,
    ],
    ids=["no image", "no base64", "no path", "text file", "number"],
)
def test_an_error_never_repeats_a_whole_source(source):
    with pytest.raises(ImageError) as caught:
        prepare_image(source)
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    ("inks", "ground"),
    [(["white"], 0), (["#f4f4f4", "red"], 0), (["white", "black"], 128), (["black", "red"], 255)],
)
def test_a_drawing_on_a_transparent_ground_stays_visible(inks, ground):
    picture = Image.new("RGBA", (40, 40), (255, 255, 255, 0))
    for row, ink in enumerate(inks, 1):
        picture.paste(ink, (5, 10 * row, 35, 10 * row + 2))
    assert prepare_image(saved(picture)).open().getpixel((0, 0)) == (ground,) * 3


def test_a_page_with_clear_corners_stays_on_white():
    page = UPRIGHT.convert("RGBA")
    page.putpixel((31, 15), (0, 0, 0, 0))
    assert prepare_image(saved(page)) == prepare_image(UPRIGHT)


def test_further_pages_and_frames_are_not_dropped_in_silence(caplog):
    more = {"save_all": True, "append_images": [UPRIGHT.rotate(180)]}
    assert len(prepare_images([saved(UPRIGHT, "TIFF", **more)])) == 2
    assert prepare_image(saved(UPRIGHT, "GIF", **more)) == prepare_image(UPRIGHT)
    assert "first frame" in caplog.text
    thumbnail = UPRIGHT.resize((8, 4))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    with_thumbnail = saved(UPRIGHT, "TIFF", save_all=True, append_images=[thumbnail])
    assert prepare_images([with_thumbnail]) == (prepare_image(UPRIGHT),)
