"""The list of commands. Each imports what does its work only when it is called, so that all start quickly."""

import click

from statebox.cli import authoring, exchange, gating, refining, reports, running, serving, training
from statebox.cli.command import Group


@click.group(
    cls=Group,
    no_args_is_help=False,
    commands=[
        *(running.demo, running.run, reports.report, reports.show, reports.compare),
        *(authoring.init, authoring.record, authoring.check, authoring.generate),
        *(running.replay, running.regrade, exchange.import_, exchange.export, serving.serve),
        *(training.select, training.warm_up, training.train, training.merge, training.prove),
        *(gating.commands, refining.refine),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
    epilog="Exit codes: 0 done, 1 a check or requirement not met, 2 bad input, 3 the work is incomplete.",
)
@click.version_option(package_name="statebox", message="statebox %(version)s")
def statebox() -> None:
    """Run an agent many times on business tasks and grade what changed in the database."""
