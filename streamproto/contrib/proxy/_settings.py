"""The proxy's configuration."""

from pathlib import Path
from typing import Literal

import attrs

type UpstreamApi = Literal["responses", "chat"]


@attrs.frozen(kw_only=True, repr=False)  # the values include credentials
class ProxySettings:
    """The options of `streamproto proxy`, with the environment variables resolved.

    Attributes:
        upstream_url: The base URL of the upstream. It may contain a credential.
        upstream_api: The API that the upstream implements.
        is_loopback: Whether the proxy listens only on a loopback address.
        api_key: The key to send upstream in place of the client's credential.
        client_key: The key that each client must present.
        secrets: The strings to redact from all output.
        record_directory: The directory for recordings.
        dropped_fields: The dotted paths of the fields to remove from each generation request.
        uses_max_completion_tokens: Whether to rename `max_tokens` for a Chat Completions upstream.
        max_request_bytes: The limit on the size of a request body.
        timeout_seconds: The limit on each wait for the upstream or for a request body.
    """

    upstream_url: str
    upstream_api: UpstreamApi
    is_loopback: bool
    api_key: str | None
    client_key: str | None
    secrets: tuple[str, ...]
    record_directory: Path | None
    dropped_fields: tuple[str, ...]
    uses_max_completion_tokens: bool
    max_request_bytes: int
    timeout_seconds: float
