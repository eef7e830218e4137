"""Puts the core's doubts about an integral into plain words."""

from ulam.integration.problem import Problem
from ulam.integration.report import Report, Settings

_MORE_POINTS = "Raise evals, or change variables so that the integrand is flatter."


def judge(report: Report, problem: Problem, settings: Settings, *, stopped: bool) -> tuple[bool, list[str]]:
    """Whether the result is reliable, and the warnings that go with it."""
    if report.estimate is None:
        if stopped:
            return False, ["The run was stopped before any iteration counted, so this is at best a rough value."]
        return True, []

    faults, notes = [_explain(report, problem)] if report.doubt else [], []
    if stopped:
        notes.append(f"The run was stopped after {report.evals:,} evaluations; the error bar is for those.")
    elif report.excess is not None and report.excess > 1 and not faults:
        (faults if settings.demands_tolerance else notes).append(
            f"The tolerance was not reached within the cap of {settings.budget:,} evaluations: the error is "
            f"{report.excess:.3g} times too large. Raise evals, or give an atol if the integral is near zero."
        )
    if not faults and len(report.estimate[0]) > 1 and (unseen := _unseen_outputs(report, problem)):
        shown = ", ".join(unseen[:5]) + (f" and {len(unseen) - 5} more" if len(unseen) > 5 else "")
        notes.append(f"Nothing non-zero was seen for {shown}.")
    return not faults, faults + notes


def _explain(report: Report, problem: Problem) -> str:
    assert report.doubt is not None
    kind, output, numbers = report.doubt
    layout = problem.layout
    subject = "the integral" if layout.size == 1 else f"the output {layout.labels()[output]}"
    match kind:
        case "nothing seen":
            return (
                f"Nothing non-zero was seen in {report.evals:,} evaluations. If the integrand is not zero everywhere, "
                "narrow the limits around where it is large, or change units so that it is about 1 wide."
            )
        case "glimpsed":
            return (
                "The search of the whole region hit the integrand only a few times, so another part as small may have "
                "been missed. Raise evals, or narrow the limits."
            )
        case "few points":
            return (
                f"A few points carry most of {subject}, so its error cannot be judged: it has narrow peaks, or it "
                f"diverges. {_MORE_POINTS}"
            )
        case "heavy tail":
            worse = ", and it may even diverge" if numbers[0] > 0.8 else ""
            return (
                f"Rare points with very large weights matter to {subject} (their Pareto shape is {numbers[0]:.2f}), "
                f"so the error bar is probably too small{worse}. {_MORE_POINTS}"
            )
        case "diverges":
            return (
                f"The integral seems to diverge at a limit of {problem.region.labels[int(numbers[0])]}. Look for a "
                "singularity there, or a tail that falls too slowly, and subtract it or cut it off."
            )
        case "lost peak":
            place = problem.region.describe(problem.core.locate(numbers), digits=4)
            return (
                f"Training met a peak near {place} that the final points hardly reach, so part of {subject} may be "
                "missing. Raise evals, or split the region so that each part has one peak."
            )
        case _:
            return f"The iterations disagree by more than their errors (Q = {numbers[0]:.1g}). {_MORE_POINTS}"


def _unseen_outputs(report: Report, problem: Problem) -> list[str]:
    assert report.estimate is not None
    sdev = report.estimate[1][: problem.layout.size]
    unseen = ((sdev == 0) & (sdev[problem.layout.partners()] == 0)).nonzero()[0]
    labels = problem.layout.labels() if unseen.size else []
    return [labels[place] for place in unseen]
