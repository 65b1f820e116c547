"""Whether every client's side of a run fits in this one process."""

from statistics import fmean

from ....core.errors import InputError
from ....federation.round import Round
from ...run.capacity import free_memory
from ...run.parts import RunParts

# A waiting attacker's model, gradient, momentum, honest update and poisoned one.
_ATTACKER_COPIES = 5


def check_attackers(parts: RunParts) -> None:
    """A round's attackers are all in the middle of their tasks at once."""
    per_round, count = parts.experiment.at_once, len(parts.attackers)
    forced = parts.experiment.attack.schedule.forcing == "all"
    together = min(count, per_round) if forced else count * per_round / len(parts.shares)
    values = parts.model.layout.size * (per_round + _ATTACKER_COPIES * together)
    _require(4 * values, f"{per_round:,} updates and {together:,.0f} attackers' models in a round")


def check_states(parts: RunParts, first: Round) -> None:
    """The first answers show how much each client carries between rounds."""
    if sizes := [len(invitation.state) for invitation in first.invitations if invitation.state]:
        experiment, share = parts.experiment, len(sizes) / len(first.invitations)
        invitations = experiment.clients.per_round * (experiment.rounds - first.number + 1)
        clients = share * min(experiment.population, invitations)
        _require(clients * fmean(sizes), f"the state that {clients:,.0f} clients carry")


def _require(needed: float, what: str) -> None:
    if needed > (free := free_memory()):
        raise InputError(
            f"the simulation needs {needed / 1e9:.1f} GB for {what}, and {free / 1e9:.1f} GB is "
            "free. Lower clients.population or clients.per_round, or choose a smaller model."
        )
