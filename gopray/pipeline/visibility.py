"""Check that a node sees the job's files, whose absence would otherwise pass for bad rows."""

import socket
from collections.abc import Iterable

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from gopray.errors import GoprayError
from gopray.files import exists
from gopray.pipeline.cluster import alive_nodes, stage_error


def check_visible(places: Iterable[str | None]) -> None:
    for place in filter(None, places):
        if not exists(place):
            raise GoprayError(
                f"the node {socket.gethostname()} cannot see {place}; "
                "put it on an object store, or on a disk that every node mounts"
            )


def check_every_node(places: list[str | None]) -> None:
    here, check = ray.get_runtime_context().get_node_id(), ray.remote(num_cpus=0)(check_visible)
    others = [node for node, own in alive_nodes().items() if node != here and own.get("CPU")]
    # Softly, since a node may be lost meanwhile.
    options = (NodeAffinitySchedulingStrategy(node, soft=True) for node in others)
    try:
        ray.get([check.options(scheduling_strategy=own).remote(places) for own in options])
    except ray.exceptions.RayError as error:
        raise stage_error(error) from error
