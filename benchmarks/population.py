"""The time and memory of a simulated run with 100,000 clients, 1,000 of them in each round."""

import resource
import sys
import time

import fedsiege

SETTINGS = {
    "engine": "simulated",
    "rounds": 20,
    "report": False,
    "task.dataset": {"name": "synthetic_digits", "samples": 2_000_000},
    "task.model": "mlp",
    "task.partition": "iid",
    "task.test_samples": 2000,
    "clients.population": 100_000,
    "clients.per_round": 1000,
    "attack.start": 11,
}

if __name__ == "__main__":
    began = time.monotonic()
    result = fedsiege.run("quickstart", SETTINGS, out=sys.argv[1], quiet=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{SETTINGS['rounds']} rounds in {time.monotonic() - began:.0f} s "
        f"({used.ru_utime + used.ru_stime:.0f} s of CPU), peak RSS {used.ru_maxrss / 1e6:.2f} GB, "
        f"accuracy {result.summary['accuracy']:.3f}, ASR {result.summary['asr']:.3f}"
    )
