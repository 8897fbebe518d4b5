"""The error for an extra that is not installed."""

import sys

import pytest

from streamproto.contrib._extras import require_extra


def test_require_extra_with_missing_library_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ModuleNotFoundError) as raised, require_extra("server", "streamproto proxy"):
        import uvicorn  # noqa: F401
    assert str(raised.value).startswith("streamproto proxy requires the extra 'server'")
    assert str(raised.value).endswith("pip install 'streamproto[server]'")
    assert raised.value.name == "uvicorn"
