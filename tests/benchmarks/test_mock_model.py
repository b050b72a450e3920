"""The mock must stay able to pass a suite, or the benchmarks measure nothing."""

from aiohttp.test_utils import TestServer

from benchmarks.mock_model import Players, application
from statebox.episode.agents import ModelAgent
from statebox.episode.episode import Episode
from statebox.episode.play import play
from statebox.episode.users import ModelUser
from statebox.models.connect import connect
from statebox.models.settings import Model
from statebox.suites.load import load_suite
from tests.shop import SHOP


async def test_the_scripted_agent_user_and_judge_pass_the_shop_over_http():
    suite = load_suite(SHOP, ())
    players = Players(list(suite.tasks.values()))
    async with TestServer(application(players, latency=0, hold=False)) as server:
        url = str(server.make_url("/v1"))
        agent, user, judge = clients = [connect(Model(name, url, "")) for name in ("agent", "user", "judge")]
        for task in suite.tasks.values():
            trial = await play(Episode(suite, task, ModelUser(user), judge), ModelAgent(agent))
            assert (trial.verdict, trial.stop) == ("pass", "user_left")
        for client in (*clients, suite):
            await client.close()
    assert players.begun == dict.fromkeys(suite.tasks, 1)
