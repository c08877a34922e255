"""The releases that today's code must stay compatible with, and their source."""

import subprocess

import pytest

from tests.harness import ROOT

# By version, its commit. A line here runs all of test_upgrade.py against that release.
RELEASES = {
    "0.1.0": "91c8c960d22b33025ded13b8829dc389f7e75f18",
}


def check_out(release, folder):
    """Unpack a release's source into a new folder, or skip the test if git cannot supply it."""
    commit = RELEASES[release]
    try:
        subprocess.run(["git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"], check=True, capture_output=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"git finds no commit {commit} (release {release}) in this checkout; fetch the whole history")
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, capture_output=True).stdout
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder
