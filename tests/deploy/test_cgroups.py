import pytest

from fedsiege.core.cgroups import memory_limit, slurm_memory

V1, V2 = "memory.limit_in_bytes", "memory.max"


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        (
            "0::/job/step/task",
            {f"job/{V2}": 16, f"job/step/task/{V2}": "max", f"other/{V2}": 1},
            16,
        ),
        ("0::/job/step", {f"job/{V2}": 16, f"job/step/{V2}": 8}, 8),
        ("2:cpu:/small\n1:memory:/job\n0::/", {f"memory/job/{V1}": 4, f"memory/small/{V1}": 1}, 4),
        ("1:memory:/docker/abc", {f"memory/{V1}": 2}, 2),
        ("0::/", {V2: 32}, 32),
        ("0::/session", {f"session/{V2}": "max"}, None),
    ],
    ids=["slurm", "step", "slurm v1", "container v1", "container", "unlimited"],
)
def test_the_limit_is_the_least_of_the_enclosing_groups(tmp_path, membership, files, limit):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **texts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    assert memory_limit(tmp_path) == limit


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert memory_limit(tmp_path) is None


@pytest.mark.parametrize(
    ("per_node", "per_cpu", "limit"), [("3", "", 3 << 20), ("", "2", 8 << 20), ("0", "x", None)]
)
def test_slurms_allocation_is_a_limit_even_if_nothing_enforces_it(
    monkeypatch, per_node, per_cpu, limit
):
    for name, value in {
        "MEM_PER_NODE": per_node,
        "MEM_PER_CPU": per_cpu,
        "CPUS_ON_NODE": "4",
    }.items():
        monkeypatch.setenv(f"SLURM_{name}", value)

    assert slurm_memory() == limit
