"""Time and memory budgets that hold inside FLINT.

FLINT ignores signals, and aborts the process when memory runs out. So a job runs here only
while the work meter shows it to be small. After that it starts again in a forked child,
which can be killed.
"""

import ctypes
import io
import math
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, NoReturn, TypeVar

from symgrad.errors import InputError, OutOfBudget, SymgradError, as_called, at_option
from symgrad.runtime import caches, limits, memory, notices, work

T = TypeVar("T")

_SMALL_SECONDS = 1.0
_SMALL_AT_ONCE = 10_000_000
_SMALL_UNITS_PER_MEGABYTE = 50_000
_FREE_SECONDS = 0.1
_LONGEST_ALARM = 10**8
# What is kept back for a report, when a part of a job may run until the time is up.
_SPARE_SHARE, _LEAST_SPARE_SECONDS, _MOST_SPARE_SECONDS = 0.2, 0.2, 10
_PR_SET_PDEATHSIG = 1


class TooLargeToSend(Exception):
    """Raised in pickling by a result that is quicker to compute again."""


# In a child whose job is done: the seconds that sending its result may still take.
_sending_seconds: ContextVar[float] = ContextVar("sending_seconds", default=math.inf)


def before_sending(seconds: float) -> None:
    """Count about how long a part of a result will take to pickle, or raise TooLargeToSend."""
    _sending_seconds.set(_sending_seconds.get() - seconds)
    if _sending_seconds.get() < 0:
        raise TooLargeToSend


class _Budget(NamedTuple):
    seconds: float = limits.DEFAULT_SECONDS
    megabytes: float = limits.DEFAULT_MEGABYTES


_UNLIMITED = _Budget(math.inf, math.inf)
_budget: ContextVar[_Budget] = ContextVar("budget", default=_Budget())  # noqa: B039

# Within a job: its budget, and when that ends.
_running: ContextVar[tuple[_Budget, float]] = ContextVar("running", default=(_UNLIMITED, math.inf))
# Whether the job runs in place, to start over in a child unless it turns out to be small.
_is_on_trial = ContextVar("is_on_trial", default=False)
# In a child: how to send the parent a result that it should have even if the child is killed.
_send_early: ContextVar[Callable[[object], None]] = ContextVar("send_early")


@contextmanager
def budget(*, seconds: float | None = None, megabytes: float | None = None) -> Iterator[None]:
    """Limit each computation inside the `with` block. `math.inf` lifts a limit."""
    old = _budget.get()
    new = _Budget(
        old.seconds if seconds is None else seconds,
        old.megabytes if megabytes is None else megabytes,
    )
    if not (new.seconds > 0 and new.megabytes > 0):
        raise InputError("a budget must be a positive number")
    token = _budget.set(new)
    try:
        yield
    finally:
        _budget.reset(token)


def bounded(job: Callable[[], T]) -> T:
    """Return the job's result, or raise OutOfBudget.

    The job may run more than once, so it must not write, use up an iterator or call a user's code.
    """
    limit, job = _budget.get(), caches.of_one_job()(job)
    with notices.held_back():
        if limit == _UNLIMITED:
            return _run(job)
        started = time.monotonic()
        if hasattr(os, "fork"):
            units = limit.megabytes * _SMALL_UNITS_PER_MEGABYTE
            soon = started + min(limit.seconds, _SMALL_SECONDS)
            token = _is_on_trial.set(True)
            try:
                quick = work.attempt_until(soon, units, lambda: (_run(job),), _SMALL_AT_ONCE)
            finally:
                _is_on_trial.reset(token)
            if quick:
                return quick[0]
        return _in_child(job, limit, started + limit.seconds, may_repeat=True)


def bounded_once(job: Callable[[], T]) -> T:
    """Like `bounded`, for a job that must run only once, or that the work meter cannot see."""
    job = caches.of_one_job()(job)
    if _budget.get() != _UNLIMITED:
        return supervised(job)
    with notices.held_back():
        return _run(job)


class _TimeIsUp(BaseException):
    """Not an Exception, so that a user's code does not catch it by accident."""


def bounded_here(job: Callable[[], T], stage: str) -> T:
    """Run the job once and in this process, since torch and JAX may hang in a forked child.

    The work meter keeps each of FLINT's calls small, and an alarm stops a user's code.
    """
    limit, job = _budget.get(), caches.of_one_job()(job)
    at_once = limit.megabytes * _SMALL_UNITS_PER_MEGABYTE
    started = time.monotonic()
    with notices.held_back(), suppress(_TimeIsUp), _alarm(limit.seconds):
        deadline = started + limit.seconds
        finished = work.attempt_until(deadline, math.inf, lambda: (_run(job),), at_once)
        if finished:
            return finished[0]
    if time.monotonic() - started < limit.seconds:
        _out_of(f"memory, with a budget of {limit.megabytes:g} MB,", stage)
    _out_of(f"time after {limit.seconds:g} s", stage)


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Raise _TimeIsUp in the block once its time is up. Only the main thread gets signals."""
    is_main = threading.current_thread() is threading.main_thread()
    if seconds > _LONGEST_ALARM or not is_main or not hasattr(signal, "setitimer"):
        yield
        return

    def ring(*_: object) -> None:
        raise _TimeIsUp

    handler, started = signal.signal(signal.SIGALRM, ring), time.monotonic()
    left, interval = signal.setitimer(signal.ITIMER_REAL, seconds, _FREE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if left:
            # Such as that of a test runner.
            left = max(left - (time.monotonic() - started), _FREE_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, left, interval)


def supervised(job: Callable[[], T]) -> T:
    """Run the job once, in a child process. What it prints is lost, and its result is pickled."""
    with notices.held_back():
        limit = _budget.get()
        return _in_child(job, limit, time.monotonic() + limit.seconds, may_repeat=False)


def with_time_to_spare(job: Callable[[Callable[[object], None]], T], kept: list[Any]) -> T:
    """Run a part of a bounded job, and end it a little before the run's time is up.

    After OutOfBudget the caller can still report what it has. `kept` then holds whatever the part
    gave to the function that it is passed.
    """
    limit, deadline = _running.get()
    if limit == _UNLIMITED or _is_on_trial.get():
        return job(kept.append)
    spare = min(_LEAST_SPARE_SECONDS + _SPARE_SHARE * limit.seconds, _MOST_SPARE_SECONDS)

    def part() -> T:
        return job(_send_early.get() if hasattr(os, "fork") else kept.append)

    return _in_child(part, limit, deadline - spare, may_repeat=False, kept=kept)


def _run(job: Callable[[], T]) -> T:
    limit = _budget.get()
    if limit == _UNLIMITED:
        running, seconds = _running.get(), work.seconds_allowed.get()
    else:
        running, seconds = (limit, time.monotonic() + limit.seconds), limit.seconds
    tokens = _budget.set(_UNLIMITED), _running.set(running), work.seconds_allowed.set(seconds)
    try:
        return job()
    except RecursionError:
        raise InputError(f"nested too deeply: the limit is {limits.NESTING} levels") from None
    finally:
        _budget.reset(tokens[0])
        _running.reset(tokens[1])
        work.seconds_allowed.reset(tokens[2])


def _in_child(
    job: Callable[[], T],
    limit: _Budget,
    deadline: float,
    *,
    may_repeat: bool,
    kept: list[Any] | None = None,
) -> T:
    if not hasattr(os, "fork"):
        # The clock is then read only between FLINT's calls, and memory is not limited.
        finished = work.attempt_until(deadline, math.inf, lambda: (_run(job),))
        return finished[0] if finished else _out_of(f"time after {limit.seconds:g} s", "")
    receiver, sender = Pipe(duplex=False)
    parent = os.getpid()
    with warnings.catch_warnings():
        # The child uses no lock that another thread, such as a notebook's, could hold.
        warnings.simplefilter("ignore", DeprecationWarning)
        # JAX warns of every fork, but no child calls it.
        warnings.filterwarnings("ignore", r"os\.fork\(\) was called", RuntimeWarning)
        child = os.fork()
    if child == 0:
        _serve(job, sender, limit, parent, may_repeat)
    try:
        sender.close()
        kind, value = _wait(receiver, limit, deadline, [] if kept is None else kept)
    finally:
        receiver.close()
        # Where SIGCHLD is ignored, the system removes a child that has ended.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if kind == "error":
        raise value
    # The child has shown that the job fits the budget, so it is safe to do it here.
    return _run(job) if kind == "fits" else value


def _wait(
    receiver: Connection, limit: _Budget, deadline: float, kept: list[Any]
) -> tuple[str, Any]:
    """Return the child's last message, and pass on its stages and warnings until then."""
    reached = ""
    while (left := deadline - time.monotonic()) > 0:
        if not receiver.poll(min(left, 3600)):
            continue
        try:
            kind, value = pickle.loads(receiver.recv_bytes())
        except (EOFError, OSError):
            # FLINT aborts when it cannot allocate.
            kind, value = "memory", None
        if kind == "stage":
            reached = value
            work.progress(reached)
        elif kind == "early":
            kept.append(value)
        elif kind == "notice":
            notices.warn(value.message, value.kind)
        elif kind != "memory":
            return kind, value
        elif memory.megabytes_left() < limit.megabytes:
            _out_of("memory, under this process's own limit (ulimit -v),", reached)
        else:
            _out_of(f"memory, with a budget of {limit.megabytes:g} MB,", reached)
    _out_of(f"time after {limit.seconds:g} s", reached)


def _out_of(what: str, doing: str) -> NoReturn:
    reached = f" while {doing}" if doing else ""
    larger = as_called("--timeout, --memory", "symgrad.budget")
    raise OutOfBudget(
        f"out of {(what + reached).rstrip(',')}. Try fixing symbols ({at_option()}), sharing "
        f"parameters, a smaller model, or a larger budget ({larger})"
    )


def _serve(
    job: Callable[[], object], sender: Connection, limit: _Budget, parent: int, may_repeat: bool
) -> NoReturn:
    """Be the child: do the job, send what became of it, and end."""
    try:
        sender = _detach(sender, parent)
        work.drop_meters()
        work.listener.set(lambda reached: sender.send(("stage", reached)))
        notices.listener.set(lambda notice: sender.send(("notice", notice)))
        _send_early.set(lambda value: sender.send(("early", value)))
        try:
            with memory.limited(limit.megabytes):
                message = _finished(job, may_repeat)
        except MemoryError:
            message = pickle.dumps(("memory", None))
        except SymgradError as error:
            message = pickle.dumps(("error", error))
        except BaseException:
            fault = RuntimeError(f"a fault in symgrad:\n{traceback.format_exc()}")
            message = pickle.dumps(("error", fault))
        sender.send_bytes(message)
    finally:
        os._exit(0)


def _finished(job: Callable[[], object], may_repeat: bool) -> bytes:
    """Return the message that holds the job's result, or that asks the parent to repeat it."""
    started = time.monotonic()
    value = _run(job)
    if not may_repeat:
        return pickle.dumps(("value", value))
    _sending_seconds.set(_FREE_SECONDS + time.monotonic() - started)
    try:
        return pickle.dumps(("value", value))
    except (TooLargeToSend, MemoryError):
        return pickle.dumps(("fits", None))


def _detach(sender: Connection, parent: int) -> Connection:
    """Silence the child and have it end with its parent. Return the pipe to use from here on."""
    import fcntl
    import resource

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGABRT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # If standard output or error was closed, the pipe may have been given its number.
    moved = Connection(fcntl.fcntl(sender.fileno(), fcntl.F_DUPFD_CLOEXEC, 3), readable=False)
    sender.close()
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    sys.stdout = sys.stderr = io.StringIO()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(0)
    return moved
