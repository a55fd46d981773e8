"""Saves what transformers makes of some words. It needs an older tokenizers, and so a Python of its own."""

import sys

import numpy as np
import torch
import transformers

name, output, *words = sys.argv[1:]
model = transformers.AutoModel.from_pretrained(name).eval()
encoding = transformers.AutoTokenizer.from_pretrained(name)(words, is_split_into_words=True, return_tensors="pt")
embedded = model.embeddings.word_embeddings(encoding.input_ids).detach().requires_grad_()
firsts = [encoding.word_ids().index(word) for word in range(len(words))]
vectors = model(inputs_embeds=embedded).last_hidden_state[0, firsts]
weights = (np.random.default_rng(0).normal(size=vectors.shape) / vectors.shape[1] ** 0.5).astype(np.float32)
vectors.backward(torch.from_numpy(weights))
ids, gradient = encoding.input_ids[0, 1:-1].numpy(), embedded.grad[0, 1:-1].numpy()
np.savez(output, ids=ids, vectors=vectors.detach().numpy(), weights=weights, gradient=gradient)
