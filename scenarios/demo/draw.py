"""Draws the demo's pictures, and the questions that its gate is calibrated on.

python scenarios/demo/draw.py               # the pictures, next to this file
python scenarios/demo/draw.py FOLDER 90     # 90 random questions of the same kinds
"""

import json
import math
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT, SCALE = 640, 440, 2
MONTHS = ("January", "February", "March", "April", "May", "June", "July", "August")
LIGHTS = {"the red one": "#f0261c", "the yellow one": "#ffd21f", "the green one": "#19e04b"}
PHASES = ("full moon", "half moon", "crescent moon")
NIGHT = "#0b1230"


def canvas(colour: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGB", (WIDTH * SCALE, HEIGHT * SCALE), colour)
    return picture, ImageDraw.Draw(picture)


def at(*values: float) -> list[float]:
    return [value * SCALE for value in values]


def write(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int, fill: str) -> None:
    font = ImageFont.load_default(size * SCALE)
    pen.text((x * SCALE, y * SCALE), text, font=font, fill=fill, anchor="mm")


def rainfall(
    months: Sequence[str] = MONTHS[2:6], amounts: Sequence[int] = (40, 90, 55, 20)
) -> Image.Image:
    picture, pen = canvas("white")
    write(pen, 320, 36, "Rainfall by month (mm)", 32, "black")
    for place, (month, rain) in enumerate(zip(months, amounts, strict=True)):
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


def moon(phase: str = "crescent moon", left: int = 210, size: int = 220) -> Image.Image:
    picture, pen = canvas(NIGHT)
    for star in range(45):
        x, y = 320 + 310 * math.sin(star * 12.9), 200 + 190 * math.sin(star * star * 0.7)
        pen.ellipse(at(x, y, x + 3, y + 3), "white")
    pen.ellipse(at(left, 70, left + size, 70 + size), "#f7f1cf")
    if phase == "half moon":
        pen.rectangle(at(left, 70, left + size / 2, 70 + size), NIGHT)
    elif phase == "crescent moon":
        pen.ellipse(at(left - 50, 52, left + size - 54, 48 + size), NIGHT)
    pen.polygon(at(0, 440, 0, 380, 150, 330, 300, 390, 480, 340, 640, 400, 640, 440), "#04150e")
    return picture


def traffic_light(on: str = "the green one", left: int = 255) -> Image.Image:
    picture, pen = canvas("#cfe8ff")
    pen.rectangle(at(left + 50, 340, left + 80, 440), "#444444")
    pen.rounded_rectangle(at(left, 30, left + 130, 360), 50, "#1c1c1c")
    for place, (light, colour) in enumerate(LIGHTS.items()):
        top = 50 + 100 * place
        pen.ellipse(at(left + 20, top, left + 110, top + 90), colour if light == on else "#3a3a3a")
    return picture


def save(picture: Image.Image, path: Path) -> None:
    picture.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS).save(path, optimize=True)


class Drawn(NamedTuple):
    picture: Image.Image
    question: str
    choices: list[str]
    answer: str


def random_question(chance: random.Random) -> Drawn:
    """Draw a question of one of the three kinds in selective.jsonl."""
    kind = chance.choice(["light", "rain", "moon"])
    if kind == "light":
        on = chance.choice([*LIGHTS])
        return Drawn(
            traffic_light(on, chance.randint(40, 470)), "Which light is on?", [*LIGHTS], on
        )
    if kind == "moon":
        phase = chance.choice(PHASES)
        picture = moon(phase, chance.randint(60, 380), chance.randint(150, 240))
        return Drawn(picture, "Which phase is the Moon in?", [*PHASES], phase)
    first = chance.randrange(len(MONTHS) - 3)
    months, amounts = MONTHS[first : first + 4], chance.sample(range(10, 95, 5), 4)
    pair = sorted(chance.sample(range(4), 2))
    drier = months[min(pair, key=amounts.__getitem__)]
    choices = [months[place] for place in pair]
    return Drawn(rainfall(months, amounts), "Which month had less rain?", choices, drier)


def write_questions(folder: Path, count: int) -> None:
    """Write `count` random questions to questions.jsonl in `folder`, with their pictures."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    with (folder / "questions.jsonl").open("w") as file:
        for number in range(count):
            picture, question, choices, answer = random_question(chance)
            save(picture, folder / f"{number}.png")
            row = {"id": str(number), "image": f"{number}.png", "question": question}
            print(json.dumps(row | {"choices": choices, "answer": answer}), file=file)


if __name__ == "__main__":
    if sys.argv[1:]:
        write_questions(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        for draw in (rainfall, magnets, moon, traffic_light):
            save(draw(), Path(__file__).with_name(f"{draw.__name__}.png"))
