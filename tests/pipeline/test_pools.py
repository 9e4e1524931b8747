import pytest
from hypothesis import given
from hypothesis import strategies as st

from gopray.errors import GoprayError
from gopray.pipeline.pools import Work, size_pools

GB = 10**9
node = st.fixed_dictionaries(
    {
        "CPU": st.integers(1, 96),
        "GPU": st.sampled_from([0, 0, 0, 1, 8]),
        "memory": st.integers(1, 500).map(lambda size: size * GB),
    }
)
work = st.builds(
    Work,
    st.integers(1, 10**8),
    st.integers(0, 4 * GB),
    st.booleans(),
    st.sampled_from([None, 0, 2]),
)


@given(st.lists(node, min_size=1, max_size=4), work)
def test_all_the_workers_fit_at_once(nodes, work):
    pools = size_pools(nodes, work)
    assert min(*pools.workers.values(), pools.threads_each, pools.parcels_per_part) >= 1
    assert pools.gpus <= (work.gpus if work.gpus is not None else 32)
    if pools.gpus:
        assert pools.acoustic_actors <= pools.gpus * (1 // pools.gpu_share)
    else:
        assert pools.gpu_share == 0
        assert pools.acoustic_actors <= sum(node["CPU"] // pools.acoustic_cpus for node in nodes)
    light = (pools.readers + pools.scorers + pools.writers) * pools.light_cpus
    assert 0 < light + pools.acoustic_actors * pools.acoustic_cpus <= sum(n["CPU"] for n in nodes)


@pytest.mark.parametrize("cpus", [1, 2, 7, 16, 64])
@pytest.mark.parametrize("rows", [1, 40, 100, 10_000])
@pytest.mark.parametrize("memory", [3 * GB, 8 * GB, 500 * GB])
def test_every_core_is_used(cpus, rows, memory):
    pools = size_pools([{"CPU": cpus, "memory": memory}], Work(rows, GB // 3))
    assert pools.acoustic_actors * pools.threads_each == cpus


def test_a_gpu_is_fed_by_sixteen_cores_and_a_cluster_needs_a_cpu():
    nodes = [{"CPU": 0}, *[{"CPU": 8, "GPU": 1, "memory": 32 * GB}] * 2, {"CPU": 64}]
    pools = size_pools(nodes, Work(10**7, GB))
    assert (pools.gpus, pools.acoustic_actors, pools.readers + pools.scorers) == (2, 8, 28)
    with pytest.raises(GoprayError, match="no node with a CPU"):
        size_pools([{"CPU": 0}], Work(1, GB))


def test_a_large_job_writes_hours_to_a_file():
    pools = size_pools([{"CPU": 16, "GPU": 1, "memory": 64 * GB}] * 8, Work(10**7, GB))
    assert 10 < pools.parcel_seconds * pools.parcels_per_part / 3600 <= 50
