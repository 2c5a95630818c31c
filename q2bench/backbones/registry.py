"""The backbones by name. Loading one loads torch, so what planning needs of the default one is stated here."""

from typing import TYPE_CHECKING

from q2bench.discovery import OnePerFile
from q2bench.section import Section

if TYPE_CHECKING:
    from q2bench.backbones.base import Backbone

BUILT_INS: "OnePerFile[Backbone]" = OnePerFile("q2bench.backbones", "Backbone")
SAC_REVISION = 1


def revision_of(name: str) -> int:
    return SAC_REVISION if name == "sac" else BUILT_INS[name].revision


def settings_of(name: str) -> type[Section]:
    """SAC's few are among `agent`'s."""
    return Section if name == "sac" else BUILT_INS[name].Settings
