"""Draws the demo's pictures, next to this file: python scenarios/demo/draw.py"""

import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT, SCALE = 640, 440, 2


def canvas(colour: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGB", (WIDTH * SCALE, HEIGHT * SCALE), colour)
    return picture, ImageDraw.Draw(picture)


def at(*values: float) -> list[float]:
    return [value * SCALE for value in values]


def write(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int, fill: str) -> None:
    font = ImageFont.load_default(size * SCALE)
    pen.text((x * SCALE, y * SCALE), text, font=font, fill=fill, anchor="mm")


def rainfall() -> Image.Image:
    picture, pen = canvas("white")
    write(pen, 320, 36, "Rainfall by month (mm)", 32, "black")
    for place, (month, rain) in enumerate(
        {"March": 40, "April": 90, "May": 55, "June": 20}.items()
    ):
        left, top = 80 + 130 * place, 370 - 3 * rain
        pen.rectangle(at(left, top, left + 90, 370), "#2f7ed8")
        write(pen, left + 45, top - 18, str(rain), 26, "black")
        write(pen, left + 45, 398, month, 28, "black")
    pen.line(at(50, 370, 590, 370), "black", 5)
    return picture


def magnets() -> Image.Image:
    picture, pen = canvas("white")
    for left, poles in ((30, "SN"), (370, "NS")):
        for half, pole in enumerate(poles):
            x = left + 120 * half
            pen.rectangle(at(x, 170, x + 120, 270), "#d62828" if pole == "N" else "#1d4ed8")
            write(pen, x + 60, 220, pole, 64, "white")
    return picture


def moon() -> Image.Image:
    picture, pen = canvas("#0b1230")
    for star in range(45):
        x, y = 320 + 310 * math.sin(star * 12.9), 200 + 190 * math.sin(star * star * 0.7)
        pen.ellipse(at(x, y, x + 3, y + 3), "white")
    pen.ellipse(at(210, 70, 430, 290), "#f7f1cf")
    pen.ellipse(at(160, 52, 376, 268), "#0b1230")
    pen.polygon(at(0, 440, 0, 380, 150, 330, 300, 390, 480, 340, 640, 400, 640, 440), "#04150e")
    return picture


def traffic_light() -> Image.Image:
    picture, pen = canvas("#cfe8ff")
    pen.rectangle(at(305, 340, 335, 440), "#444444")
    pen.rounded_rectangle(at(255, 30, 385, 360), 50, "#1c1c1c")
    for top, colour in ((50, "#3a3a3a"), (150, "#3a3a3a"), (250, "#19e04b")):
        pen.ellipse(at(275, top, 365, top + 90), colour)
    return picture


if __name__ == "__main__":
    for draw in (rainfall, magnets, moon, traffic_light):
        small = draw().resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
        small.save(Path(__file__).with_name(f"{draw.__name__}.png"), optimize=True)
