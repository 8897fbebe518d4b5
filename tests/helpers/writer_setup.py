"""A started `ResponseWriter`, and the SDK's event schema to validate its output."""

import pydantic
from openai.types.responses import ResponseStreamEvent

from streamproto import ResponseWriter

SDK_EVENT_ADAPTER = pydantic.TypeAdapter(ResponseStreamEvent)


def start_writer():
    writer = ResponseWriter(model="m", id="resp_1", created_at=0)
    return writer, writer.start()
