"""Times contestants beside each other."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Job = Callable[[], object]

# Other libraries' threads spin for a while after a call, and would take a core from the next one.
PAUSE_SECONDS = 0.06


def medians(
    jobs: Mapping[str, Job],
    *,
    rounds: int = 5,
    seconds: float = 0.05,
    before: Job | None = None,
    pause: float = PAUSE_SECONDS,
) -> dict[str, float]:
    """The median seconds of each job. They take turns, so that noise hits all alike."""
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(pause)
            first = _time(job, 1, before)
            repeats = 1 if before or first > 2e-3 else max(1, int(2e-4 / _time(job, 1, None)))
            deadline = time.perf_counter() + seconds
            turn = [_time(job, repeats, before)]
            while time.perf_counter() < deadline:
                turn.append(_time(job, repeats, before))
            samples[name].append(statistics.median(turn))
    return {name: statistics.median(times) for name, times in samples.items()}


def _time(job: Job, repeats: int, before: Job | None) -> float:
    if before is not None:
        before()
    start = time.perf_counter()
    for _ in range(repeats):
        job()
    return (time.perf_counter() - start) / repeats


def duration(seconds: float) -> str:
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"


@dataclass
class Race:
    """tdq against its peers on one job, with the ratios that it must reach and aims for."""

    title: str
    ours: Job
    peers: Mapping[str, Job]
    must: float
    aim: float
    before: Job | None = None
    rounds: int = 5
    floor: Mapping[str, Job] = field(default_factory=dict)  # a part that no contestant can skip

    HEADER = "| Job | tdq | Fastest peer | Ratio | Must | Aim | Others |\n" + "|---" * 7 + "|"

    def run(self) -> str:
        jobs = {"tdq": self.ours, **self.peers, **self.floor}
        times = medians(jobs, rounds=self.rounds, before=self.before)
        ours = times.pop("tdq")
        floor = [f"*{name} {duration(times.pop(name))}*" for name in self.floor]
        best, *others = (
            f"{name} {duration(times[name])}" for name in sorted(times, key=times.__getitem__)
        )
        ratio = min(times.values()) / ours
        verdict = "" if ratio >= self.must else " (short)"
        cells = [
            self.title,
            duration(ours),
            best,
            f"{ratio:.2f}×{verdict}",
            f"{self.must}×",
            f"{self.aim}×",
            ", ".join(others + floor),
        ]
        return f"| {' | '.join(cells)} |"
