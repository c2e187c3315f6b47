"""One Avro schema, ready to turn a record's body into JSON and back."""

import io
import json
from functools import cache
from typing import Any

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from claimseal.records.canonical import canonical
from claimseal.wire import catalog
from claimseal.wire.avro_schema import avro_schema
from claimseal.wire.json_form import NoJsonForm, ShapeReader, to_datum, to_document


class Layout:
    """Raises NoJsonForm for a schema that is not Avro's, not a record's, or not safe to decode with."""

    def __init__(self, schema: Any) -> None:
        try:
            # The canonical form drops logical types, which fastavro would decode to objects that JSON lacks.
            form = to_parsing_canonical_form(schema)
            plain = json.loads(form)
            self._parsed = fastavro.parse_schema(plain)
        except Exception as error:  # fastavro lets a bad schema raise nearly anything
            raise NoJsonForm(f"it is not a whole Avro schema ({str(error)[:200]})") from error
        self._shape = ShapeReader().read(plain)
        if isinstance(plain, list) or not self._shape.fields:
            raise NoJsonForm("it is not the schema of a record")
        self.schema = schema
        self.name: str = plain["name"]
        self.fingerprint = bytes.fromhex(fingerprint(form, "CRC-64-AVRO"))
        """Little-endian, as single-object encoding carries it."""

    def decode(self, body: bytes) -> bytes:
        """The RFC 8785 bytes of the body's JSON form."""
        stream = io.BytesIO(body)
        try:
            datum = fastavro.schemaless_reader(stream, self._parsed, None)
        except UnicodeDecodeError as error:
            raise NoJsonForm(f"a text that ends at byte {stream.tell()} of the body is not UTF-8") from error
        except (EOFError, IndexError, ValueError, OverflowError) as error:
            raise NoJsonForm(f"the body is cut short or damaged at or before its byte {stream.tell()}") from error
        if stream.tell() < len(body):
            raise NoJsonForm(f"{len(body) - stream.tell()} bytes follow the record; send one record in each message")
        return canonical(to_document(datum, self._shape))

    def encode(self, document: dict[str, Any]) -> bytes:
        """Raises NoJsonForm unless the body reads back as the same record, and so with the same digest."""
        stream = io.BytesIO()
        try:
            fastavro.schemaless_writer(stream, self._parsed, to_datum(document, self._shape))
            is_exact = self.decode(stream.getvalue()) == canonical(document)
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise NoJsonForm(f"it does not fit {self.name} ({str(error)[:200]})") from error
        if not is_exact:
            raise NoJsonForm(f"a field is missing, or has another type than in {self.name}")
        return stream.getvalue()


@cache
def current(schema_version: str) -> Layout:
    return Layout(avro_schema(catalog.RECORDS[schema_version]))


@cache
def by_fingerprint() -> dict[bytes, Layout]:
    """Every schema ever released, since producers and old messages outlive a release."""
    earlier = (Layout(entry.avro) for entry in catalog.released() if entry.avro)
    return {layout.fingerprint: layout for layout in (*earlier, *map(current, catalog.RECORDS))}
