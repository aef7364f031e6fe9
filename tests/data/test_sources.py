import deltarule as dr
from deltarule.core.progress import reporting_to


def test_reading_many_files_reports_progress(tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.csv").write_text(f"subject,choice,reward\n{number},1,0\n{number},2,1\n")
    reports = []
    with reporting_to(lambda *report: reports.append(report)):
        dr.read(tmp_path)
    assert reports == [("Reading files", done, 3) for done in (1, 2, 3)]
