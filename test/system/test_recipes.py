"""Each recipe of docs/recipes.md gives the lines that the page shows, dry and through Kafka."""

import json
import re
from datetime import UTC

import pytest

from harness import ROOT

RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]


def cells(row):
    at = row.at and f"{row.at.astimezone(UTC):%F %T}"
    values = (row.id, row.signal, at, row.item, row.price, row.quantity)
    return ["" if value is None else str(value) for value in values]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.splitlines()[0])
def test_recipe(make_board, recipe):
    message, *headers, mapping = re.findall(r"```json\n(.*?)```", recipe, re.DOTALL)
    headers, mapping = json.loads(headers[0]) if headers else {}, json.loads(mapping)
    table = re.findall(r"^\|(.*)\|$", recipe, re.MULTILINE)[2:]
    shown = [[cell.strip() for cell in row.split("|")] for row in table]

    board = make_board(partitions=1, mapping=mapping, retention="7300 days")
    assert [cells(row) for row in board.call("parse", message, mapping, headers=headers)] == shown
    board.produce([message], headers=headers)
    board.sync()
    counted = sorted((row.signal, row.item) for row in board.view("daily_metrics"))
    assert counted == sorted((row[1], row[3]) for row in shown)
