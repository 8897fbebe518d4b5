"""Makes one class definition both a msgspec Struct and an attrs class.

As a Struct, a model is what msgspec's decoder returns, so an event is validated and built in one pass. As
an attrs class it works with `attrs.evolve`, `attrs.fields` and cattrs. Type checkers see only attrs: for
them, `frozen` and `field` are those of attrs.

The Struct's field types are stricter than the declared ones, because it only has to accept schema-valid
JSON. `_codec/validation.py` reads anything else, field by field, from the declared types.
"""

import annotationlib
from collections.abc import Callable, Mapping
from operator import attrgetter
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Union, get_args, get_origin

import attrs
import msgspec
from msgspec import NODEFAULT, Raw

from .links import link_model, link_models
from .source import AliasedJson

__all__ = [
    "ESSENTIAL",
    "INCIDENTAL",
    "JSON_TEXT",
    "ConvertedObject",
    "FieldInfo",
    "ModelMeta",
    "field",
    "frozen",
]

INCIDENTAL = {"incidental": True}
"""Field metadata: the result does not depend on the field, so a wrong JSON type is only a warning."""

ESSENTIAL = {"essential": True}
"""Field metadata: the field may be absent, but a wrong JSON type invalidates the whole object."""

JSON_TEXT = {"essential": True, "json_text": True}
"""Field metadata: a string that holds JSON. If the server sends the value itself, it can be recovered."""

# The nested models of a constructed or evolved parent may be constructed too, and so have no JSON in it.
_RECEIVED_SOURCE_TYPES = (bytes, tuple, AliasedJson)
_UNDECLARED_KEY_TYPES = (
    ("_array_keys", tuple[Raw, ...] | None, None),
    ("_null_keys", NoneType, None),
    ("_raw_keys", Raw, Raw(b"null")),
)


class ConvertedObject(dict[str, Any]):
    """The decoded type of a field with a `converter`. msgspec does not know it, and so calls `dec_hook`."""

    __slots__ = ()


class _FieldOptions(NamedTuple):
    """The arguments of `field`. Only type checkers need `alias`: a Struct keeps a leading underscore."""

    default: object = NODEFAULT
    metadata: Mapping[str, bool] = {}
    converter: Callable[[Any], object] | None = None
    alias: str | None = None


class FieldInfo:
    """A declared field of a model.

    Attributes:
        name: The attribute's name.
        key: The name on the wire. It lacks the trailing underscore of a Python keyword.
        type: The declared type.
        default: The default value, or `NODEFAULT` if the field is required.
        metadata: `INCIDENTAL`, `ESSENTIAL`, `JSON_TEXT` or an empty dict.
        converter: Applied to the value on access, so that the constructor also accepts plain JSON.
        model_class: The class of the nested model or models, or None for a field of plain JSON.
    """

    __slots__ = ("converter", "default", "key", "metadata", "model_class", "name", "type")

    def __init__(self, name: str, declared_type: Any, options: _FieldOptions) -> None:
        self.name = name
        self.key = name.removesuffix("_")
        self.type = declared_type
        self.default = options.default
        self.metadata = options.metadata
        self.converter = options.converter
        is_wrapped = get_origin(declared_type) in (tuple, UnionType)
        element_type = get_args(declared_type)[0] if is_wrapped else declared_type
        self.model_class: Any = element_type if isinstance(element_type, ModelMeta) else None

    @property
    def is_array(self) -> bool:
        return get_origin(self.type) is tuple


class ModelMeta(msgspec.StructMeta):
    """The metaclass of `WireObject`.

    A class with a `type` string is tagged. It is registered in the `_classes_by_type` of its nearest base
    that has one, and a field that is declared as that base decodes to any registered class.
    """

    _fields: tuple[FieldInfo, ...]

    def __new__(mcls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> Any:
        own_fields = _pop_declared_fields(namespace)
        annotations = namespace["__annotations__"]
        for info in own_fields:
            annotations[info.name] = _get_decoded_type(info)
            # An absent array is stored as None, so that it can be told from an empty one.
            default = None if info.is_array else info.default
            namespace[info.name] = msgspec.field(default=default, name=info.key)
        tag = namespace.get("type")
        if isinstance(tag, str):
            options |= {"tag": tag, "tag_field": "type"}
        _add_validated_keys(namespace, bases, is_tagged=isinstance(tag, str))

        cls: Any = super().__new__(mcls, name, bases, namespace, kw_only=True, **options)

        inherited_fields = [info for base in reversed(bases) for info in getattr(base, "_fields", ())]
        cls._fields = tuple({info.name: info for info in (*inherited_fields, *own_fields)}.values())
        # msgspec resets these in every subclass, and attrs users expect attrs' exception.
        cls.__setattr__ = cls.__delattr__ = _reject_mutation
        for info in own_fields:
            if info.model_class is not None or info.converter is not None:
                slot = getattr(cls, info.name)
                setattr(cls, f"_{info.name}", slot)
                setattr(cls, info.name, _build_property(attrgetter(f"_{info.name}"), info))
        cls.__attrs_attrs__ = _LazyAttrsMetadata(cls)
        # A user's subclass must not change what the decoder returns.
        if isinstance(tag, str) and cls.__module__.startswith("streamproto."):
            cls._classes_by_type[tag] = cls
        return cls

    @property
    def __signature__(cls) -> Any:
        """The constructor's signature with the declared types, and without the private fields."""
        from inspect import Parameter, Signature

        parameters = []
        for info in cls._fields:
            default = Parameter.empty if info.default is NODEFAULT else info.default
            parameters.append(
                Parameter(info.name, Parameter.KEYWORD_ONLY, default=default, annotation=info.type)
            )
        return Signature(parameters)


def _pop_declared_fields(namespace: dict[str, Any]) -> list[FieldInfo]:
    """Return the public fields that `namespace` declares, and leave only the others in its annotations."""
    annotate = annotationlib.get_annotate_from_class_namespace(namespace)
    annotations = annotate(annotationlib.Format.VALUE) if annotate else {}
    namespace.pop("__annotate_func__", None)
    namespace["__annotations__"] = {}
    fields = []
    for name, declared_type in annotations.items():
        if getattr(declared_type, "__origin__", None) is ClassVar:
            continue
        if name.startswith("_"):
            namespace["__annotations__"][name] = declared_type
            if isinstance(namespace.get(name), _FieldOptions):
                namespace[name] = namespace[name].default
                namespace["_copied_private_fields"] = (name,)
            continue
        options = namespace.get(name, NODEFAULT)
        if not isinstance(options, _FieldOptions):
            options = _FieldOptions(default=options)
        fields.append(FieldInfo(name, declared_type, options))
    return fields


def _get_decoded_type(info: FieldInfo) -> Any:
    model_class = info.model_class
    if model_class is None:
        if info.converter is None:
            return info.type
        return str | None if info.type is str else ConvertedObject | None
    if not model_class._has_fixed_schema:
        return NoneType  # any value fails the one-pass decode, and takes the field-by-field path
    if "_classes_by_type" in vars(model_class):
        # The value of an alias is computed on first use, when every subclass has been registered.
        type AnySubclass = Union[tuple(model_class._classes_by_type.values())]  # type: ignore[valid-type]  # noqa: UP007
        element_type: Any = AnySubclass
    else:
        element_type = model_class
    if info.is_array:
        return tuple[element_type, ...] | None
    return element_type if info.default is NODEFAULT else element_type | None


def _add_validated_keys(namespace: dict[str, Any], bases: tuple[type, ...], *, is_tagged: bool) -> None:
    """Add a private field for each key whose JSON type is checked, although it has no attribute."""
    is_mixin = not is_tagged and not namespace["__annotations__"]
    for setting, value_type, default in _UNDECLARED_KEY_TYPES:
        # Two bases cannot both add fields, so a mixin's keys are added to the tagged class.
        inherited_keys = [key for base in bases for key in getattr(base, setting, ())] if is_tagged else []
        for key in () if is_mixin else namespace.get(setting, inherited_keys):
            namespace["__annotations__"][f"_{key}"] = value_type
            namespace[f"_{key}"] = msgspec.field(default=default, name=key)


def _reject_mutation(*_: object) -> NoReturn:
    raise attrs.exceptions.FrozenInstanceError


def _build_property(get_slot: Callable[[Any], Any], info: FieldInfo) -> property:
    """Return a property that gives a nested model its path in the parent's JSON on first access."""
    key = info.key
    if (converter := info.converter) is not None:
        return property(lambda parent: converter(get_slot(parent)))

    def get_model(parent: Any) -> Any:
        model = get_slot(parent)
        try:
            if model is None or model._source is not None:
                return model
        except AttributeError:  # the caller of the constructor passed plain JSON, which needs no link
            return model
        if type(parent._source) in _RECEIVED_SOURCE_TYPES:
            link_model(model, parent._source, key)
        return model

    def get_models(parent: Any) -> Any:
        models = get_slot(parent)
        if models and type(parent._source) in _RECEIVED_SOURCE_TYPES:
            link_models(models, parent._source, key)
        return models or ()

    return property(get_models if info.is_array else get_model)


class _LazyAttrsMetadata:
    """Stands in for `__attrs_attrs__` until it is read. Defining every model at import would take 30 ms."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls

    def __get__(self, instance: object, owner: type) -> object:
        cls = self._cls
        # `attrs.evolve` reads `_wire` and passes it as `_source`, so the copy keeps its unknown fields.
        fields = {"_wire": attrs.field(default=None, alias="_source", repr=False, type=Any)}
        for name in cls._copied_private_fields:
            fields[name] = attrs.field(default=None, alias=name, repr=False, type=Any)
        for info in cls._fields:
            default = attrs.NOTHING if info.default is NODEFAULT else info.default
            fields[info.name] = attrs.field(default=default, metadata=info.metadata, type=info.type)
        # On `cls` itself, attrs would read the annotations, which are the Struct's stricter types.
        template = attrs.make_class(cls.__name__, fields, init=False, eq=False, repr=False, kw_only=True)
        cls.__attrs_attrs__ = attrs.fields(template)
        return cls.__attrs_attrs__


if TYPE_CHECKING:
    from attrs import field, frozen
else:
    field = _FieldOptions

    def frozen(**_options):
        """Return the identity: `ModelMeta` does at run time what type checkers expect of `attrs.frozen`."""
        return lambda cls: cls
