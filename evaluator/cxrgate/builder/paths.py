"""The three paths of the CheXpercept layout, which the builder writes and the task reads."""

LESION_FREE, REVISION_FREE, REVISION_REQUIRED = "lesion_free", "revision_free", "revision_required"
