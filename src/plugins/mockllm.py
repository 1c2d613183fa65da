"""Gives each pytest test its own cassette: mockllm run -- pytest -p mockllm

This only tells the run when a test starts and how it ended. The messages are those of suite/channel.ts.
"""

import json
import os
import socket
import uuid
from types import SimpleNamespace

import pytest


def _connect():
    port, secret = os.environ["MOCKLLM_RUN"].split(" ")
    connection = socket.create_connection(("127.0.0.1", int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    lines = connection.makefile("rw", encoding="utf-8", newline="\n")
    lines.write(f"{secret} {uuid.uuid4()}\n")
    return connection, lines


def _call(operation, *args):
    _lines.write(json.dumps({"id": 0, "call": operation, "args": args}) + "\n")
    _lines.flush()
    answer = json.loads(_lines.readline())
    if "error" in answer:
        pytest.fail(f"mockllm: {answer['error']}", pytrace=False)
    return answer.get("value")


def _set(variables):
    """Changes the environment, and gives what undoes that."""
    before = {name: os.environ.get(name) for name in variables}
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before


if "MOCKLLM_RUN" not in os.environ:
    raise pytest.UsageError("the mockllm plugin needs its server: mockllm run -- pytest -p mockllm")

# This comes before any conftest.py, so a client that is made at import time gets the worker's URL.
_connection, _lines = _connect()
_set(_call("start", {"cwd": os.getcwd(), "pid": os.getpid()})["variables"])
_collected = []
_notes = []


def _place(item):
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return {"file": str(item.path), "titles": [*classes, item.name]}


def pytest_configure(config):
    config.addinivalue_line("markers", "mockllm(**options): options of mockllm for this test, such as record=False")


def pytest_itemcollected(item):
    _collected.append(_place(item))


def pytest_deselected(items):
    if items:
        _call("declare", {"filter": "pytest deselected some tests"})


def pytest_collection_finish(session):
    # These two keep some of a file's tests from being collected at all.
    if session.config.getoption("lf", False) or any("::" in arg for arg in session.config.args):
        _call("declare", {"filter": "pytest was told which tests to run"})
    else:
        _call("declare", {"tests": _collected})


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_setup(item):
    options = {}
    for marker in reversed(list(item.iter_markers("mockllm"))):
        options.update(marker.kwargs)
    item._mockllm = None
    begun = _call("begin", {**_place(item), "options": options})
    item._mockllm = SimpleNamespace(begun=begun, before=_set(begun["variables"]), passed=True, reported=[])
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef):
    """A fixture that tests share is set up and torn down within whichever of them comes first or last."""
    is_shared = fixturedef.scope != "function"
    if is_shared:
        _call("outside", True)
        fixturedef.addfinalizer(lambda: _call("outside", False))
    yield
    if is_shared:
        # Finalizers run in reverse, so the fixture's own are between these two.
        fixturedef.addfinalizer(lambda: _call("outside", True))
        _call("outside", False)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    test = getattr(item, "_mockllm", None)
    if test is None:
        return
    name = test.begun["name"]
    test.passed = test.passed and report.passed
    if call.when == "call":
        failures = test.reported = _call("judge", name, test.passed)
    elif call.when == "teardown":
        item._mockllm = None
        _set(test.before)
        outcome = _call("end", name, test.passed)
        failures = [failure for failure in outcome["failures"] if failure not in test.reported]
        # Under xdist, a report takes this along to the process that prints.
        report.mockllm_notes = outcome["notes"]
    else:
        return
    if not failures:
        return
    test.passed = False
    if report.passed:
        report.outcome = "failed"
        report.longrepr = "\n\n".join(failures)
    else:
        report.sections.append(("mockllm", "\n\n".join(failures)))


def pytest_runtest_logreport(report):
    _notes.extend(f"{report.nodeid}: {note}" for note in getattr(report, "mockllm_notes", []))


def pytest_terminal_summary(terminalreporter):
    if _notes:
        terminalreporter.section("mockllm")
    for note in _notes:
        terminalreporter.line(note)


@pytest.fixture
def mockllm(request):
    """The test's `url`, and the `headers` that make a shared backend's calls count as this test's."""
    begun = request.node._mockllm.begun
    return SimpleNamespace(url=begun["url"], headers=begun["headers"])


def pytest_unconfigure():
    _lines.close()
    _connection.close()
