import pytest

from events.errors import Conflict, Invalid
from memfold.datadir import DataDir
from tests.embedded.support import python

URL = "http://127.0.0.1:8420"
SERVE = f"""
import pathlib, sys
from memfold.datadir import DataDir
folder = DataDir(pathlib.Path(sys.argv[1]))
with folder.serving():
    folder.announce({URL!r})
    print("serving", flush=True)
    sys.stdin.read()
"""


def test_a_new_folder_and_its_secrets_are_private(tmp_path):
    folder = DataDir(tmp_path / "a" / "b")
    folder.create()
    folder.admin_key.write_text("old")
    folder.write_secret(folder.admin_key, "clé\n")
    assert folder.admin_key.read_bytes() == "clé\n".encode()
    assert folder.path.stat().st_mode & 0o777 == 0o700
    assert folder.admin_key.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_keeps_the_old_secret_and_leaves_nothing(tmp_path):
    folder = DataDir(tmp_path)
    folder.write_secret(folder.master_key, "old")
    with pytest.raises(UnicodeEncodeError):
        folder.write_secret(folder.master_key, "\ud83d")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"master.key": "old"}


def test_a_file_is_not_a_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Invalid, match=r"Cannot use .*file as the data folder"):
        DataDir(tmp_path / "file").create()


def test_a_second_serve_is_refused_until_the_first_is_killed(tmp_path):
    folder = DataDir(tmp_path)
    assert folder.server_url() is None
    with python("-c", SERVE, tmp_path) as first:
        assert first.stdout.readline() == "serving\n"
        assert folder.server_url() == URL
        with pytest.raises(Conflict, match=f"already running .* at {URL}"), folder.serving():
            pass
        first.kill()
    assert folder.server_url() is None
    with folder.serving():
        assert folder.server_url() is None
        folder.announce("http://127.0.0.1:9000")
        assert folder.server_url() == "http://127.0.0.1:9000"
    assert folder.server_url() is None
