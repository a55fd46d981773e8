"""Config files and the overrides of the command line."""

import importlib.resources
import inspect
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from slotjax import scripts
from slotjax.config.schema import check_value, setting_of, validate
from slotjax.errors import SlotjaxError, suggest

_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def load_config(name: str = "default", overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """`name` is a file or a shipped config, with an optional `:variant`. Overrides may be values or their text."""
    file, _, variant = name.partition(":")
    parsed = {key: _parsed(key, value) if isinstance(value, str) else value for key, value in (overrides or {}).items()}
    config = changed(_run(_find(file), variant), parsed)
    validate(config)
    return config


def variant_of[T](name: str, variants: Mapping[str, T]) -> T:
    """For config files that take an argument."""
    if name not in variants:
        raise SlotjaxError(f"This config has no variant {name}. Choose from: {', '.join(variants)}.")
    return variants[name]


def changed(config: ConfigDict, changes: Mapping[str, Any]) -> ConfigDict:
    """The config with new values for some dotted keys."""
    for key, value in changes.items():
        check_value(key, value)
    config.update_from_flattened_dict(dict(changes))
    return config


def _find(name: str) -> Path:
    if os.path.isfile(name):
        return Path(name)
    shipped = {path.stem: path for path in Path(str(importlib.resources.files("slotjax_configs"))).glob("[a-z]*.py")}
    bare = name.removeprefix("./").removeprefix("configs/").removesuffix(".py")
    if bare not in shipped:
        raise SlotjaxError(f"{name} is no file and no shipped config. {suggest(bare, shipped)}")
    return shipped[bare]


def _run(path: Path, variant: str) -> ConfigDict:
    with scripts.running(str(path)) as names:
        get_config = names.get("get_config")
        if get_config is None:
            raise SlotjaxError("define get_config(), which returns a changed slotjax.config.base_config().")
        if variant and not inspect.signature(get_config).parameters:
            raise SlotjaxError(f"this config has no variants. Leave out :{variant}.")
        config = get_config(variant) if variant else get_config()
    if not isinstance(config, ConfigDict):
        raise SlotjaxError(f"{path}: get_config() must return a changed slotjax.config.base_config().")
    return config


def _parsed(key: str, text: str) -> Any:
    setting = setting_of(key)
    if setting.base is None and text.lower() in ("none", "auto"):
        return None
    if setting.kind is tuple:
        names = re.sub(r"^\s*[(\[](.*)[)\]]\s*$", r"\1", text).split(",")
        return tuple(filter(None, (name.strip(" \t'\"") for name in names)))
    try:
        return _TRUTH[text.lower()] if setting.kind is bool else setting.kind(text)
    except KeyError, ValueError:
        return text
