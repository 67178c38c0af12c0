"""Real models' predictions on NIH, against the figures that their authors published."""

import csv

import pytest

from support import tasks
from support.classifying import Workspace


@pytest.mark.parametrize("model", ["chexnet", "fork-a", "fork-b"])
def test_the_published_aurocs_are_reproduced_from_the_files_as_they_are(shared, tmp_path, model):
    folder, work = shared / "data" / "nih-predictions", Workspace(tmp_path)
    files = folder / "Data_Entry_2017_v2020.csv.gz", folder / f"{model}.csv.gz"
    tasks.import_into(work.db, "classify", labels=files[0], predictions=files[1])
    with (folder / f"{model}-published-auroc.csv").open() as file:
        published = {row["label"]: float(row["auc"]) for row in csv.DictReader(file)}
    assert len(published) == 14
    assert dict(work.sql("SELECT class, auroc FROM class_metrics")) == pytest.approx(published, abs=1e-9, rel=0)
    assert work.sql("SELECT completed, unpredicted FROM runs") == [(22_433, 112_120 - 22_433)]
    assert work.sql("SELECT count(DISTINCT patient) FROM cases") == [(6187,)]
    assert work.sql("SELECT kind, count(*) FROM stored_left_out GROUP BY 1") == [("other_split", 112_120 - 22_433)]
