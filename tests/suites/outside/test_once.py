import asyncio
from types import SimpleNamespace

from statebox.suites.outside.once import OncePerTask


async def test_trials_that_start_together_share_the_work_but_not_a_failure():
    tries = []

    async def work(task):
        tries.append(task.id)
        await asyncio.sleep(0)
        return 1 / (len(tries) - 1)

    once, task = OncePerTask(work), SimpleNamespace(id="a")
    first, *others = await asyncio.gather(*(once(task) for _ in range(20)), return_exceptions=True)
    assert isinstance(first, ZeroDivisionError)
    assert (others, tries) == ([1] * 19, ["a", "a"])
