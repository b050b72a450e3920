"""CPU per trial on ThinkingBox-Bench, beside ThinkingBox with its session proxy and tool servers."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import yaml

from benchmarks.measure import Cost, measured, require, run, running, wait_until
from benchmarks.mock_model import Mock, free_port, is_listening, mock_model
from benchmarks.trials import ALL_MOCK, compare, figures_of, play_statebox, scratch

RELEASE = "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"
_DOMAINS = 5
_TYPESENSE_PORT = 8108  # Fixed in the benchmark's servers.
_OFFLINE = {"FASTMCP_CHECK_FOR_UPDATES": "off"}


class _EmptySearch(BaseHTTPRequestHandler):
    """Accepts every document and finds none. No golden call depends on a search."""

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b'{"results": []}'
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def search_stub() -> Iterator[None]:
    with ThreadingHTTPServer(("127.0.0.1", _TYPESENSE_PORT), _EmptySearch) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def settings_for(mock: Mock, proxy_port: int) -> dict:
    def model(name: str) -> dict:
        return {"type": "aoai", "deployment": name, "endpoint_url": f"{mock.url}/chat/completions"}

    return {
        "mcp_proxy": {"endpoint_url": f"http://127.0.0.1:{proxy_port}", "timeout": 300},
        "orchestrator": {"type": "thinkingbox", "agent_model": model("agent")},
        "user_model": model("user"),
        "judge_model": model("judge"),
        "judge_type": "legacy",
    }


def play_thinkingbox(tb: Path, checkout: Path, mock: Mock, repeats: int) -> Cost:
    """The same few tasks at every size, so that reading them counts as start-up."""
    release = yaml.safe_load((checkout / RELEASE).read_bytes())
    port = free_port()
    with scratch() as folder:
        settings, tasks, out = folder / "settings.yaml", folder / "tasks.yaml", folder / "out.jsonl"
        settings.write_text(yaml.safe_dump(settings_for(mock, port)))
        middles = [(2 * at + 1) * len(release) // (2 * _DOMAINS) for at in range(_DOMAINS)]
        tasks.write_text(yaml.safe_dump([release[at] for at in middles]))
        start = [tb, "mcp-start", "--port", port, "--servers", checkout / "servers/servers.yaml"]
        with measured() as cost, running(start, _OFFLINE) as proxy:
            wait_until(lambda: is_listening(proxy, port), proxy)
            what = ["--dataset", checkout / "dataset", "--agent", "think", "--test-list", tasks]
            run([tb, "infer", "--config", settings, *what, "--repeat", repeats, "--output", out], _OFFLINE)
        rows = [json.loads(line) for line in out.read_bytes().splitlines()]
    count = _DOMAINS * repeats
    failed = [row for row in rows if not (row["test_result"] or {}).get("result")]
    reasons = [str(row["test_result"] or row["metadata"])[-1500:] for row in failed[:1]]
    require(
        len(rows) == count and not failed, f"ThinkingBox did not pass {len(failed)} of {count}: {reasons}"
    )
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of microsoft/thinkingbox-data")
    parser.add_argument("--tb", type=Path, required=True, help="ThinkingBox's `tb` command")
    parser.add_argument(
        "--repeats", type=int, default=4, help="how often ThinkingBox plays each of its five tasks"
    )
    options = parser.parse_args()
    checkout = options.checkout
    with mock_model(checkout) as mock:
        ours = figures_of(mock, lambda n: play_statebox(checkout, mock, n, *ALL_MOCK), 1, 20)
        with search_stub():
            theirs = figures_of(
                mock, lambda n: play_thinkingbox(options.tb, checkout, mock, n), 1, options.repeats
            )
    compare(ours, theirs, "ThinkingBox", 100).finish()


if __name__ == "__main__":
    main()
