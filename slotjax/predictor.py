"""The one path from text to records, which validation, `evaluate` and `predict` share."""

import contextlib
import gc
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import flax.core
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from slotjax.data.batching import Encoded, Plan, prediction_plans
from slotjax.data.codec import Codec
from slotjax.data.sentences import DIGITS, Input, Sentence, Tagged
from slotjax.data.words import Sentences
from slotjax.devices import AXIS, place, sharding_over, whole_rows
from slotjax.errors import SlotjaxError
from slotjax.records import Example, Record
from slotjax.seam import Arrays, Decoded, Params, decoded_of, rounded_params_of

# Characters that are tagged together, which bounds the memory that a stream takes.
_CHUNK_CHARACTERS = 400_000
# A CPU runs the calls of different threads side by side, which uses its cores better than dividing each batch.
_CPU_QUEUES = 2
_INTENT = ("intent", "intent_confidence")
_EXPLANATION = ("delexicalized", "attention")


class Prepared(NamedTuple):
    """Inputs that are tokenised and encoded, and can be tagged again and again with other parameters."""

    sentences: list[Sentence]
    encoded: Encoded


class Predictor:
    """A model with its parameters and codec. Batches are divided among `devices`, by default this host's."""

    def __init__(self, model: nn.Module, params: Params, codec: Codec, devices: Sequence[jax.Device] = ()) -> None:
        self.model = model
        self.codec = codec
        # Spans with a lower confidence are left out.
        self.min_confidence = 0.0
        # Padded lengths to use in the place of the standard ones up to the last, where fewer shapes pay.
        self.widths: Sequence[int] = ()
        devices = devices or jax.local_devices()
        self._queues = _CPU_QUEUES if len(devices) == 1 and devices[0].platform == "cpu" else 1
        self._whole, self._split = sharding_over(devices), sharding_over(devices, AXIS)
        self._decode = jax.jit(self._decoded, static_argnums=2, out_shardings=self._whole)
        self._tag_names = np.array(codec.labels.tags, object)
        self.set_params(params)

    @property
    def params(self) -> Params:
        """As they are saved. Change them with `set_params`."""
        return self._exact

    def set_params(self, params: Params) -> None:
        """Swaps the parameters without compiling anything again."""
        params = flax.core.unfreeze(params)
        self._placed = place(rounded_params_of(self.model, params), self._whole)
        # Only the weights that were rounded are held twice.
        self._exact = jax.tree.map(
            lambda exact, used: used if used.dtype == jnp.result_type(exact) else exact, params, self._placed
        )

    def predict(self, texts: Iterable[Input], *, explain: bool = False) -> list[Record]:
        """A record for each text, in order.

        `explain` adds the generated delexicalized sentence and the attention weights, for models that have them.
        """
        return list(self.stream(texts, explain=explain))

    def stream(self, texts: Iterable[Input], *, explain: bool = False) -> Iterator[Record]:
        """Like `predict`, in constant memory."""
        if isinstance(texts, str | dict):
            raise SlotjaxError("Give a list of texts, even for one: predict([text]).")
        chunk, size, done = [], 0, 0
        for text in texts:
            chunk.append(text.copy() if isinstance(text, list) else text)  # A generator may fill the same list again.
            size += _characters(text) + 8
            if size >= _CHUNK_CHARACTERS:
                yield from self._records(chunk, done, explain)
                chunk, size, done = [], 0, done + len(chunk)
        yield from self._records(chunk, done, explain)

    def warm_up(self, words: int = 48) -> None:
        """Compiles for single texts and for batches of up to this many words, so that no later call waits."""
        for length, count in itertools.product(range(2, words + 2, 2), (1, 8)):
            self.predict([["a"] * length] * count)

    def prepare(self, texts: Iterable[Input], first_index: int = 0) -> Prepared:
        sentences = [Sentence.of(text, self.codec.tokenizer, index) for index, text in enumerate(texts, first_index)]
        return Prepared(sentences, self.codec.encode_words(_worded(sentences)))

    def finish(self, prepared: Prepared, *, explain: bool = False) -> list[Record]:
        sentences, labels = prepared.sentences, self.codec.labels
        answers: Iterable[tuple[int, Tagged]]
        if self.codec.delexicalizer is None:
            answers = self._tag(prepared.encoded, _INTENT + _EXPLANATION if explain else _INTENT)
        else:
            answers = enumerate(self.codec.delexicalizer.tag(_worded(sentences), self._tag_rewritten))
        records: list[Any] = [None if each.visible else each.record(Tagged([], [], {}), labels) for each in sentences]
        worded = [index for index, record in enumerate(records) if record is None]
        for index, answer in answers:
            records[worded[index]] = sentences[worded[index]].record(answer, labels, self.min_confidence)
        return records

    def _records(self, chunk: list[Input], first_index: int, explain: bool) -> list[Record]:
        """Records hold no cycles, and the searches for some that they would set off take a third of the time."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return self.finish(self.prepare(chunk, first_index), explain=explain)
        finally:
            if collecting:
                gc.enable()

    def _tag_rewritten(self, sentences: Sentences) -> list[Tagged]:
        answers = dict(self._tag(self.codec.encode_words(sentences), (*_INTENT, "entropy")))
        return [answers[index] for index in range(len(sentences))]

    def _decoded(self, params: Params, inputs: Arrays, extras: tuple[str, ...]) -> Decoded:
        decoded: Any = self.model.apply({"params": params}, inputs, method=decoded_of)
        return decoded._replace(extras={name: value for name, value in decoded.extras.items() if name in extras})

    def _tag(self, encoded: Encoded, extras: tuple[str, ...]) -> Iterator[tuple[int, Tagged]]:
        """Each sentence's number and answer, a batch at a time, while the devices work on the later ones."""

        def start(plan: Plan) -> Decoded:
            inputs = encoded.batch(plan._replace(rows=whole_rows(plan.rows, self._split.num_devices))).inputs
            return self._decode(
                self._placed, place(inputs, self._split) if self._split.num_devices > 1 else inputs, extras
            )

        plans = list(prediction_plans(encoded.lengths(), self.widths, costly="pieces" in encoded.inputs))
        words = encoded.word_counts()
        for plan, decoded in zip(plans, _in_queues(start, plans, self._queues), strict=True):
            yield from zip(plan.sentences.tolist(), self._answers(decoded, words[plan.sentences].tolist()), strict=True)

    def _answers(self, decoded: Decoded, lengths: list[int]) -> list[Tagged]:
        tags, confidence = self._tag_names[np.asarray(decoded.tags)].tolist(), _listed(decoded.confidence)
        answers = [Tagged(tags[row][:end], confidence[row][:end], {}) for row, end in enumerate(lengths)]
        for name, array in decoded.extras.items():
            values = _listed(array) if array.ndim == 1 else map(_unpadded, np.asarray(array), lengths, strict=False)
            for answer, value in zip(answers, values, strict=False):
                answer.extras[name] = value
        return answers


def _in_queues(start: Callable[[Plan], Decoded], plans: list[Plan], count: int) -> list[Decoded]:
    """Starts the batches from `count` threads in turn."""
    # Python starts no pool once its main thread has ended, as it may in a server.
    if min(count, len(plans)) <= 1 or not threading.main_thread().is_alive():
        return list(map(start, plans))
    with contextlib.ExitStack() as stack:
        queues = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(count)]
        started = [queue.submit(start, plan) for queue, plan in zip(itertools.cycle(queues), plans)]
        return [future.result() for future in started]


def _characters(text: Input) -> int:
    return len(text) if isinstance(text, str) else len(text.text if isinstance(text, Example) else str(text))


def _worded(sentences: Iterable[Sentence]) -> Sentences:
    return [sentence.words() for sentence in sentences if sentence.visible]


def _listed(array: jax.Array) -> list[Any]:
    values = np.asarray(array)
    return (values.astype(float).round(DIGITS) if values.dtype.kind == "f" else values).tolist()


def _unpadded(values: np.ndarray, length: int) -> np.ndarray:
    return values[(slice(length),) * values.ndim]
