"""The validated arguments of `ResponsesApp`, whose docstring describes them, and the package's logger."""

import logging
import math
from collections.abc import Callable, Mapping

import attrs

from ..._json.codec import Json
from ..._util.arguments import check_callable, check_instance, reject_argument
from ...limits import Limits
from ._callbacks import CompactCallback, GenerateCallback, IdentifyCallback
from ._storage import Storage

logger = logging.getLogger("streamproto.asgi")


@attrs.frozen(kw_only=True)
class Config:
    generate: GenerateCallback
    storage: Storage
    compact: CompactCallback | None
    identify: IdentifyCallback
    writer_options: Callable[[Json], Mapping[str, object]]
    limits: Limits
    max_request_bytes: int
    max_background_responses: int
    max_background_bytes: int
    keepalive_seconds: float
    client_timeout_seconds: float
    storage_timeout_seconds: float
    background_timeout_seconds: float

    def __attrs_post_init__(self) -> None:
        check_callable("generate", self.generate)
        check_callable("identify", self.identify)
        check_callable("writer_options", self.writer_options)
        if self.compact is not None:
            check_callable("compact", self.compact)
        check_instance("storage", self.storage, Storage)
        check_instance("limits", self.limits, Limits)
        for name, value in attrs.asdict(self, recurse=False).items():
            if name.startswith("max_") and (type(value) is not int or value < 0):
                reject_argument(name, value, "a non-negative integer")
            if name.endswith("_seconds") and (type(value) not in (int, float) or not 0 < value < math.inf):
                reject_argument(name, value, "a positive number")

    def build_writer_options(self, settings: Json) -> Json:
        return {**self.writer_options(settings), "auto_start": True}
