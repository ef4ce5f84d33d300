"""The base of every configuration table."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, model_validator


class ConfigModel(BaseModel):
    """A table of settings that is immutable and hashable, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, keys: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Refuse a boolean where a number is expected, or `bands = true` would pass for one band."""
        table = validate(keys)
        for key, value in keys.items() if isinstance(keys, dict) else ():
            if isinstance(value, bool) and not isinstance(getattr(table, key), bool):
                raise ValueError(f"`{key}` takes a number, not {str(value).lower()}")
        return table
