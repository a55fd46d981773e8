"""A token classifier of transformers on PyTorch, with oneDNN's products and batches of like lengths.

train MODEL TRAIN.jsonl SETTINGS_AS_JSON prints each epoch's seconds. As in slotjax, attention has no dropout,
and Adam updates only the piece embeddings of the batch.
"""

import functools
import itertools
import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace

import jobs
import numpy as np
import torch
import transformers
from onednn import PackedLinear, TrainableLinear
from records import record_of
from torch import Tensor, nn

_BATCH_PIECES, _BATCH_PADDING = 1536, 48
_IGNORED = -100

# A sentence's pieces, and the place of each word's first piece.
Encoded = tuple[list[int], list[int]]


def train(folder: str, data: str, settings_json: str) -> list[dict[str, float]]:
    settings, examples = SimpleNamespace(**json.loads(settings_json)), jobs.read_examples(data)
    tags, precision = sorted({tag for row in examples for tag in row["tags"]}), getattr(torch, settings.precision)
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings.name)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        settings.name,
        id2label=dict(enumerate(tags)),
        hidden_dropout_prob=settings.dropout,
        attention_probs_dropout_prob=0.0,
        classifier_dropout=0.0,
    ).train()
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.forward = functools.partial(_trainable_product, layer, precision)
    table = model.get_input_embeddings()
    table.sparse = True
    dense = [parameter for parameter in model.parameters() if parameter is not table.weight]
    optimizers = (
        torch.optim.Adam(dense, settings.learning_rate, fused=True),
        torch.optim.SparseAdam([table.weight], settings.learning_rate),
    )
    encode, rows, rng = _encoder(tokenizer), [], random.Random(0)
    for example in examples:
        pieces, firsts = encode(example["tokens"])
        targets = np.full(len(pieces), _IGNORED)
        targets[firsts] = [tags.index(tag) for tag in example["tags"]]
        rows.append((pieces, targets))

    def epoch() -> None:
        rows.sort(key=lambda row: len(row[0]) + rng.random())
        starts = range(0, len(rows), settings.batch_size)
        for start in rng.sample(starts, len(starts)):
            pieces, targets = zip(*rows[start : start + settings.batch_size], strict=True)
            with torch.autocast("cpu", enabled=precision != torch.float32):
                loss = model(**_inputs(pieces), labels=_padded(targets, _IGNORED)).loss
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    history = [{"seconds": jobs.timed(epoch)[0]} for _ in range(settings.epochs)]
    model.to(precision).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return history


def load(folder: str) -> jobs.Tagger:
    encode = _encoder(transformers.AutoTokenizer.from_pretrained(folder))
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder, dtype="auto")
    names = model.config.id2label
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear):
                gelu = hasattr(parent, "intermediate_act_fn")
                setattr(parent, name, PackedLinear(layer.weight, layer.bias, gelu))
                if gelu:
                    parent.intermediate_act_fn = nn.Identity()

    @torch.inference_mode()
    def tag(texts: list[str]) -> list[jobs.Record]:
        sentences, records = [text.split() for text in texts], [{}] * len(texts)
        pieces, firsts = zip(*map(encode, sentences), strict=True)
        for batch in _batches(list(map(len, pieces))):
            best = model(**_inputs([pieces[index] for index in batch])).logits.float().softmax(2).max(2)
            for index, chances, ids in zip(batch, best.values.tolist(), best.indices.tolist(), strict=True):
                confidence = functools.partial(_confidence, [chances[place] for place in firsts[index]])
                tags = [names[ids[place]] for place in firsts[index]]
                records[index] = record_of(texts[index], sentences[index], tags, confidence)
        return records

    return tag


def _trainable_product(layer: nn.Linear, precision: torch.dtype, inputs: Tensor) -> Tensor:
    return TrainableLinear.apply(inputs, layer.weight, layer.bias, precision)


def _confidence(chances: list[float], first: int, last: int) -> float:
    return math.prod(chances[first : last + 1])


def _encoder(tokenizer: transformers.PreTrainedTokenizerBase) -> Callable[[list[str]], Encoded]:
    backend, opening, closing = tokenizer.backend_tokenizer, tokenizer.cls_token_id, tokenizer.sep_token_id
    backend.no_padding()

    @functools.cache
    def pieces_of(word: str) -> list[int]:
        return backend.encode(word, add_special_tokens=False).ids or [tokenizer.unk_token_id]

    def encode(words: list[str]) -> Encoded:
        parts = list(map(pieces_of, words))
        firsts = list(itertools.accumulate(map(len, parts[:-1]), initial=1))
        return [opening, *itertools.chain.from_iterable(parts), closing], firsts

    return encode


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Longest first. A batch ends when it is full, or when its padding would cost more than another call."""
    batch: list[int] = []
    width = padding = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        padding += width - lengths[index]
        if batch and (padding > _BATCH_PADDING or len(batch) * width > _BATCH_PIECES):
            yield batch
            batch = []
        if not batch:
            width, padding = lengths[index], 0
        batch.append(index)
    yield batch


def _inputs(pieces: Sequence[list[int]]) -> dict[str, Tensor]:
    """Attention is faster without a mask."""
    ids = _padded(pieces, 0)
    return {"input_ids": ids} if ids[:, -1].all() else {"input_ids": ids, "attention_mask": ids > 0}


def _padded(rows: Sequence[Sequence[int]], filler: int) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), filler)
    for place, row in zip(padded, rows, strict=True):
        place[: len(row)] = row
    return torch.from_numpy(padded)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    jobs.main(load, train=train)
