"""What a defense can do. It overrides only the hooks that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator
from torch import Tensor

from ..core.options import Method
from ..core.recipe import Recipe
from ..core.task import Predictor
from ..core.training import Hook
from ..core.updates import Updates, Verdict
from ..core.work import Work
from .context import Context, DefenseSetting

Need = Literal["model", "root", "classifier", "forecaster", "images", "head"]
"""A task and scratch model; root data; a task of either kind; image inputs; an output layer."""

SERVER_HOOKS = ("prepare", "screen", "transform", "aggregate", "adjust", "after_step")
"""The hooks that run between the updates' arrival and the new model."""
HOOKS = ("before_broadcast", "extras", "client_hook", "client_recipe", *SERVER_HOOKS, "predictor")


@dataclass(frozen=True)
class Aggregate:
    """A rule's result.

    Attributes:
        vector: A, of size D. None leaves the model unchanged in this round.
        weights: Each row's weight, where the rule has them. They go into the records, and a row
            of weight zero counts as filtered.
        judges: False if the weights are not meant to reach zero, so that no detection rate applies.
    """

    vector: Tensor | None
    weights: Tensor | None = None
    judges: bool = True


class Defense(Method):
    """One stage of a pipeline: frozen options and arithmetic. Memory lives in `context.state`.

    A round calls, on every stage that overrides them:

    1. `before_broadcast` and `extras`, before the clock starts;
    2. `client_hook`, in each honest client;
    3. `prepare`;
    4. stage by stage, `screen` and then `transform` on the rows kept;
    5. `aggregate`, which at most one stage may have. Without it the rows are averaged;
    6. `adjust`, and then the server's step, w + eta * A;
    7. `after_step`, or `without_step` in a round that takes none.

    The file's docstring gives the title, the citation and the method. With the class variables
    below, it makes the defense's entry in the catalogue.
    """

    min_updates: ClassVar[int] = 1
    """With fewer, the pipeline takes the coordinate median instead and records a fallback."""
    needs: ClassVar[tuple[Need, ...]] = ()
    defends: ClassVar[bool] = True
    """False for plain averaging, under which buffers are averaged too."""
    robust_rule: ClassVar[bool] = False
    """Whether a filter is a robust aggregation rule. Sweeps pretrain under those, not detectors."""
    mixes: ClassVar[bool] = False
    """Whether the rows that it passes on no longer belong to single clients."""
    tracks_clients: ClassVar[bool] = False
    """Whether it remembers clients by id, and so cannot follow a stage that mixes."""
    sums_rows: ClassVar[bool] = False
    """Whether it adds the accepted rows into its memory, where no aggregator can shield it."""
    filters_by_weight: ClassVar[bool] = False
    """Whether its `aggregate` defends by weights of zero, which reject rows as a filter does."""
    suspect_score: ClassVar[Literal["high", "low"]] = "high"
    """Which end of its verdict's scores is the suspect one."""
    poisson_sampling: ClassVar[bool] = False
    """Whether it needs each client to be invited independently, so that a round's size varies.
    Its `adjust` and `after_step` then run in a round with no update too, from a step of zero."""
    allows_running_statistics: ClassVar[bool] = True
    clips: ClassVar[bool] = False
    """Whether `transform` only clips each row, and notes its `bound`. Clients could do that."""
    hides_rows: ClassVar[bool] = False
    """Whether `prepare` gives sums, which are all that the other stages may see."""
    needs_single_updates: ClassVar[str] = ""
    """Why it cannot work on the means of groups, if its hooks do not show it: "it ..."."""
    knows_bases: ClassVar[bool] = False
    """Whether it allows for rows that were made on older models, which `context.bases` gives. In
    asynchronous training, a stage that could see the global model beside its rows is refused
    unless its own class sets this."""
    stand_in: ClassVar[str | None] = None
    """The argument of `aggregate()` that replaces its needs. It arrives in `context.memo`."""
    assumes: ClassVar[str] = ""
    cost: ClassVar[str] = ""
    differs: ClassVar[str] = ""
    """Where this departs from the method's paper or published code."""

    @model_validator(mode="wrap")
    @classmethod
    def _product_needs_distances(cls, given: Any, handler: Any) -> Any:
        asked = isinstance(given, dict) and given.get("space") == "product"
        if asked and "space" not in cls.model_fields:
            raise ValueError(
                "space=product gives only inner products between the changes of the weights, and "
                f"{cls.name} needs the updates' own values. Drop space, or use multi_krum or flame."
            )
        return handler(given)

    @property
    def is_oracle(self) -> bool:
        """Whether it asks for `context.true_attackers`. Results are labelled if so."""
        return False

    @property
    def reads_rows(self) -> bool:
        """Whether it works on single updates, and so cannot follow the aggregator."""
        return self.overrides("screen") or self.overrides("transform")

    @property
    def clips_only(self) -> bool:
        return self.clips and self.reads_rows

    @property
    def binds_attackers(self) -> bool:
        """Of a stage that hides rows: whether attackers too must clip theirs."""
        return False

    @property
    def weighs_samples(self) -> bool:
        """Whether a client's say grows with the sample count that it claims."""
        return False

    def bears(self, count: int) -> int:
        """How many hostile rows among `count` cannot, whatever they hold, make its step long.

        `fedsiege.testing` holds a stage to this claim. For a stage that mixes, it is how many
        spoil no more rows than their own number.
        """
        return 0

    def over(self, rounds: int) -> Self:
        """This stage with any option filled in that follows from the run's length."""
        return self

    def check(self, setting: DefenseSetting) -> list[str]:
        """At start-up: raise `InputError` if it can never work, and return any warnings."""
        return []

    def most_rows(self, count: int) -> int:
        """The most rows that it can pass on, of `count`. Start-up checks later stages with it."""
        return count

    def before_broadcast(self, context: Context) -> Tensor:
        """The whole vector to broadcast, which becomes this round's `context.vector`."""
        return context.vector

    def extras(self, context: Context) -> dict[str, Tensor]:
        """Named float32 vectors that every client receives with the model."""
        return {}

    def client_hook(self, work: Work) -> Hook:
        """Changes to an honest client's training. Clients are sent the options of such a stage."""
        return Hook()

    def client_recipe(self, recipe: Recipe) -> Recipe:
        """The recipe that its hook trains with. The server allows clients that many steps."""
        return recipe

    def waits_for_more(self, clients: Sequence[int], context: Context) -> bool:
        """In asynchronous training: whether a buffer with these senders is not to be stepped on."""
        return False

    def prepare(self, updates: Updates, context: Context) -> Updates:
        """Rescale the rows before any stage judges them."""
        return updates

    def screen(self, updates: Updates, context: Context) -> Verdict | None:
        """Decide which rows stay. None keeps them all."""
        return None

    def transform(self, updates: Updates, context: Context) -> Updates:
        """Scale or mix the rows that stayed."""
        return updates

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        return Aggregate(updates.mean())

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        """Replace A. `counted` holds the accepted clients' rows, scaled but never mixed."""
        return step

    def after_step(self, vector: Tensor, context: Context) -> Tensor:
        """Replace the new model's whole vector."""
        return vector

    def without_step(self, vector: Tensor, context: Context) -> Tensor:
        """Replace the broadcast vector, which stands because the round took no step."""
        return vector

    def predictor(self, vector: Tensor, context: Context) -> Predictor | None:
        """How the new model is evaluated, if not plainly. It serves accuracy and ASR alike."""
        return None

    @classmethod
    def overrides(cls, hook: str) -> bool:
        return getattr(cls, hook) is not getattr(Defense, hook)


def minority(count: int) -> int:
    """The most rows that are fewer than half of `count`."""
    return max(0, (count - 1) // 2)
