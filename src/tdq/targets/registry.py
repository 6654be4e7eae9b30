"""Targets by name."""

from tdq.errors import listed
from tdq.store.target import Target
from tdq.targets.horizon.rules import HorizonJ5
from tdq.targets.sigmastar.rules import SigmaStar

TARGETS: dict[str, type[Target]] = {kind.name: kind for kind in (HorizonJ5, SigmaStar)}


def target_named(
    name: str | None, dump_intermediate: int | None = None, channels_last: bool = False
) -> Target:
    kind = Target if name is None else TARGETS.get(str(name).strip().lower().replace("_", "-"))
    if kind is None:
        raise ValueError(f"the target is {name!r}, but must be one of {listed(TARGETS)}")
    if dump_intermediate is None:
        return kind(channels_last)
    if kind is not HorizonJ5:
        raise ValueError(f"dump_intermediate= is Horizon's: it needs the target {HorizonJ5.name}")
    return HorizonJ5(channels_last, dump_intermediate)
