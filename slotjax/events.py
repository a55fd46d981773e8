"""An epoch's losses and scores, for TensorBoard."""

import struct
import time
from collections.abc import Mapping
from typing import Any

from etils import epath
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c


def write_events(folder: epath.Path, epoch: int, entry: Mapping[str, Any]) -> None:
    """A whole file for each epoch: buckets cannot append, and an epoch that is run again replaces its own."""
    values = [
        Summary.Value(tag=f"{group}/{name}", simple_value=value)
        for group in ("train", "valid")
        for name, value in entry[group].items()
        if value is not None
    ]
    event = Event(wall_time=time.time(), step=epoch, summary=Summary(value=values)).SerializeToString()
    # A TFRecord: the length and then the data, each with its checksum.
    parts = (part + struct.pack("<I", masked_crc32c(part)) for part in (struct.pack("<Q", len(event)), event))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"events.out.tfevents.{epoch:06d}").write_bytes(b"".join(parts))
