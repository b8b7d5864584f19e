"""Faker data that depends only on a seed. Importing Faker is slow, so this module is loaded late."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from faker import Faker
from faker.providers import BaseProvider

from simulator.names import suggest

# Faker's date providers read the real clock even when seeded, so ours count from this fixed day.
_TODAY = datetime(2026, 6, 15, tzinfo=UTC)
_DATE, _DATE_TIME = "%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"
_PERIOD_DAYS = {"this_month": 14, "this_year": 165, "this_decade": 2350, "this_century": 9600, "between": 9600}
_DateFormat = str | Callable[[datetime], Any]
# For each date provider: its first and last day, relative to `_TODAY`, and its format.
_DATES: dict[str, tuple[int, int, _DateFormat]] = {
    "date": (-3650, 0, _DATE),
    "date_time": (-3650, 0, _DATE_TIME),
    "iso8601": (-3650, 0, _DATE_TIME),
    "date_of_birth": (-90 * 365, -18 * 365, _DATE),
    "past_date": (-30, -1, _DATE),
    "past_datetime": (-30, -1, _DATE_TIME),
    "future_date": (1, 30, _DATE),
    "future_datetime": (1, 30, _DATE_TIME),
    "time": (-1, 0, "%H:%M:%S"),
    "year": (-9600, 0, "%Y"),
    "month": (-365, 0, "%m"),
    "day_of_month": (-365, 0, "%d"),
    "credit_card_expire": (30, 3650, "%m/%y"),
    "unix_time": (-3650, 0, lambda moment: int(moment.timestamp())),
    **{f"date_{period}": (-days, 0, _DATE) for period, days in _PERIOD_DAYS.items()},
    **{f"date_time_{period}": (-days, 0, _DATE_TIME) for period, days in _PERIOD_DAYS.items()},
}
# These read the clock, depend on the hash seed, need arguments, or give something that is not JSON.
_EXCLUDED_FAMILIES = {"date_time", "passport", "profile", "python", "user_agent", "misc"}
_EXCLUDED = {"credit_card_full", "dga", "localized_ean"}
# Providers that are safe, though their family is excluded or they come from Faker's base class.
_ALLOWED = {
    *("timezone", "century", "passport_number", "pybool", "pyfloat", "pyint", "pystr", "boolean", "md5"),
    *("null_boolean", "password", "sha1", "sha256", "uuid4", "random_int", "random_digit", "random_letter"),
}

# Made now, since it imports its providers.
_faker = Faker("en_US")
# Those that no thread is using. Waiting for one would stall a server while another fills a large result.
_idle = [_faker]


@cache
def providers() -> frozenset[str]:
    names = {
        name
        for provider in _faker.get_providers()
        if provider.__provider__.rpartition(".")[2] not in _EXCLUDED_FAMILIES
        for name in dir(provider)
        if not name.startswith("_") and callable(getattr(provider, name)) and not hasattr(BaseProvider, name)
    }
    return frozenset(names - _EXCLUDED | _ALLOWED | _DATES.keys())


def check_provider(name: str) -> None:
    """Raise ValueError unless this Faker provider exists and gives the same JSON for the same seed."""
    if name not in providers():
        why = "cannot give the same JSON every time" if hasattr(Faker, name) or hasattr(_faker, name) else ""
        raise ValueError(f"the Faker provider `{name}` {why or 'does not exist'}{suggest(name, providers())}")


@contextmanager
def seeded(seed: int) -> Iterator[Faker]:
    """Lend a seeded Faker that nothing else uses until the block ends."""
    try:
        faker = _idle.pop()
    except IndexError:
        faker = Faker("en_US")
    faker.seed_instance(seed)
    yield faker
    _idle.append(faker)


def provide(faker: Faker, name: str) -> Any:
    if name not in _DATES:
        return _as_json(getattr(faker, name)())
    first, last, date_format = _DATES[name]
    moment = _TODAY + timedelta(seconds=faker.random.randrange(first * 86400, last * 86400))
    return moment.strftime(date_format) if isinstance(date_format, str) else date_format(moment)


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)
