"""Translation between Chat Completions and Responses, in both directions and without I/O."""

from ._errors import UpstreamError
from ._over_chat.translator import ResponsesOverChat
from ._over_responses.chunks import encode_chunks
from ._over_responses.translator import ChatOverResponses

__all__ = ["ChatOverResponses", "encode_chunks", "ResponsesOverChat", "UpstreamError"]
