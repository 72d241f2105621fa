"""Each recipe of docs/recipes.md gives the lines that the page shows, dry and through Kafka."""

import json
import re
from datetime import UTC
from decimal import Decimal

import pytest

from harness import ROOT, unique_name

RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]


def shown_lines(recipe):
    """The rows of the recipe's table, by the names of parse's columns."""
    header, _, *rows = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)]
        for row in re.findall(r"^\|(.*)\|$", recipe, re.MULTILINE)
    )
    return [dict(zip((name.split()[0] for name in header), row, strict=True)) for row in rows]


def cell(row, column):
    value = getattr(row, column)
    if value is None:
        return ""
    if column == "at":
        return f"{value.astimezone(UTC):%F %T}"
    return json.dumps(value) if column == "attributes" else str(value)


@pytest.fixture
def schema(db):
    """For the tables and functions that a recipe creates."""
    name = unique_name("recipe")
    db.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
    yield
    db.execute(f"RESET search_path; DROP SCHEMA {name} CASCADE")


def create_transform(board, recipe):
    """Runs the recipe's SQL, if it has any, and returns the argument that names its function."""
    found = re.search(r"```sql\n(.*?)```", recipe, re.DOTALL)
    if not found:
        return {}
    board.db.execute(found[1].replace("'shop'", f"'{board.name}'"))
    return {"transform": re.search(r"CREATE FUNCTION (\w+)", found[1])[1]}


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.splitlines()[0])
def test_recipe(schema, make_board, recipe):
    message, *headers, mapping = re.findall(r"```json\n(.*?)```", recipe, re.DOTALL)
    headers, mapping = json.loads(headers[0]) if headers else {}, json.loads(mapping)
    shown = shown_lines(recipe)

    board = make_board(partitions=0, retention="7300 days")
    transform = create_transform(board, recipe)
    parsed = board.call("parse", message, mapping, headers=headers, **transform)
    assert [{column: cell(row, column) for column in shown[0]} for row in parsed] == shown

    board.add_topic(1, mapping=mapping, **transform)
    board.produce([message], headers=headers)
    board.sync()
    counted = {(row.signal, row.item): row for row in board.view("daily_metrics")}
    assert sorted(counted) == sorted((line["signal"], line["item"]) for line in shown)
    for line in shown:
        if "amount" in line:
            assert counted[line["signal"], line["item"]].amount == Decimal(line["amount"])
        if "attributes" in line:
            (audience,) = board.call("audience", json.loads(line["attributes"]))
            top = board.db.call("top", audience[0], at=f"{line['at']}Z")
            assert [row.item for row in top] == [line["item"]]
