"""The manual's examples, run as they are printed. Each page has a function here that accounts for its blocks.

Every model is a mock on loopback. test_references.py also parses each block, those that cannot run included.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import pytest

import statebox
from tests.conftest import require
from tests.docs.pages import PAGES, ROOT, blocks
from tests.models.server import ModelServer
from tests.postgres_server import PASSWORD, free_port
from tests.refining.support import scripted
from tests.runs.support import competent, questions_in, stored

# The environment of the tests has been installed already.
INSTALLING = re.compile(r"^(pip install|npm install|make|source) .*\n", re.MULTILINE)
SCORE = '{"score": 9, "borne_out": true}'
SCHEMA = (ROOT / "examples/shop/schema.sql").read_text("utf-8")


def any_role(request):
    if "tools" in request:
        return "Done."
    is_refining = request["messages"][-1]["content"].startswith("{") and not questions_in(request)
    return scripted(lambda *_: SCORE)(request) if is_refining else competent(request)


class Page:
    """A block is named by a piece of its text. `changes` maps old text to new."""

    def __init__(self, path, model_url, fixture):
        self.left = blocks(path)
        self.fixture = fixture
        self._model_url = model_url

    def take(self, piece, changes=None):
        block = next((block for block in self.left if piece in block.text), None)
        assert block, f"No block has {piece!r}."
        self.left.remove(block)
        text = re.sub(r"https?://\S+/v1\b", self._model_url, INSTALLING.sub("", block.text))
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, str(new))
        return block._replace(text=text)

    def run(self, piece, changes=None, /, **names):
        """What a shell block prints, or the names that a Python block defines."""
        block = self.take(piece, changes)
        assert not re.search(r"://(?!(\S+@)?127\.0\.0\.1:)", block.text), "It must stay on loopback."
        if block.language == "sh":
            return shell(block.text)
        exec(compile(block.text, block.place, "exec"), names)
        return names

    def save(self, piece, path, changes=None):
        """Add the block to the end of a file."""
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(self.take(piece, changes).text)

    def leave(self, why, *pieces):
        for piece in pieces:
            self.take(piece)


def shell(text):
    done = subprocess.run(["bash", "-ec", text], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, text + done.stdout + done.stderr
    return done.stdout


@contextmanager
def in_background(text):
    """Yields what it prints. All that it starts is stopped at the end."""
    line = ["bash", "-ec", text]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process.stdout
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def shop(name):
    return Path(shutil.copytree("examples/shop", name))


def database(path):
    with closing(apsw.Connection(path)) as connection:
        connection.execute(SCHEMA)


def shop_run(out, agent="reference"):
    return statebox.run("examples/shop", agent=agent, n=2, out=out)


def verdicts(path):
    return {trial.verdict for trial in stored(Path(path))}


def readme(page):
    database("my.db")
    page.run("statebox run retail", {"--out gpt.db": "--out gpt.db -n 1"})
    page.save("expect:", shop("mine") / "tasks/new.yaml")
    assert not statebox.check("mine", ["new"]).problems


def agents(page):
    bot = page.take("def agent(turn)").text
    for file in map(Path, ("support/bot.py", "path/to/bot.py")):
        file.parent.mkdir(parents=True)
        file.write_text(f"{bot}\nanswer = agent")
    shutil.copy(ROOT / "examples/agents/in_node.mjs", "bot.mjs")
    page.fixture("node_shop")
    for number, line in enumerate(page.take("--agent-command").text.splitlines()):
        shell(line.replace("examples/shop", f"examples/shop --task fix-address -n 1 -o {number}.db"))
    assert verdicts("0.db") == verdicts("1.db") == {"pass"}

    usage = page.take("report_usage").text

    def agent(turn):
        exec(usage, {"turn": turn, "input_tokens": 100, "output_tokens": 10, "cached_tokens": 0})
        return "Done."

    assert statebox.report(shop_run("usage.db", agent)).cost > 0


def authoring(page):
    pieces = ("CREATE TABLE", "statebox init", "@tool", "statebox record", "expect:", "statebox.record")
    page.leave("tests/authoring/test_manual.py runs it", *pieces)


def benchmarks(page):
    page.leave("It needs the peers", "against_thinkingbox")
    page.leave("It needs llama.cpp and a model", "statebox run", "statebox refine")


def ci(page):
    page.run("--require")
    page.run("statebox.report")
    assert "4 passed" in page.run("pytest --statebox")


def cluster(page):
    start = page.take("dask scheduler --host", {"8786": (port := free_port())}).text
    start = start.replace("dask scheduler", f"dask scheduler --port {port}")
    with in_background(f"trap 'echo END' EXIT\n{start}") as out:
        assert "END\n" in out
    assert statebox.report("run.db").complete
    page.leave("It needs a cluster", "ssh head", "SBATCH", "KubeCluster")


def gate(page):
    assert "committed" in page.run("statebox gate approve")
    assert page.run("with Gate")["draft"].status == "committed"
    suite = shop("mine")
    tools = suite / "tools.py"
    tools.write_text(tools.read_text().replace("@tool\ndef refund", "def old_refund"))
    page.save("@effect", tools)
    page.save("gate:", suite / "world.yaml")
    ticket = {"name": "open_ticket", "arguments": {"order_id": "A-17", "summary": "Broken"}}
    refund = {"name": "refund", "arguments": {"ticket_id": 1, "amount_cents": 100}}
    with statebox.Gate(suite, "live.db") as opened:
        assert opened.propose([ticket, refund]).status == "allowed"
    page.leave("tests/gating/test_postgres.py runs it", "DROP TABLE", "DROP SCHEMA", "GRANT")


def grading(page):
    assert questions_in({"messages": [{"content": page.take('"evidence"').text}]})


def import_export(page):
    shop_run("run.db")
    page.run("statebox export")
    shell("gzip results.jsonl")
    page.run("statebox import")
    assert verdicts("imported.db") == {"pass"}


def mcp_tools(page):
    Path("examples/shop-mcp/node_modules").symlink_to(page.fixture("node_shop") / "node_modules")
    page.run("statebox run")
    world = Path("examples/shop-mcp/world.yaml")
    world.write_text(page.take("command: node", {"schema.sql": "../shop/schema.sql"}).text)
    assert statebox.run(world.parent, agent="idle", n=1, out="first.db").complete
    changes = {"python, -m, crm.server": "sh, -c, 'DATABASE_URL=$CRM_FILE exec node server.js'"}
    world.write_text("database: ../shop/schema.sql\n" + page.take("database_variable", changes).text)
    assert statebox.run(world.parent, agent="idle", n=1, out="second.db").complete


def models(page):
    page.run("Model(")
    assert statebox.report("run.db").cost > 0


def postgres(page):
    server = page.fixture("postgres")
    url = server.create(
        "CREATE TABLE people (id int PRIMARY KEY, name text); INSERT INTO people VALUES (1, 'A')"
    )
    page.run("statebox init", {"postgresql://app@localhost:5432/crm": url})
    place = {"app:": "postgres:", "localhost:5432/crm": url.partition("@")[2]}
    Path("crm/world.yaml").write_text(page.take("database:", place).text)
    assert not statebox.check("crm").problems


def refine(page):
    page.run("made-up-complaints.csv")
    page.save("max_iterations:", "journey.yaml")
    Path("complaints.csv").write_text("complaint\nIt is broken.\n")
    assert statebox.refine("complaints.csv", model="mock", journey="journey.yaml", out="own.db").complete
    page.run("--condition all")
    page.run("--refine threshold")
    sent = []
    page.run(
        "Refiner(", draft="Done.", messages=[{"role": "user", "content": "Hi"}], changes=[], send=sent.append
    )
    assert sent == ["Done."]


def replay(page):
    assert len(page.run("statebox replay").splitlines()) == 19
    page.save('{"task"', "one.jsonl")
    assert [result.verdict for result in statebox.replay("examples/shop", "one.jsonl")] == ["pass"]
    statebox.run("examples/shop", agent="reference", out="old.db")
    assert "0 of 80 verdicts moved. Wrote new.db." in page.run("statebox regrade")
    page.leave("It is output", "verdicts moved")


def reports(page):
    page.run("--faults")
    for name in ("run.db", "old.db", "new.db"):
        shop_run(name)
    page.run("--html")


def run_file(page):
    shop_run("run.db")
    assert "fix-address|2|2" in page.run("sqlite3", {"sqlite3 ": "python -m apsw "})


def runs(page):
    page.run("--agent sloppy")
    page.save("judge: none", "models.yaml")
    assert statebox.run("examples/shop", models="models.yaml", n=1).complete
    assert page.run("statebox.run", {"sloppy.db": "python.db"})["result"].complete


def serve(page):
    with in_background(page.take("statebox serve", {"8000": 0}).text) as out:
        reset, step = page.take("curl", {"localhost:8000": out.readline().strip()}).text.splitlines()
        episode = re.search(r'"episode_id": ?"(.*?)"', shell(reset))[1]
        assert json.loads(shell(step.replace("ID", episode)))["done"]
    page.run("statebox.serve", statebox=statebox)
    page.leave("It needs openenv, in an environment of its own", "GenericEnvClient")


def suites(page):
    page.leave("tests/authoring/test_manual.py runs it", "transitions:", "@tool", "@rule", "either:")
    task = shop("mine") / "tasks/rows.yaml"
    task.with_name("orders.csv").write_text(
        "id,email,status,address,total_cents\nC-31,a@b.test,packing,1 Elm Road,5\n"
    )
    task.write_text("user: {opens: Hello.}\nexpect: []\n")
    page.save("orders.csv", task)
    assert statebox.run("mine", agent="idle", tasks=["rows"], n=1).complete


def tau2(page):
    page.leave("It needs a checkout", "statebox run", "pytest")
    page.leave("It is output", "is still NULL")


def thinkingbox(page):
    page.leave("It needs a checkout", "statebox run")


def training(page):
    page.leave("It needs a GPU and a model", "statebox train", "statebox warm-up")


def training_elsewhere(page):
    pool = {'"pool.json"': '"examples/shop"', "openai:": ""}
    assert page.run("Environment", pool, my_policy=lambda *_: "Done.")["attempt"].verdict in ("pass", "fail")
    page.leave("It needs verl and a GPU", "main_ppo")


def worlds(page):
    page.run("statebox generate retail", {"-n 20": "-n 1", "400": 4})
    page.save("@kind", shop("my-shop") / "kinds.py")
    page.save("move_order:", "my-shop/wordings.yaml")
    page.run("statebox generate my-shop", {"50": 5})


@pytest.mark.parametrize("path", [page for page in PAGES if blocks(page)], ids=lambda path: path.name)
def test_the_examples_of(path, tmp_path, monkeypatch, request):
    require(
        os.name == "posix" and all(map(shutil.which, ("bash", "curl"))), "The examples need bash and curl."
    )
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("node_modules"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    for name in ("OPENAI_API_KEY", "TEAM_LLM_KEY", "USER_KEY", "MAPS_TEST_KEY"):
        monkeypatch.setenv(name, "a-key-for-the-mock")
    with ModelServer(any_role) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        page = Page(path, server.url, request.getfixturevalue)
        globals().get(path.stem.lower().replace("-", "_"), lambda _: None)(page)
    assert [block.place for block in page.left] == [], "Run each block, or say why it is left, in this file."
