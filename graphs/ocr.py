"""The trajectory with a fourth subagent that is a tool: Tesseract, which must be on the PATH."""

import io
import subprocess

from PIL.Image import Image

from cusp_agents import Subagent, Team, build_graph


def read_text(image: Image, instruction: str) -> str:
    """Read the words printed in the picture, whatever the instruction."""
    image.save(png := io.BytesIO(), "PNG")
    command = ["tesseract", "stdin", "stdout", "--psm", "11"]
    words = subprocess.run(command, input=png.getvalue(), capture_output=True, check=True).stdout
    return " ".join(words.decode().split())[:300] or "There is no text"


graph = build_graph(Team("demo", subagents={"ocr": Subagent(read_text, deterministic=True)}))
