import shutil

import pytest

from cxrgate import Results
from cxrgate.errors import InputError
from support.classifying import Workspace, brightness_model
from support.commands import query

SET = (
    "SELECT threshold, threshold_source, threshold_set_at, deployment_prevalence, prevalence_set_at FROM stored_classes"
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("shards"))
    images = space.images({f"{at}.png": 20 * at for at in range(8)})
    labels = space.write("labels.csv", "image,Mass\n" + "".join(f"{at}.png,{int(at > 2)}\n" for at in range(8)))
    with brightness_model() as (model, _):
        for index in range(2):
            results = Results(space.folder / f"{index}.duckdb")
            results.run_classify(labels, model, images=images, name="r", shard=(index, 2))
    return space.folder


@pytest.fixture
def files(made, tmp_path):
    return *(shutil.copy(made / f"{index}.duckdb", tmp_path) for index in range(2)), tmp_path / "all.duckdb"


def test_what_was_set_on_any_shard_is_kept_with_its_history_until_the_merged_run_is_retuned(files):
    first, later, merged = files
    Results(merged).merge(first)
    Results(later).thresholds("r", threshold=0.25, prevalence=0.1)
    Results(merged).merge(first, later)
    assert query(merged, SET) == query(later, SET)
    assert query(merged, "SELECT threshold, sensitivity FROM class_metrics") == [{"threshold": 0.25, "sensitivity": 1}]
    Results(merged).thresholds("r", threshold=0.35)
    Results(merged).merge(first, later)
    assert query(merged, SET)[0]["threshold"] == 0.35
    Results(first).thresholds("r", threshold=0.45)
    with pytest.raises(InputError, match=r"threshold of Mass is 0\.35 in .*all\.duckdb and 0\.45 in"):
        Results(merged).merge(first)


@pytest.mark.parametrize("kind", ["threshold", "prevalence"])
def test_shards_that_disagree_are_refused_before_anything_is_written(files, kind):
    *shards, merged = files
    for shard, value in zip(shards, (0.2, 0.3), strict=True):
        Results(shard).thresholds("r", **{kind: value})
    with pytest.raises(InputError, match=rf"{kind} of Mass is 0\.2 in .* and 0\.3 in"):
        Results(merged).merge(*shards)
    assert not merged.exists()
