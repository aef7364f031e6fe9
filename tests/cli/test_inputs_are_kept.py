"""No command replaces an input or a file that deltarule did not write, with or without --force."""

import os
import shlex
from pathlib import Path

import pytest

import deltarule as dr
from deltarule.files.ownership import compute_checksum, write_manifest

ROWS = [f"{subject},{1 + trial % 3 % 2},{trial % 2},{trial}\n" for subject in "abcd" for trial in range(12)]
TRIALS = "subject,choice,reward,onset\n" + "".join(ROWS)
SUBJECTS = "subject,age\na,1\nb,2\nc,3\nd,4\n"
SCHEDULE = "reward_1,reward_2\n" + "1,0\n0,1\n" * 6
MODEL = """import deltarule as dr
class Mine(dr.Model):
    lean = dr.Param(unit="none")
    def step(self, trial):
        trial.observe("reward", dr.Normal(self.lean, 1.0))
"""
TASK = "import deltarule as dr\nclass Mine(dr.tasks.Bandit):\n    pass\n"
LEARNER = "import deltarule as dr\nclass Mine(type(dr.model('rescorla_wagner'))):\n    pass\n"
TABLEAUX = "\t\t\tA\tB\n\t\t\tA\tB\nin\tx\t3\t1\t0\n\ty\t1\t0\t1\n"
WEIGHTS = "constraint,weight\nA,1\nB,2\n"
EVENTS = "cues\toutcomes\na_b\tx\nb_c\ty\n"

FIT, RECOVER = "--method map --no-report --out out", "--method map --subjects 3 --no-report --out out"
POWER = "--between learning_rate=0.1 --subjects 4 --replicates 1 --no-report --out out"
GRAMMAR = "--no-report --out out"
PATHS = ("path", "roundabout path", "symbolic link", "hard link")
# The command, the file that it would write, what that file holds, and the ways in which {} can name it.
CASES = [
    (f"fit {{}} --model delta {FIT}", "out/delta/trials.csv", TRIALS, (*PATHS, "folder", "pattern")),
    ("fit trials.csv --model delta --covariates {} --no-report --out out", "out/delta/subjects.csv", SUBJECTS, PATHS),
    (f"fit trials.csv --model delta --task {{}} {FIT}", "out/comparison.csv", SCHEDULE, PATHS),
    (f"fit trials.csv --model {{}}:Mine {FIT}", "out/Mine/group.csv", MODEL, ".py"),
    ("ceiling {} --no-report --out out", "out/trials.csv", TRIALS, PATHS),
    ("discover {} --no-report --out out", "out/models.csv", TRIALS, (*PATHS, "folder")),
    ("discover trials.csv --start {}:Mine --no-report --out out", "out/model.py", MODEL, PATHS),
    ("discover trials.csv --extra {}:Mine --no-report --out out", "out/model.py", MODEL, PATHS),
    ("simulate --model delta --task {} --out out/s.csv", "out/s.csv", SCHEDULE, PATHS),
    ("simulate --model {}:Mine --task bandit --out out/s.csv", "out/s.csv", MODEL, ".py"),
    ("simulate --model delta --task {}:Mine --out out/s.csv", "out/s.csv", TASK, ".py"),
    (f"recover --model delta --task {{}} {RECOVER}", "out/parameters.csv", SCHEDULE, PATHS),
    (f"recover --model {{}}:Mine --task bandit {RECOVER}", "out/estimates.csv", MODEL, ".py"),
    (f"recover --model delta --like {{}} {RECOVER}", "out/parameters.csv", TRIALS, ("fit",)),
    (f"power --model delta --task {{}} {POWER}", "out/power.csv", SCHEDULE, PATHS[:1]),
    ("regressors {} --name error --format csv --out out", "out/regressors.csv", TRIALS, ("fit",)),
    ("regressors {} --name error --out out", "out/sub-a/func/sub-a_task-learning_events.tsv", TRIALS, ("fit",)),
    ("curves --outcomes {} --out out/curves.csv", "out/curves.csv", "reward\n1\n0\n1\n", PATHS),
    ("condition {} --no-report --out out", "out/rescorla_wagner/final.csv", "g: 2A+\n", ".txt"),
    ("condition 2A+ --model {}:Mine --no-report --out out", "out/Mine/final.csv", LEARNER, ".py"),
    ("phenomena --model {}:Mine --samples 2 --out out", "out/phenomena.csv", LEARNER, ".py"),
    (f"grammar fit {{}} {GRAMMAR}", "out/weights.csv", TABLEAUX, PATHS),
    (f"grammar fit tableaux.txt --prior-sd {{}} {GRAMMAR}", "out/weights.csv", WEIGHTS, PATHS),
    (f"grammar learn {{}} {GRAMMAR}", "out/predictions.csv", TABLEAUX, PATHS),
    (f"grammar learn tableaux.txt --initial {{}} {GRAMMAR}", "out/weights.csv", WEIGHTS, PATHS),
    (f"grammar predict tableaux.txt --weights {{}} {GRAMMAR}", "out/weights.csv", WEIGHTS, PATHS),
    ("grammar convert {} --out out/t.txt", "out/t.txt", TABLEAUX, PATHS),
    ("ndl events {} --out out/events.tab", "out/events.tab", "some running text\n", PATHS),
    ("ndl train {} --out out/w.nc", "out/w.nc", EVENTS, PATHS),
    ("ndl train events.tab --keep {} --out out/w.nc", "out/w.nc", "x\n", PATHS),
    ("ndl train events.tab --weights {} --out out/w.nc", "out/w.nc", "", PATHS),
    ("ndl activate {} --weights w.nc --out out/a.csv", "out/a.csv", EVENTS, PATHS),
    ("ndl activate events.tab --weights {} --out out/w.nc", "out/w.nc", "", PATHS),
]


def list_cases():
    """A file that needs another ending than the result's can be named only through a link with that ending."""
    for number, (command, target, content, ways) in enumerate(CASES):
        ending, ways = (ways, PATHS[2:]) if isinstance(ways, str) else (Path(target).suffix, ways)
        for way in ways:
            yield pytest.param(command, Path(target), content, way, ending, id=f"{number} {command.split()[0]}, {way}")


def name_file(target, way, ending):
    if way == "fit":
        dr.fit("delta", target, method="map").save("fitted")
        return "fitted"
    if way.endswith("link"):
        (os.symlink if way == "symbolic link" else os.link)(target, f"link{ending}")
        return f"link{ending}"
    roundabout = Path.cwd() / "out" / ".." / target
    return {"path": target, "roundabout path": roundabout, "folder": target.parent, "pattern": target.parent / "*.csv"}[
        way
    ]


def put(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)


def read_all():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def usual_files(deltarule):
    for name, content in {"trials.csv": TRIALS, "tableaux.txt": TABLEAUX, "events.tab": EVENTS}.items():
        put(name, content)


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
@pytest.mark.parametrize(("command", "target", "content", "way", "ending"), list(list_cases()))
def test_an_input_is_never_replaced(deltarule, command, target, content, way, ending):
    put(target, content)
    arguments = [word.format(named) for named in [name_file(target, way, ending)] for word in shlex.split(command)]
    # The worst case: it is an earlier result, which --force would otherwise replace.
    write_manifest(Path("out"), {target.relative_to("out").as_posix(): compute_checksum(target)})
    before = read_all()
    for force in ([], ["--force"]):
        status, _, errors = deltarule(*arguments, *force)
        assert (status, read_all()) == (2, before)
        # A folder that holds results may be refused as such, before these inputs have been opened.
        if force or not (way in ("folder", "pattern") or command.startswith("phenomena")):
            assert "which they come from" in errors


def test_every_command_that_writes_is_tried():
    from deltarule.cli import app

    names = [name for name in app if not name.startswith("-")]
    commands = {f"{name} {sub}": app[name][sub] for name in names for sub in app[name] if not sub.startswith("-")}
    commands |= {name: app[name] for name in names if app[name].default_command}
    options = {name: [one.name for one in command.assemble_argument_collection()] for name, command in commands.items()}
    writing = {name for name, own in options.items() if "--out" in own}
    assert len(writing) > 10
    assert {name for name in writing if not any(case[0].startswith(name) for case in CASES)} == {"demo"}  # no input


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize(
    ("command", "mine"),
    [
        ("demo --out .", "recovery/report.html"),
        ("demo --out .", "report.html"),
        ("fit trials.csv --model delta --out .", "report.html"),
        ("fit trials.csv --model delta --out .", "delta/group.csv"),
        ("recover --model delta --out .", "confusion.csv"),
        ("condition 2A+ --out .", "report.html"),
        ("phenomena --out .", "parameters.csv"),
        ("grammar fit tableaux.txt --out .", "weights.csv"),
    ],
)
def test_a_file_of_ones_own_is_not_replaced_and_force_is_not_advised(deltarule, command, mine, force):
    put(mine, "mine")
    before = read_all()
    status, _, errors = deltarule(*shlex.split(command), *force)
    assert (status, read_all()) == (2, before)
    assert "no record of writing it" in errors
    assert "--force" not in errors


@pytest.mark.parametrize(
    ("command", "mine"),
    [
        ("fit trials.csv --model delta --method map", "report.html"),
        ("fit trials.csv --model delta --method map", "delta/contrasts.csv"),
        ("recover --model delta --method map --subjects 3 --trials 10", "report.html"),
        ("recover --model delta --method map --subjects 3 --trials 10", ".unfinished/thesis.txt"),
        ("condition 2A+", "report.html"),
        ("grammar fit tableaux.txt", "report.html"),
    ],
)
def test_a_file_of_ones_own_is_not_deleted(deltarule, command, mine):
    put(mine, "mine")
    for force in ([], ["--force"]):
        assert deltarule(*shlex.split(command), "--no-report", "--out", ".", *force)[0] == 0
        assert Path(mine).read_text() == "mine"


@pytest.mark.slow
def test_from_python_too():
    dr.fit("delta", "trials.csv", method="map").save("x")
    put("notes.html", "mine")
    put("s.csv", SCHEDULE)
    before, schedule = read_all(), dr.task("s.csv")
    again, loaded = dr.fit("delta", dr.read("x/trials.csv"), method="map"), dr.load("x")
    for attempt in (
        lambda: again.save("x", force=True),
        lambda: again.report("x/trials.csv", force=True),
        lambda: loaded.report("trials.csv", force=True),
        lambda: loaded.save("x", force=True),
        lambda: dr.write_report([loaded], "x/fit.nc", force=True),
        lambda: dr.predictive_check(again).report("x/trials.csv", force=True),
        lambda: dr.recover("delta", "bandit", loaded, "map", 3, 10).report("trials.csv", force=True),
        lambda: dr.save_table(dr.simulate("delta", schedule, subjects=2), "s.csv", force=True),
    ):
        with pytest.raises(dr.InputError, match="which they come from"):
            attempt()
    with pytest.raises(dr.InputError, match=r"already exists.*force=True"):
        loaded.report("notes.html")
    assert read_all() == before
    loaded.report("notes.html", force=True)
    loaded.report("notes.html")  # now it is deltarule's own
    assert str(Path.cwd()) not in Path("notes.html").read_text(encoding="utf-8")
