"""MIMIC-CXR-JPG labels its studies, and names their images in a second file."""

import logging
from dataclasses import replace

from cxrgate.errors import InputError
from cxrgate.sources.paths import InputPath
from cxrgate.tables.attributes import read_attributes, read_group_ids
from cxrgate.tables.ids import check_ids
from cxrgate.tables.labels import Labels
from cxrgate.tables.memory import TableSource
from cxrgate.tables.read import read_table

log = logging.getLogger(__name__)


def metadata_beside(labels: InputPath) -> InputPath | None:
    """The download keeps the two files side by side."""
    found = [path for path in labels.parent.glob("*metadata*") if path.is_file() and path != labels]
    return found[0] if len(found) == 1 and labels.is_file() else None


def find_metadata(labels: InputPath) -> InputPath:
    if (found := metadata_beside(labels)) is None:
        raise InputError(
            f"{labels} labels studies, as MIMIC-CXR-JPG does. "
            "Give the file that maps dicom_id to study_id with --metadata."
        )
    return found


def with_images(studies: Labels, metadata: TableSource) -> tuple[Labels, Labels]:
    """One row an image, each with its study's labels; and the studies that have no image."""
    table = read_table(metadata, expect=("dicom_id", "study_id")).in_one_form()
    id_column, study_column = table.require("dicom_id"), table.require("study_id")
    check_ids(table, id_column)
    study_rows = {study: index for index, study in enumerate(studies.studies) if study}
    of_image = [study_rows.get(study) for study in read_group_ids(table, study_column, "study")]
    images = {image: study for image, study in enumerate(of_image) if study is not None}
    if not images:
        raise InputError(f"{metadata} has no study of {studies.table.path}. Give that file's own metadata.")
    log.info(
        "%s: %s images belong to labelled studies. Left out: %s images of other studies, and %s studies with no image.",
        *(metadata, f"{len(images):,}", f"{len(table) - len(images):,}"),
        f"{len(studies) - len(set(images.values())):,}",
    )
    table = table.select(table.columns, list(images))
    patient_column = table.find("subject_id")
    others = [name for name in table.columns if name not in (id_column, study_column, patient_column)]
    labels = studies.take(list(images.values()))
    labels = replace(
        labels,
        table=table.select([id_column]),
        id_column=id_column,
        path_column=id_column,
        # The test set's labels name no patient.
        patients=labels.patients if any(labels.patients) else read_group_ids(table, patient_column, "patient"),
        attributes=labels.attributes | read_attributes(table, others, labels.layout),
    )
    return labels, studies.take(sorted(set(range(len(studies))) - set(images.values())))
