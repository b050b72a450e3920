import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from statebox.errors import InputError
from statebox.suites.outside.cache import cached
from statebox.suites.outside.checkout import commit_of, content_hash
from statebox.suites.outside.environment import environment


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STATEBOX_CACHE", str(tmp_path / "cache"))


def test_a_failed_install_is_named_and_the_next_one_starts_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheel = tmp_path / "pebble-1.0-py3-none-any.whl"
    with pytest.raises(InputError, match=r"(?s)Cannot install what demo needs.*pebble"):
        environment("demo", [str(wheel)])
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("pebble.py", "print('here')")
        archive.writestr(
            "pebble-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pebble\nVersion: 1.0\n"
        )
        archive.writestr("pebble-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("pebble-1.0.dist-info/RECORD", "")
    python = environment("demo", [str(wheel)])
    assert subprocess.check_output([python, "-m", "pebble"], text=True).strip() == "here"
    assert len(list(python.parents[2].glob("env-*"))) == 1


def test_those_who_ask_at_once_share_one_install(capsys):
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(lambda _: environment("demo", []), range(3)))) == 1
    assert capsys.readouterr().err.count("Installing") == 1


def test_an_unusable_cache_is_named(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(InputError, match="STATEBOX_CACHE"):
        environment("demo", [])


def test_a_cached_value_is_computed_again_only_when_its_file_is_damaged(tmp_path):
    assert cached("kind", "key", lambda: [1]) == cached("kind", "key", lambda: [2]) == [1]
    next((tmp_path / "cache/kind").iterdir()).write_bytes(b"")
    assert cached("kind", "key", lambda: [3]) == [3]


def test_the_content_hash_follows_content_alone(tmp_path):
    def hash_of(name, text):
        (tmp_path / name / "data/__pycache__").mkdir(parents=True)
        (tmp_path / name / "data/__pycache__/junk").write_text(name)
        (tmp_path / name / "data/file").write_bytes(text)
        return content_hash(tmp_path / name, tmp_path / name / "data")

    assert hash_of("a", b"1\n2\n") == hash_of("b", b"1\r\n2\r\n") != hash_of("c", b"1\n3\n")


def test_only_a_repository_of_its_own_has_a_commit(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    (tmp_path / "copy").mkdir()
    assert commit_of(tmp_path) == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert commit_of(tmp_path / "copy") is None
