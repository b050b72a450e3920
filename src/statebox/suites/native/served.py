"""One trial of a task whose tools are an MCP server's."""

from statebox.grading.judge import Judge
from statebox.grading.trace import Trace
from statebox.grading.verdict import Verdict
from statebox.suites.native.proof import ProvenTask
from statebox.suites.native.sandbox import NativeSandbox
from statebox.tasks.servers.served import ServedStore
from statebox.tasks.threads import run_aside
from statebox.tasks.world import World


class ServedSandbox(NativeSandbox):
    def __init__(self, world: World, task: ProvenTask) -> None:
        super().__init__(world, task)
        store = task.file.start.open()
        assert isinstance(store, ServedStore)
        self._store = self._served = store

    async def wait_for_turn(self) -> None:
        """Returns as the server starts, so that it is up by the time the model has made its first call."""
        try:
            await self._served.admission()
        except BaseException:
            self._served.close()
            raise

    async def grade(self, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict:
        if self._store:
            trace.journal.extend(await run_aside(self._served.last_changes, self._give_up))
        # The next trial need not wait for this one's judge.
        await self.close()
        return await super().grade(trace, judge, state_only)

    async def restore(self, trace: Trace) -> None:
        """Grading reads only the trace, so the server can go."""
        await self.close()

    async def close(self) -> None:
        await super().close()
        await self._served.clearance()
