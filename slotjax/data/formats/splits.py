"""Which split the name of a file, a folder or a JSON key stands for."""

import re
from collections.abc import Iterable

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(
        ("valid", "validation", "validate", "val", "dev", "devel", "development", "eval", "testa"), "valid"
    ),
    **dict.fromkeys(("test", "testing", "testb", "holdout", "heldout"), "test"),
}
_NOT_SPLITS = ("latest", "greatest", "contest", "protest", "fastest", "shortest", "constrain", "strain")


def splits_named(names: Iterable[str], within: str | None = None) -> dict[str, str | None]:
    """The split of each entry of one folder or object, which may itself be the split `within`."""
    splits = {name: _split_in(name) for name in names}
    found = set(splits.values())
    # With no other split in sight, "book_train.yml" is about trains.
    if within and len(found - {None}) < 2:
        return {name: within if _split_called(name) in (None, "train") else splits[name] for name in splits}
    return {name: _split_called(name) for name in splits} if found == {"train", None} else splits


def _split_called(name: str) -> str | None:
    """From all of the name but its ending, as in `train.txt` or `train_data`."""
    return SPLIT_NAMES.get(re.sub(r"[ _-]?(set|data)$", "", name.lower().partition(".")[0]))


def _split_in(name: str) -> str | None:
    """From a word of the name, as in `en.valid.conll`, or from its end, as in `engtrain.bio`."""
    words = [re.sub("(set|data)$", "", word.lower()) for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    named = [SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES]
    glued = [split for word in words for split in ("train", "test") if word.endswith(split) and word not in _NOT_SPLITS]
    return next(iter(named + glued), None)
