"""The settings that an asynchronous server has no meaning for."""

from ...core.errors import InputError
from ...defenses.pipeline import DefensePipeline
from ..config.experiment import Experiment


def check_asynchronous(experiment: Experiment, pipeline: DefensePipeline) -> None:
    if (rule := experiment.asynchronous) is None:
        return
    population, attack = experiment.population, experiment.attack
    of_rounds = experiment.admission.model_dump(exclude_defaults=True, exclude={"timeout"})
    if of_rounds:
        raise InputError(
            f"admission.{min(of_rounds)} is a rule for rounds, and this server is asynchronous. "
            "Set admission=null. asynchronous.max_staleness leaves out slow clients."
        )
    if private := next((one.name for one in experiment.defense if one.poisson_sampling), None):
        raise InputError(
            f"{private} needs each client to be invited independently, but in asynchronous runs "
            "speed decides who is in a step. Set asynchronous=null."
        )
    if experiment.clients.sampling == "poisson":
        raise InputError(
            "an asynchronous server draws one client for each free place. Set "
            "clients.sampling=fixed, or asynchronous=null."
        )
    if attack.fraction and attack.schedule.forcing:
        raise InputError(
            f"attack.schedule: {attack.schedule.name} forces attackers into a round, but speed "
            "decides who is in an asynchronous step. Set attack.schedule=random."
        )
    for key, count in (("buffer", rule.size), ("concurrency", rule.places(population))):
        if count > population:
            raise InputError(
                f"asynchronous.{key}={count} is more than the population of {population}. Lower "
                "it, or raise clients.population."
            )
    if rule.size * (rule.cooldown + 1) > population:
        raise InputError(
            f"asynchronous.cooldown={rule.cooldown} keeps {rule.size * rule.cooldown} of "
            f"{population} clients out, so the others cannot fill a buffer of {rule.size}. Lower "
            f"it to {population // rule.size - 1}, or raise clients.population."
        )
    if rule.size < (needed := pipeline.min_updates):
        raise InputError(
            f"{pipeline.strictest} needs {needed} updates in a step, which has {rule.size}. Set "
            f"asynchronous={{name: fedbuff, buffer: {needed}}} or more."
        )
