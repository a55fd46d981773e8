import json
import sys
from argparse import Namespace

from etils import epath

from slotjax.conlleval import as_conlleval, score_columns
from slotjax.data.formats.source import ReadOptions, Source, decode
from slotjax.data.reading import open_source
from slotjax.files import reaching


def run(arguments: Namespace) -> None:
    if arguments.file == "-":
        source = Source("standard input", decode(sys.stdin.buffer.read(), "standard input", arguments.encoding))
    else:
        with reaching(arguments.file):
            source = open_source(epath.Path(arguments.file), ReadOptions(encoding=arguments.encoding))
    scores = score_columns(source)
    print(json.dumps(scores, indent=2) if arguments.json else as_conlleval(scores))
