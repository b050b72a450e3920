"""Does the tiny model learn from verdicts, and not from shuffled ones? It needs the `train` extra.

    python -m benchmarks.training FOLDER [CURVE.svg]

Seeds that FOLDER already holds are not run again.
"""

import json
import sys
from pathlib import Path
from statistics import mean

from benchmarks.measure import ROOT, Targets, run

SEEDS = (0, 1, 2)
COLOURS = {"trained": "#0b6bcb", "shuffled": "#b45309"}
LABELS = {"trained": "verdicts as rewards", "shuffled": "shuffled rewards"}


def results_of(folder: Path, seed: int) -> dict:
    out = folder / f"seed-{seed}"
    if not (out / "results.json").exists():
        script = ROOT / "examples" / "training" / "tiny.py"
        run([sys.executable, script, "--seed", str(seed), "--control", "--out", out])
    return json.loads((out / "results.json").read_bytes())


def curve(seeds: list[dict]) -> str:
    steps = len(seeds[0]["trained"]["rewards"])

    def x(step: int) -> int:
        return round(50 + 490 * (step - 1) / (steps - 1))

    def y(reward: float) -> int:
        return round(230 - 190 * reward)

    parts = ['<rect width="560" height="275" fill="#fff"/>']
    parts.append('<text x="50" y="16">Tiny model: share of rollouts that pass, a line for each seed</text>')
    for level in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M50 {y(level)}H540" stroke="#ddd"/>')
        parts.append(f'<text x="44" y="{y(level) + 4}" text-anchor="end">{level:.0%}</text>')
    for step in (1, *range(10, steps + 1, 10)):
        parts.append(f'<text x="{x(step)}" y="246" text-anchor="middle">{step}</text>')
    parts.append('<text x="295" y="266" text-anchor="middle">GRPO step</text>')
    for place, (name, colour) in enumerate(COLOURS.items()):
        for results in seeds:
            points = " ".join(f"{x(step)},{y(r)}" for step, r in enumerate(results[name]["rewards"], 1))
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" opacity=".8"/>')
        parts.append(f'<text x="{50 + 150 * place}" y="35" fill="{colour}">{LABELS[name]}</text>')
    head = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 275" width="560" font-family="sans-serif"'
    )
    return "\n".join([f'{head} font-size="12">', *parts, "</svg>\n"])


def main() -> None:
    seeds = [results_of(Path(sys.argv[1]), seed) for seed in SEEDS]
    targets = Targets()
    for seed, results in zip(SEEDS, seeds, strict=True):
        base, trained = results["base"], results["trained"]
        for name in ("base", *COLOURS):
            model = results[name]
            print(f"seed {seed}, {name}: pass@1 {model['pass_at_1']:.1%}, {model['dependable']} dependable")
        targets.at_least("points of pass@1 gained", 100 * (trained["pass_at_1"] - base["pass_at_1"]), 20)
        targets.at_least("dependable tasks", trained["dependable"], max(2 * base["dependable"], 36 / 4))
        targets.at_most(
            "minutes of CPU, with the control", results["shuffled"]["cpu_seconds_so_far"] / 60, 10
        )
    drift = mean(results["shuffled"]["pass_at_1"] - results["base"]["pass_at_1"] for results in seeds)
    targets.at_most("points gained with shuffled rewards, on average", 100 * drift, 10)
    if sys.argv[2:]:
        Path(sys.argv[2]).write_text(curve(seeds), encoding="utf-8")
    targets.finish()


if __name__ == "__main__":
    main()
