import itertools
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
from provider import PATIENCE, Provider

from semel import Semel

os.environ.update(
    LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1"
)

TESTS = Path(__file__).parent
sys.path.append(str(TESTS.parent / "examples"))

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def provider():
    with Provider() as server:
        yield server


@pytest.fixture(autouse=True)
def _no_other_executor(monkeypatch, tmp_path):
    """Keep every test from the executor of whoever runs it."""
    monkeypatch.delenv("SEMEL_URL", raising=False)
    monkeypatch.delenv("SEMEL_TOKEN", raising=False)
    (tmp_path / ".semel").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dev(semel_stores, provider, monkeypatch):
    """The executor that most tests share. Each has its own orders."""
    monkeypatch.chdir(semel_stores.folder)
    monkeypatch.setenv("PAY_URL", provider.url)
    return semel_stores


@pytest.fixture
def semel(dev):
    with Semel() as client:
        yield client


@pytest.fixture
def order():
    return f"o{next(_numbers)}"


@pytest.fixture
def name():
    """A tool's name that no other test has."""
    return f"tool{next(_numbers)}"


class Program(subprocess.Popen):
    def output(self):
        """Wait for a clean exit, and return what the program printed."""
        text, _ = self.communicate(timeout=PATIENCE)
        assert self.returncode == 0
        return text


@pytest.fixture
def launch():
    """Start a program of this folder, and kill it when the test ends."""
    started = []

    def start(script, *args, cwd=None):
        command = [sys.executable, TESTS / script, *map(str, args)]
        started.append(Program(command, cwd=cwd, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for program in started:
        with program:
            program.kill()


def _enter(environment, results, function, args):
    os.environ.clear()
    os.environ.update(environment)
    results.send(function(*args))


class Child:
    """A function that runs in a process of its own."""

    def __init__(self, context, function, args):
        self._results, theirs = context.Pipe(duplex=False)
        self._process = context.Process(
            target=_enter, args=(dict(os.environ), theirs, function, args), daemon=True
        )
        self._process.start()
        theirs.close()

    def result(self):
        """Return what the function returned, once its process has ended."""
        assert self._results.poll(PATIENCE)
        result = self._results.recv()
        self._process.join()
        return result

    def kill(self):
        self._process.kill()
        self._process.join()


@pytest.fixture(scope="session")
def spawn():
    """Start a Child. All come from one server, so that the frameworks are imported only once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "semel", "agents", "langchain.agents"])
    return lambda function, *args: Child(context, function, args)
