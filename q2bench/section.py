"""What every group of settings is made from."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""Lets a single value stand for a list of one."""
LARGEST_COUNT = 2**63 - 1
PLAIN_WORDS = {
    **dict.fromkeys(["bool_type", "bool_parsing"], "true or false"),
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "a whole number"),
    **dict.fromkeys(["float_type", "float_parsing"], "a number"),
    "string_type": "text",
}
"""By the type of pydantic's error."""


class Section(BaseModel):
    """Validated, immutable settings. A key added later must default to the old behaviour: see `RunSpec.identity`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def changed_values(section: BaseModel) -> dict[str, Any]:
    """Those that are not at their default."""
    return section.model_dump(mode="json", exclude_defaults=True)


def complaint(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    """What pydantic says of one field, in plain words, and with the limit where a count is too large for it to read."""
    if error["type"] != "int_parsing_size":
        wanted = PLAIN_WORDS.get(error["type"])
        return f"Input should be {wanted}" if wanted else error["msg"]
    try:
        model.model_validate({error["loc"][0]: -LARGEST_COUNT if str(error["input"])[0] == "-" else LARGEST_COUNT})
    except ValidationError as invalid:
        for other in invalid.errors():
            if other["loc"][:1] == error["loc"][:1] and other["type"].startswith(("less_than", "greater_than")):
                return other["msg"]
    return f"Input should be less than or equal to {LARGEST_COUNT}"
