"""The oracle's calendar, from zoneinfo. An hour is named by its start and a day by its date."""

from datetime import UTC, datetime, time, timedelta

# Every present-day zone changes its hour, day or offset on a quarter of an hour.
QUARTER = timedelta(minutes=15)


def hour_of(at, zone):
    local = at.astimezone(zone)
    past = timedelta(minutes=local.minute, seconds=local.second, microseconds=local.microsecond)
    return at.astimezone(UTC) - past


def day_of(at, zone):
    return at.astimezone(zone).date()


def hours_back(at, zone, count):
    """The hour that holds `at`, then those before it."""
    hours, at = [], at.astimezone(UTC)
    while len(hours) < count:
        if (hour := hour_of(at, zone)) not in hours:
            hours.append(hour)
        at -= QUARTER
    return hours


def days_back(at, zone, count):
    return [day_of(at, zone) - timedelta(days=k) for k in range(count)]


def parts(period, at, zone):
    """The hours or days that make up the window that holds `at`."""
    day = day_of(at, zone)
    match period:
        case "hour" | "24h":
            return hours_back(at, zone, 24 if period == "24h" else 1)
        case "day" | "7d" | "30d":
            return days_back(at, zone, {"day": 1, "7d": 7, "30d": 30}[period])
        case "week":
            return [day + timedelta(days=k - day.weekday()) for k in range(7)]
        case "month":
            days = (day.replace(day=1) + timedelta(days=k) for k in range(31))
            return [each for each in days if each.month == day.month]
    raise ValueError(f"unknown period {period}")


def _leave(period, at, zone, step):
    here = parts(period, at, zone)
    at = at.astimezone(UTC)
    at -= (at - datetime.combine(at.date(), time(), UTC)) % QUARTER
    while parts(period, at, zone) == here:
        at += step
    return at


def step_back(period, at, zone):
    """A moment in the window one step earlier."""
    return _leave(period, at, zone, -QUARTER)


def end_of(period, at, zone):
    """The first moment of the next window."""
    return _leave(period, at, zone, QUARTER)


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
