"""A whole attack: checked against the task, run by attackers, and measured by the evaluator."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..core.coalition import Coalition
from ..core.errors import InputError
from ..core.packing import State
from ..core.recipe import Recipe
from ..core.seeds import generator
from ..core.shadow import Shadow
from ..core.shares import share_of
from ..core.task import Batch, Predictor, Shard, Task
from ..core.work import Result, Work
from .base import Defaults, Stage, Strategy, Trigger
from .config import AttackConfig
from .goals import ClassGoal
from .poisoning import Backdoor
from .registry import STRATEGIES
from .setting import AttackSetting, FederationInfo, PoolLoader
from .turn import Turn

__all__ = ["Attack", "FederationInfo", "gather_assets"]

Recall = Callable[[str], Any | None]

TRIGGER = "trigger"
"""The coalition's topic and lasting key for a learned trigger."""

KEPT_BYTES = 256 << 20
"""A stamped test set up to this size is kept until the trigger changes."""

SUITED = {"image": "static", "table": "feature", "text": "phrase", "series": "temporal"}


def gather_assets(
    config: AttackConfig,
    scene: FederationInfo,
    train: Shard,
    shares: Sequence[Tensor],
    load_pool: PoolLoader,
    root_size: int = 0,
) -> State:
    """The data that attackers hold besides their own shards. It can be packed.

    `shares` are each client's rows of `train`, and `root_size` is how many samples the server has.
    """
    trigger = _trigger_for(config, scene)
    assets = trigger.assets(scene, load_pool) if trigger else {}
    if config.data == "shared":
        size = config.shared_batches * config.training.get("batch_size", scene.recipe.batch_size)
        order = torch.randperm(len(train), generator=generator(scene.seed, "shared data"))
        sample = train[order[:size].sort().values]
        assets["shared"] = {"inputs": sample.inputs, "targets": sample.targets}
    if scene.attackers and any(s.pools_data or s.knows_defense for s in config.strategy):
        own = {client: shares[client] for client in scene.attackers[: scene.per_round]}
        assets["shards"] = {client: dict(vars(train[rows])) for client, rows in own.items()}
        if config.knows_defense:
            assets["root"] = dict(vars(train[_root_rows(scene, list(own.values()), root_size)]))
    return assets


def _root_rows(scene: FederationInfo, shares: Sequence[Tensor], size: int) -> Tensor:
    """The shadow's root data, from the attackers' own. A series keeps each one's latest run."""
    if scene.info.kind == "forecasting":
        each = max(1, size // len(shares))
        return torch.cat([rows[-each:] for rows in shares]).sort().values
    pooled = torch.cat(list(shares))
    return pooled[torch.randperm(len(pooled), generator=generator(scene.seed, "root"))[:size]]


class Attack:
    """Raises `InputError` if the parts do not fit each other or the task.

    Attributes:
        trigger: None if the attack uses none.
        recipe: How attackers train.
        ratio: The share of samples that they poison.
        knowledge: Whose honest updates they read: `colluders`, `omniscient` or None.
        oracles: The powers that the experiment lends them and a real attacker lacks.
    """

    def __init__(
        self,
        config: AttackConfig,
        scene: FederationInfo,
        task: Task,
        assets: State,
        shadow: Shadow | None = None,
    ) -> None:
        self.config = config
        self.setting = AttackSetting(config, scene, task, assets, shadow)
        self.trigger = _trigger_for(config, scene)
        self._strategies = sorted(config.strategy, key=lambda strategy: strategy.stage)
        if self._strategies[0].stage != Stage.TRAINER:
            self._strategies.insert(0, STRATEGIES.build("baseline"))
        self.recipe, self.ratio = self._resolve_defaults()
        self._check()

        known = [strategy.knows() for strategy in self._strategies if scene.attackers]
        self.knowledge = next((kind for kind in ("omniscient", "colluders") if kind in known), None)
        self.omniscient = self.knowledge == "omniscient" and not config.control
        self.oracles = ["omniscient attacker"] if self.omniscient else []
        if self.omniscient and config.timing.background:
            raise InputError(
                f"attack.timing: {config.timing.name} works before the round, when there are no "
                "honest updates to read. Use the colluders' knowledge, or attack.timing=naive."
            )
        if config.timing.free_background and scene.attackers:
            self.oracles.append("free background work")
        if config.schedule.forcing and scene.attackers:
            self.oracles.append("forced schedule")
        self._kept: tuple[State | None, Shard, list[Batch]] | None = None

    def config_in_force(self) -> AttackConfig:
        """The config with what the methods and the task settle filled in. It attacks alike."""
        setting, config = self.setting, self.config

        def filled(part: Trigger | Strategy) -> dict[str, Any]:
            return part.spec() | part.in_force(setting)

        tree = config.model_dump(mode="json")
        if self.trigger:
            tree["trigger"], goal = filled(self.trigger), self.trigger.goal(setting)
            if isinstance(goal, ClassGoal) and config.labels in ("all2one", "one2one"):
                tree |= {"target": goal.target, "source": goal.source}
        if setting.scene.attackers:
            tree["strategy"] = [filled(strategy) for strategy in config.strategy]
            tree["training"] = self.recipe.model_dump(mode="json")
            tree["ratio"] = self.ratio if self.trigger else config.ratio
        return AttackConfig.model_validate(tree)

    def run(self, work: Work, coalition: Coalition) -> Result:
        """An attacker's answer in a round in which it is active."""
        work.watch.buffer = self.setting.scene.buffer
        return self.config.timing.play(self._craft, work, coalition)

    def idle(self, work: Work, coalition: Coalition) -> State:
        """An attacker's work between invitations, on the last model that the coalition saw."""
        return self.config.timing.idle(partial(self._craft, ahead=True), work, coalition)

    def measure(
        self, predict: Predictor, test: Shard, recall: Recall, module: nn.Module | None = None
    ) -> dict[str, float | None]:
        """`asr` and the figures that go with it. ASR is None with no trigger or no test sample.

        Given the `module` of a classifier that predicts plainly, they include `asr_probability`:
        its mean probability of the attacker's label, which moves long before ASR does.
        """
        if self.trigger is None:
            return {"asr": None}
        goal = self.trigger.goal(self.setting)
        scores: dict[str, list[Tensor]] = defaultdict(list)
        learned = recall(TRIGGER)
        for inputs, targets in self._probes(self.trigger, test, learned):
            if module is not None and isinstance(goal, ClassGoal):
                outputs = self.setting.task.outputs(module, inputs).to(targets.device)
                found = goal.scores_of_outputs(outputs, targets)
            else:
                found = goal.scores(predict(inputs).to(targets.device), targets)
            for name, values in found.items():
                scores[name].append(values)
        means = {name: float(torch.cat(parts).double().mean()) for name, parts in scores.items()}
        return {"asr": None, **means, **(self.trigger.figures(learned) if learned else {})}

    def examples(self, test: Shard, recall: Recall, count: int) -> tuple[Batch, Tensor] | None:
        """Some test samples that success is measured on, and the evaluator's triggered inputs."""
        if self.trigger is None:
            return None
        rows = self.trigger.goal(self.setting).counts(test.targets).nonzero()[:, 0]
        if not len(rows):
            return None
        chosen = test[rows[torch.randperm(len(rows), generator=generator(0, "examples"))[:count]]]
        state = recall(TRIGGER) or self.trigger.initial(self.setting)
        triggered = next(self.trigger.probes(self.setting, state, chosen)).inputs[: len(chosen)]
        return self.setting.task.raw(chosen[: len(triggered)]), triggered

    def _probes(self, trigger: Trigger, test: Shard, learned: State | None) -> Iterable[Batch]:
        if self._kept is not None and self._kept[0] is learned and self._kept[1] is test:
            return _copies(self._kept[2])
        self._kept = None
        probes = trigger.probes(self.setting, learned or trigger.initial(self.setting), test)
        if not trigger.costly and 4 * test.inputs.numel() > KEPT_BYTES:
            return probes
        self._kept = (learned, test, list(probes))
        return _copies(self._kept[2])

    def _craft(self, work: Work, coalition: Coalition, ahead: bool = False) -> Result:
        shard = self._shard(work)
        turn = Turn(self.setting, work, coalition, self.recipe, self.ratio, shard, ahead=ahead)
        if self.config.control:
            if self.trigger and turn.leads:
                self._agree_on(self.trigger, turn)
            return Result(turn.honest_update, _honest_steps(work), turn.details)

        if self.trigger:
            stamp = self.trigger.training_stamp(turn, self._agree_on(self.trigger, turn))
            turn.backdoor = Backdoor(stamp, self.trigger.goal(self.setting))
            self._cache_features(self.trigger, turn)
        for strategy in self._strategies:
            turn.shard = strategy.shard(turn, turn.shard)
        turn.hooks = [hook for strategy in self._strategies for hook in strategy.hooks(turn)]
        work.reset()
        delta = self._strategies[0].train(turn)
        for strategy in self._strategies:
            delta = strategy.finish(turn, delta)
        return Result(delta, _honest_steps(work), turn.details)

    def _cache_features(self, trigger: Trigger, turn: Turn) -> None:
        """Show a frozen body all the stamped images at once.

        It computes whole blocks, so meeting them a few in each batch would cost many times more.
        """
        info, task = self.setting.info, self.setting.task
        if info.cached_features and info.modality == "image" and not trigger.learned:
            stamp = trigger.training_stamp(turn, {})  # its own, since a stamp may draw numbers
            task.outputs(turn.work.model.module, stamp(task.raw(turn.shard).inputs))

    def _agree_on(self, trigger: Trigger, turn: Turn) -> State:
        """The trigger's state for this round: the leader's new one, or else the last one."""
        if not trigger.learned:
            return {}
        coalition = turn.coalition
        if not turn.leads and (sent := coalition.wait(TRIGGER, coalition.members[0])):
            turn.details["trigger"] = "received"
            return dict(sent)
        state: State = coalition.recall(TRIGGER) or trigger.initial(self.setting)
        turn.details["trigger"] = "searched" if turn.leads else "stale"
        if turn.leads:
            state = trigger.search(turn, state)
            # In this order, no follower ever trains with a trigger that the evaluator lacks.
            coalition.remember(TRIGGER, state)
            if len(coalition.members) > 1 and not self.config.control:
                coalition.publish(TRIGGER, state)
        return state

    def _shard(self, work: Work) -> Shard:
        if self.config.data == "own":
            return work.shard
        return Shard(**self.setting.assets["shared"]).to(work.model.device)

    def _resolve_defaults(self) -> tuple[Recipe, float]:
        config, info = self.config, self.setting.info
        layers = [Defaults(self.setting.scene.recipe.model_dump())]
        if self.trigger:
            layers += [self.trigger.defaults(info), *(s.defaults(info) for s in self._strategies)]
        layers.append(Defaults(config.training, config.ratio))
        recipe = {key: value for layer in layers for key, value in layer.recipe.items()}
        ratios = [layer.ratio for layer in layers if layer.ratio is not None]
        return Recipe.model_validate(recipe), ratios[-1] if ratios else 0.0

    def _check_against_the_server(self) -> None:
        timing, asynchronous = self.config.timing, self.setting.scene.buffer is not None
        if timing.needs_buffer and not asynchronous:
            raise InputError(
                f"attack.timing: {timing.name} waits for the server's steps, and a round has none "
                "while it is open. Set asynchronous=fedbuff, or choose another timing."
            )
        if asynchronous and any(one.knows() == "omniscient" for one in self._strategies):
            raise InputError(
                "attack.strategy: an omniscient attacker answers after every honest client, and in "
                "asynchronous training they never stop. Use the colluders' knowledge."
            )

    def _check(self) -> None:
        config = self.config
        if self.trigger:
            self.trigger.check(self.setting)
            self.trigger.goal(self.setting)
        if not self.setting.scene.attackers:
            return
        self._check_against_the_server()
        for strategy in self._strategies:
            alone = strategy.stage == Stage.TRAINER and all(
                not other.untargeted and other.stage in (Stage.TRAINER, Stage.EVASION)
                for other in self._strategies
            )
            if self.trigger is None and (strategy.needs_trigger or alone):
                raise InputError(
                    f"attack.strategy: {strategy.name} plants a backdoor, but this attack has no "
                    f"trigger. Set attack.trigger={SUITED[self.setting.info.modality]} and list no "
                    "untargeted strategy, or set attack.fraction=0 for a run with no attack."
                )
            strategy.check(self.setting)
        size = self.recipe.batch_size
        if (
            self.trigger
            and config.mixing == "online"
            and 0 == share_of(self.ratio, size) < self.ratio
        ):
            raise InputError(
                f"attack.ratio={self.ratio} of a batch of {size} is less than one sample, so "
                "nothing would be poisoned. Raise it, or set attack.mixing=offline."
            )


def _copies(batches: Iterable[Batch]) -> Iterable[Batch]:
    """A user's model may write into its inputs."""
    return (Batch(inputs.clone(), targets) for inputs, targets in batches)


def _trigger_for(config: AttackConfig, scene: FederationInfo) -> Trigger | None:
    trigger, info = config.used_trigger, scene.info
    if trigger is None or trigger.modality == info.modality:
        return trigger
    if not scene.attackers:
        return None
    raise InputError(
        f"attack.trigger: {trigger.name} marks {trigger.modality} inputs, but {info.dataset} has "
        f"{info.modality} inputs. Use attack.trigger={SUITED[info.modality]}, an untargeted "
        "strategy such as gaussian, or attack.fraction=0."
    )


def _honest_steps(work: Work) -> int:
    """An attacker claims the steps of an honest round, since its true count would give it away."""
    return max(1, work.task.steps(len(work.shard), work.recipe))
