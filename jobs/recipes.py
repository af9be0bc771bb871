"""`harken recipes`: the shipped recipes, or one of them whole."""

from dataclasses import dataclass

from harken.models.metrics.text import columns
from harken.models.recipes.files import read_recipe, shipped, source


@dataclass(frozen=True)
class Entry:
    name: str
    level: str
    description: str
    blocks: list[str]
    toml: str


@dataclass(frozen=True)
class RecipesResult:
    recipes: list[Entry]

    def __str__(self) -> str:
        if len(self.recipes) == 1:
            return self.recipes[0].toml.rstrip()
        return "\n".join(columns([[r.name, r.level, r.description] for r in self.recipes]))


def recipes(name: str | None = None) -> RecipesResult:
    found = {each: read_recipe(each) for each in ([name] if name else shipped())}
    return RecipesResult(
        [Entry(r.name, r.level, r.description, r.removable, source(n)) for n, r in found.items()]
    )
