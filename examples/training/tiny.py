"""The whole pipeline on a CPU: generate, warm up, probe, select, train, merge and prove.

python examples/training/tiny.py --seed 0 --out tiny-0 --control
"""

import argparse
import json
import shutil
import time
from pathlib import Path

import msgspec
import torch
from tiny_model import write_tiny_model

import statebox

WORLD = Path(__file__).with_name("parcels")
LIMITS = statebox.Limits(max_steps=6)
SAMPLING = {"params": {"max_tokens": 24}}
DEPLOYED = {"params": {"max_tokens": 24, "temperature": 0.7}}


def pipeline(out: Path, seed: int, control: bool) -> dict:
    for name, split, kind, count in (
        ("drills", "train", "drill", 240),
        ("candidates", "train", "complaint", 60),
        ("held-out", "test", "complaint", 36),
    ):
        if not (out / name).exists():
            statebox.generate(WORLD, out / name, count=count, seed=seed, split=split, kind=kind)

    drills = statebox.run(out / "drills", agent="reference", n=1, out=out / "drills.db", workers=1)
    if not (out / "untrained").exists():
        statebox.export_training(drills, out / "drills.jsonl", format="chat")
        write_tiny_model(out / "drills.jsonl", out / "untrained", seed)
    base = out / "untrained"
    for name, steps, rate in (
        ("rough", 500, 5e-3),
        ("base", 300, 2e-3),
    ):  # The second, gentler pass settles it.
        options = {"steps": steps, "learning_rate": rate, "batch_size": 16, "save_every": 250, "seed": seed}
        base = statebox.warm_up(drills, model=base, out=out / name, progress=True, **options)

    playing = {"limits": LIMITS, "seed": seed, "concurrency": 128}
    agent = {"name": str(base), **SAMPLING}
    probe = statebox.run_local(out / "candidates", model=agent, probe=True, out=out / "probe.db", **playing)
    print(statebox.select(probe, out / "pool.json"))

    results = {}
    for name in ("trained", "shuffled") if control else ("trained",):
        trained = statebox.train(
            out / "pool.json",
            model=base,
            out=out / name,
            steps=30,
            tasks_per_step=8,
            rollouts=8,
            learning_rate=4e-4,
            batch_size=64,
            max_tokens=24,
            save_every=10,
            limits=LIMITS,
            shuffle_rewards=name == "shuffled",
            seed=seed,
            progress=True,
        )
        if name == "shuffled" and not (out / "shuffled-proof").exists():  # The base model's run is the same.
            shutil.copytree(
                out / "trained-proof", out / "shuffled-proof", ignore=shutil.ignore_patterns("trained*")
            )
        proof = statebox.prove(
            out / "held-out",
            base=base,
            trained=trained,
            out=out / f"{name}-proof",
            settings=DEPLOYED,
            **playing,
        )
        print(f"\n{name}: {proof}\n")
        results["base"] = msgspec.to_builtins(proof.base)
        results[name] = msgspec.to_builtins(proof.trained) | {
            "coverage_lost": proof.coverage_lost,
            "rewards": [step.reward for step in trained.steps],
        }
        results[name] |= {"cpu_seconds_so_far": time.process_time()}
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("tiny"))
    parser.add_argument("--control", action="store_true", help="also train on shuffled rewards")
    options = parser.parse_args()
    torch.set_num_threads(1)  # At this size, more threads only wait for each other.
    results = pipeline(options.out, options.seed, options.control)
    (options.out / "results.json").write_text(json.dumps(results, indent=2), encoding="utf-8")
