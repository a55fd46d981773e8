"""Built-in datasets by name."""

import contextlib
import hashlib
import os
import sys
import tempfile

import filelock

from slotjax.data.synthetic import synthetic_corpus
from slotjax.errors import SlotjaxError
from slotjax.records import Corpus, Example

NAMES = ("atis", "large", "mit_movie_eng", "mit_movie_trivia", "mit_restaurant", "snips", "synthetic")


def load_dataset(name: str) -> Corpus:
    """Downloads and prepares the dataset under `TFDS_DATA_DIR` on first use."""
    if name == "synthetic":
        return synthetic_corpus()

    import tensorflow_datasets as tfds  # Slow, and needed by nothing else.
    from slotjax_tfds_builders import BUILDERS
    from tensorflow_datasets.proto import tf_example_pb2

    # Two processes that prepare one dataset at once crash. TFDS reports on standard output, which is for results.
    owner = hashlib.sha256(os.fsencode(os.path.expanduser("~"))).hexdigest()[:8]
    lock = filelock.FileLock(os.path.join(tempfile.gettempdir(), f"slotjax-{owner}-{name}.lock"))
    with lock, contextlib.redirect_stdout(sys.stderr):
        builder = BUILDERS[name](data_dir=os.environ.get("TFDS_DATA_DIR"))
        tfds.disable_progress_bar()
        try:
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        except SlotjaxError as error:
            raise SlotjaxError(str(error).splitlines()[-1]) from error

    def read(split: str) -> list[Example]:
        # TFDS's own decoding is far slower than parsing the records here.
        source = builder.as_data_source(split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)
        rows = [
            tf_example_pb2.Example.FromString(raw).features.feature for raw in source.__getitems__(range(len(source)))
        ]
        columns = ([row[field].bytes_list.value[0].decode() for row in rows] for field in ("words", "tags", "intent"))
        return [
            Example(text, text.split(), tags.split(), intent or None, origin=f"{name}/{split}:{line}")
            for line, (text, tags, intent) in enumerate(zip(*columns, strict=True), 1)
        ]

    return Corpus(**{split: read(split) for split in builder.info.splits}, open_slots=builder.OPEN_SLOTS)
