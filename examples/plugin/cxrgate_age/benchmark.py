"""Reads the table into cases, and asks the model about one."""

from dataclasses import dataclass
from typing import Any

from cxrgate.plugin import Benchmark, Case, CaseFailedError, Session, read_table
from cxrgate_age.task import AgeOptions


@dataclass(frozen=True, kw_only=True)
class AgeCase(Case):
    age: float


class Ages(Benchmark[AgeCase]):
    needs = "classify"

    def __init__(self, options: AgeOptions) -> None:
        table = read_table(options.ages)
        images, ages = table.text(table.require("image")), table.numbers(table.require("age")).tolist()
        patients, sites = (
            table.text(column) if (column := table.find(name)) else [""] * len(table) for name in ("patient", "site")
        )
        for row, age in enumerate(ages):
            if not 0 <= age <= options.oldest:
                raise table.error(row, table.require("age"), f"is not an age from 0 to {options.oldest}")
        self.oldest = options.oldest
        self.settings = {"oldest": str(options.oldest)}
        self.cases = [
            AgeCase(
                id=image,
                images=(str(table.path.absolute().parent / image),),
                patient=patient or None,
                site=site or None,
                truth_sha256=str(age),
                age=age,
            )
            for image, age, patient, site in zip(images, ages, patients, sites, strict=True)
        ]

    def run_rows(self) -> dict[str, list[dict[str, Any]]]:
        return {"stored_age_scales": [{"oldest": self.oldest}]}

    def case_rows(self, case: AgeCase) -> dict[str, list[dict[str, Any]]]:
        return {"stored_ages": [{"age": case.age}]}

    async def play(self, case: AgeCase, session: Session) -> dict[str, list[dict[str, Any]]]:
        (score,) = await session.scores(case.images[0], ["age"])
        if score is None:
            raise CaseFailedError("the model gave no score for `age`.")
        return {"stored_ages": [{"age": case.age, "estimate": score * self.oldest}]}
