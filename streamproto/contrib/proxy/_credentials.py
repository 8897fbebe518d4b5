"""Finds the credentials in headers and URLs, in each form that an upstream may echo."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import unquote_plus

from starlette.requests import HTTPConnection

from ..asgi._callbacks import identify_by_credential

CREDENTIAL_HEADERS = ("authorization", "api-key", "x-api-key")

# Matches `x-goog-api-key`, `access_token`, `client_secret`, and the `sig` and `code` of Azure's URLs.
_CREDENTIAL_NAME = re.compile(r"(?i)auth|key$|token$|secret|passw|credential|signature|^(sig|code|pwd)$")
# These differ in each request of one client.
_REQUEST_KEY_NAME = re.compile(r"(?i)idempotency|^sec-websocket-|cache")


def extract_token(header_value: str) -> str:
    """Return a credential header's value without its scheme, such as `Bearer`."""
    return header_value.rpartition(" ")[2]


def find_client_credentials(connection: HTTPConnection) -> list[str]:
    query = connection.scope["query_string"].decode("latin-1")
    return find_header_credentials(connection.headers.items()) + find_query_credentials(query)


def identify_owner(connection: HTTPConnection) -> str:
    """Include the credentials in a query or in a vendor's header, since the upstream may accept those."""
    return "\n".join([identify_by_credential(connection), *sorted(set(find_client_credentials(connection)))])


def find_header_credentials(headers: Iterable[tuple[str, str]]) -> list[str]:
    """Return the token of each credential header. For `Basic`, include the decoded password."""
    credentials = []
    for name, value in headers:
        if _CREDENTIAL_NAME.search(name) and not _REQUEST_KEY_NAME.search(name):
            credentials.append(extract_token(value))
            if value.lower().startswith("basic "):
                credentials.append(_decode_basic_secret(extract_token(value)))
    return [credential for credential in credentials if credential]


def _decode_basic_secret(token: str) -> str:
    """Return the password in `token`, or the user name if that is the key and there is no password."""
    try:
        username, _, password = base64.b64decode(token).decode().partition(":")
    except ValueError:
        return ""
    return password or username


def find_query_credentials(query: str) -> list[str]:
    """Return the value of each credential parameter in `query`, both encoded and decoded."""
    credentials = []
    for parameter in query.split("&"):
        name, _, value = parameter.partition("=")
        if value and _CREDENTIAL_NAME.search(unquote_plus(name)):
            credentials += [value, unquote_plus(value)]
    return credentials
