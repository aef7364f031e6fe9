import os

from deltarule.core import cache


def test_a_full_cache_drops_its_oldest_half_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_CACHED_FILES", 6)
    notes, paths = tmp_path / "notes.txt", [tmp_path / f"{number}.kernel" for number in range(7)]
    notes.write_text("mine")
    os.utime(notes, (0, 0))
    for second, path in enumerate(paths, start=1):
        cache.save_code(path, path.name.encode())
        os.utime(path, (second, second))
    assert sorted(tmp_path.iterdir()) == [*paths[3:], notes]
    assert cache.load_code(paths[6]) == b"6.kernel"
