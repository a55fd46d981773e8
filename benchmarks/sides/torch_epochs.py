"""The papers' models in tuned PyTorch, timed over epochs of the same data.

    python benchmarks/sides/torch_epochs.py snips_adv|atis_delex TRAIN.jsonl EPOCHS [OPEN_SLOT ...]

It prints each epoch's seconds as JSON, needs only torch and NumPy, and uses a GPU with cuDNN if there is one.
Batches are cut from sentences sorted by length, so they have less padding than slotjax's.
"""

import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Data:
    def __init__(self, path: str) -> None:
        records = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
        self.words: dict[str, int] = {"": 0}
        self.tags: dict[str, int] = {"O": 0}
        self.generated: dict[str, int] = {}
        self.rows = []
        for record in records:
            words = [re.sub(r"\d", "0", word) for word in record["tokens"]]
            generated = [word if tag == "O" else tag for word, tag in zip(words, record["tags"], strict=True)]
            columns = zip((self.words, self.tags, self.generated), (words, record["tags"], generated), strict=True)
            self.rows.append(
                torch.tensor([[ids.setdefault(item, len(ids)) for item in items] for ids, items in columns]).T
            )

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Words, tags and generated words as (time, batch), and the lengths."""
        lengths = np.array([len(row) for row in self.rows])
        order = np.lexsort((rng.random(len(lengths)), lengths))
        for start in rng.permutation(np.arange(0, len(order), size)):
            chosen = order[start : start + size][::-1]
            words, tags, generated = rnn.pad_sequence([self.rows[index] for index in chosen]).to(DEVICE).unbind(2)
            yield words, tags, generated, torch.from_numpy(lengths[chosen])


def run_rnn(layer: nn.Module, inputs: Tensor, lengths: Tensor) -> Tensor:
    # Packing leaves the fused CPU kernel, and most batches need none.
    if lengths[-1] == len(inputs):
        return layer(inputs)[0]
    return rnn.pad_packed_sequence(layer(rnn.pack_padded_sequence(inputs, lengths))[0])[0]


class Adversarial(nn.Module):
    """BiLSTM-CRF with FGV: two passes a step, a CRF by matrix products, fused Adam, and sparse Adam for the words."""

    batch_size = 32

    def __init__(self, data: Data, open_slots: list[str]) -> None:
        super().__init__()
        tags = len(data.tags)
        self.embedding = nn.Embedding(len(data.words), 1024, sparse=True)
        nn.init.xavier_uniform_(self.embedding.weight)
        self.lstm, self.output = nn.LSTM(1024, 128, bidirectional=True), nn.Linear(256, tags)
        self.transitions, self.edges = nn.Parameter(torch.zeros(tags, tags)), nn.Parameter(torch.zeros(2, tags))
        self.is_open = torch.tensor([tag[2:] in open_slots for tag in data.tags], device=DEVICE)
        self.to(DEVICE)
        self.dense = [parameter for parameter in self.parameters() if parameter is not self.embedding.weight]
        self.optimizers = [torch.optim.Adam(self.dense, fused=True), torch.optim.SparseAdam([self.embedding.weight])]

    def loss(self, vectors: Tensor, tags: Tensor, mask: Tensor, lengths: Tensor) -> Tensor:
        scores = self.output(run_rnn(self.lstm, vectors, lengths))
        last_tags = tags.gather(0, mask.sum(0, keepdim=True) - 1)[0]
        gold = (scores.gather(2, tags[..., None])[..., 0] * mask).sum()
        gold = gold + (self.transitions[tags[:-1], tags[1:]] * mask[1:]).sum()
        gold = gold + self.edges[0, tags[0]].sum() + self.edges[1, last_tags].sum()
        weights, (first, *rest), shortest = self.transitions.exp(), scores.unbind(), int(lengths[-1])
        forward = self.edges[0] + first
        for position, current in enumerate(rest, 1):
            shift = forward.detach().amax(1, keepdim=True)
            following = torch.log(torch.exp(forward - shift) @ weights) + (current + shift)
            forward = following if position < shortest else torch.where(mask[position, :, None], following, forward)
        return torch.logsumexp(forward + self.edges[1], 1).sum() - gold

    def backward(self, words: Tensor, tags: Tensor, _: Tensor, lengths: Tensor) -> Tensor:
        mask, embedded = words > 0, self.embedding(words)
        vectors = embedded.detach().requires_grad_()
        clean = self.loss(vectors, tags, mask, lengths) / 2
        clean.backward()
        push = functional.normalize(vectors.grad, dim=2) * (1.5 * self.is_open[tags])[..., None]
        perturbed = self.loss(vectors + push, tags, mask, lengths) / 2
        perturbed.backward()
        embedded.backward(vectors.grad)
        nn.utils.clip_grad_value_(self.dense, 5.0, foreach=True)
        return (clean + perturbed).detach()


class Delexicalizing(nn.Module):
    """Variant (d). All that does not depend on the decoder's state is computed outside its loop."""

    batch_size = 16

    def __init__(self, data: Data, _: list[str]) -> None:
        super().__init__()
        self.embedding, self.labels = nn.Embedding(len(data.words), 100), nn.Embedding(len(data.tags) + 1, 32)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.encoder, self.initial = nn.GRU(100, 128, bidirectional=True), nn.Linear(256, 128)
        self.from_encoder, self.from_label = nn.Linear(256, 512), nn.Linear(32, 384)
        self.from_state, self.from_context = nn.Linear(128, 512), nn.Parameter(torch.randn(256, 384) / 16)
        self.attention = nn.Parameter(torch.randn(128) / 11)
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, outputs))
            for outputs in (len(data.tags), len(data.generated), 2)
        )
        self.to(DEVICE)
        self.optimizers = [torch.optim.Adam(self.parameters(), 3e-3, fused=True)]

    def backward(self, words: Tensor, tags: Tensor, generated: Tensor, lengths: Tensor) -> Tensor:
        mask = words > 0
        padding = torch.where(mask, 0.0, -1e9).T
        encoded = functional.dropout(run_rnn(self.encoder, functional.dropout(self.embedding(words)), lengths))
        keys, aligned = self.from_encoder(encoded).split([128, 384], 2)
        previous = functional.pad(tags[:-1], (0, 0, 1, 0), value=self.labels.num_embeddings - 1)
        memory, keys = encoded.transpose(0, 1).contiguous(), keys.transpose(0, 1).contiguous()
        state, states = self.initial((memory + padding[..., None]).amax(1)).tanh(), []
        for drive in (aligned + self.from_label(self.labels(previous))).unbind():
            query, gates, candidate = self.from_state(state).split([128, 256, 128], 1)
            weights = ((keys + query[:, None]).tanh() @ self.attention + padding).softmax(1)
            context = torch.bmm(weights[:, None], memory).squeeze(1)
            gates_in, candidate_in = torch.addmm(drive, context, self.from_context).split([256, 128], 1)
            reset, update = (gates_in + gates).sigmoid().chunk(2, 1)
            state = torch.lerp(torch.addcmul(candidate_in, reset, candidate).tanh(), state, update)
            states.append(state)
        outputs = functional.dropout(torch.stack(states)).flatten(0, 1)
        targets = (torch.where(mask, ids, -100).flatten() for ids in (tags, generated, tags.clamp(max=1)))
        logits = [head(outputs) for head in self.heads]
        slots, text, binary = (
            functional.cross_entropy(*pair, reduction="none") for pair in zip(logits, targets, strict=True)
        )
        loss = (slots + 0.15 * text + binary).sum()
        (loss / len(lengths)).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0, foreach=True)
        return loss.detach()


def main(name: str, path: str, epochs: str, *open_slots: str) -> None:
    torch.set_flush_denormal(True)
    data, rng = Data(path), np.random.default_rng(0)
    model = {"snips_adv": Adversarial, "atis_delex": Delexicalizing}[name](data, list(open_slots))
    history = []
    for _ in range(int(epochs)):
        started, total = time.perf_counter(), torch.zeros((), device=DEVICE)
        for batch in data.batches(model.batch_size, rng):
            model.zero_grad()
            total += model.backward(*batch)
            for optimizer in model.optimizers:
                optimizer.step()
        history.append({"loss": total.item() / len(data.rows), "seconds": time.perf_counter() - started})
    print(json.dumps(history))


if __name__ == "__main__":
    main(*sys.argv[1:])
