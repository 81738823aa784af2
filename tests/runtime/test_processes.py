"""Stopping what a step started. These run as an ordinary user, since root can read any process's environment."""

import asyncio
import json
import signal
import subprocess

import psutil
import pytest

from tests.support.recipes import recipe
from tests.support.scratch import until
from wfc_runtime.system import children, pipes
from wfc_runtime.system.children import Child

# As a setgid program does, it keeps other processes from reading its environment.
HIDDEN = """
import ctypes, os, sys, time
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
if "background" in sys.argv and os.fork():
    while not os.path.exists("pid"):
        time.sleep(0.01)
    sys.exit(int(sys.argv[-1]))
with open("pid.new", "w") as file:
    print(os.getpid(), file=file)
os.rename("pid.new", "pid")
time.sleep(120)
"""


def launch(box, command, *flags):
    box.write("wfc.toml", f"[agents.worker]\ncommand = {json.dumps(command)}")
    file = box.write("r.workflow.json", recipe({"type": "step", "id": "a", "agent": "worker", "prompt": "go"}))
    return box.start("run", file, "--json", *flags)


def hidden(box, *arguments):
    return [box.python, "-S", box.write("hidden.py", HIDDEN), *arguments]


def started(box):
    return int(until(lambda: (box.root / "pid").exists() and (box.root / "pid").read_text()))


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_program_may_clean_up_before_it_is_killed(ordinary):
    driver = launch(ordinary, "trap 'rm lock; exit 1' TERM; touch lock; sleep 120 & echo $! > pid; wait")
    pid = started(ordinary)
    driver.terminate()
    assert ordinary.collect(driver).returncode == 3
    assert not (ordinary.root / "lock").exists() and not is_alive(pid)


def test_a_program_that_ignores_sigterm_is_killed(ordinary):
    driver = launch(ordinary, "trap '' TERM; echo $$ > pid; while :; do sleep 1; done")
    pid = started(ordinary)
    driver.terminate()
    assert ordinary.collect(driver).returncode == 3 and not is_alive(pid)


def test_a_program_whose_environment_is_hidden_is_found_after_a_crash(ordinary):
    driver = launch(ordinary, hidden(ordinary))
    pid = started(ordinary)
    driver.kill()
    driver.wait()
    assert is_alive(pid)
    assert ordinary.wfc("cancel", ordinary.json("list")["runs"][0]["id"]).returncode == 0
    assert not is_alive(pid)


def test_what_a_failed_program_left_running_ends_with_it(ordinary):
    assert ordinary.collect(launch(ordinary, hidden(ordinary, "background", "1"))).returncode == 1
    assert not is_alive(started(ordinary))


@pytest.mark.parametrize(("started_earlier", "ended_earlier"), [(5, None), (5, 4)])
def test_a_process_that_was_given_a_childs_old_id_is_left_alone(started_earlier, ended_earlier):
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as stranger:
        now = children.start_time(stranger.pid)
        old = Child("1", "1", stranger.pid, now - started_earlier, ended_earlier and now - ended_earlier)
        try:
            assert asyncio.run(children.stop({}, [old])) == 0
        finally:
            assert asyncio.run(children.stop({}, [Child("1", "1", stranger.pid, now)])) == 1
    assert stranger.returncode == -signal.SIGTERM


@pytest.mark.parametrize("chunk", [1, 3, 100])
@pytest.mark.parametrize(
    ("stream", "kept"), [(b"abcdefgh", b"abcdefgh"), (b"abcd12345efgh", b"abcd\n[5 bytes left out]\nefgh")]
)
def test_a_long_stream_keeps_its_start_and_end(monkeypatch, chunk, stream, kept):
    monkeypatch.setattr(pipes, "KEPT_BYTES", 4)
    passed = []
    bounded = pipes.StartAndEnd(passed.append)
    for start in range(0, len(stream), chunk):
        bounded.write(stream[start : start + chunk])
    bounded.close()
    assert b"".join(passed) == kept


@pytest.mark.parametrize("command", ["cancel", "delete"])
def test_what_a_completed_program_left_running_stays_until_it_is_told_to_go(ordinary, command):
    run = json.loads(ordinary.collect(launch(ordinary, hidden(ordinary, "background", "0"))).stdout)
    assert run["status"] == "completed" and is_alive(pid := started(ordinary))
    assert ordinary.wfc(command, run["id"]).returncode == 0 and not is_alive(pid)
    assert ordinary.wfc("cancel", run["id"]).returncode == 2
