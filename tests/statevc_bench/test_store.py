import errno
from pathlib import Path

import numpy as np
import pytest
from helpers import call
from hypothesis import given
from hypothesis import strategies as st

from statevc_bench.store import keys
from statevc_bench.store.cli import main
from statevc_bench.store.segments import Store, segments

ARRAYS = {"x": np.arange(12, dtype=np.float32).reshape(3, 4).T, "n": np.array([7])}


def filled(folder):
    with Store(folder) as store:
        store.put("text", "")
        store.put("arrays", ARRAYS)
    return store


def same(found):
    return found.keys() == ARRAYS.keys() and all(np.array_equal(found[k], ARRAYS[k]) for k in found)


def test_values_come_back_in_another_process(tmp_path):
    filled(tmp_path)
    store = Store(tmp_path)
    assert (store.get("text"), store.get("absent")) == ("", None)
    assert same(store.get("arrays"))


@given(st.floats(0, 0.999), st.integers(0, 7), st.booleans())
def test_damage_is_never_trusted_and_can_be_repaired(tmp_path_factory, where, bit, cut):
    folder = tmp_path_factory.mktemp("store")
    (path,) = segments(filled(folder).folder)
    data = bytearray(path.read_bytes())
    data[int(where * len(data))] ^= 1 << bit
    path.write_bytes(data[: int(where * len(data))] if cut else data)
    store = Store(folder)
    assert store.get("text") in ("", None)
    assert (found := store.get("arrays")) is None or same(found)
    filled(folder)
    assert same(Store(folder).get("arrays"))


def test_two_writers_share_a_store_that_stays_small(tmp_path):
    one, two = Store(tmp_path), Store(tmp_path)
    for i in range(100):
        one.put(f"one{i}", ARRAYS)
        one.flush()
        two.put(f"two{i}", i)
        two.flush()
        if i == 20:
            two.refresh()  # it learns of segments that are merged away later
    assert len(segments(one.folder)) < 20
    assert all(same(two.get(f"one{i}")) for i in range(100))
    assert [Store(tmp_path).get(f"two{i}") for i in (0, 50, 99)] == [0, 50, 99]


def test_a_writer_that_ends_leaves_one_small_segment(tmp_path):
    with Store(tmp_path) as store:
        for i in range(20):
            store.put(str(i), i)
            store.flush()
    assert len(segments(store.folder)) == 1
    assert [Store(tmp_path).get(str(i)) for i in range(20)] == list(range(20))


def test_a_full_disk_leaves_the_store_whole(tmp_path, monkeypatch):
    store = filled(tmp_path)

    def write_half(path, data):
        with path.open("wb") as stream:
            stream.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    store.put("new", 1)
    with pytest.raises(OSError, match="No space"):
        store.flush()
    assert len(list(store.folder.iterdir())) == 1
    assert same(Store(tmp_path).get("arrays"))


def test_clearing_deletes_only_what_the_store_wrote(tmp_path, capsys):
    folder = filled(tmp_path).folder
    mine = [folder / "notes.segment", tmp_path / "test-clean.tar.gz"]
    for path in mine:
        path.write_text("mine")
    assert "in 1 file\n" in call(main, ["--cache-dir", tmp_path], capsys).out
    assert Store(tmp_path).get("text") == ""
    call(main, ["clear", "--cache-dir", tmp_path], capsys)
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == sorted(mine)


def test_a_key_follows_code_and_what_it_imports_but_not_comments(tmp_path_factory, monkeypatch):
    def code(method, helper):
        folder = tmp_path_factory.mktemp("code")
        (folder / "method.py").write_text(method)
        (folder / "statevc").mkdir()
        (folder / "statevc/helper.py").write_text(helper)
        monkeypatch.setattr(keys, "source_root", lambda _: folder)
        return keys.code(folder / "method.py")

    body = "def f():\n    from statevc.helper import A\n    return A\n"
    assert code(body, "A = 1") == code('"""Doc."""\n# note\n' + body, "A=1  # one")
    assert code(body, "A = 1") != code(body, "A = 2")
    assert code("x = 1", "A = 1") == code("x = 1", "A = 2")
