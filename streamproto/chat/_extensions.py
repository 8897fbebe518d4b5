"""A provider's own fields in an error, a usage object or an annotation, which are passed to the client."""

from .._json.codec import Json, dump_json, load_json
from .._json.structure import exceeds_depth

_MAX_TOTAL_BYTES = 64 * 1024
_MAX_FIELD_COUNT = 64
_MAX_DEPTH = 8


def select_extension_fields(fields: Json) -> Json:
    """Return, as valid JSON data, those of `fields` that cannot make an event exceed a client's limits."""
    selected_fields: Json = {}
    remaining_bytes = _MAX_TOTAL_BYTES
    for key, value in fields.items():
        try:
            data = dump_json({key: value})
        except RecursionError:
            continue
        if len(data) <= remaining_bytes and not exceeds_depth(data, _MAX_DEPTH):
            remaining_bytes -= len(data)
            selected_fields |= load_json(data)
            if len(selected_fields) == _MAX_FIELD_COUNT:
                break
    return selected_fields
