"""What a worker holds once it has acted as an attacker. An honest one never imports this."""

from ....client.behaviour import Job
from ....core.packing import State
from ....core.task import Task
from ....core.watch import Watch
from ....federation.participant import AttackPart
from ...coalition.note import AttackerNote
from ...coalition.orders import attack_from
from ...coalition.remote import Memory, RemoteCoalition


class WorkerAttacker:
    def __init__(self, orders: State, task: Task) -> None:
        self._attack = attack_from(orders, task)
        self._memory: Memory = {}

    def assign(self, job: Job, credential: str, watch: Watch) -> tuple[AttackPart, RemoteCoalition]:
        note = AttackerNote.model_validate_json(job.task.note)
        coalition = RemoteCoalition(job, note, credential, self._memory, watch.begin_step)
        return note.assign(self._attack, coalition, watch), coalition
