"""An experiment's whole config."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from ...attacks.config import AttackConfig
from ...core.devices import device_name
from ...core.options import Neutral, Options, Role
from ...core.recipe import Recipe
from ...defenses.base import Defense
from ...defenses.registry import DEFENSES
from ...federation.admission import Admission
from ...federation.asynchronous import Asynchronous
from ...proto import MAX_WORKERS
from ...tasks.config import TaskConfig
from .profiles import Profile

MAX_ROUNDS = 1_000_000


class Clients(Options):
    population: Annotated[int | Literal["auto"], Role.TASK] = Field(
        40, description="Logical clients, or `auto` for as many as have joined."
    )
    per_round: Annotated[int, Role.TRAINING] = Field(
        20, ge=1, description="Clients invited to a round."
    )
    sampling: Annotated[Literal["fixed", "poisson"], Neutral("fixed"), Role.TRAINING] = Field(
        "fixed",
        description="`poisson` invites each client independently, so that per_round is only the "
        "mean.",
    )
    processes: Annotated[int | None, Role.HOSTING] = Field(
        None, ge=1, le=MAX_WORKERS, description="Worker processes; one for each client if null."
    )
    device: Annotated[tuple[str, ...], Role.HOSTING] = Field(
        ("cpu",), min_length=1, description="`cpu`, `auto`, or the GPUs to spread processes over."
    )
    profile: Annotated[Profile | None, Role.RACE] = Field(
        None, description="Emulated devices; the real ones if null."
    )
    start_method: Annotated[Literal["auto", "fork", "spawn"], Role.HOSTING] = Field(
        "auto", description="How `fedsiege run` starts processes: fork on Linux, else spawn."
    )
    settle: Annotated[float, Role.HOSTING] = Field(
        10, gt=0, description="With `population: auto`, seconds without a join that end enrolment."
    )
    join_timeout: Annotated[float, Role.HOSTING] = Field(
        300, gt=0, description="Seconds to wait for all to be ready."
    )

    @field_validator("population", mode="before")
    @classmethod
    def _count_or_auto(cls, given: Any) -> Any:
        text = str(given).strip().lower()
        if text != "auto" and not (text.isdecimal() and 0 < len(text.lstrip("0")) < 10):
            raise ValueError(f"expected a number of clients or auto, found {given!r:.40}.")
        return text if text == "auto" else int(text)

    @field_validator("device", mode="before")
    @classmethod
    def _devices(cls, given: Any) -> Any:
        return [device_name(one) for one in (given if isinstance(given, list | tuple) else [given])]

    @model_validator(mode="after")
    def _enough(self) -> Self:
        if self.population != "auto" and self.per_round > self.population:
            raise ValueError(
                f"per_round={self.per_round} is more than the population of {self.population}. "
                f"Set clients.per_round to {self.population} or less."
            )
        return self


class Server(Options):
    lr: float = Field(1.0, gt=0, description="The server's step size.")
    buffers: Literal["auto", "median", "mean"] = Field(
        "auto",
        description="How BatchNorm's statistics are combined. `auto` takes the median under a "
        "defense, and the mean under plain averaging or `compat: backfed`.",
    )


class Experiment(Options):
    seed: Annotated[int, Role.SEED] = Field(
        0, ge=0, lt=2**63, description="Keys every random draw."
    )
    rounds: Annotated[int, Role.LENGTH] = Field(
        50, ge=1, le=MAX_ROUNDS, description="The last round's number."
    )
    device: Annotated[str, Role.HOSTING] = Field(
        "auto", description="The server's: `auto`, `cpu`, `cuda` or `cuda:N`."
    )
    engine: Annotated[Literal["processes", "simulated"], Neutral("processes"), Role.CLOCK] = Field(
        "processes", description="Real processes on the wall clock, or one on a virtual clock."
    )
    costs: Annotated[str | None, Neutral(None), Role.CLOCK] = Field(
        None,
        description="A simulated run whose measured costs a timed simulation uses. Running a run "
        "directory sets it.",
    )
    compat: Annotated[Literal["backfed"] | None, Role.SERVER] = Field(
        None, description="`backfed` restores BackFed's own defaults where ours differ."
    )
    init: Annotated[str | None, Role.ORIGIN] = Field(
        None, description="A run directory or safetensors file to start from."
    )
    replay: Annotated[str | None, Role.ORIGIN] = Field(
        None, description="A run whose admissions replace the clock. `fedsiege replay` sets it."
    )
    evaluate_every: Annotated[int | None, Role.MEASUREMENT] = Field(
        1, ge=1, description="Rounds between evaluations. The last is always one; null for none."
    )
    checkpoint_every: Annotated[int | None, Role.HOSTING] = Field(
        1, ge=1, description="Rounds between checkpoints. The last is always one; null for none."
    )
    report: Annotated[bool, Role.HOSTING] = Field(
        True, description="Write report.html when the run ends."
    )
    task: Annotated[TaskConfig, Role.TASK] = Field(default={}, validate_default=True)
    clients: Clients = Clients()
    training: Annotated[Recipe, Role.TRAINING] = Recipe()
    admission: Annotated[Admission, Role.RACE] = Admission()
    asynchronous: Annotated[Asynchronous | None, Neutral(None), Role.RACE] = Field(
        None, description="FedBuff or FedAsync, whose steps count as rounds; null for rounds."
    )
    attack: Annotated[AttackConfig, Role.ATTACK] = Field(default=None, validate_default=True)
    defense: Annotated[tuple[Annotated[Defense, DEFENSES], ...], Role.SERVER] = Field(
        default="fedavg", validate_default=True, description="One defense, or a pipeline of them."
    )
    server: Annotated[Server, Role.SERVER] = Server()

    _device = field_validator("device", mode="before")(device_name)

    @model_validator(mode="before")
    @classmethod
    def _buffer_is_the_round(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("asynchronous") is None:
            return given
        if given["asynchronous"] is False:
            return {**given, "asynchronous": None}
        if isinstance(clients := given.get("clients") or {}, dict):
            with suppress(ValidationError):  # which the field itself will raise
                size = Asynchronous.model_validate(given["asynchronous"]).size
                most = clients.get("population", Clients().population)
                size = min(size, most) if type(most) is int and most > 0 else size
                return {**given, "clients": {**clients, "per_round": size}}
        return given

    @field_validator("task", "clients", "training", "admission", "server", mode="before")
    @classmethod
    def _empty_section(cls, given: Any) -> Any:
        return {} if given is None else given

    @field_validator("attack", mode="before")
    @classmethod
    def _no_attack(cls, given: Any) -> Any:
        return {"fraction": 0} if given is None else given

    @field_validator("defense", mode="before")
    @classmethod
    def _as_pipeline(cls, given: Any) -> Any:
        return (given if isinstance(given, list | tuple) else [given or "fedavg"]) or ["fedavg"]

    @property
    def population(self) -> int:
        """The number of clients, once `sized` has settled it."""
        assert self.clients.population != "auto"
        return self.clients.population

    @property
    def processes(self) -> int:
        return min(self.clients.processes or self.population, self.population)

    @property
    def at_once(self) -> int:
        """How many clients work at the same time."""
        if self.asynchronous:
            return self.asynchronous.places(self.population)
        return self.clients.per_round

    @property
    def timed(self) -> bool:
        """Whether a clock decides which updates count."""
        profile = self.clients.profile
        return bool(self.admission.timed or self.asynchronous or (profile and profile.has_absences))

    @property
    def races_processes(self) -> bool:
        """Whether other work on the machine could change its result."""
        return self.timed and self.engine == "processes"

    @property
    def leaves_out(self) -> bool:
        """Whether an admission rule or unequal devices can keep an honest update out."""
        admission = self.admission
        return bool(self.timed or admission.lottery or admission.quorum or self.clients.profile)

    def sized(self, population: int) -> "Experiment":
        """This experiment with `population: auto` settled."""
        sizes = {"population": population, "per_round": min(self.clients.per_round, population)}
        return self.model_copy(update={"clients": self.clients.model_copy(update=sizes)})

    def tree(self) -> dict[str, Any]:
        """Every setting as plain values, which validate to the same experiment."""
        return self.model_dump(mode="json")
