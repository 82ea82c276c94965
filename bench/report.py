"""The targets, and the table that says which are met."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from bench.race import Timing, fastest

# The groups of contenders.
ISOTACH = "Isotach"
OPENED = "isotach.open"
PLAIN = "plain Flight"
FASTEST = "the fastest peer"
XARRAY = "xarray on Zarr"

MEMORY_LIMIT = 1 << 30


def tuned(group: str) -> str:
    return f"{group}, tuned"


@dataclass(frozen=True)
class Target:
    """Isotach should be `ahead` times as quick as the best of a group, or take at most `within` times its time."""

    against: str
    ahead: float | None = None
    within: float | None = None
    subject: str = ISOTACH
    # Takes the place of `ahead` against the group's tuned contenders.
    ahead_of_tuned: float | None = None


@dataclass(frozen=True)
class Row:
    job: str
    isotach: str = ""
    against: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    verdict: str = ""


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def judge(job: str, contenders: Sequence[Timing], targets: Sequence[Target]) -> list[Row]:
    """Makes a row for each target whose peers took part, and another where tuning made them quicker."""
    groups = {contender.group for contender in contenders}
    rows = []
    for subject, label in ((ISOTACH, job), (OPENED, f"{job}, isotach.open")):
        if subject not in groups:
            continue
        ours = fastest(contenders, [subject]).median
        contested = [target for target in targets if target.subject == subject and target.against in groups]
        if not contested:
            rows.append(Row(label, duration(ours)))
        for target in contested:
            usual = fastest(contenders, [target.against])
            best = fastest(contenders, [target.against, tuned(target.against)])
            rows.append(row_of(label, ours, usual, target))
            if best is not usual:
                rows.append(row_of(label, ours, best, replace(target, ahead=target.ahead_of_tuned or target.ahead)))
    return rows


def row_of(job: str, ours: float, rival: Timing, target: Target) -> Row:
    against = rival.group if rival.name == rival.group else f"{rival.group} ({rival.name})"
    times = job, duration(ours), against, duration(rival.median)
    if target.within:
        ratio = ours / rival.median
        return Row(*times, f"{ratio:.2f} x its time", f"within {target.within} x", verdict(ratio <= target.within))
    ratio = rival.median / ours
    goal = (f"{target.ahead} x", verdict(ratio >= target.ahead)) if target.ahead else ("", "")
    return Row(*times, f"{ratio:.3g} x", *goal)


def memory_row(job: str, peak: int) -> Row:
    return Row(f"memory: {job}", f"{peak >> 20} MiB", target="under 1 GiB", verdict=verdict(peak < MEMORY_LIMIT))


def table(rows: Sequence[Row]) -> str:
    cells = [("Job", "Isotach", "Against", "Its time", "Ratio", "Target", "Verdict"), *map(astuple, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, tuple("-" * width for width in widths))
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells)
