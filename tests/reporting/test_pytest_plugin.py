import subprocess
import sys

import statebox
from tests.shop import SHOP


def pytest_in(folder, *arguments, suite=SHOP):
    (folder / "pytest.ini").touch()
    plugins = ("--disable-plugin-autoload", "-p", "statebox")
    command = [
        sys.executable,
        "-m",
        "pytest",
        *plugins,
        f"--statebox={suite}",
        "--statebox-out=runs",
        *arguments,
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_each_task_is_a_test_beside_the_projects_own(tmp_path):
    (tmp_path / "test_own.py").write_text("def test_own(): pass")
    done = pytest_in(tmp_path, "--statebox-args", "--agent reference -n 2")
    assert (done.returncode, "5 passed" in done.stdout) == (0, True), done.stdout
    (run,) = tmp_path.glob("runs/*/run.db")
    assert statebox.report(run).trials == 8


def test_only_chosen_tasks_are_run_and_a_failure_says_why(tmp_path):
    done = pytest_in(tmp_path, "--statebox-args", "--agent idle -n 2", "-k", "fix-address")
    for part in (
        "1 failed, 3 deselected",
        "idle (scripted)",
        "0 passed, 2 failed",
        "missing: orders",
        "statebox show",
    ):
        assert part in done.stdout
    (run,) = tmp_path.glob("runs/*/run.db")
    assert list(statebox.report(run).by_task) == ["fix-address"]


def test_a_lower_pass_rate_under_xdist_plays_each_task_once(tmp_path):
    options = ("--statebox-args", "--agent sloppy -n 20", "--statebox-pass-rate", "0.3")
    done = pytest_in(tmp_path, *options, "-p", "xdist", "-n", "2", "-k", "stuck or damaged")
    assert "2 passed" in done.stdout
    reports = [statebox.report(run) for run in tmp_path.glob("runs/*/run.db")]
    assert [report.trials for report in reports] == [20, 20]
    assert any(report.failed for report in reports)


def test_a_run_that_cannot_start_is_an_error_and_no_failure(tmp_path):
    done = pytest_in(tmp_path, "--statebox-args", "--agent slopy")
    assert "4 errors" in done.stdout
    assert "slopy" in done.stdout


def test_a_built_in_world_goes_by_its_name(tmp_path):
    done = pytest_in(
        tmp_path, "--statebox-args", "--agent reference -n 1", "-k", "cancel_order", suite="retail"
    )
    assert "6 passed" in done.stdout


def test_a_path_that_is_no_suite_is_named(tmp_path):
    done = pytest_in(tmp_path, suite="nowhere")
    assert done.returncode == 2
    assert "nowhere does not exist" in done.stdout


def test_loading_the_plugin_loads_nothing_else():
    code = "import sys, statebox.reporting.pytest_plugin; print(*sorted(sys.modules))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if "statebox" in name] == [
        "statebox",
        "statebox.reporting",
        "statebox.reporting.pytest_plugin",
    ]
