"""The oracle's calendar, from zoneinfo.

Totals are kept by steps. A day is named by its date, an hour by its start, and five minutes by a
FiveMinutes.
"""

import math
import re
from collections import namedtuple
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache

# Every present-day zone changes its hour, day or offset on a quarter of an hour.
QUARTER = timedelta(minutes=15)
FIVE_MINUTES = timedelta(minutes=5)
MIDNIGHT = datetime(2000, 1, 1, tzinfo=UTC)

FiveMinutes = namedtuple("FiveMinutes", "start")
Rolling = namedtuple("Rolling", "unit steps")
STEP_LENGTHS = {"m": FIVE_MINUTES, "h": timedelta(hours=1), "d": timedelta(days=1)}


def rolling(period):
    """A rolling period's unit (m, h or d) and its number of steps. None for any other period."""
    found = re.fullmatch(r"(\d+)([mhd])", period)
    return found and Rolling(found[2], int(found[1]) // (5 if found[2] == "m" else 1))


def _floor(at, length):
    at = at.astimezone(UTC)
    return at - (at - MIDNIGHT) % length


def minutes_of(at):
    return FiveMinutes(_floor(at, FIVE_MINUTES))


def hour_of(at, zone):
    local = at.astimezone(zone)
    past = timedelta(minutes=local.minute, seconds=local.second, microseconds=local.microsecond)
    return at.astimezone(UTC) - past


def day_of(at, zone):
    return at.astimezone(zone).date()


@lru_cache(maxsize=65536)
def _steps_of(minutes, zone):
    return minutes, hour_of(minutes.start, zone), day_of(minutes.start, zone)


def steps_of(at, zone):
    """The five minutes, the hour and the day that hold `at`."""
    return _steps_of(minutes_of(at), zone)


def hours_back(at, zone, count):
    """The hour that holds `at`, then those before it."""
    hours, at = {}, at.astimezone(UTC)
    while len(hours) < count:
        hours[steps_of(at, zone)[1]] = None
        at -= QUARTER
    return list(hours)


def days_back(at, zone, count):
    day = day_of(at, zone)
    return [day - timedelta(days=k) for k in range(count)]


def parts(period, at, zone):
    """The steps that make up the window that holds `at`. A rolling one has its latest first."""
    day = day_of(at, zone)
    match rolling(period) or period:
        case Rolling("m", steps):
            return [minutes_of(at.astimezone(UTC) - k * FIVE_MINUTES) for k in range(steps)]
        case Rolling("h", steps):
            return hours_back(at, zone, steps)
        case Rolling("d", steps):
            return days_back(at, zone, steps)
        case "hour":
            return [hour_of(at, zone)]
        case "day":
            return [day]
        case "week":
            return [day + timedelta(days=k - day.weekday()) for k in range(7)]
        case "month":
            days = (day.replace(day=1) + timedelta(days=k) for k in range(31))
            return [each for each in days if each.month == day.month]
    raise ValueError(f"unknown period {period}")


def same_time_before(at, zone, days):
    """The start of `at`'s hour by the wall clock, some days earlier.

    Where the clocks skipped or repeated that time, it is the later of the two readings.
    """
    local = at.astimezone(zone)
    wall = datetime.combine(local.date() - timedelta(days=days), time(local.hour), zone)
    return max(wall.replace(fold=fold).astimezone(UTC) for fold in (0, 1))


def earlier_parts(period, at, zone, count):
    """The steps of all the earlier windows that `rising` compares with. One may come twice."""
    unit, steps = rolling(period)
    if unit == "d":
        return days_back(at, zone, steps * (count + 1))[steps:]
    ends = (same_time_before(at, zone, k * math.ceil(steps / 24)) for k in range(1, count + 1))
    return [hour for end in ends for hour in hours_back(end, zone, steps)]


def _leave(period, at, zone, direction):
    if rolls := rolling(period):
        period = {"m": "5m", "h": "hour", "d": "day"}[rolls.unit]
    stride = FIVE_MINUTES if period == "5m" else QUARTER
    here, at = parts(period, at, zone), _floor(at, stride)
    while parts(period, at, zone) == here:
        at += direction * stride
    return at


def step_back(period, at, zone):
    """A moment in the window one step earlier."""
    return _leave(period, at, zone, -1)


def end_of(period, at, zone):
    """The first moment of the next window."""
    return _leave(period, at, zone, 1)


def first_moment(period, at, zone):
    """When the window begins, or a rolling one's last step."""
    return end_of(period, step_back(period, at, zone), zone)


def label(period, at, zone):
    """How the window's Redis key ends."""
    local = at.astimezone(zone)
    formats = {
        "hour": "%Y%m%d%H%z" if local.fold else "%Y%m%d%H",
        "day": "%Y%m%d",
        "week": "%GW%V",
        "month": "%Y%m",
    }
    return local.strftime(formats[period]) if period in formats else period
