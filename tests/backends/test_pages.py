"""Documents, photographs and scans as the pictures that a model gets."""

import base64
import io
import json

import pillow_heif
import pytest
from PIL import Image, ImageDraw

from cusp_agents import ask, open_run, run
from cusp_agents.backends.pages import prepare_images
from cusp_agents.errors import ImageError, LimitError
from cusp_agents.graph import build_graph
from tests.teams import requests_of, scripted_team, write_scenario

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def document(form, colours=COLOURS, size=(60, 80), **options):
    first, *others = (Image.new("RGB", size, colour) for colour in colours)
    first.save(file := io.BytesIO(), form, save_all=True, append_images=others, **options)
    return file.getvalue()


def colours_of(images):
    pixels = (image.open().getpixel((20, 20)) for image in images)
    return [tuple(255 * round(part / 255) for part in pixel) for pixel in pixels]


@pytest.mark.parametrize("form", ["PDF", "TIFF"])
@pytest.mark.parametrize(
    ("pages", "taken"), [(None, [0, 1, 2]), ("2-9", [1, 2]), ("1,last", [0, 2]), ("3-", [2])]
)
def test_each_chosen_page_is_a_picture(form, pages, taken):
    assert colours_of(prepare_images([document(form)], 200, pages)) == [COLOURS[n] for n in taken]


def test_no_page_is_left_out_in_silence():
    long = document("PDF", COLOURS * 6)
    with pytest.raises(
        LimitError, match=r"18 pictures or pages, over the limit of 16.*data\.pages"
    ):
        prepare_images([long])
    assert len(prepare_images([long], 64, "1-16")) == 16
    with pytest.raises(ImageError, match="ends on page 18"):
        prepare_images([long], pages="20-")
    with pytest.raises(ImageError, match="damaged PDF"):
        prepare_images([long[:200]])
    with pytest.raises(ImageError, match="renumber"):
        prepare_images([document("PDF"), document("PNG", COLOURS[:1])], text="Is <image 2> red?")


def test_a_heic_photograph_is_upright():
    exif = Image.Exif()
    exif[274] = 6
    photograph = pillow_heif.from_pillow(Image.new("RGB", (80, 40), "red"))
    photograph.save(file := io.BytesIO(), exif=exif.tobytes())
    [image] = prepare_images([file.getvalue()])
    assert (image.open().size, colours_of([image])) == ((40, 80), COLOURS[:1])


def test_a_photograph_of_200_million_pixels_is_shrunk():
    Image.new("L", (16320, 12240), 200).save(file := io.BytesIO(), "JPEG")
    assert [image.open().size for image in prepare_images([file.getvalue()])] == [(1536, 1152)]


def test_a_fax_gets_square_pixels():
    [page] = prepare_images([document("TIFF", COLOURS[:1], (100, 70), dpi=(200, 100))])
    assert page.open().size == (100, 140)


def test_a_tall_scan_keeps_its_width_and_is_cut_between_lines():
    scan = Image.new("RGB", (600, 9000), "white")
    for top in range(10, 9000, 40):
        ImageDraw.Draw(scan).text((20, top), "TEA 2 x 3.50 " * 3, fill="black", font_size=24)
    strips = [image.open() for image in prepare_images([scan])]
    assert {strip.width for strip in strips} == {600}
    assert b"".join(strip.tobytes() for strip in strips) == scan.tobytes()
    assert all(strip.crop((0, 0, 600, 1)).getcolors() == [(600, (255,) * 3)] for strip in strips)
    assert len(prepare_images([scan] * 3)) <= 16


def test_a_pdf_goes_wherever_an_image_goes(tmp_path):
    (path := tmp_path / "bill.pdf").write_bytes(document("PDF"))
    (tmp_path / "q.csv").write_text("question,image\nWhat?,bill.pdf\n")
    block = {"type": "file", "mime_type": "application/pdf"}
    block["base64"] = base64.b64encode(path.read_bytes()).decode()
    chat = [{"role": "user", "content": [{"type": "text", "text": "What?"}, block]}]
    for use in (
        lambda team: ask("What?", path, scenario=team),
        lambda team: run(team, data=tmp_path / "q.csv", out=tmp_path / "a"),
        lambda team: run(
            team, data=[{"question": "What?", "image": block["base64"]}], out=tmp_path / "b"
        ),
        lambda team: build_graph(team).invoke({"question": "What?", "image": str(path)}),
        lambda team: build_graph(team).invoke({"question": "What?", "image": path.read_bytes()}),
        lambda team: build_graph(team).invoke({"messages": chat}),
    ):
        use(team := scripted_team(kind="static", data={"pages": "2-"}))
        assert colours_of(requests_of(team)[0].images) == COLOURS[1:]


@pytest.mark.parametrize("backend", ["openai", "ollama"])
def test_every_page_of_real_pdfs_reaches_a_server(shared_data, cusp, server, tmp_path, backend):
    table = {
        "kind": "static",
        "samples": 1,
        "subagents": {"a": {"model": "a", **server.model(backend)}},
    }
    table |= {"judge": {"kind": "exact"}, "data": {"question": "What is the title?"}}
    scenario, folder = (
        write_scenario(tmp_path / "s.toml", table),
        shared_data / "documents" / "files",
    )
    assert cusp("run", scenario, "--data", folder, "--out", tmp_path / "run")[0] == 0
    stored = open_run(tmp_path / "run")
    pages = [[stored.image(digest) for digest in trace.question.images] for trace in stored]
    assert [len(own) for own in pages] == [1, 2, 1, 1]
    sent = json.dumps(server.bodies)
    for page in (page for own in pages for page in own):
        assert (max(page.open().size), page.open().convert("L").getextrema()[0] < 99) == (
            1536,
            True,
        )
        assert page.data_url.partition(",")[2] in sent
