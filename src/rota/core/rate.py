"""How often something may be tried."""

from datetime import datetime, timedelta

_MOST_KEYS = 10_000


class Rate:
    """Each key may try `burst` times at once, and once more for each `every` that passes."""

    def __init__(self, burst: int, every: timedelta) -> None:
        self._burst, self._every = burst, every
        self._whole_at: dict[str, datetime] = {}  # when each key has all its tries again; the latest to try is last

    def __len__(self) -> int:
        return len(self._whole_at)

    def wait(self, key: str, now: datetime) -> timedelta:
        """Until the next try. A clock that steps back makes it no longer than `every`."""
        if key not in self._whole_at:
            return timedelta()
        self._whole_at[key] = min(self._whole_at[key], now + self._every * self._burst)
        return max(self._whole_at[key] - now - self._every * (self._burst - 1), timedelta())

    def take(self, key: str, now: datetime) -> None:
        self._whole_at[key] = max(self._whole_at.pop(key, now), now) + self._every
        if len(self._whole_at) > _MOST_KEYS:
            del self._whole_at[next(iter(self._whole_at))]

    def give_back(self, key: str) -> None:
        if key in self._whole_at:
            self._whole_at[key] -= self._every
