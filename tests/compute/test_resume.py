"""A training that is killed goes on from its checkpoint."""

import os
import signal
import subprocess
import sys

import pytest
from small_models import write_frames

import supervox
from supervox.gmm import em
from supervox.methods.jfa import training

SETTINGS = {"ubm.gaussians": 8, "rank": 3, "components": 2}
DOOMED = """
import importlib, itertools, os, signal, sys
import supervox
from supervox.compute import cache

cache._CHECKPOINT_SECONDS = 0
module, name, calls = importlib.import_module(sys.argv[2]), sys.argv[3], itertools.count(1)
real = getattr(module, name)

def fatal(*arguments):
    if next(calls) == 7:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)

setattr(module, name, fatal)
supervox.train(sys.argv[1], "jfa", settings={settings})
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize(("module", "step"), [(em, "maximise"), (training, "maximise_channels")])
def test_a_killed_training_resumes_to_the_same_bytes(tmp_path, monkeypatch, module, step):
    listed, calls, real = write_frames(tmp_path / "frames", 8), [], getattr(module, step)
    monkeypatch.setattr(module, step, lambda *arguments: calls.append(1) or real(*arguments))
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "undisturbed"))
    expected = supervox.train(listed, "jfa", settings=SETTINGS).to_bytes()
    whole = len(calls)

    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "killed"))
    script = DOOMED.format(settings=SETTINGS)
    killed = subprocess.run([sys.executable, "-c", script, listed, module.__name__, step])
    assert killed.returncode == -signal.SIGKILL
    calls.clear()
    assert supervox.train(listed, "jfa", settings=SETTINGS).to_bytes() == expected
    assert len(calls) == whole - 6
