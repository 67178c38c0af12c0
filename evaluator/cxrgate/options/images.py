"""--images and --key, for every task that finds the images of a label file."""

from typing import Annotated

from cxrgate.options.declaration import Location, Option
from cxrgate.tables.options import StudyKey

_PANEL = "Data and classes"

Images = Annotated[Location | None, Option("A folder, or an s3:// or dicomweb+https:// URL.", "DIR", panel=_PANEL)]
Key = Annotated[
    StudyKey | None, Option("Rows are studies, found by AccessionNumber or StudyInstanceUID.", "TAG", panel=_PANEL)
]
