"""`harken recipes`: list the shipped recipes, or print one of them whole."""

from dataclasses import dataclass

from harken.models.metrics.text import columns
from harken.models.recipes.files import read_recipe, shipped, source


@dataclass(frozen=True)
class Entry:
    """One recipe, with the text of its file."""

    name: str
    level: str
    description: str
    blocks: list[str]
    toml: str


@dataclass(frozen=True)
class RecipesResult:
    """Some recipes. One alone is shown as its file, and several as a table."""

    recipes: list[Entry]

    def __str__(self) -> str:
        if len(self.recipes) == 1:
            return self.recipes[0].toml.rstrip()
        rows = [[entry.name, entry.level, entry.description] for entry in self.recipes]
        return "\n".join(columns(rows))


def recipes(name: str | None = None) -> RecipesResult:
    """List the shipped recipes, or the one of this name."""
    return RecipesResult(list(map(_entry, [name] if name else shipped())))


def _entry(name: str) -> Entry:
    recipe = read_recipe(name)
    return Entry(recipe.name, recipe.level, recipe.description, recipe.removable, source(name))
