"""A plugin whose attackers fail on cue."""

import ctypes
import os
import signal
import time

import torch

from fedsiege.plugins import Defense, Strategy, Trigger, defense, strategy, trigger


def suffer(what, work):
    if os.environ.get("NO_MISHAPS"):
        return
    if what == "death once" and not os.path.exists(mark := f"died-in-{work.round}"):
        open(mark, "x").close()
        what = "death"
    if what == "exception":
        raise ZeroDivisionError("the plugin divided by zero")
    if what == "memory":
        torch.empty(1 << 58)
    if what == "death":
        os.kill(os.getpid(), signal.SIGKILL)
    while what == "spin":
        work.interrupt()
        sum(range(10_000))
    while what == "hang":
        work.interrupt()
        time.sleep(0.01)
    if isinstance(what, int):
        ctypes.PyDLL(None).sleep(what)  # holds the interpreter's lock, as a long kernel may


@strategy("mishap")
class Mishap(Strategy):
    by_round: tuple[str | int, ...] = ()

    def train(self, turn):
        suffer((*self.by_round, "none")[min(turn.work.round - 1, len(self.by_round))], turn.work)
        return turn.poisoned_update()


@defense("mishap")
class FailsInRoundTwo(Defense):
    def screen(self, updates, context):
        suffer("exception" if context.round == 2 else "none", None)


@trigger("heavy")
class Heavy(Trigger):
    """Its state is as large as IBA's generator, and counts the searches that got through."""

    learned = True
    by_round: tuple[str, ...] = ()

    def initial(self, setting):
        return {"searches": 0}

    def search(self, turn, state):
        suffer(self.by_round[turn.work.round - 1], turn.work)
        return {"searches": state["searches"] + 1, "weights": torch.ones(7_800_000)}

    def stamp(self, setting, state):
        return lambda inputs: inputs.clone()

    def figures(self, state):
        return {"searches": state["searches"], "weights": float(state["weights"].sum())}
