"""What several commands make of their arguments."""

import dataclasses
from argparse import Namespace

from slotjax.data.formats.source import ReadOptions
from slotjax.errors import SlotjaxError


def read_options(arguments: Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(arguments, field.name) for field in dataclasses.fields(ReadOptions)})


def start_runtime(arguments: Namespace) -> None:
    from slotjax import runtime  # The commands without a model must not import JAX.

    if arguments.distributed or arguments.coordinator:
        runtime.join_hosts(arguments.coordinator, arguments.processes, arguments.process_id, arguments.join_seconds)
    elif arguments.processes is not None or arguments.process_id is not None:
        raise SlotjaxError("--processes and --process-id describe several hosts. Add --coordinator=HOST:PORT.")
    runtime.start()
