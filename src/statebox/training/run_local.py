"""Run a suite with a model that `transformers` loads into this process."""

from os import PathLike, fspath
from typing import Any

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.runs.cast import choose_model, gather_settings
from statebox.runs.run import RunResult, run
from statebox.training.extras import require_training


def run_local(suite: StrPath, *, model: Any, **options: Any) -> RunResult:
    """As `run`, where `model` names a folder or a model on the Hugging Face Hub.

    Its `params` may hold temperature, max_tokens, context and chat_template. Unless they are named, the
    user is scripted and there is no judge.
    """
    require_training()
    from statebox.training.local import LocalModel

    choices: Any = {
        "agent": fspath(model) if isinstance(model, PathLike) else model,
        "user": options.pop("user_model", None),
        "judge": options.pop("judge_model", None),
    }
    settings = gather_settings(choices, options.pop("models", None))
    if options.get("agent") or (agent := choose_model("agent", settings)) is None or agent.base_url:
        raise InputError("--local needs --model FOLDER, with no --agent and no --base-url.")
    settings["agent"] = {}  # The other roles cannot share this model, so they take nothing from it.
    user, judge = choose_model("user", settings), choose_model("judge", settings)
    client = LocalModel(agent, options.get("seed", 0), options.get("out", "run.db"))
    return run(
        suite,
        model=client.described,
        user_model=user or "scripted",
        judge_model=judge or "none",
        client=client,
        **options,
    )
