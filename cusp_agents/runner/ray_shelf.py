"""A cache for Ray workers. An actor on the driver's machine holds it: no disk is shared."""

from collections.abc import Iterable, Sequence
from typing import Any

from cusp_agents.errors import StorageError
from cusp_agents.store.cache import Cache, CacheEntry
from cusp_agents.support.text import one_line


class RayShelf:
    """Made on the driver, and sent to each worker."""

    def __init__(self, ray: Any, folder: str) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        settings = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": 3}
        keeper = ray.remote(Cache).options(scheduling_strategy=here, **settings)
        self._actor = keeper.remote(Cache(folder).path.parent)

    def _call(self, method: str, argument: object) -> Any:
        import ray

        try:
            return ray.get(getattr(self._actor, method).remote(argument))
        except ray.exceptions.RayTaskError as error:
            raise StorageError(one_line(str(error.cause))) from None
        except ray.exceptions.RayError:
            raise StorageError("the cache's Ray actor has died: run the command again") from None

    def get(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        """The values that are there."""
        return dict(self._call("get", keys))

    def put(self, entries: Iterable[CacheEntry]) -> int:
        """Store these, and say how many were stored."""
        return int(self._call("put", list(entries)))

    def close(self) -> None:
        """End the actor. All that it has confirmed is on disk."""
        import ray

        ray.kill(self._actor)
