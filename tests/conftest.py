"""What every test needs."""

import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def _hear_ctrl_c():
    # A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C would then never end.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
