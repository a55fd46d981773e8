"""The `extension` setting: a user's function that changes the recipe, given as FILE or FILE:ARGUMENT."""

from pathlib import Path

from slotjax import scripts
from slotjax.errors import SlotjaxError
from slotjax.recipe import Recipe


def extended(recipe: Recipe, extension: str) -> Recipe:
    file, arguments = _parts(extension)
    with scripts.running(str(file)) as names:
        changed = names.get("change_recipe", lambda *_: None)(recipe, *arguments)
        if not isinstance(changed, Recipe):
            raise SlotjaxError("define change_recipe(recipe), which returns dataclasses.replace(recipe, ...).")
    return changed


def contents_of(extension: str) -> list[str]:
    """What tells two extensions apart, wherever their files are."""
    file, arguments = _parts(extension)
    return [file.read_bytes().hex(), *arguments]


def _parts(extension: str) -> tuple[Path, list[str]]:
    name, *arguments = extension.split(":", 1)
    if not (file := Path(name).expanduser()).is_file():
        raise SlotjaxError(f"The extension {name} is no file. Give the path of a Python file with a change_recipe.")
    return file, arguments
