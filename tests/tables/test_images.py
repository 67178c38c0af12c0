import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import DigitalXRayImageStorageForPresentation, ExplicitVRLittleEndian

from cxrgate.errors import InputError
from cxrgate.tables.images import ImageIndex
from cxrgate.tables.read import read_table


def find(tmp_path, files, ids):
    for name in files:
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).touch()
    (tmp_path / "ids.csv").write_text("\n".join(["image", *ids]))
    return ImageIndex(str(tmp_path / "images")).find(read_table(tmp_path / "ids.csv"), "image")


def write_dicom(path, uid):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = DigitalXRayImageStorageForPresentation, uid
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize(
    "name",
    ["p1/s1/x.png", "x.png", "x", "X.PNG", "x.dcm", "s1/x", r"p1\s1\x.png", "./p1/s1/x.png", "/mnt/all/p1/s1/x.png"],
)
def test_an_image_is_found_by_its_path_or_name_with_or_without_extension(tmp_path, name):
    files = ["p1/s1/x.png", "p1/s1/._x.png", "p1/s1/x.json", "y.png"]
    assert find(tmp_path, files, [name, "y", "z"]) == ["p1/s1/x.png", "y.png", None]


def test_a_missing_image_does_not_match_its_namesake_of_another_patient(tmp_path):
    files = ["p1/s1/frontal.jpg", "p3/s1/frontal.jpg"]
    assert find(tmp_path, files, ["set/p1/s1/frontal.jpg", "set/p2/s1/frontal.jpg"]) == [files[0], None]
    assert find(tmp_path, files, ["set/p4/s1/frontal.jpg", "set/p2/s1/frontal.jpg"]) == [None, None]


def test_ids_written_under_another_folder_match_with_a_warning(tmp_path, caplog):
    assert find(tmp_path, ["png/a.png", "png/b.png"], ["/d/test/b.png", "/d/test/a.png"]) == ["png/b.png", "png/a.png"]
    assert "leading folders differ" in caplog.text


def test_paths_and_extensions_tell_namesakes_apart(tmp_path):
    files = ["x.png", "sub/x.png", "y.png", "y.jpg", "z.png", "masks/z.png"]
    assert find(tmp_path, files, ["x.png", "sub/x.png", "y.jpg", "./z.png"]) == ["x.png", "sub/x.png", "y.jpg", "z.png"]


@pytest.mark.parametrize(
    ("files", "ids", "message"),
    [
        (["a/x.png", "b/x.png"], ["x.png"], r"row 2, column 'image': 'x.png' matches 2 .*a/x.png, b/x.png"),
        (["x.png", "b/x.png"], ["x.png"], r"matches 2 .*x.png, b/x.png"),
        (["x.png", "x.jpg"], ["x"], r"matches 2 .*x.jpg, x.png"),
        (["a/x.png"], ["a/x.png", "x.png"], r"row 3.*the id in row 2 both match a/x.png"),
        (["x.png"], ["a/x.png", "b/x.png"], r"row 3.*the id in row 2 both match x.png"),
    ],
)
def test_an_ambiguous_id_is_refused(tmp_path, files, ids, message):
    with pytest.raises(InputError, match=message):
        find(tmp_path, files, ids)


def test_a_dicom_file_is_found_by_its_sop_instance_uid(tmp_path):
    write_dicom(tmp_path / "images" / "IM1", "1.2.3.10")
    write_dicom(tmp_path / "images" / "IM2", "1.2.3.1")
    assert find(tmp_path, ["DICOMDIR"], ["1.2.3.1", "1.2.3.10", "1.2.3.4"]) == ["IM2", "IM1", None]
    write_dicom(tmp_path / "images" / "IM3", "1.2.3.1")
    with pytest.raises(InputError, match="is the SOPInstanceUID of IM2, IM3"):
        find(tmp_path, [], ["1.2.3.1"])


def test_linked_folders_are_searched_but_not_in_a_circle(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "x.png").touch()
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "images" / "loop").symlink_to(tmp_path / "images")
    assert find(tmp_path, [], ["x"]) == ["link/x.png"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="images does not exist"):
        find(tmp_path, [], ["x"])
