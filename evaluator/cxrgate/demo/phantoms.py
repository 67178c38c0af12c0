"""Synthetic chest radiographs with known lesions, from two sites, as files that every command reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxrgate.demo.chest import Chest, Field, boxes_around, inside
from cxrgate.tables.write import write_csv
from cxrgate_common.imaging import encode_png

SIZE = 256
PREVALENCE = {
    "Consolidation": 0.24,
    "Effusion": 0.20,
    "Cardiomegaly": 0.15,
    "Nodule": 0.09,
    "Pneumothorax": 0.06,
    "Hernia": 0.008,
}
HOME_SITE, OTHER_SITE = "main", "portable"
_OUTLINED = ("Consolidation", "Effusion", "Cardiomegaly")


@dataclass(frozen=True)
class Phantoms:
    labels: Path  # for `run classify`
    images: Path
    cases: Path  # for `build`, at SIZE pixels
    boxes: Path  # for `run detect`: each patch of consolidation


@dataclass(frozen=True)
class _Phantom:
    pixels: NDArray[np.uint8]
    lesions: dict[str, NDArray[np.bool_]]
    chest: Chest


def write_phantoms(folder: Path, *, patients: int, seed: int, cases: int = 42) -> Phantoms:
    """One image a patient. The builder's table gives up to `cases` cases. A tail class needs over 100 patients."""
    rng = np.random.default_rng(seed)
    has = {name: rng.permutation(patients) < max(1, int(share * patients)) for name, share in PREVALENCE.items()}
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)

    def save(name: str, pixels: NDArray[np.uint8] | NDArray[np.bool_]) -> str:
        (folder / name).write_bytes(encode_png(pixels.astype(np.uint8)))
        return name

    labels, rows, boxes = [], [], []
    lesions_wanted, clear_wanted = cases - cases // 3, cases // 3
    for index in range(patients):
        patient, site = f"P{index + 1:04}", (HOME_SITE, OTHER_SITE)[index % 2]
        findings = [name for name in PREVALENCE if has[name][index]]
        sex, age = rng.choice(["F", "M"]), int(rng.integers(20, 80)) + 4 * len(findings)
        phantom = _draw(findings, site, rng)
        image = save(f"images/{patient}.png", phantom.pixels)
        labels.append([f"{patient}.png", patient, site, sex, age, *(int(name in findings) for name in PREVALENCE)])
        patches = boxes_around(phantom.lesions["Consolidation"]) if "Consolidation" in findings else []
        drawn = [["Consolidation", *box] for box in patches] or [[""] * 5]
        boxes += [[f"{patient}.png", patient, site, *lesion] for lesion in drawn]
        if not findings and clear_wanted:
            clear_wanted -= 1
            rows.append([image, "", "", "", "", patient, site])
        elif len(findings) == 1 and findings[0] in _OUTLINED and lesions_wanted:
            lesions_wanted -= 1
            chest = phantom.chest
            mask = save(f"masks/{patient}-lesion.png", phantom.lesions[findings[0]])
            lungs = save(f"masks/{patient}-lungs.png", (chest.in_lung > 0) * np.where(chest.x < 0, 1, 2))
            heart = save(f"masks/{patient}-heart.png", chest.in_heart > 0)
            rows.append([image, findings[0], mask, lungs, heart, patient, site])
    made = Phantoms(folder / "labels.csv", folder / "images", folder / "cases.csv", folder / "boxes.csv")
    with made.labels.open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ["image", "patient", "site", "sex", "age", *PREVALENCE], labels)
    with made.cases.open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ["image", "lesion", "mask", "lungs", "heart", "patient", "site"], rows)
    with made.boxes.open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ["image", "patient", "site", "class", "x_min", "y_min", "x_max", "y_max"], boxes)
    return made


def _draw(findings: list[str], site: str, rng: np.random.Generator) -> _Phantom:
    chest = Chest(
        SIZE,
        scale=rng.uniform(0.92, 1.04),
        left=rng.uniform(-0.02, 0.02),
        down=rng.uniform(-0.02, 0.03),
        heart_width=rng.uniform(0.158, 0.21) if "Cardiomegaly" in findings else rng.uniform(0.125, 0.165),
        diaphragm=rng.uniform(0.685, 0.715),
        rib_phase=rng.random(),
    )
    picture = chest.tissue + chest.bones + chest.air * _vessels(chest, rng)
    lesions = {"Cardiomegaly": chest.in_heart > 0} if "Cardiomegaly" in findings else {}
    for name in findings:
        if name in _LESIONS:
            shadow, lesions[name] = _LESIONS[name](chest, rng)
            picture = picture + shadow
    if site == OTHER_SITE:
        # A bedside unit: more scatter, an uneven beam and a lower dose.
        beam = rng.normal(0, 0.11) * chest.x + rng.normal(0, 0.11) * (chest.y - 0.5)
        picture = 0.14 + 0.72 * np.maximum(picture, 0) ** 0.8 + beam
    noise = rng.standard_normal(picture.shape, np.float32) * (0.03 if site == OTHER_SITE else 0.008)
    pixels = np.clip((picture * rng.uniform(0.94, 1.06) + noise) * 255, 0, 255).astype(np.uint8)
    return _Phantom(pixels, lesions, chest)


def _vessels(chest: Chest, rng: np.random.Generator) -> Field:
    outward, down = np.abs(chest.x) - 0.04, chest.y - 0.44
    reach = np.hypot(outward, down)
    angle = np.arctan2(down, outward) + 0.06 * np.sin(reach * 45 + rng.uniform(0, 6)) + np.sign(chest.x)
    streaks = np.cos(angle * 17 + rng.uniform(0, 6)) * np.cos(angle * 7 + reach * 30 + rng.uniform(0, 6))
    vessels: Field = 0.07 * streaks * np.exp(-reach / 0.16)
    return vessels


def _sides(rng: np.random.Generator, both: float) -> list[int]:
    return [-1, 1] if rng.random() < both else [1 if rng.random() < 0.5 else -1]


def _consolidation(chest: Chest, rng: np.random.Generator) -> tuple[Field, NDArray[np.bool_]]:
    patches = []
    for side in _sides(rng, both=0.3):
        across, down = chest.x - side * rng.uniform(0.17, 0.24), (chest.y - rng.uniform(0.30, 0.52)) / 1.2
        angle = np.arctan2(down, across)
        lobes = sum(rng.uniform(0.04, 0.16) * np.cos(n * angle + rng.uniform(0, 6)) for n in (2, 3, 5))
        patches.append(rng.uniform(0.065, 0.14) * (1 + lobes) - np.hypot(across, down))
    depth = np.max(patches, axis=0)
    return rng.uniform(0.015, 0.24) * inside(depth, 0.04) * chest.air, (depth > 0) & (chest.air > 0.5)


def _effusion(chest: Chest, rng: np.random.Generator) -> tuple[Field, NDArray[np.bool_]]:
    meniscus = 0.08 * np.exp(-np.maximum(chest.from_wall, 0) / 0.06)
    level = np.ones_like(chest.x)
    for side in _sides(rng, both=0.3):
        level[chest.x * side > 0] = chest.diaphragm - rng.uniform(0.0, 0.17)
    depth = chest.y - level + meniscus
    return rng.uniform(0.03, 0.36) * inside(depth, 0.04) * chest.air, (depth > 0) & (chest.air > 0.5)


def _nodule(chest: Chest, rng: np.random.Generator) -> tuple[Field, NDArray[np.bool_]]:
    across, down = chest.x - _sides(rng, both=0)[0] * rng.uniform(0.15, 0.25), chest.y - rng.uniform(0.3, 0.5)
    depth = rng.uniform(0.010, 0.016) - np.hypot(across, down)
    return rng.uniform(0.11, 0.22) * inside(depth, 0.008), depth > 0


def _pneumothorax(chest: Chest, rng: np.random.Generator) -> tuple[Field, NDArray[np.bool_]]:
    gap = rng.uniform(0.035, 0.08) * inside(0.55 - chest.y, 0.3) - chest.from_wall
    lung = chest.air * (chest.x * _sides(rng, both=0)[0] > 0)
    pleural_line = 0.07 * inside(0.003 - np.abs(gap), 0.005)
    return lung * (pleural_line - rng.uniform(0.03, 0.12) * inside(gap, 0.008)), (gap > 0) & (lung > 0.5)


def _hernia(chest: Chest, rng: np.random.Generator) -> tuple[Field, NDArray[np.bool_]]:
    depth = np.minimum(rng.uniform(0.04, 0.055) - np.hypot(chest.x - 0.04, chest.y - 0.66), 0.67 - chest.y)
    return -rng.uniform(0.05, 0.12) * inside(depth, 0.01), depth > 0


_LESIONS = {
    "Consolidation": _consolidation,
    "Effusion": _effusion,
    "Nodule": _nodule,
    "Pneumothorax": _pneumothorax,
    "Hernia": _hernia,
}
