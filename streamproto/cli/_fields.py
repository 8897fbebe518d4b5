"""Infers the meaning of a recording's fields from their names. Recorders differ in case and punctuation."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

type Fields = dict[str, object]

_QUALIFIER = "(?:http|raw|original|client|server|upstream)?"
_CONTENT = "(?:body|data|payload|text|content|json|string|chunks|lines|bytes|raw|hex|as|base|b)*"
REQUEST_KEY = re.compile(f"{_QUALIFIER}req(?:uest)?{_CONTENT}")
RESPONSE_KEY = re.compile(f"{_QUALIFIER}res(?:p|ponse)?{_CONTENT}")
BODY_KEY = re.compile(f"(?=.){_CONTENT}")
URL_KEY = re.compile("(?:req(?:uest)?)?(?:ur[il](?:path)?|path|endpoint)")
STATUS_KEY = re.compile("(?:http|response)?status(?:code)?|code")
HEADERS_KEY = re.compile("(?:raw|res(?:p|ponse)?)?headers")
# The values of these keys are not response bodies, even if they contain SSE text.
EXCLUDED_KEY = re.compile(
    f"{REQUEST_KEY.pattern}|postdata|predicates|(?:system|user)?prompts?|input|instructions|error"
    "|.*headers|cookies|querystring"
)

_MAX_KEY_LENGTH = 64
_API_TYPE = re.compile(r"response\.|(?:input|output)_text\Z|\w+_call(?:_output)?\Z")


class Metadata(NamedTuple):
    """What a recording states about an exchange. It may contain credentials, and is never printed."""

    url: str
    status: int
    content_type: str
    content_encoding: str


@functools.lru_cache(maxsize=4096)
def normalize_key(key: str) -> str:
    """Return only the letters of `key`, in lower case."""
    return re.sub("[^a-z]", "", key[:_MAX_KEY_LENGTH].lower())


def select_values(node: object, key_pattern: re.Pattern[str]) -> list[object]:
    """Return the values whose normalized keys match `key_pattern`, or none if `node` is not a mapping."""
    if not isinstance(node, dict):
        return []
    return [value for key, value in node.items() if key_pattern.fullmatch(normalize_key(key))]


def is_api_object(fields: Fields) -> bool:
    """Return True for an event, a response, an item or a message. SSE text in one of those is a quotation."""
    match fields:
        case {"type": str(type_name)} if _API_TYPE.match(type_name):
            return True
        case {"object": "response"} | {"role": str(), "content": _} | {"choices": list()}:
            return True
    return False


def read_metadata(exchange: Fields) -> Metadata:
    """Return the metadata in the fields of `exchange`, of its request and of its response."""
    responses = [*select_values(exchange, RESPONSE_KEY), exchange]
    nodes = [*select_values(exchange, REQUEST_KEY), *responses]
    urls = [url for node in nodes for url in select_values(node, URL_KEY) if isinstance(url, str)]
    statuses = [status for response in responses for status in _iterate_statuses(response)]
    headers: dict[str, str] = {}
    for response in responses:
        for name, value in _iterate_headers(response):
            values = value if isinstance(value, list) else [value]
            text = ",".join(element for element in values if isinstance(element, str))
            if text and isinstance(name, str):
                headers.setdefault(normalize_key(name), text.lower())
    return Metadata(
        url=urls[0] if urls else "",
        status=statuses[0] if statuses else 0,
        content_type=headers.get("mimetype") or headers.get("contenttype", ""),
        content_encoding=headers.get("contentencoding", ""),
    )


def _iterate_statuses(node: object) -> Iterator[int]:
    for value in select_values(node, STATUS_KEY):
        if isinstance(value, int | str) and (code := re.match(r"[1-5][0-9][0-9]\b", str(value))):
            yield int(code[0])
        yield from _iterate_statuses(value)


def _iterate_headers(response: object) -> Iterator[tuple[object, object]]:
    """Yield names and values. A content type can also be a field of the response or of its body."""
    for headers in [*select_values(response, HEADERS_KEY), *select_values(response, BODY_KEY), response]:
        match headers:
            case dict():
                yield from headers.items()
            case [str(), *_]:
                yield from zip(headers[::2], headers[1::2], strict=False)
            case list():
                for header in headers:
                    match header:
                        case {"name": name, "value": value} | {"key": name, "value": value} | [name, value]:
                            yield name, value
