"""Saved models: self-contained folders that name their parts in JSON, and hold no code and no pickle."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
from etils import epath

from slotjax import store
from slotjax.data.codec import Codec, JoinedFeatures, part_of
from slotjax.data.delexicalizer import Delexicalizer
from slotjax.data.labels import Labels
from slotjax.data.pieces import PieceFeatures
from slotjax.data.tokenizer import Tokenizer
from slotjax.data.words import KnownWords, WordFeatures
from slotjax.devices import on_any_host
from slotjax.errors import SlotjaxError
from slotjax.files import PathLike, absolute
from slotjax.frozen import FrozenFeatures
from slotjax.models.bert import BertEncoder, PieceEmbedder
from slotjax.models.decoder import DecoderHead
from slotjax.models.embedders import EncodedEmbedder, FixedVectors, JoinedEmbedder, LayerMix, Narrowed, WordEmbedder
from slotjax.models.encoders import BiGRU, BiLSTM, ContextWindow
from slotjax.models.heads import CrfHead, IntentHead, SoftmaxHead
from slotjax.models.tagger import Tagger
from slotjax.predictor import Predictor
from slotjax.run_files import MODEL
from slotjax.seam import Params

_FROZEN_FOLDER = "frozen"
_BUILT_IN: tuple[type, ...] = (
    *(Codec, Tokenizer, Labels, Delexicalizer, WordFeatures, KnownWords, PieceFeatures, FrozenFeatures, JoinedFeatures),
    *(Tagger, WordEmbedder, PieceEmbedder, LayerMix, Narrowed, FixedVectors, JoinedEmbedder, EncodedEmbedder),
    *(BiLSTM, BiGRU, ContextWindow, BertEncoder),
    *(SoftmaxHead, CrfHead, DecoderHead, IntentHead),
)


def save(directory: PathLike, predictor: Predictor, seen_values: Collection[int] | None = None) -> None:
    """Writes `directory/model`, in place of any model there. `seen_values` are from `metrics.value_hashes`."""
    folder, features = absolute(directory) / MODEL, part_of(predictor.codec.features, FrozenFeatures)
    contents = {
        "model": _describe(predictor.model),
        "codec": _describe(predictor.codec),
        "min_confidence": predictor.min_confidence,
        "seen_values": None if seen_values is None else sorted(seen_values),
    }
    if features is not None:
        frozen = _frozen_folder(folder, features.checksum)
        if on_any_host(not store.exists(frozen))[0]:
            store.write(frozen, {}, features.weights)
    store.write(folder, contents, predictor.params)


def load(directory: PathLike, modules: Iterable[type] = (), devices: Sequence[jax.Device] = ()) -> Predictor:
    """The model of a run's workdir, or of `save`. Pass the classes of any modules of your own that it has."""
    folder = _model_folder(directory)
    manifest, params = store.read(folder)
    classes = {cls.__name__: cls for cls in (*_BUILT_IN, *modules)}
    model, codec = (_rebuild(manifest[part], classes, folder) for part in ("model", "codec"))
    predictor = Predictor(model, params, codec, devices)
    predictor.min_confidence = manifest.get("min_confidence", 0.0)
    return predictor


def check_savable(model: nn.Module) -> None:
    _describe(model)


def saved_params(directory: PathLike) -> Params:
    return store.read(_model_folder(directory))[1]


def checksum_of(directory: PathLike) -> int:
    return store.checksum(saved_params(directory))


def seen_values_of(directory: PathLike) -> set[int] | None:
    values = store.manifest_of(_model_folder(directory))["seen_values"]
    return None if values is None else set(values)


def _model_folder(directory: PathLike) -> epath.Path:
    for folder in (absolute(directory) / MODEL, absolute(directory)):
        if store.exists(folder):
            return folder
    raise SlotjaxError(f"{directory}: no saved model here. Give the workdir of a run that has finished an epoch.")


def _frozen_folder(folder: epath.Path, checksum: int) -> epath.Path:
    """Frozen weights are large and never change, so they are written once, under their checksum."""
    return folder / f"{_FROZEN_FOLDER}-{checksum:08x}"


def _describe(part: Any) -> Any:
    """A module or other dataclass as its class name and fields."""
    if isinstance(part, tuple | list):
        return list(map(_describe, part))
    if not dataclasses.is_dataclass(part):
        return part
    names = [field.name for field in dataclasses.fields(part) if field.name not in ("parent", "name")]
    if isinstance(part, FrozenFeatures):
        names = [name for name in names if name not in ("weights", "cache")]
    fields = {name: _describe(getattr(part, name)) for name in names}
    try:
        json.dumps(fields)
    except TypeError as error:
        raise SlotjaxError(
            f"{type(part).__name__} cannot be saved: {error}. Its fields must be modules, numbers, strings or tuples."
        ) from error
    return {"class": type(part).__name__, "fields": fields}


def _rebuild(description: Any, classes: Mapping[str, type], folder: epath.Path) -> Any:
    if isinstance(description, list):
        return tuple(_rebuild(each, classes, folder) for each in description)
    if not (isinstance(description, dict) and description.keys() == {"class", "fields"}):
        return description
    name = description["class"]
    if name not in classes:
        raise SlotjaxError(f"{folder} has a module of your own. Load it with slotjax.load(DIR, modules=[{name}]).")
    fields = {field: _rebuild(value, classes, folder) for field, value in description["fields"].items()}
    if classes[name] is FrozenFeatures:
        fields["weights"] = store.read(_frozen_folder(folder, fields["checksum"]))[1]
    return classes[name](**fields)
