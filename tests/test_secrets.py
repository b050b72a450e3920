"""Plant keys and passwords, use every command to succeed and to fail, and search all that comes out."""

import base64
import json
import os
import re
import shlex
import sqlite3
import sys
import tempfile
import zlib
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from statebox.cli.main import main
from statebox.redaction import public_url, redact
from tests.models.server import ModelServer, calls, error
from tests.runs.support import questions_in, spawn

# Each place has a secret of its own, so that a failure says which one got out. The marks make it change
# when it is put in a URL; the search is for the part before them, which does not.
PLACES = (
    "variable",
    "unusual",
    "file",
    "login",
    "query",
    "header",
    "tool",
    "server",
    "right",
    "wrong",
    "token",
)
STEMS = {place: f"Zq7{place}8Xw2Kd" for place in PLACES}
SECRET = {place: stem + ("-z" if place == "token" else "/+@=z") for place, stem in STEMS.items()}

NOTES = "CREATE TABLE notes (id integer PRIMARY KEY, body text); INSERT INTO notes VALUES (1, 'old');"
TASK = """
user: {opens: Change my note.}
reply: {questions: [Is it polite?]}
reference: [{write: {body: new}}]
"""
TOOLS = '''
import os
from urllib.parse import quote
from statebox import Database, ToolError, effect, rule, tool

def complaint():
    key = os.environ["MAPS_API_KEY"]
    return f"401 for https://maps.test/?k={quote(key, safe='')} with {key} and {os.environ.get('NOTES_URL')}"

@effect
def mail() -> None:
    raise ConnectionError(complaint())

@tool
def write(db: Database, body: str) -> str:
    """Change the note."""
    if body in ("crash", "refuse"):
        raise (ToolError if body == "refuse" else ConnectionError)(complaint())
    db.query("UPDATE notes SET body = :body", body=body)
    if body == "mail":
        mail()
    return "done"

@rule
def fragile(change, db):
    if change.after["body"] == "upset":
        raise ConnectionError(complaint())

def agent(turn):
    raise ValueError(complaint())
'''
SERVER = """
import json, os, sys

told = f"{os.environ['DATABASE_URL']} {os.environ['AUTH'].split()[1]}"
print(told, file=sys.stderr, flush=True)
for request in map(json.loads, [] if "stillborn" in sys.argv else sys.stdin):
    body = request.get("params", {}).get("arguments", {}).get("body")
    schema = {"type": "object", "properties": {"body": {}}}
    result = {
        "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"},
        "tools": [{"name": "write", "inputSchema": schema}],
        "content": [{"type": "text", "text": told}], "isError": True,
    }
    if body == "upset":
        sys.exit(told)
    answer = {"error": {"code": -32000, "message": told}} if body == "crash" else {"result": result}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def spellings(stem):
    """As it is, and in base64 wherever it starts among three bytes."""
    yield stem.encode()
    for shift in range(3):
        yield base64.b64encode(bytes(shift) + stem.encode())[4:-4]


def unpacked(data):
    """The bytes, and all that is compressed in them."""
    yield data
    for run in re.findall(rb"eJ[\w+/]{20,}=*", data):
        with suppress(ValueError, zlib.error):
            yield zlib.decompress(base64.b64decode(run))
    with suppress(zlib.error):
        yield zlib.decompress(data, 32 + zlib.MAX_WBITS)


def contents(path):
    yield from unpacked(data := path.read_bytes())
    if data.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(path)) as file:
            for (table,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for row in file.execute(f'SELECT * FROM "{table}"'):
                    yield from (part for cell in row if isinstance(cell, bytes) for part in unpacked(cell))


def leaks_in(parts):
    for data in parts:
        for place, stem in STEMS.items():
            for spelt in spellings(stem):
                if (at := data.find(spelt)) >= 0:
                    yield f"the {place} secret, in {data[max(0, at - 80) : at + 40]}"


def answer(request, headers, target):
    """The model's name says what it does. One called after a status quotes the whole request's head."""
    name, last = request["model"], request["messages"][-1]
    if name.isdigit():
        return error(int(name), f"Refused {target} with {dict(headers)}", headers={"Retry-After": "0"})
    if questions := questions_in(request):
        return json.dumps({"answers": ["yes"] * len(questions)})
    if "response_format" in request:
        return '{"score": 9, "borne_out": true}'
    if "tools" not in request:
        return "Sorry. [[LEAVE]]"
    if last["role"] == "tool":
        return "Done."
    return calls(*(("write", {"body": body}) for body in ("refuse", "crash", name)))


class User:
    """Gives commands and keeps what they print."""

    def __init__(self, capfd, caplog):
        self._capfd, self._caplog = capfd, caplog
        self.heard = {}
        self.used = set()
        self.surprises = []

    def __call__(self, code, line, *more):
        words = [*line.split(), *more]
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["statebox", *words])
            main()
        out, err = self._capfd.readouterr()
        self.note(words, out + err + self._caplog.text)
        if (ended.value.code or 0) != code:
            self.surprises.append(f"{line} exited with {ended.value.code}, not {code}: {out}{err}")
        return out

    def note(self, words, text):
        self.heard[f"command {len(self.heard)}, {' '.join(words[:3])}"] = text
        if "--help" not in words:
            self.used |= {words[0], " ".join(words[:2])}

    @contextmanager
    def serving(self, line, token):
        """Gives a way to send requests to the address that the command prints last."""
        with spawn(*line.split()) as process:
            try:
                lines = [process.stdout.readline() for _ in range(2 if line.startswith("gate") else 1)]
                assert all(lines), process.stderr.read()
                yield lambda path, body=None: self._fetch(
                    lines[-1].split()[-1].rstrip("/") + path, token, body
                )
            finally:
                process.terminate()
                self.note(line.split(), "".join((*lines, *process.communicate())))

    def _fetch(self, url, token, body):
        login = base64.b64encode(f"ann:{token}".encode()).decode()
        request = Request(url, body and json.dumps(body).encode(), {"Authorization": f"Basic {login}"})
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as refusal:
            pytest.fail(f"{url}: {refusal.read()}")
        with response:
            text = self.heard[f"answer {len(self.heard)}"] = response.read().decode()
        return text

    def commands(self, *group):
        listed = self(0, " ".join((*group, "--help"))).lower().partition("commands:")[2].split("\n\n")[0]
        return {
            " ".join((*group, name)) for name in re.findall(r"^ {2,4}([a-z][\w-]+) ", listed, re.MULTILINE)
        }


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text if isinstance(text, str) else json.dumps(text))


def suite(name, database, tools="tools.py", code=TOOLS, task=TASK):
    rules = {"rules": tools} if isinstance(tools, str) else {}
    write(f"{name}/world.yaml", {"database": database, "tools": tools, "policy": "policy.md", **rules})
    write(f"{name}/policy.md", "Do as asked.")
    write(f"{name}/tools.py", code)
    write(f"{name}/tasks/t.yaml", task)


def use_models(user, url):
    """`../given` holds what the user wrote. Commands write to the working folder."""
    login = (
        url.replace("//", f"//me:{quote(SECRET['login'], safe='')}@")
        + f"?k={quote(SECRET['query'], safe='')}"
    )
    headers = {"X-Team": f"Token {SECRET['header']}"}
    for name in ("new", "401"):
        agent = {"model": name, "base_url": url, "api_key": SECRET["file"], "headers": headers}
        write(f"../given/{name}.yaml", {"agent": agent, "judge": {"model": name}})
    write("../given/torn.yaml", f"agent:\n  api_key: {SECRET['file']}: [\n")
    write("../given/misspelt.yaml", f"agent: {{model: m, api_key={SECRET['file']}}}\n")
    write("../given/flat.yaml", f"agent: {{model: m, headers: 'X-Key: {SECRET['header']}'}}\n")
    run = "run ../given/notes -n 1 --workers 1"
    user(0, f"{run} -n 8 --out good.db --models ../given/new.yaml --refine threshold")
    user(0, f"{run} --out login.db --model new --base-url {login}")
    user(2, f"{run} --out login.db --model new --base-url {login.replace('/v1', '/v2')}")
    user(3, f"{run} --out rule.db --model upset --base-url {url} --judge-model none --state-only")
    user(3, f"{run} --out busy.db --model 500 --base-url {login}")
    user(3, f"{run} -n 2 --workers 2 --out judge.db --model new --base-url {login} --judge-model 500")
    user(0, f"{run} --out own.db --agent ../given/notes/tools.py --state-only")
    crash = [sys.executable, "-S", "-c", "import os; raise OSError(os.environ['MAPS_API_KEY'])"]
    user(0, f"{run} --out program.db --state-only --agent-command", shlex.join(crash))
    for settings in (
        f"--model 401 --base-url {url}",
        f"--model 400 --base-url {url} --api-key-env UNUSUAL",
        f"--model 404 --base-url {login}",
        f"--model new --base-url {url} --api-key-env {SECRET['file']}",
        f"--model new --base-url {url} --api-key-env {STEMS['file'].upper()}",
        f"--model new --base-url {url.replace('//', '//me:' + SECRET['login'] + '@')}",
        f"--model new --base-url {url} --api-key={SECRET['file']}",
        f"--model new --base-url {url} --param api_key={SECRET['file']}",
        f"--model new --base-url {login.removeprefix('http://')}",
        *(f"--models ../given/{name}.yaml" for name in ("401", "torn", "misspelt", "flat")),
    ):
        user(2, f"{run} --out refused.db {settings}")

    write("../given/complaints.txt", "It is late.")
    write("../given/trials.jsonl", {"task": "t", "calls": steps("refuse", "crash", "new"), "reply": "Done."})
    for name, code in (("new", 0), ("401", 2)):
        models = f"--models ../given/{name}.yaml"
        user(code, f"refine ../given/complaints.txt {models} --out {name}.db --html {name}.html --json")
        user(code, f"replay ../given/notes ../given/trials.jsonl {models} --json")
        user(code, f"regrade login.db --out again-{name}.db {models} --judge-param seed=1")
    user(3, f"refine ../given/complaints.txt --model 500 --base-url {login} --out no.db --html no.html")
    serve = "serve ../given/notes --port 0 --models ../given/401.yaml --verdicts verdicts.jsonl"
    with user.serving(serve, os.environ["STATEBOX_TOKEN"]) as send:
        id = json.loads(send("/episodes", {"seed": 1}))["metadata"]["episode_id"]
        send(f"/episodes/{id}", {"type": "call_tool", "parallel_tool_calls": steps("crash", "refuse", "new")})
        assert "system_error" in send(f"/episodes/{id}", {"type": "submit_message", "content": "Done."})
    return login


def steps(*bodies):
    return [{"name": "write", "arguments": {"body": body}} for body in bodies]


def read_runs(user):
    for name, code in (("good", 0), ("own", 0), ("rule", 3), ("busy", 3), ("judge", 3)):
        user(code, f"report {name}.db --all --html {name}.html --markdown {name}.md --junit {name}.xml")
        user(code, f"report {name}.db --json")
        user(0, f"show {name}.db t 1 --full")
        for form in ("jsonl", "csv", "thinkingbox"):
            user(0, f"export {name}.db --format {form} --out {name}.{form}")
    user(0, "compare good.db login.db --html both.html --markdown both.md")
    user(0, "import good.thinkingbox --out imported.db")
    user(0, "export good.db --format chat --out chat.jsonl")


def use_training(user, login):
    """Without a model to load, these go as far as their settings."""
    user(0, "select good.db --json")
    user(0, "export ../given/notes --format verl --out verl.jsonl")
    user(2, "warm-up good.db --model ./absent --out warm")
    user(2, f"train ../given/notes --model ./absent --out trained --judge-model new --judge-base-url {login}")
    user(2, "merge absent --out merged")
    suite("../given/taught", "../notes.sql", task=TASK.replace("new", "other").replace("my", "a"))
    prove = "prove ../given/notes -n 1 --pool ../given/taught --state-only"
    prove += f" --base-url {login} --trained-url {login}"
    user(0, f"{prove} --base other --trained new --out proof --json")
    user(2, f"{prove} --base 401 --trained new --out disproof")


def use_databases(user, url, right, wrong):
    suite("../given/written", right)
    suite("../given/named", "${NOTES_URL}")
    suite("../given/locked", wrong)
    suite("../given/unloadable", "../notes.sql", code=TOOLS + "raise ConnectionError(complaint())")
    user(0, f"run ../given/written -n 1 --out written.db --model new --base-url {url} --gate")
    user(0, "record ../given/named second --opens Hello --step", "write body=second")
    user(2, "record ../given/notes third --opens Hello --step", "write body=crash")
    user(0, f"init made --database {right}")
    for name, code in (("notes", 0), ("locked", 2), ("unloadable", 2)):
        user(code, f"check ../given/{name}")
    for mistaken in (
        wrong,
        right.rpartition("/")[0],
        right.replace("postgresql", "mysql"),
        right + "_absent",
    ):
        user(2, f"init unmade --database {mistaken}")
        user(2, f"gate list ../given/notes --database {mistaken}")
    user(2, f"run {right} --agent idle")
    user(2, f"report {right}")
    user(2, f"init unmade {right}")
    password = quote(SECRET["right"], safe="")
    user(0, f"init queried --database {right.replace(':' + password, '')}?password={password}")

    env = {"AUTH": "Bearer ${FOR_THE_SERVER}"}
    for name, code in (("mortal", 3), ("stillborn", 2)):
        tools = {"command": [sys.executable, "-S", "tools.py", name], "env": env}
        suite(f"../given/{name}", right, tools, SERVER, "user: {opens: Hello.}\nexpect: []")
        user(code, f"run ../given/{name} -n 1 --out {name}.db --model upset --base-url {url}")


def use_the_gate(user, right):
    def gate(code, verb, rest=""):
        return user(code, f"gate {verb} ../given/notes {rest} --database {right}").strip()

    gate(0, "prepare")
    drafts = {}
    for body, code in (("mail", 0), ("other", 0), ("crash", 1), ("refuse", 1), ("upset", 1)):
        write(f"../given/{body}.json", steps(body))
        drafts[body] = gate(code, "propose", f"../given/{body}.json")
    gate(1, "commit", drafts["other"])
    gate(0, "reject", drafts["other"])
    gate(3, "approve", drafts["mail"])
    gate(3, "deliver", f"{drafts['mail']} --again")
    for id in drafts.values():
        gate(0, "show", id)
    gate(0, "list", "--json")
    gate(0, "log", "--json")
    serve = f"gate serve ../given/notes --port 0 --review-port 0 --database {right}"
    with user.serving(serve, os.environ["STATEBOX_REVIEW_TOKEN"]) as send:
        send("/")


def test_no_command_shows_or_stores_a_secret(postgres, tmp_path, monkeypatch, capfd, caplog):
    source = postgres.create(NOTES)
    postgres.execute(f"CREATE ROLE confidant SUPERUSER LOGIN PASSWORD '{SECRET['right']}'")
    right, wrong = (
        postgres.url(source.rpartition("/")[2], "confidant", password)
        for password in (quote(SECRET["right"], safe=""), SECRET["wrong"])
    )
    (out := tmp_path / "out").mkdir()
    monkeypatch.chdir(out)
    monkeypatch.setattr(tempfile, "tempdir", str(out))
    for name, value in {
        "OPENAI_API_KEY": SECRET["variable"],
        "UNUSUAL": SECRET["unusual"],
        "MAPS_API_KEY": SECRET["tool"],
        "FOR_THE_SERVER": SECRET["server"],
        "NOTES_URL": right,
        "STATEBOX_TOKEN": SECRET["token"] + "-agent",
        "STATEBOX_REVIEW_TOKEN": SECRET["token"],
        **dict.fromkeys(("XDG_CACHE_HOME", "LOCALAPPDATA", "TMPDIR"), str(out)),
    }.items():
        monkeypatch.setenv(name, value)
    write("../given/notes.sql", NOTES)
    suite("../given/notes", "../notes.sql")
    user = User(capfd, caplog)

    def script(request):
        return answer(request, server.headers[-1], server.targets[-1])

    with ModelServer(script) as server:
        login = use_models(user, server.url)
        read_runs(user)
        use_training(user, login)
        use_databases(user, server.url, right, wrong)
    use_the_gate(user, right)
    user(0, "generate retail --count 1 --out generated")
    user(0, "demo")

    offered = user.commands() | user.commands("gate")
    assert {"run", "gate approve"} <= offered
    assert offered - user.used == set(), "Use each new command in this test."
    sent = leaks_in([f"{server.targets} {server.headers}".encode()])
    assert len({leak.partition(",")[0] for leak in sent}) == 6, "The models' secrets were not all in use."

    written = [*out.rglob("*"), tmp_path / "given/named/tasks/second.yaml"]
    searched = {name: [text.encode()] for name, text in user.heard.items()}
    searched |= {path.name: contents(path) for path in written if path.is_file()}
    searched["the gate's store"] = ["\n".join(postgres.dump(source)).encode()]
    searched["what the models read"] = [json.dumps(server.requests).encode()]
    found = [f"{name}: {leak}" for name, parts in searched.items() for leak in islice(leaks_in(parts), 1)]
    if found or user.surprises:
        pytest.fail("\n".join(found + user.surprises), pytrace=False)


def test_the_search_sees_into_run_files_and_pages(tmp_path, monkeypatch, capfd, caplog):
    monkeypatch.chdir(tmp_path)
    write("notes.sql", NOTES)
    said = base64.b64encode(f"ab{SECRET['file']}".encode()).decode()
    suite("notes", "../notes.sql", task=TASK.replace("Change my note.", f"{said}{' la' * 100}"))
    user = User(capfd, caplog)
    user(0, "run notes --agent idle --state-only -n 1")
    user(0, "report run.db --html page.html")
    for path in map(Path, ("run.db", "page.html")):
        assert any(leaks_in(contents(path)))
        assert not any(leaks_in([path.read_bytes()]))


@pytest.mark.parametrize(
    "text",
    [
        "Write it as postgresql://USER:PASSWORD@HOST or postgresql://app:${PGPASSWORD}@localhost/crm.",
        "no page at http://localhost:8000/users/ann@example.com?page=2",
        "the postgresql tools are in /usr/share/keyrings",
    ],
)
def test_what_only_looks_secret_stays(text, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "postgres")
    monkeypatch.setenv("KEY_DIR", "/usr/share/keyrings")
    assert redact(text) == text


@pytest.mark.parametrize("password", ["plain", "a/b", "a?b=c", "a#b", "a@b", "12@34"])
def test_a_password_that_was_pasted_unescaped_leaves_a_url(password):
    assert public_url(f"https://me:{password}@host:8000/v1?k=1") == "https://host:8000/v1?k=***"
    assert redact(f"no redis://me:{password}@host/0 here") == "no redis://me:***@host/0 here"
