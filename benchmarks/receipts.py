"""Receipts drawn from a seed, from sharp to hardly legible, each with its gold object."""

import random
from typing import Any

from PIL import Image, ImageDraw, ImageFilter, ImageFont
from pydantic import BaseModel, Field

_NAMES = ["Harbour", "Maple", "Summit", "Willow", "Copper", "Meadow", "Lantern", "Orchard"]
_TRADES = ["Bakery", "Grocer", "Market", "Kitchen", "Pantry", "Store"]
_GOODS = ["Bread", "Milk", "Apples", "Coffee", "Cheese", "Rice", "Soap", "Tea", "Eggs"]


class Receipt(BaseModel):
    """What is read from a receipt."""

    shop: str = Field(description="What is the name of the shop?")
    number: int = Field(description="What is the receipt number?")
    tax: float = Field(description="What is the tax amount?")
    total: float = Field(description="What is the total amount?")


def receipt(seed: int) -> dict[str, Any]:
    """A row of a data set."""
    chance = random.Random(seed)
    cents = {
        name: chance.randrange(80, 2000) for name in chance.sample(_GOODS, chance.randint(2, 5))
    }
    tax = round((net := sum(cents.values())) * chance.uniform(0.05, 0.2))
    gold = Receipt(
        shop=f"{chance.choice(_NAMES)} {chance.choice(_TRADES)}",
        number=chance.randrange(1000, 100_000),
        tax=tax / 100,
        total=(net + tax) / 100,
    )
    cents |= {"Subtotal": net, "Tax": tax, "Total": net + tax}
    lines = [(gold.shop, ""), (f"Receipt number {gold.number}", "")]
    lines += [(name, f"${amount / 100:.2f}") for name, amount in cents.items()]
    picture, size = Image.new("RGB", (512, 512), "white"), chance.randint(14, 28)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(size)
    for row, (left, right) in enumerate(lines):
        pen.text((70, 40 + 1.5 * size * row), left, "black", font)
        pen.text((440, 40 + 1.5 * size * row), right, "black", font, anchor="ra")
    picture = picture.rotate(chance.uniform(-4, 4), Image.Resampling.BICUBIC, fillcolor="white")
    picture = picture.filter(ImageFilter.GaussianBlur(chance.uniform(0, 2.4)))
    asked = {"id": f"r{seed}", "question": "Read the receipt.", "image": picture}
    return asked | {"answer": gold.model_dump()}
