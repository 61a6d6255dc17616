"""Calling async code from sync code, also where a loop is already running, as in a notebook."""

import asyncio
import contextvars
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` to its end. An interrupt cancels it and waits for it to clean up."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(coroutine)
    return asyncio.run(coroutine)


def _run_in_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(coroutine)
        started.set_result(task)
        return await task

    context = contextvars.copy_context()
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(lambda: context.run(asyncio.run, main()))
        try:
            return result.result()
        except KeyboardInterrupt:
            task = started.result()
            with suppress(RuntimeError):  # the loop has closed already
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise


async def gather(*coroutines: Coroutine[Any, Any, T]) -> list[T]:
    """Run coroutines together. The first error cancels the rest and is raised as it is."""
    if len(coroutines) == 1:
        return [await coroutines[0]]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
    return [task.result() for task in tasks]
