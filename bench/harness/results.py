"""The JSON form of a run, and the judging of samples against targets."""

import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from .measure import Sample
from .workloads import Bound, Ratio, Workload

# Below this a figure is noise (`syscall` is a difference), and a ratio to it would mean nothing.
RESOLUTION = 0.5


class Figure(TypedDict):
    median: float
    spread_percent: float
    samples: list[float]


class Verdict(TypedDict):
    metric: str
    against: str | None  # The best of the sides that the target names; None for a bound.
    target: float
    achieved: float
    met: bool


class Result(TypedDict):
    name: str
    section: str
    work: str
    unit: str
    commit: str
    date: str
    rounds: int
    sides: dict[str, dict[str, Figure]]
    errors: dict[str, str]
    verdicts: list[Verdict]


class Run(TypedDict):
    hardware: str
    versions: dict[str, str]
    missing: dict[str, str]
    workloads: list[Result]


def higher_is_better(unit: str, metric: str) -> bool:
    return unit.endswith("/s") if metric == "value" else not metric.endswith("_us")


def advantage(ours: float, theirs: float, unit: str, metric: str = "value") -> float:
    """Returns how many times as good our figure is."""
    ratio = max(ours, RESOLUTION) / max(theirs, RESOLUTION)
    return ratio if higher_is_better(unit, metric) else 1 / ratio


def summarise(samples: Sequence[Sample]) -> dict[str, Figure]:
    def figure(values: list[float]) -> Figure:
        median = statistics.median(values)
        spread = 50 * (max(values) - min(values)) / max(median, RESOLUTION)
        return {"median": round(median, 3), "spread_percent": round(spread, 1),
                "samples": [round(value, 3) for value in values]}

    return {metric: figure([sample[metric] for sample in samples]) for metric in samples[0]}


def judge(workload: Workload, sides: Mapping[str, Mapping[str, Figure]]) -> list[Verdict]:
    """A target whose sides did not run gets no verdict."""
    def verdict(target: Ratio | Bound) -> Verdict | None:
        unit, metric = workload.unit, target.metric
        ours = sides["weft"][metric]["median"]
        if isinstance(target, Bound):
            return {"metric": metric, "against": None, "target": target.limit, "achieved": ours,
                    "met": advantage(ours, target.limit, unit, metric) >= 1}
        ratios = [(advantage(ours, sides[name][metric]["median"], unit, metric), name)
                  for name in target.against or sides if name != "weft" and name in sides]
        if not ratios:
            return None
        ratio, best = min(ratios)
        return {"metric": metric, "against": best, "target": target.times,
                "achieved": round(ratio, 4), "met": ratio >= target.times}

    return list(filter(None, map(verdict, workload.targets))) if "weft" in sides else []


def save(run: Run, path: Path) -> None:
    """One line for each workload keeps the file short and its changes readable."""
    head = json.dumps({**run, "workloads": []}, indent=1, ensure_ascii=False)
    lines = ",\n".join("  " + json.dumps(result, ensure_ascii=False) for result in run["workloads"])
    path.write_text(head.replace('"workloads": []', f'"workloads": [\n{lines}\n ]') + "\n", "utf-8")


def load(path: Path) -> Run:
    run: Run = json.loads(path.read_text("utf-8"))
    if not isinstance(run, dict) or set(run) != Run.__required_keys__:
        raise ValueError("not a file that bench/run wrote")
    return run
