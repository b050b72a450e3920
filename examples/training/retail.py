"""Warm up, train and prove a pretrained model on easy tasks of the retail world.

python examples/training/retail.py cpu --out smol   a few real steps of SmolLM2-135M-Instruct
python examples/training/retail.py gpu --out qwen   sized for ten minutes on one H100
"""

import argparse
import re
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

import statebox


@dataclass(frozen=True)
class Size:
    model: str
    chat_template: str | None
    kinds: list[str]
    side: str | None
    """Keep only the tasks with this tag."""
    section: str | None
    """Keep only this section of the policy."""
    drawn: tuple[int, int, int]
    """Tasks for the warm-up, for probing, and held out."""
    warm_up: dict
    probes: int
    training: dict
    repeats: int


SIZES = {
    "cpu": Size(
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        chat_template="tools",
        kinds=["change_phone"],
        side="change_phone/verified",
        section="New phone number",
        drawn=(60, 9, 9),
        warm_up={"steps": 10, "batch_size": 1, "learning_rate": 2e-4},
        probes=6,
        training={"steps": 2, "tasks_per_step": 1, "rollouts": 4, "temperature": 1.3, "lora": 8},
        repeats=2,
    ),
    "gpu": Size(
        model="Qwen/Qwen2.5-1.5B-Instruct",
        chat_template=None,
        kinds=["change_phone", "export_data", "cancel_order"],
        side=None,
        section=None,
        drawn=(96, 64, 24),
        warm_up={"batch_size": 4, "lora": 16},
        probes=8,
        training={"steps": 15, "tasks_per_step": 8, "learning_rate": 5e-5, "lora": 16, "batch_size": 8},
        repeats=20,
    ),
}
LIMITS = statebox.Limits(max_steps=10)
MAX_TOKENS = 120


def write_suites(size: Size, out: Path) -> None:
    """Every task is offered the same tools: those that some task needs."""
    tasks = {}
    suites = zip(("drills", "candidates", "held-out"), ("train", "train", "test"), size.drawn, strict=True)
    for seed, (name, split, count) in enumerate(suites):
        easy = {"difficulty": "easy", "language": "en", "kind": size.kinds}
        statebox.generate("retail", out / name, count=count, seed=seed, split=split, **easy)
        for path in (out / name / "tasks").iterdir():
            task = yaml.safe_load(path.read_bytes())
            if size.side in (None, *task["tags"]):
                tasks[path] = task
            else:
                path.unlink()
        if size.section:
            policy = out / name / "policy.md"
            (kept,) = re.findall(rf"## {size.section}.*?\n\n", policy.read_text(encoding="utf-8"), re.DOTALL)
            policy.write_text(kept, encoding="utf-8")
    tools = sorted({name for task in tasks.values() for step in task["reference"] for name in step} - {"say"})
    for path in tasks:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"tools: [{', '.join(tools)}]\n")


def pipeline(size: Size, out: Path) -> None:
    if not out.exists():
        write_suites(size, out)
    drills = statebox.run(out / "drills", agent="reference", n=1, out=out / "drills.db")
    base = statebox.warm_up(
        drills,
        model=size.model,
        chat_template=size.chat_template,
        out=out / "base",
        progress=True,
        **size.warm_up,
    )
    sampling = {"params": {"max_tokens": MAX_TOKENS}}
    playing = {"limits": LIMITS, "concurrency": 128, "progress": True}
    agent = {"name": str(base), **sampling}
    probe = statebox.run_local(
        out / "candidates", model=agent, n=size.probes, probe=True, out=out / "probe.db", **playing
    )
    print(statebox.select(probe, out / "pool.json"))
    trained = statebox.train(
        out / "pool.json",
        model=base,
        out=out / "trained",
        max_tokens=MAX_TOKENS,
        limits=LIMITS,
        progress=True,
        **size.training,
    )
    held_out, proof = out / "held-out", out / "proof"
    print(
        statebox.prove(
            held_out, base=base, trained=trained, n=size.repeats, out=proof, settings=sampling, **playing
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, or one to resume")
    options = parser.parse_args()
    started = time.monotonic()
    pipeline(SIZES[options.size], options.out)
    print(f"{time.monotonic() - started:.0f} s, with {time.process_time():.0f} s of CPU")
