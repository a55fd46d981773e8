import json
import sys
from argparse import Namespace

from slotjax.buckets import reaching
from slotjax.conlleval import as_conlleval, score_columns
from slotjax.data.formats.source import ReadOptions, Source, decode
from slotjax.data.reading import open_source
from slotjax.files import given_path


def run(arguments: Namespace) -> None:
    if arguments.file == "-":
        source = Source("standard input", decode(sys.stdin.buffer.read(), "standard input", arguments.encoding))
    else:
        with reaching(arguments.file):
            source = open_source(given_path(arguments.file), ReadOptions(encoding=arguments.encoding))
    scores = score_columns(source)
    print(json.dumps(scores, indent=2) if arguments.json else as_conlleval(scores))
