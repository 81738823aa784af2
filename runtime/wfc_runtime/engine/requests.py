"""A control as it travels from a front door to the run's owner."""

from msgspec import Struct

from wfc_runtime.core.events import Approve, Cancel, PauseRun, Permit, Reply, Resume, Retry


class Revise(Struct, frozen=True, omit_defaults=True, tag="revise"):
    """Replace the top-level nodes that have not started with the `steps` of a JSON or YAML document."""

    name: str  # The document's file name; its ending tells the format.
    text: str
    vetted: bool = True  # False if a model wrote it.
    trusted: bool = False  # Whether the sender trusts the workspace, should the new steps need its agents.
    step: str | None = None  # The step whose model wrote it.
    permitted: tuple[str, ...] | None = ()  # The changes to gates that this step may make. None if it must ask anyway.


AnyControl = PauseRun | Cancel | Resume | Reply | Permit | Approve | Retry | Revise


class Request(Struct, frozen=True, omit_defaults=True):
    control: AnyControl
    allow: tuple[str, ...] = ()  # Rules to add for the rest of the run.
    allow_all: bool = False
    new_env: bool = False  # The sender has offered its environment.

    @property
    def sets_moving(self) -> bool:
        """Whether work may start because of it."""
        return not isinstance(self.control, PauseRun | Cancel | Revise)
