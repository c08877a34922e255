"""The real installer, against a small channel on disk."""

import hashlib
import io
import json
import socket
import tarfile

import pytest

from events.errors import Unavailable
from memfold.datadir import DataDir
from memfold.embedded.binaries import ensure_binaries
from memfold.embedded.postgres import major_version
from tests.embedded.support import python

PACKAGES = [
    ("postgresql", "18.1", []),
    ("postgresql", "19.1", []),
    ("pgvector", "0.8.0", ["postgresql 18.*"]),
    ("pgvector", "0.8.4", ["postgresql 18.*"]),
    ("pgvector", "0.9.0", ["postgresql 19.*"]),
    ("redis-server", "8.0", []),
]


def publish(folder, name, version, depends):
    """A package whose one file, `bin/NAME`, holds its version."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends}
    index["subdir"] = "noarch"
    files = {"info/index.json": json.dumps(index), "info/files": f"bin/{name}\n", f"bin/{name}": version}
    archive = folder / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.name, {**index, "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}


def versions(bin_dir):
    return {path.name: path.read_text() for path in bin_dir.iterdir()}


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    noarch = tmp_path / "channel/noarch"
    noarch.mkdir(parents=True)
    packages = dict(publish(noarch, *package) for package in PACKAGES)
    (noarch / "repodata.json").write_text(json.dumps({"info": {"subdir": "noarch"}, "packages": packages}))
    monkeypatch.setenv("MEMFOLD_CONDA_CHANNEL", noarch.parent.as_uri())
    monkeypatch.setenv("MEMFOLD_CACHE_DIR", str(tmp_path / "the cache"))
    return noarch


def test_racing_first_starts_install_once_and_for_every_user_to_read(tmp_path):
    code = "from memfold.embedded.binaries import *; sys.stderr = sys.stdout; ensure_binaries(18)"
    racers = [python("-c", code, umask=0o077) for _ in range(3)]
    output = "".join(racer.communicate()[0] for racer in racers)
    assert [racer.returncode for racer in racers] == [0, 0, 0]
    assert output.count("Installing") == 1
    bin_dir = tmp_path / "the cache/postgres-18/bin"
    assert versions(bin_dir) == {"postgresql": "18.1", "pgvector": "0.8.4", "redis-server": "8.0"}
    assert {path.stat().st_mode & 0o777 for path in [bin_dir, *bin_dir.parents[:2]]} == {0o755}


def test_a_folder_gets_the_major_version_it_was_made_with(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres/PG_VERSION").write_text("19\n")
    assert versions(ensure_binaries(major_version(DataDir(tmp_path))))["postgresql"] == "19.1"


def test_a_broken_off_install_is_redone_and_a_whole_one_needs_no_channel(channel, tmp_path):
    package = channel / "redis-server-8.0-0.tar.bz2"
    hidden = package.rename(tmp_path / "hidden")
    with pytest.raises(Unavailable, match="redis-server"):
        ensure_binaries(18)
    hidden.rename(package)
    half_written = tmp_path / "the cache/postgres-18/bin/half"
    half_written.parent.mkdir(parents=True, exist_ok=True)
    half_written.touch()
    assert set(versions(ensure_binaries(18))) == {"postgresql", "pgvector", "redis-server"}

    (channel / "repodata.json").unlink()
    assert versions(ensure_binaries(18))["pgvector"] == "0.8.4"


def test_without_a_network_the_error_names_the_ways_out(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMFOLD_CONDA_CHANNEL", f"http://127.0.0.1:{deaf.getsockname()[1]}/channel")
        with pytest.raises(Unavailable, match=r"(?s)Could not download.*127\.0\.0\.1.*MEMFOLD_DATABASE_URL"):
            ensure_binaries(18)


def test_a_cache_that_cannot_be_written_names_the_setting(tmp_path):
    (tmp_path / "the cache").touch()
    with pytest.raises(Unavailable, match="Set MEMFOLD_CACHE_DIR"):
        ensure_binaries(18)
