"""The sentences on which a config trains and validates."""

from ml_collections import ConfigDict

from slotjax.config.teacher import validation_draw
from slotjax.corpora import check_trainable, sampled, with_validation
from slotjax.records import Corpus


def split_for(config: ConfigDict, corpus: Corpus) -> Corpus:
    check_trainable(corpus, config.data.name)
    return sampled(with_validation(corpus, *validation_draw(config)), config.data.sample)
