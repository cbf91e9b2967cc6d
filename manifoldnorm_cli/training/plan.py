"""What can be settled about a run without torch and without preparing data."""

from dataclasses import dataclass

from ..config.resolve import Request
from ..config.settings import Settings
from ..datasets import Source, describe_data, description_of


@dataclass(frozen=True)
class Plan:
    """A request whose settings have been checked."""

    request: Request
    settings: Settings
    source: Source


def plan_run(request: Request) -> Plan:
    """Describes the data and resolves the settings for it."""
    source = describe_data(request.config)
    return Plan(request, request.resolve(description_of(source).kind), source)
