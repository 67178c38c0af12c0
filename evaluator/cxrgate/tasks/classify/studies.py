"""A study's images as one call takes them, and the advice for a product that is meant for frontal images only."""

from collections.abc import Iterable, Sequence

from duckdb import DuckDBPyConnection

from cxrgate.files import json_sha256
from cxrgate.sources.reading import UnreadableError, in_waiting_thread, may_be_dicom, readable_tags
from cxrgate.store import Row, fetch
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.classify.views import VIEW_COLUMNS, family_of
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb

_IN_ORDER = {"FRONTAL": pb.VIEW_FRONTAL, "LATERAL": pb.VIEW_LATERAL, None: pb.VIEW_UNSPECIFIED}
_UNSCORED = """
    SELECT
        [cell.value FOR cell IN map_entries(attributes) IF list_contains($columns, cell.key)] AS views,
        len(images) > 1 AS several, count(*) AS studies, count(*) FILTER (list_count(scores) = 0) AS blank
    FROM stored_cases JOIN stored_predictions USING (run, case_id) WHERE run = $run GROUP BY 1, 2"""


class StudyViews:
    """The view of each image: from the label file, or else from its DICOM header."""

    def __init__(self, ids: Sequence[str], locations: Sequence[str], views: Sequence[str]) -> None:
        self._listed = dict(zip(locations, views, strict=True))
        # A study's own attribute says only which views it has, and not which image is which.
        self.settings = {"study_calls": "whole", "image_views": json_sha256(sorted(zip(ids, views, strict=True)))}

    async def of(self, paths: Sequence[str]) -> dict[str, pb.View.ValueType]:
        """Frontal images come first, then lateral ones, then the rest."""
        views = [(path, _IN_ORDER[family_of(await self._view(path))]) for path in paths]
        return dict(sorted(views, key=lambda pair: list(_IN_ORDER.values()).index(pair[1])))

    async def _view(self, path: str) -> str:
        if self._listed[path] or not may_be_dicom(path):
            return self._listed[path]
        try:
            tags = await in_waiting_thread(readable_tags, path, ["ViewPosition"])
        except UnreadableError as error:
            raise CaseFailedError(str(error), by_endpoint=error.store_is_down) from error
        return tags.get("ViewPosition", "")


def lateral_images(locations: Sequence[str], views: Iterable[str]) -> set[str]:
    return {location for location, view in zip(locations, views, strict=True) if family_of(view) == "LATERAL"}


def frontal_only_advice(connection: DuckDBPyConnection, run: Row) -> list[str]:
    """For a run by study in which most of the studies that may hold a lateral image have no score."""
    settings = run["settings"]
    if settings.get("unit") != "study" or "views" in settings or any("--views" in note for note in run["notes"]):
        return []
    query = "SELECT DISTINCT unnest(map_keys(attributes)) AS name FROM stored_cases WHERE run = ?"
    usual = set(map(label_key, VIEW_COLUMNS))
    columns = [row["name"] for row in fetch(connection, query, [run["run"]]) if label_key(row["name"]) in usual]
    groups = fetch(connection, _UNSCORED, {"run": run["run"], "columns": columns or [""]})
    lateral = [row for row in groups if "LATERAL" in map(family_of, "+".join(row["views"]).split("+"))]
    suspects = lateral or [row for row in groups if row["several"] and not row["views"]]
    studies, blank = (sum(row[name] for row in suspects) for name in ("studies", "blank"))
    if 2 * blank <= studies:
        return []
    kind = "a lateral image" if lateral else "several images"
    return [
        f"{blank:,} of the {studies:,} studies with {kind} have no score: one blank or declined image leaves a study "
        "without any. If the product is meant for frontal images only, say so with --views FRONTAL."
    ]
