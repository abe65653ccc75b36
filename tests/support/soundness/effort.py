"""Bounds a job by counted work, so that its result does not depend on the machine or its load."""

import math
from unittest import mock

import symgrad
from symgrad.runtime import work

_Meter = work._Meter
# Else a search through many models, each of which is refused at once, would count for nothing.
_WORK_TO_BEGIN = 35_000


def within(units, job):
    """The job's result, or None if it takes more work; and whether any part of it was cut short.

    symgrad's optional steps may each take more than all of this. Here each gets at most half of
    what is left, so that the methods behind them are reached, as they are on a larger model.
    """
    meters = []

    def smaller(wanted, *rest):
        work.charge(_WORK_TO_BEGIN)
        left = min((meter.units for meter in work._meters.get()), default=math.inf)
        meters.append(_Meter(wanted if wanted == math.inf else min(wanted, left / 2), *rest))
        return meters[-1]

    # With no limit in seconds, no clock is read and nothing is forked.
    with (
        symgrad.budget(seconds=math.inf, megabytes=math.inf),
        mock.patch.object(work, "_Meter", smaller),
    ):
        result = work.attempt(units, job)
    return result, any(meter.units < 0 for meter in meters)
