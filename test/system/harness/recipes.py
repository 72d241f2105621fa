"""The recipes of docs/recipes.md, by their headings."""

import json
import re
from collections import namedtuple

from .servers import ROOT

Recipe = namedtuple("Recipe", "text message headers mapping")


def read_recipe(text):
    message, *headers, mapping = re.findall(r"```json\n(.*?)```", text, re.DOTALL)
    return Recipe(text, message, json.loads(headers[0]) if headers else {}, json.loads(mapping))


RECIPES = {
    text.splitlines()[0]: read_recipe(text)
    for text in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
}
