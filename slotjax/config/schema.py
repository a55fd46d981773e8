"""Every setting, with its base value and the values that it allows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict, config_dict

from slotjax.errors import SlotjaxError, suggest


class Setting(NamedTuple):
    base: Any
    kind: type
    allows: Callable[[Any], bool]
    expected: str


def _number(base: Any, low: float, high: float = math.inf, *, kind: type | None = None, above: bool = False) -> Setting:
    kind = kind or type(base)
    bounds = f"from {low} to {high}" if high < math.inf else f"above {low}" if above else f"of at least {low}"
    return Setting(
        base,
        kind,
        lambda value: low <= value <= high and value < math.inf and not (above and value == low),
        f"a {'whole ' * (kind is int)}number {bounds}",
    )


def _choice(*choices: str) -> Setting:
    return Setting(choices[0], str, choices.__contains__, f"one of {', '.join(choices)}")


def _flag(base: bool) -> Setting:
    return Setting(base, bool, lambda _: True, "true or false")


def _text(base: str) -> Setting:
    return Setting(base, str, lambda _: True, "text")


def _texts(base: tuple[str, ...] | None, expected: str) -> Setting:
    return Setting(base, tuple, lambda texts: all(isinstance(text, str) for text in texts), expected)


# docs/configs.md explains each. A setting whose base is None is chosen from the data unless it is given.
SETTINGS = {
    "seed": _number(0, 0, 2**31 - 1),
    "extension": _text(""),
    "data.name": _text(""),
    "data.open_slots": _texts(None, "slot names"),
    "data.valid_share": _number(0.1, 0.001, 0.5),
    "data.sample": _number(0, 0),
    "data.value_lists": _texts((), "files or folders"),
    "data.unlabelled": _text(""),
    "data.encoding": _text(""),
    "words.width": _number(128, 1, 2**14),
    "words.affix_width": _number(0, 0, 2**14),
    "words.init_std": _number(0.0, 0),
    "words.min_count": _number(1, 1),
    "words.fold_digits": _flag(False),
    "words.unknown_rows": _number(1, 1, 2**20),
    "words.dropout": _number(0.0, 0),
    "words.pretrained_norm": _number(4.0, 0, above=True),
    "bert.name": _text(""),
    "bert.frozen": _flag(True),
    "bert.piece": _choice("first", "last"),
    "bert.groups": _number(0, 0),
    "bert.width": _number(0, 0, 2**14),
    "bert.words": _flag(False),
    "distill.teacher": _text(""),
    "distill.vector_width": _number(0, 0, 2**14),
    "model.encoder": _choice("bilstm", "bigru"),
    "model.width": _number(128, 1, 2**13),
    "model.window": Setting(1, int, lambda size: 0 < size < 100 and size % 2 == 1, "an odd number from 1 to 99"),
    "model.head": _choice("crf", "softmax", "decoder"),
    "model.constrain_training": _flag(False),
    "model.margin": _number(0.0, 0, 20),
    "model.intents": _flag(False),
    "model.dropout": _number(0.0, 0, 0.95),
    "model.init_std": _number(0.0, 0),
    "model.precision": _choice("float32", "bfloat16"),
    "decoder.generate": _flag(False),
    "decoder.binary": _flag(False),
    "decoder.word_weight": _number(1.0, 0),
    "decoder.weighting": _choice("fixed", "word", "gated"),
    "decoder.initial_state": _choice("max", "last"),
    "decoder.feed_words": _flag(False),
    "decoder.beam": _number(1, 1, 64),
    "objective.name": _choice("plain", "fgv", "noise"),
    "objective.epsilon": _number(1.0, 0),
    "objective.alpha": _number(0.5, 0, 1),
    "objective.slots": _choice("open", "all"),
    "objective.norm": _choice("word", "sentence"),
    "objective.space": _choice("embedding", "encoder"),
    "delex.method": _choice("none", "greedy", "iterative"),
    "delex.rate": _number(0.75, 0, 1),
    "delex.threshold": _number(1.0, 0),
    "train.epochs": _number(None, 1, kind=int),
    "train.effort": _number(1.0, 0, above=True),
    "train.batch_size": _number(None, 1, 2**16, kind=int),
    "train.buckets": _number(8, 1, 64),
    "train.steps_per_call": _number(None, 1, 1024, kind=int),
    "train.optimizer": _choice("adam", "muon"),
    "train.learning_rate": _number(1e-3, 0, above=True),
    "train.schedule": _choice("constant", "cosine"),
    "train.beta2": _number(0.999, 0, 0.99999),
    "train.weight_decay": _number(0.0, 0),
    "train.transition_speed": _number(1.0, 0),
    "train.clip_value": _number(0.0, 0),
    "train.clip_norm": _number(0.0, 0),
    "train.average": _flag(False),
    "train.sparse_rows": _flag(True),
    "train.value_swap": _number(0.0, 0, 1),
    "train.copies": _number(0, 0, 100),
    "train.select": _choice("f1", "f1_ov"),
    "train.span_floor": _number(0.0, 0, 1),
    "train.patience": _number(0, 0),
}


def base_config() -> ConfigDict:
    """A plain BiLSTM-CRF, which configs change. Its keys are locked, so a mistyped one is an error."""
    config = ConfigDict()
    for key, setting in SETTINGS.items():
        group, _, name = key.rpartition(".")
        if group and group not in config:
            config[group] = ConfigDict()
        (config[group] if group else config)[name] = config_dict.FieldReference(setting.base, setting.kind)
    return config.lock()


def setting_of(key: str) -> Setting:
    if key not in SETTINGS:
        alike = [known for known in SETTINGS if known.endswith(f".{key.rpartition('.')[2]}")]
        raise SlotjaxError(f"There is no setting {key}. {suggest(key, alike or SETTINGS)}")
    return SETTINGS[key]


def check_value(key: str, value: Any) -> None:
    setting = setting_of(key)
    kinds = (int, float) if setting.kind is float else setting.kind
    if not (value is setting.base is None or (isinstance(value, kinds) and setting.allows(value))):
        raise SlotjaxError(f"{key} is {value!r}, but must be {setting.expected}.")


def validate(config: ConfigDict) -> None:
    """Refuses unknown keys, impossible values, and settings that cannot go together."""
    values = flatten_dict(config.to_dict(), sep=".")
    for key, value in values.items():
        check_value(key, value)
    if missing := SETTINGS.keys() - values.keys():
        raise SlotjaxError(f"The config has no {min(missing)}. Build it on slotjax.config.base_config().")
    for broken, message in _conflicts(config):
        if broken:
            raise SlotjaxError(message)


def _conflicts(config: ConfigDict) -> list[tuple[bool, str]]:
    decoder, bert = config.decoder, config.bert
    fine_tuned = bool(bert.name) and not bert.frozen
    changed = [name for name in decoder if decoder[name] != SETTINGS[f"decoder.{name}"].base]
    return [
        (
            bool(changed) and config.model.head != "decoder",
            f"decoder.{''.join(changed[:1])} needs model.head=decoder, not {config.model.head}.",
        ),
        (
            decoder.weighting != "fixed" and not (decoder.binary and decoder.generate),
            f"decoder.weighting={decoder.weighting} needs decoder.binary and decoder.generate. Or use fixed.",
        ),
        (decoder.feed_words and not decoder.generate, "decoder.feed_words needs decoder.generate=true."),
        (
            config.model.constrain_training and config.model.head != "crf",
            "model.constrain_training needs model.head=crf. For another head, set it to false.",
        ),
        (
            not bert.name and bool(bert.groups or bert.width or bert.words or not bert.frozen or bert.piece != "first"),
            "The bert settings need an encoder. Name one in bert.name, or use --config=pretrained.",
        ),
        (
            fine_tuned and (config.model.window > 1 or config.objective.space == "encoder"),
            "A fine-tuned BERT needs model.window=1 and objective.space=embedding. Or use bert.frozen=true.",
        ),
        (
            bool(bert.name) and bert.frozen and config.train.value_swap > 0,
            "A frozen BERT reads each sentence once. Use train.value_swap=0, and train.copies for swapped values.",
        ),
        (
            fine_tuned and bool(bert.groups or bert.width or bert.words),
            "bert.groups, bert.width and bert.words need a frozen BERT. To fine-tune, use snips_bert:fine_tuned.",
        ),
        (
            bool(bert.name) and config.distill.vector_width > 0,
            "A model with a BERT needs no word vectors from its teacher. Use distill.vector_width=0.",
        ),
        (
            bool(config.data.unlabelled) and not config.distill.teacher,
            "Unlabelled text needs a teacher to label it. Give a trained model's workdir with --teacher=DIR.",
        ),
        (
            bool(bert.name) and config.delex.method != "none",
            "The delexicalization baselines need a word vocabulary. Use delex.method=none, or no bert.name.",
        ),
    ]
