"""Which of a source's columns holds what."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gopray.csv_files import plain_name
from gopray.errors import GoprayError
from gopray.sources.roles import ROLES

SEGMENT_ROLES = ("start", "end", "duration")
# A column of ratings is also copied as it is, if its name is one of speechocean762's.
SPEECHOCEAN_RATINGS = {"accuracy": "accuracy", "fluency": "fluency", "prosody": "prosodic"}
TEXT_ROLES = ("text", "text_file", "phones", "words", "labels", "alignment")


@dataclass(frozen=True)
class Layout:
    roles: dict[str, str]
    # The other scalar columns, and the names of those that store a class number.
    extras: dict[str, pa.DataType]
    class_names: dict[str, list[str]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.roles.values(), *self.extras]))

    def column(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        if name not in self.class_names:
            return rows[name]
        known = pc.if_else(pc.greater_equal(rows[name], 0), rows[name], None)
        return pa.chunked_array([self.class_names[name]], pa.string()).take(known)

    def strings(self, rows: pa.Table, role: str) -> list[str | None]:
        if role not in self.roles:
            return [None] * len(rows)
        values = self.column(rows, self.roles[role])
        if _is_list(values.type):
            values = pc.binary_join(values.cast(pa.list_(pa.string())), " ")
        return [value or None for value in values.cast(pa.string()).to_pylist()]


def find_layout(schema: pa.Schema, chosen: Mapping[str, str], source: str) -> Layout:
    """Recognise the columns by name. `chosen` names a role's column outright, or none."""
    found = f"its columns are {', '.join(schema.names)}"
    by_name = {plain_name(field.name): field for field in schema}
    if len(by_name) < len(schema):
        raise GoprayError(f"{source} has two columns with one name; {found}")
    roles, taken = {}, set(map(plain_name, chosen.values()))
    for role, usual in ROLES.items():
        names = (
            [plain_name(chosen[role])] if role in chosen else [n for n in usual if n not in taken]
        )
        fields = [by_name[name] for name in names if name in by_name]
        if fields := [field for field in fields if _fits(role, field.type)]:
            roles[role] = fields[0].name
        elif chosen.get(role):
            raise GoprayError(f"{source} has no {role} column named {chosen[role]}; {found}")
    if "words" in by_name and _has_phones(by_name["words"].type):
        own = {"words": "words", "score": "total", **SPEECHOCEAN_RATINGS}
        roles = {role: by_name[name].name for role, name in own.items() if name in by_name} | roles
    for role, others in (("audio", ()), ("text", TEXT_ROLES)):
        if not roles.keys() & {role, *others}:
            raise GoprayError(f"{source} has no {role} column; {found}. Use --column {role}=NAME")
    # Beside stored audio, times say where it was cut from. A duration alone only describes a file.
    is_whole = "start" not in roles or not is_path(schema.field(roles["audio"]).type)
    for role in SEGMENT_ROLES if is_whole else ():
        if role not in chosen:
            roles.pop(role, None)

    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    class_names = {
        name: feature["names"]
        for name, feature in features.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    used = {name for name in roles.values() if name not in SPEECHOCEAN_RATINGS.values()}
    extras = {
        field.name: pa.string() if field.name in class_names else _decoded(field.type)
        for field in schema
        if field.name not in used and _is_scalar(field.type)
    }
    return Layout(roles, extras, class_names)


def is_path(kind: pa.DataType) -> bool:
    return bool(_decoded(kind) == pa.string())


def _fits(role: str, kind: pa.DataType) -> bool:
    if role == "audio" and pa.types.is_struct(kind):
        return bool({"bytes", "path"} & set(kind.names)) or {"array", "sampling_rate"} <= {
            *kind.names
        }
    if role == "audio":
        return _is_binary(kind) or is_path(kind)
    if role in ("labels", "alignment", "text_file"):
        return is_path(kind)
    is_sequence = role in ("phones", "phone_scores") and _is_list(kind)
    return _is_scalar(kind.value_type if is_sequence else kind)


def _has_phones(kind: pa.DataType) -> bool:
    return _is_list(kind) and "phones" in getattr(kind.value_type, "names", ())


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary())


def _is_scalar(kind: pa.DataType) -> bool:
    opaque = _is_binary(kind) or isinstance(kind, pa.BaseExtensionType)
    return not (opaque or pa.types.is_nested(kind))


def _decoded(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.large_string(), pa.string_view(), pa.null()) else kind
