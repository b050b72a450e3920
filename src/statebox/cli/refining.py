"""The command that rewrites replies until they clear a quality floor."""

from typing import Any

from click import argument, option

import statebox
from statebox.cli import model_options, options
from statebox.cli.command import command, end, if_interrupted
from statebox.cli.output import answer_in_sections, tell


@command
@argument("complaints", type=options.path, help="Text with one complaint a line, CSV or JSON Lines.")
@options.repeatable(
    "--condition", default=["threshold"], metavar="NAME", help="baseline, threshold, critical, external, all."
)
@options.out("RUN", "The run file.", default="refine.db")
@options.repeats(1, "Journeys for each complaint.")
@option("--column", metavar="NAME", help="The column or key that holds the complaint.")
@options.journey
@option("--floor", type=float, metavar="SCORE", help="From 1 to 10.  [default: the journey's]")
@option("--max-iterations", type=int, metavar="N", help="Attempts at a reply.  [default: the journey's]")
@model_options.agent
@option("--server-moved", is_flag=True, help="Resume although a model's host or port changed.")
@model_options.evaluator
@model_options.judges
@model_options.models_file
@option("--target", default=0.9, metavar="SHARE", help="The success rate that counts as holding the floor.")
@options.max_cost
@options.concurrency
@options.as_json
@options.everything
@options.html
def refine(judge_model: dict[str, Any], as_json: bool, everything: bool, **given: Any) -> None:
    """Answer complaints, rewriting each reply until it clears a quality floor.

    Several conditions make a study, which compares them by one judge. Repeat the command to resume.
    """
    from statebox.refining.study_text import study_summary

    with if_interrupted("Finished journeys are kept. Repeat the command to go on."):
        judges = model_options.one_for_each_judge(judge_model)
        study = statebox.refine(**given, judge_model=judges, progress=True)
    if study.stopped:
        tell(study.stopped)
    answer_in_sections(study, study_summary(study, None) if everything else study_summary(study), as_json)
    end(0 if study.complete else 3)
