"""A tagger is an embedder, an encoder and a head."""

import flax.linen as nn

from slotjax.models.heads import IntentHead
from slotjax.seam import Arrays, Decoded, Features, Losses, Params, linear_stage_of, rounded_params_of


class Tagger(nn.Module):
    """Implements the seam by delegation. Any part may be a module of your own."""

    embedder: nn.Module
    encoder: nn.Module
    head: nn.Module
    intent_head: IntentHead | None = None

    def embed(self, inputs: Arrays) -> Features:
        return self.embedder(inputs)

    def linear_stage(self, features: Features, inputs: Arrays, change: bool = False) -> Features:
        return linear_stage_of(self.encoder, features, inputs, change)

    @nn.nowrap
    def rounded_params(self, params: Params) -> Params:
        return {
            name: rounded_params_of(self.encoder, part) if name == "encoder" else part for name, part in params.items()
        }

    def encode(self, features: Features, inputs: Arrays) -> Features:
        return self.encoder(features, inputs)

    def score(self, encoded: Features, inputs: Arrays, targets: Arrays) -> Losses:
        losses = self.head.score(encoded, inputs, targets)
        return losses if self.intent_head is None else losses | self.intent_head.score(encoded, targets)

    def decode(self, encoded: Features) -> Decoded:
        decoded = self.head.decode(encoded)
        if self.intent_head is None:
            return decoded
        return decoded._replace(extras=decoded.extras | self.intent_head.decode(encoded))
