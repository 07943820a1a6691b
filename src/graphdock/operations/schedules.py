"""When a cron ticks.

Where the clocks change, a schedule that names its hour and minute ticks once: at the end of a skipped hour, and
in the first pass of a repeated one. Any other keeps its pace.
"""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from graphdock.errors import Invalid
from graphdock.records import SECOND

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def has_seconds(schedule: str) -> bool:
    return len(schedule.split()) == 6


def next_tick(schedule: str, timezone: str | None, after: int) -> int:
    """The first tick later than `after`. Raises `Invalid` for what is not a schedule or a time zone."""
    fields = _NICKNAMES.get(schedule.strip().lower(), schedule).split()
    # cronsim keeps to the rule above only with five fields, so one fixed second is added afterwards.
    second = int(fields.pop(0)) if len(fields) == 6 and re.fullmatch("[0-5]?[0-9]", fields[0]) else 0
    start = datetime.fromtimestamp(after // SECOND - second, _zone(timezone))
    try:
        for moment in CronSim(" ".join(fields), start):
            # In the second pass of a repeated hour, cronsim still offers the times of the first.
            if (tick := (int(moment.timestamp()) + second) * SECOND) > after:
                return tick
    except (CronSimError, TypeError, AssertionError, ValueError) as error:  # it trips over some odd mixtures
        fault = str(error).lower() if isinstance(error, CronSimError) else "bad field"
        raise Invalid(
            f"schedule: {fault} in {schedule!r}. Give minute, hour, day, month and weekday, as in '30 9 * * MON'."
        ) from None
    raise Invalid(f"schedule: {schedule!r} names no time in the next 50 years.")


def _zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.strip().lower():
                return ZoneInfo(known)
    raise Invalid(f"timezone: {name!r} is not a time zone. Give an IANA name, such as 'Europe/Paris'.")
