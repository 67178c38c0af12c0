"""An image source as a plug-in would write it: zip:///data/images.zip/a.png is a member of an archive."""

import zipfile

from cxrgate.sources import ImageSource, ImageVersion


class ZipSource(ImageSource):
    def list(self, folder):
        path, inner = _split(folder)
        prefix = f"{inner}/" if inner else ""
        with zipfile.ZipFile(path) as archive:
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def read(self, location):
        path, name = _split(location)
        with zipfile.ZipFile(path) as archive:
            return archive.read(_member(archive, name))

    def version(self, location):
        path, name = _split(location)
        with zipfile.ZipFile(path) as archive:
            member = _member(archive, name)
        return ImageVersion(member.file_size, (member.CRC,))


def _split(location):
    path, suffix, name = location.removeprefix("zip://").partition(".zip")
    return path + suffix, name.removeprefix("/")


def _member(archive, name):
    try:
        return archive.getinfo(name)
    except KeyError:
        raise FileNotFoundError(f"the archive has no {name}") from None
