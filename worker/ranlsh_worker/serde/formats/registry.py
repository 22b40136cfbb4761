"""The schema registry, through confluent-kafka's client.

Its errors are never quoted, since they may repeat an address with its password.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from ranlsh_worker.errors import Pause, Unusable, UserError
from ranlsh_worker.serde.formats.frames import SchemaId
from ranlsh_worker.settings import RegistryAccess

_NOT_FOUND = (40401, 40402, 40403)
"""Subject, version and schema."""
_NUMBERS = re.compile(r"timeout|cache\..*|.*retries.*")
_ADDRESS = re.compile(r"\s*(https?://)(?:(.*)@)?([^@/\s][^@\s]*)\s*", re.DOTALL)


class Registry:
    """For the schemas of one `kind`: AVRO or PROTOBUF."""

    def __init__(self, access: RegistryAccess, kind: str) -> None:
        self._kind = kind
        self._form = "serialized" if kind == "PROTOBUF" else None
        self._known: SchemaId | None = None
        try:
            self._client = SchemaRegistryClient(_configuration(access))
        except (ValueError, TypeError, OSError) as error:
            raise UserError(f"Check the schema registry's properties: {error}.") from None

    def schemas(self, schema_id: SchemaId) -> list[tuple[str, str]]:
        """The names and texts of a schema and of all that it refers to, each after those it needs.

        Raises `Unusable` if the record is at fault, and `Pause` if the registry is.
        """
        if isinstance(schema_id, int) and not 0 <= schema_id < 2**31:
            raise Unusable("format", f"no registry gives out the schema id {schema_id}")
        with self._for_record(schema_id):
            schema = self._fetch(schema_id)
        self._known = schema_id
        if (kind := schema.schema_type or "AVRO") != self._kind:
            raise Unusable("format", f"schema {schema_id} is {kind!s:.20}", str(kind).lower())
        found: dict[str, str] = {}
        with self._for_record(schema_id):
            self._gather("", schema, found, set())
        return list(found.items())

    def register(self, subject: str, text: str) -> int:
        """An account that may not write can still use a schema that was registered for it."""
        schema = Schema(text, self._kind)
        try:
            with _outages():
                try:
                    return int(self._client.register_schema(subject, schema))
                except SchemaRegistryError as refusal:
                    if (found := self._lookup(subject, schema)) is None:
                        raise UserError(_not_registered(subject, refusal)) from None
                    return found
        except Pause as pause:
            raise UserError(f"Cannot register {subject}: {pause}.") from None

    def status(self, subject: str, text: str) -> str:
        """What `register` would meet, found without changing anything."""
        schema = Schema(text, self._kind)
        with _outages():
            if (found := self._lookup(subject, schema)) is not None:
                return f"registered as schema {found}"
            try:
                if not self._client.test_compatibility(subject, schema):
                    raise UserError(_not_registered(subject, SchemaRegistryError(409, 409, "")))
            except SchemaRegistryError as error:
                if error.http_status_code != 404:
                    raise
        return "to be registered"

    def _lookup(self, subject: str, schema: Schema) -> int | None:
        try:
            return self._client.lookup_schema(subject, schema).schema_id
        except SchemaRegistryError as error:
            if error.http_status_code not in (403, 404):
                raise
            return None

    def _fetch(self, schema_id: SchemaId) -> Schema:
        if isinstance(schema_id, int):
            return self._client.get_schema(schema_id, fmt=self._form)
        return self._client.get_schema_by_guid(str(schema_id), fmt=self._form)

    def _gather(self, name: str, schema: Any, found: dict[str, str], entered: set[str]) -> None:
        entered.add(name)
        for reference in schema.references or ():
            if reference.name not in entered:
                other = self._client.get_version(
                    reference.subject, reference.version, True, self._form
                )
                self._gather(reference.name, other.schema, found, entered)
        found[name] = schema.schema_str or ""

    @contextmanager
    def _for_record(self, schema_id: SchemaId) -> Iterator[None]:
        with _outages():
            try:
                yield
            except SchemaRegistryError as error:
                status = error.http_status_code
                if error.error_code in _NOT_FOUND or (status == 404 and self._is_itself()):
                    message = f"the registry does not know schema {schema_id}"
                    raise Unusable("schema", f"{message}; check --schema-registry") from None
                if status == 403 and self._takes_account():
                    raise Unusable("schema", f"the account may not read {schema_id}") from None
                raise

    def _is_itself(self) -> bool:
        """A gateway whose registry is away says 404 too, but also for a schema that exists."""
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        return self._known is None or _succeeds(partial(self._fetch, self._known))

    def _takes_account(self) -> bool:
        return _succeeds(self._client.get_schema_types)


def _succeeds(request: Callable[[], object]) -> bool:
    try:
        request()
    except SchemaRegistryError as error:
        return error.error_code in _NOT_FOUND
    return True


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (Unusable, UserError):
        raise
    except SchemaRegistryError as error:
        if (status := error.http_status_code) in (401, 403):
            raise UserError(
                f"The schema registry refused access (HTTP {status}). Give --schema-registry as "
                "https://USER:PASSWORD@HOST, or a valid account in --registry-config."
            ) from None
        raise Pause(f"the schema registry answered with HTTP {status}") from None
    except Exception as error:  # the client passes on whatever its HTTP library raises
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise UserError(
                "The schema registry's certificate is not trusted. Name its CA in "
                "--registry-config, as ssl.ca.location=FILE."
            ) from None
        raise Pause(f"the schema registry cannot be reached ({type(error).__name__})") from None


def _not_registered(subject: str, refusal: SchemaRegistryError) -> str:
    if refusal.http_status_code == 409:
        return (
            f"The predictions' schema is not compatible with the subject {subject}. Change that "
            "subject's compatibility, or use another --name."
        )
    return (
        f"The schema registry did not take the subject {subject} (HTTP {refusal.http_status_code})"
        ". Let the account write it, or register what `ranlsh schema` prints."
    )


def _configuration(access: RegistryAccess) -> dict[str, Any]:
    """The account is taken out of the address, where a / or a # in it would end the host."""
    addresses = list(map(_ADDRESS.fullmatch, re.split(r",(?=\s*https?://)", access.url)))
    if not all(addresses):
        raise UserError("--schema-registry must be an http:// or https:// URL.")
    parts = [address.groups() for address in filter(None, addresses)]
    # The worker retries after a pause, and must keep turning meanwhile.
    configuration: dict[str, Any] = {"max.retries": 0, "timeout": 5}
    if account := parts[0][1]:
        configuration["basic.auth.user.info"] = unquote(account)
    for name, value in access.properties:
        configuration[name] = float(value) if _NUMBERS.fullmatch(name) else value
    return configuration | {"url": ",".join(scheme + host for scheme, _, host in parts)}
