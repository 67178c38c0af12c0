"""`cxrgate build` and `cxrgate review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cxrgate.cli.app import PREPARE, app
from cxrgate.sources.paths import as_path
from cxrgate.terminal import printable

if TYPE_CHECKING:
    from cxrgate.builder.review import Review


@app.command(rich_help_panel=PREPARE)
def build(
    cases: Annotated[
        str,
        typer.Argument(metavar="CASES.csv", help="Columns: image, lesion, mask, lungs; optionally heart, patient."),
    ],
    folder: Annotated[Path, typer.Argument(metavar="OUT_DIR", help="A new or empty folder, or an earlier build.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same files.")] = 0,
) -> None:
    """Build a perception benchmark, in the CheXpercept layout, from your own images and masks."""
    from cxrgate.builder.build import build_benchmark

    built = build_benchmark(as_path(cases), folder, seed=seed)
    print(printable(f"Built {sum(built.paths.values()):,} cases with {built.questions:,} questions in {folder}.\n"))
    print(f"{'path':<18} {'cases':>6} {'with every question':>20}")
    for path, count in built.paths.items():
        print(f"{path:<18} {count:>6,} {built.whole[path]:>20,}")
    if built.left_out:
        print("\nQuestions left out, for want of a clear answer:")
        for reason, count in built.left_out.items():
            print(f"{count:>6,}  {reason}")
    print(printable(f"\n{_standing(built.review, folder)}"))


@app.command(rich_help_panel=PREPARE)
def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A benchmark that `cxrgate build` made.")],
    decisions: Annotated[list[Path], typer.Argument(metavar="DECISIONS.csv...", help="Saved from DIR/review.html.")],
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="For rows that name no reviewer.")] = None,
) -> None:
    """Apply your experts' decisions to a built benchmark. Rejected cases are set aside, and can come back."""
    from cxrgate.builder.review import apply_review

    print(printable(_standing(apply_review(folder, decisions, reviewer=reviewer), folder)))


def _standing(review: "Review", folder: Path) -> str:
    counts = f"{review.accepted:,} accepted, {review.rejected:,} rejected"
    if review.complete:
        return f"Reviewed by {', '.join(review.reviewers)}: {counts}."
    start = f"{counts}, {review.undecided:,} undecided." if review.reviewers else "Nobody has reviewed these cases."
    return (
        f"{start} Results will say that the benchmark is unreviewed until each case is decided:\n"
        f"open {folder / 'review.html'}, then run `cxrgate review {folder} decisions.csv`."
    )
