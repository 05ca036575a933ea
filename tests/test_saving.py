"""Saving a page loses nothing."""

import os
import stat

import numpy as np
import pytest

import jupyter_tensorview as tv

VIEW = tv.view(np.ones(3))


@pytest.mark.parametrize("name", ["model.safetensors", "notes.txt", "link.html"])
def test_a_file_of_another_kind_is_left_alone(tmp_path, name):
    (tmp_path / "link.html").symlink_to(tmp_path / "model.safetensors")
    (tmp_path / name).write_bytes(b"precious")
    with pytest.raises(FileExistsError, match="not an HTML page"):
        VIEW.save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == b"precious"


def test_a_failed_write_keeps_the_earlier_page(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.html").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*a\.html"):
        VIEW.save(tmp_path / "a.html")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_page_keeps_its_permissions_and_its_link(tmp_path, mode):
    page, link = tmp_path / "page", tmp_path / "link"
    link.symlink_to(page)
    tv.view(np.zeros(7)).save(link)
    page.chmod(mode)
    VIEW.save(link)
    assert link.is_symlink() and stat.S_IMODE(page.stat().st_mode) == mode
    assert "float64{3}" in page.read_text(encoding="utf-8")
