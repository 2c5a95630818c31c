"""What every group of settings is made from."""

from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""Lets a single value stand for a list of one."""


class Section(BaseModel):
    """Validated, immutable settings. A key added later must default to the old behaviour: see `RunSpec.identity`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def changed_values(section: BaseModel) -> dict[str, Any]:
    """Those that are not at their default."""
    return section.model_dump(mode="json", exclude_defaults=True)
