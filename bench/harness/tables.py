"""Results as text. The terminal and the manual get the same Markdown."""

import math
from collections.abc import Iterable, Sequence

from .results import Result, Run, Verdict, advantage, higher_is_better

SECTIONS = {"scheduler": "Scheduler", "io": "I/O", "wide": "Wider set"}
SIDES = {"weft": "weft", "go": "Go", "tokio": "Tokio", "boost": "Boost", "uring": "bare loop",
         "fasthttp": "fasthttp", "fio": "fio io_uring", "fio-threads": "fio threads",
         "weft-no-sysmon": "weft, no sysmon"}
METRICS = {"p99_us": "p99 µs", "cpu_us": "CPU µs/request", "rate": "requests/s",
           "loops_percent": "% left to the loops", "speedup": "speed-up on 2 CPUs"}


def number(value: float) -> str:
    """Three significant digits."""
    value = float(f"{value:.3g}")
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def times(ratio: float) -> str:
    """Rounds down, so that a miss never reads as a hit."""
    scale = 100 if ratio < 10 else 10 if ratio < 100 else 1
    return f"{math.floor(ratio * scale + 1e-9) / scale:g}x"


def markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    used = [i for i in range(len(head)) if any(row[i] for row in rows)]
    widths = {i: max(len(row[i]) for row in [head, *rows]) for i in used}
    rule = ["-" * widths.get(i, 0) for i in range(len(head))]
    return "\n".join("| " + " | ".join(row[i].ljust(widths[i]) for i in used) + " |"
                     for row in [head, rule, *rows])


def unit_of(result: Result, metric: str) -> str:
    return result["unit"] if metric == "value" else METRICS[metric]


def cell(result: Result, side: str, metric: str) -> str:
    if side in result["errors"]:
        return "FAILED"
    figure = result["sides"].get(side, {}).get(metric)
    if not figure:
        return ""
    spread = f" ±{figure['spread_percent']:.0f}%" if len(figure["samples"]) > 1 else ""
    return number(figure["median"]) + spread


def target_text(result: Result, verdict: Verdict) -> str:
    if verdict["against"]:
        return times(verdict["target"])
    sign = "≥" if higher_is_better(result["unit"], verdict["metric"]) else "≤"
    return f"{sign} {number(verdict['target'])}"


def achieved_text(verdict: Verdict) -> str:
    if verdict["against"]:
        return f"{times(verdict['achieved'])} {SIDES[verdict['against']]}"
    return f"{verdict['achieved']:,.4g}" if verdict["achieved"] < 1e4 else number(
        verdict["achieved"])


def verdict_text(result: Result, verdict: Verdict) -> str:
    outcome = "met" if verdict["met"] else "**missed**"
    return f"{achieved_text(verdict)} ({target_text(result, verdict)}: {outcome})"


def figures(results: Iterable[Result]) -> str:
    rows = []
    for result in results:
        lesser = [m for m in METRICS if any(m in side for side in result["sides"].values())]
        for metric in ["value", *lesser]:
            judged = [verdict_text(result, v) for v in result["verdicts"] if v["metric"] == metric]
            rows.append([result["name"] if metric == "value" else "", unit_of(result, metric),
                         *(cell(result, side, metric) for side in SIDES), "; ".join(judged)])
    return markdown(["Name", "Unit", *SIDES.values(), "Result (target)"], rows)


def section(run: Run, name: str) -> str:
    results = [result for result in run["workloads"] if result["section"] == name]
    return figures(results) if results else ""


def setup(run: Run) -> str:
    results = run["workloads"]
    taken = sorted({f"{r['date']} at {r['commit']}, {r['rounds']} round{'s' * (r['rounds'] > 1)}"
                    for r in results})
    verdicts = [verdict for result in results for verdict in result["verdicts"]]
    return "\n".join([
        f"- Hardware: {run['hardware']}",
        f"- Versions: {', '.join(dict.fromkeys(run['versions'].values()))}",
        f"- Measured: {'; '.join(taken)}",
        *(f"- Skipped, as {name} is missing: {hint}" for name, hint in run["missing"].items()),
        f"- Targets met: {sum(verdict['met'] for verdict in verdicts)} of {len(verdicts)}"])


def losses(run: Run) -> str:
    """Lists each missed target, and each peer that is ahead by more than 2%."""
    rows = []
    for result in run["workloads"]:
        medians = {side: figures["value"]["median"] for side, figures in result["sides"].items()}
        ratios = {side: advantage(medians["weft"], median, result["unit"])
                  for side, median in medians.items() if "weft" in medians}
        ahead = [f"{times(ratio)} {SIDES[side]}" for side, ratio in ratios.items()
                 if ratio < 0.98 and not side.startswith("weft")]
        missed = [f"{unit_of(result, v['metric'])}: {achieved_text(v)}, for a target of "
                  f"{target_text(result, v)}" for v in result["verdicts"] if not v["met"]]
        if ahead or missed:
            rows.append([result["name"], "; ".join(missed), ", ".join(ahead)])
    if not rows:
        return "Every target is met, and no peer is ahead by more than 2%."
    return markdown(["Name", "Missed target", "Behind a peer"], rows)


def work(run: Run) -> str:
    return markdown(["Name", "Work"], [[r["name"], r["work"]] for r in run["workloads"]])


def report(run: Run) -> str:
    parts = [f"{title}\n\n{table}" for name, title in SECTIONS.items()
             if (table := section(run, name))]
    return "\n\n".join([*parts, setup(run)])
