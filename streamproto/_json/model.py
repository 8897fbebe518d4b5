"""`WireObject`, the base class of every model: typed fields over the JSON that they were decoded from."""

import reprlib
from collections.abc import Iterator, KeysView, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
from msgspec import Raw
from msgspec.structs import force_setattr

from .codec import NULL, Json, dump_canonical_json, load_json, split_object, split_object_suffix
from .embedding import dump_models
from .metaclass import FieldInfo, ModelMeta, frozen
from .source import AliasedJson, OutdatedJson, resolve_source

# A larger object keeps its split fields, so that repeated lookups do not scan it again.
_MIN_CACHED_BYTES = 2048

_short_repr = reprlib.Repr(maxstring=60, maxother=200, maxtuple=3, maxlevel=2)

if TYPE_CHECKING:

    class _Struct:
        _source: Any
        _raw_fields: dict[str, Raw] | None

else:

    class _Struct(msgspec.Struct, metaclass=ModelMeta, frozen=True, gc=False, eq=False):
        # Only null decodes into these, so the wire cannot set them.
        _source: None = msgspec.field(default=None, name="streamproto:source")
        _raw_fields: None = msgspec.field(default=None, name="streamproto:fields")


@frozen(kw_only=True, eq=False, repr=False)
class WireObject(_Struct):
    """Typed fields as attributes, and every field on the wire through `[]`, `get`, `in` and `keys`."""

    _fields: ClassVar[tuple[FieldInfo, ...]]
    # The tagged subclasses, on a base class whose subclass is selected by `type`.
    _classes_by_type: ClassVar[dict[str, Any]]
    # Servers write null for "nothing yet" in items and responses.
    _null_is_absent: ClassVar[bool] = True
    # False if servers send the object in many forms.
    _has_fixed_schema: ClassVar[bool] = True
    # Keys that have no attribute: those that must be arrays, those that the one-pass decoder accepts only
    # as null, and those that it keeps unparsed.
    _array_keys: ClassVar[tuple[str, ...]] = ()
    _null_keys: ClassVar[tuple[str, ...]] = ()
    _raw_keys: ClassVar[tuple[str, ...]] = ()
    _copied_private_fields: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> Json:
        """Return the complete JSON object, unknown fields included, as a new dict."""
        fields: Json = load_json(self.raw_json())
        return fields

    def raw_json(self) -> bytes:
        """Return the JSON that was received or, for a constructed or evolved object, JSON of its fields."""
        source = self._source
        if type(source) is bytes or type(source) is AliasedJson:
            return source
        if source is None:
            return self._serialize_fields({})
        if type(source) is OutdatedJson:
            return AliasedJson(self._serialize_fields(split_object(source)))
        data = resolve_source(source)
        force_setattr(self, "_source", data)  # type: ignore[arg-type]
        return data

    def _serialize_fields(self, received_fields: dict[str, Raw]) -> bytes:
        fields: dict[str, object] = dict(received_fields)
        is_constructed = self._source is None
        if is_constructed and (tag := getattr(self, "type", None)):
            fields["type"] = tag
        for info in self._fields:
            value = getattr(self, info.name)
            was_null = received_fields.get(info.key) == NULL and (value is None or self._null_is_absent)
            if not is_constructed and (was_null or info.key not in received_fields) and value == info.default:
                continue
            if value is None:
                fields.pop(info.key, None)
            else:
                fields[info.key] = value
        self._update_derived_fields(fields, received_fields)
        return dump_models(fields)

    def _update_derived_fields(self, fields: dict[str, object], received_fields: dict[str, Raw]) -> None:
        """Update the `fields` that repeat a typed field. Otherwise a redacted value would survive in them."""

    def _get_raw_fields(self) -> dict[str, Raw]:
        fields = self._raw_fields
        if fields is None:
            data = self.raw_json()
            fields = split_object(data)
            if len(data) > _MIN_CACHED_BYTES + 100 * len(fields):
                force_setattr(self, "_raw_fields", fields)  # type: ignore[arg-type]
        return fields

    def _find_raw_field(self, key: str) -> Raw | None:
        source = self._source
        if type(source) is bytes and len(source) > _MIN_CACHED_BYTES and self._raw_fields is None:
            # A field that follows the large one, such as an event's `response`, needs no scan of it.
            if (raw := split_object_suffix(source, key).get(key)) is not None:
                return raw
        return self._get_raw_fields().get(key)

    def __getitem__(self, key: str) -> Any:
        raw = self._find_raw_field(key)
        if raw is None:
            raise KeyError(key)
        return load_json(raw)

    def get(self, key: str, default: Any = None) -> Any:
        """Return the JSON value of a field, whether or not the class has an attribute for it.

        Args:
            key: The field's name on the wire.
            default: The value to return if the object has no such field.

        Returns:
            Newly parsed JSON data, or `default`.
        """
        raw = self._find_raw_field(key)
        return default if raw is None else load_json(raw)

    def has_value(self, key: str) -> bool:
        """Test a field without parsing it.

        Args:
            key: The field's name on the wire.

        Returns:
            True if the field is present and not null.
        """
        return self._get_raw_fields().get(key, NULL) != NULL

    def keys(self) -> KeysView[str]:
        """Return the names of the fields on the wire."""
        return self._get_raw_fields().keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._get_raw_fields())

    def __contains__(self, key: str) -> bool:
        return key in self._get_raw_fields()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, WireObject) or type(other) is not type(self):
            return NotImplemented
        if self.raw_json() == other.raw_json():
            return True
        return dump_canonical_json(self.to_dict()) == dump_canonical_json(other.to_dict())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(dump_canonical_json(self.to_dict()))

    def __repr__(self) -> str:
        arguments = [f"{name}={_short_repr.repr(value)}" for name, value in self.__rich_repr__()]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __rich_repr__(self) -> Iterator[tuple[str, object]]:
        """Yield the public fields that have a value. The inherited method would add the private ones."""
        for info in reversed(self._fields):
            if (value := getattr(self, info.name)) not in (None, ()):
                yield info.name, value

    @property
    def _wire(self) -> bytes | None:
        """The received JSON, as the `_source` for a copy from `attrs.evolve` or `copy.replace`.

        The copy needs that JSON for its unknown fields, but its typed fields may differ from it. The type
        `OutdatedJson` makes the copy's `raw_json` merge the two. This is also an attrs field, and keeps its
        name because `attrs.asdict` exposes it. None for a constructed object.
        """
        return None if self._source is None else OutdatedJson(resolve_source(self._source))

    def _get_field_values(self) -> Json:
        names = (*self._copied_private_fields, *(info.name for info in self._fields))
        return {name: getattr(self, name) for name in names}

    def __replace__(self, **changes: Any) -> Self:
        return type(self)(**self._get_field_values() | changes | {"_source": self._wire})

    def __reduce__(self) -> tuple[object, ...]:
        source = None if self._source is None else resolve_source(self._source)
        return _restore_model, (type(self), self._get_field_values() | {"_source": source})


def _restore_model(cls: type[WireObject], values: Json) -> WireObject:
    return cls(**values)


def set_source[M: WireObject](model: M, data: bytes) -> M:
    """Record that `model`, which no caller has seen yet, was decoded from `data`, and return it."""
    force_setattr(model, "_source", data)  # type: ignore[arg-type]
    return model


def is_as_received(model: WireObject) -> bool:
    """Return False if `model` was constructed, or changed with `attrs.evolve`."""
    return model._source is not None and type(model._source) is not OutdatedJson


def get_wire_type(model: WireObject) -> str | None:
    """Return the `type` of `model` as it is spelled on the wire."""
    tag = getattr(model, "type", None) if type(model.raw_json()) is bytes else model.get("type")
    return tag if isinstance(tag, str) else None


def is_field_changed(key: str, fields: Mapping[str, object], received_fields: Mapping[str, Raw]) -> bool:
    return bool(load_json(dump_models(fields.get(key))) != load_json(received_fields.get(key, NULL)))
