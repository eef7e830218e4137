"""The package's public names."""

import subprocess
import sys

import pytest

import ulam


@pytest.mark.parametrize("name", ulam.__all__)
def test_each_name_can_be_the_first_one_used(name):
    # Names are imported lazily, so a circular import shows only in a fresh process.
    subprocess.run([sys.executable, "-c", f"import ulam; ulam.{name}"], check=True)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(ulam, "integrand")
