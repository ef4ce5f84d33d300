"""The base of every configuration table."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, model_validator


class ConfigModel(BaseModel):
    """Immutable, hashable, and intolerant of unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _truth_is_no_number(cls, keys: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Or `bands = true` would pass for one band."""
        table = validate(keys)
        for key, value in keys.items() if isinstance(keys, dict) else ():
            if isinstance(value, bool) and not isinstance(getattr(table, key), bool):
                raise ValueError(f"`{key}` takes a number, not {str(value).lower()}")
        return table
