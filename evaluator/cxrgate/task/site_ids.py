"""Two sites may use the same id for different images or patients."""

from collections.abc import Sequence


def at_site(site: str, name: str) -> str:
    return f"{site}/{name}" if site else name


def case_ids(sites: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names as they are, unless sites share one."""
    return list(names) if len(set(names)) == len(names) else list(map(at_site, sites, names))
