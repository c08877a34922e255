import pytest

from events.errors import Unauthenticated
from memfold.cli import remote

URL = "http://127.0.0.1:1"


def test_the_default_folder_s_admin_key_goes_to_no_other_server(tmp_path, monkeypatch):
    (tmp_path / "admin.key").write_text("secret")
    monkeypatch.setattr(remote, "default_data_dir", lambda: tmp_path)
    for name in ("MEMFOLD_API_KEY", "MEMFOLD_DATA_DIR"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(Unauthenticated, match="MEMFOLD_API_KEY"):
        remote.locate(None, URL)
    assert remote.locate(tmp_path, URL) == (URL, "secret")
