"""Calling async code from sync code, also where a loop is already running, as in a notebook."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_LOOP_LOCK = threading.Lock()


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


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="cusp-loop", daemon=True).start()
    return loop


def run_shared(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on one loop for all threads, so that they share connections and limits."""
    with _LOOP_LOCK:
        loop = _background_loop()
    with suppress(RuntimeError):  # no loop is running here
        if asyncio.get_running_loop() is loop:
            return _run_in_thread(coroutine)
    result = asyncio.run_coroutine_threadsafe(coroutine, loop)  # in a copy of this context
    try:
        return result.result()
    finally:
        result.cancel()


async def detached(work: Callable[[], T]) -> T:
    """Do blocking work on a thread of its own, for which neither an interrupt nor exit waits."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except StopIteration as error:  # which no future can carry to a coroutine
                result.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(result)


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
