"""From samples to medians, ratios and verdicts, as Markdown and as JSON."""

import math
import statistics
from dataclasses import dataclass, field

from suite import Benchmark, Target

HEADER = """\
| Workload | Mode | Median | Spread | Speed-up | Target |
|---|---|---:|---:|---:|---|"""

LEGEND = """\
Spread is half the interquartile range. Speed-up is over the bare driver. A ratio is the median of
the rounds' own ratios, with its 95% confidence interval."""


def interquartile_range(values: list[float]) -> float:
    if len(values) < 2:
        return 0
    low, _, high = statistics.quantiles(values, method="inclusive")
    return high - low


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(seconds) >= scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{seconds * 1e9:.1f} ns"


@dataclass(frozen=True)
class Verdict:
    row: str
    value: float
    bound: float
    met: bool
    text: str


@dataclass
class Result:
    benchmark: Benchmark
    seconds: dict[str, list[float]] = field(default_factory=dict)  # by row, one for each round
    failures: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    note: str = ""

    def median(self, row: str) -> float:
        return statistics.median(self.seconds[row])

    def ratio(self, above: str, below: str) -> tuple[float, float]:
        """Compares round by round. Those samples ran moments apart, so slow drift cancels."""
        ratios = [a / b for a, b in zip(self.seconds[above], self.seconds[below], strict=True)]
        error = (
            1.57 * interquartile_range(ratios) / math.sqrt(len(ratios))
        )  # 95% confidence, as for a box plot's notch
        return statistics.median(ratios), error

    def judge(self, target: Target) -> Verdict | None:
        row, bound = target.row, target.bound
        peers = [peer for peer in target.peers if peer in self.seconds]
        if row not in self.seconds or (target.peers and not peers):
            return None
        if not peers:
            value = self.median(row)
            return Verdict(row, value, bound, value <= bound, f"at most {duration(bound)}")
        peer = min(peers, key=self.median)
        if target.added:
            value = self.median(row) - self.median(peer)
            text = f"{duration(value)} more than {peer}, at most {duration(bound)}"
            return Verdict(row, value, bound, value <= bound, text)
        if target.speed_up:
            value, error = self.ratio(peer, row)
            text = f"speed-up {value:.2f} ± {error:.2f}, at least {bound}"
            return Verdict(row, value, bound, value >= bound, text)
        value, error = self.ratio(row, peer)
        text = f"{value:.3f} ± {error:.3f} of {peer}, at most {bound}"
        return Verdict(row, value, bound, value <= bound, text)

    def verdicts(self) -> list[Verdict]:
        return [verdict for verdict in map(self.judge, self.benchmark.targets) if verdict]

    def cells(self, row: str) -> list[str]:
        if row in self.failures:
            return ["", "", "", "**failed**"]
        if row in self.skipped:
            return ["", "", "", f"skipped: {self.skipped[row]}"]
        # A time with an absolute bound is a difference or a cost, and has no speed-up.
        relative = "bare" in self.seconds and all(t.peers for t in self.benchmark.targets)
        targets = (
            f"{verdict.text}: {'met' if verdict.met else '**missed**'}"
            for verdict in self.verdicts()
            if verdict.row == row
        )
        return [
            duration(self.median(row)),
            f"± {duration(interquartile_range(self.seconds[row]) / 2)}",
            f"{self.ratio('bare', row)[0]:.2f}" if relative else "",
            "; ".join(targets),
        ]

    def markdown(self) -> str:
        lines = []
        for index, row in enumerate(self.benchmark.rows):
            title = "" if index else self.benchmark.title
            lines.append(f"| {' | '.join([title, row.label, *self.cells(row.label)])} |")
        return "\n".join(lines)

    def json(self) -> dict[str, object]:
        return {
            "workload": self.benchmark.name,
            "rows": [
                {"mode": row, "median_seconds": self.median(row), "seconds": seconds}
                for row, seconds in self.seconds.items()
            ],
            "targets": [vars(verdict) for verdict in self.verdicts()],
            "failures": self.failures,
            "skipped": self.skipped,
            "note": self.note,
        }
