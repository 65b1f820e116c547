"""Methods by name.

A built-in method lives in a file of its own name, so listing the names imports nothing, and
using one imports only that file. Files that start with an underscore hold shared code.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema, core_schema

from . import plugins
from .errors import InputError, suggest
from .options import Method, explain

M = TypeVar("M", bound=Method)
C = TypeVar("C", bound=type[Method])


class Registry(Generic[M]):
    """The methods of one kind. `Annotated[Base, REGISTRY]` makes a config field that names one."""

    def __init__(self, kind: str, *packages: str) -> None:
        self.kind = kind
        self._packages = packages
        self._classes: dict[str, Any] = {}

    def register(self, name: str) -> Callable[[C], C]:
        """A class decorator that files a method under `name`."""

        def file(method: C) -> C:
            if not (isinstance(method, type) and issubclass(method, Method)):
                raise InputError(
                    f"the {self.kind} '{name}' must be a subclass of the base class for a "
                    f"{self.kind}, which fedsiege.plugins exports."
                )
            taken = self._classes.get(name)
            owner = taken.__module__ if taken else self._built_in.get(name)
            if owner not in (None, method.__module__):
                raise InputError(f"the {self.kind} '{name}' exists already. Pick another name.")
            method.name = name
            self._classes[name] = method
            return method

        return file

    def names(self) -> list[str]:
        plugins.load()
        return sorted({*self._built_in, *self._classes})

    def get(self, name: str) -> type[M]:
        plugins.load()
        if name not in self._classes and name in self._built_in:
            importlib.import_module(self._built_in[name])
        if name not in self._classes:
            raise InputError(
                f"unknown {self.kind} '{name}'. {suggest(name, self.names())} "
                "If it is your own, name its file with --plugin."
            )
        method: type[M] = self._classes[name]
        return method

    def build(self, spec: str | Mapping[str, Any] | M, backfed: str | None = None) -> M:
        """The method for a name or `{name: ..., option: ...}`.

        `backfed` names the dataset whose `compat: backfed` defaults apply.
        """
        try:
            return self._parse(spec, {"backfed": backfed})
        except ValidationError as error:
            name = spec["name"] if isinstance(spec, Mapping) else spec
            raise InputError(f"{name}: {explain(error)}") from None

    def _parse(self, spec: Any, context: Mapping[str, Any] | None) -> M:
        if isinstance(spec, Method):
            return spec  # type: ignore[return-value]
        if not isinstance(spec, str | Mapping) or (
            not isinstance(spec, str) and "name" not in spec
        ):
            raise InputError(
                f"a {self.kind} is a name or {{name: ..., option: ...}}, found {spec!r:.80}."
            )
        options = {"name": spec} if isinstance(spec, str) else dict(spec)
        method = self.get(str(options.pop("name")))
        dataset = (context or {}).get("backfed")
        defaults = method.backfed(dataset) if dataset else {}
        built = method.model_validate(defaults | options, context=context)
        # They are defaults too, so a resumed run keeps those that it began with.
        built.model_fields_set.intersection_update(options)
        return built

    @cached_property
    def _built_in(self) -> dict[str, str]:
        return {
            module.name: f"{package}.{module.name}"
            for package in self._packages
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
            if not module.name.startswith("_")
        }

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda spec, info: self._parse(spec, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(Method.spec),
        )
