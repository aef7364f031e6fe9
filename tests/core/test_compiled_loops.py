from deltarule.core.jit import jit
from deltarule.rules import rescorla_wagner


def learnt(strength):
    return rescorla_wagner(strength, 0.5, 0.2, 1.0, strength)


def test_loops_are_kept_until_their_sources_change_or_the_file_is_damaged(tmp_path, monkeypatch):
    def is_from_disk():
        compiled = jit(learnt)
        assert compiled(0.5) == 0.55
        return bool(compiled.stats.cache_hits)

    monkeypatch.setenv("DELTARULE_CACHE", str(tmp_path))
    assert [is_from_disk(), is_from_disk()] == [False, True]
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert [is_from_disk(), is_from_disk()] == [False, True]
    monkeypatch.setattr("deltarule.core.jit._hash_sources", lambda _: "edited")
    assert not is_from_disk()
    monkeypatch.setenv("DELTARULE_CACHE", str(file / "not a folder"))
    assert [is_from_disk(), is_from_disk()] == [False, False]
