"""Draws each ratio of the main table as a bar, on a logarithmic scale, in SVG."""

import math
from html import escape

from .results import Run
from .tables import METRICS, SIDES, times

WIDTH, LEFT, RIGHT, TOP, ROW = 800, 270, 70, 64, 20
MET, MISSED, INK, GRID = "#2166ac", "#d6812b", "#222", "#ddd"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x: float, top: float, height: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x:.1f} {top}v{height}" stroke="{colour}" stroke-width="{width}"/>'


def chart(run: Run) -> str:
    bars = [(f"{result['name']} {METRICS.get(v['metric'], '')[:3]}".strip()
             + f" against {SIDES[v['against']]}", v)
            for result in run["workloads"] if result["section"] != "wide"
            for v in result["verdicts"] if v["against"]]
    powers = [math.log2(max(r, 1e-3)) for _, v in bars for r in (v["achieved"], v["target"])]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    height = TOP + ROW * len(bars) + 10

    def x_of(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(max(ratio, 1e-3)) - low) / (high - low)

    title = "How many times as good weft is as each peer"
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
             f'width="{WIDTH}" font-family="sans-serif" font-size="12" fill="{INK}" role="img">',
             f"<title>{title}</title>", '<rect width="100%" height="100%" fill="#fff"/>',
             text(10, 20, f"{title}. A black mark is the target; an orange bar misses it.")]
    for power in range(low, high + 1):
        parts += [line(x_of(2.0**power), TOP - 6, height - TOP, GRID if power else INK),
                  text(x_of(2.0**power), TOP - 12,
                       f"{2**power}x" if power >= 0 else f"1/{2**-power}", "middle")]
    for row, (label, verdict) in enumerate(bars):
        y = TOP + ROW * row
        start, end = sorted([x_of(1), x_of(verdict["achieved"])])
        parts += [text(LEFT - 10, y + 12, label, "end"),
                  f'<rect x="{start:.1f}" y="{y + 2}" width="{end - start:.1f}" height="12" '
                  f'fill="{MET if verdict["met"] else MISSED}"/>',
                  line(x_of(verdict["target"]), y, 16, INK, 2),
                  text(WIDTH - 10, y + 12, times(verdict["achieved"]), "end")]
    return "\n".join([*parts, "</svg>", ""])
