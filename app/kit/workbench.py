"""The frame of every page: a form on the left, and on the right its run and the results."""

from collections.abc import Callable

import streamlit as st

import ulam
from kit import results
from kit.data import NeedsInput
from kit.jobs import Job
from kit.runs import Run, this_visit

# A run that ends this soon is shown at once, with no progress bar in between.
_PATIENCE_SECONDS = 1.0


def workbench(title: str, purpose: str, form: Callable[[str], Job], *, is_live: bool = False) -> None:
    """`form` draws the fields, given the page's name. A live page runs whenever they change."""
    left, right = st.columns([5, 8], gap="large")
    job, fault = None, None
    with left:
        st.subheader(title, anchor=False)
        st.caption(purpose)
        try:
            job = form(title)
        except (ulam.InputError, NeedsInput) as error:
            fault = error

    with right:
        visit = this_visit()
        runs = visit.runs(title)
        is_busy = bool(runs) and not runs[-1].finished.is_set()
        bar = st.container(horizontal=True, vertical_alignment="center")
        label, is_ready = "Draw again" if is_live else "Run", job is not None and not is_busy
        is_clicked = bar.button(label, key=f"{title}/run", type="primary", width=140, disabled=not is_ready)
        if job is not None and (is_clicked or (is_live and not (runs and runs[-1].job == job))):
            visit.start(title, job, replace=is_live)
            runs = visit.runs(title)
            runs[-1].finished.wait(_PATIENCE_SECONDS)

        with st.container():
            done = [run for run in runs if run.finished.is_set()]
            if isinstance(fault, NeedsInput):
                st.info(str(fault))
            elif fault is not None:
                results.show_fault("Something in the form needs mending.", str(fault))
            if len(done) < len(runs):
                _watch(runs[-1])
            elif runs and runs[-1].failure is not None and runs[-1].job == job:
                results.show_fault("This could not be run.", runs[-1].failure)
            elif not runs and fault is None:
                bar.caption("Press Run to see the result here.")
                results.load_ahead()
        if done := [run for run in done if run.failure is None]:
            run = _choose_run(done, bar)
            if run.job != job and not is_live:
                bar.caption("The form has changed since this run.")
            results.show(run, done)


@st.fragment(run_every=0.2)
def _watch(run: Run) -> None:
    if run.finished.is_set():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(run.progress, f"{'Stopping' if run.stop.is_set() else 'Running'}: {run.seconds:.0f} s")
        st.button("Stop", key=f"{run.page}/stop", on_click=run.stop.set, help="Keeps what is done so far.")


def _choose_run(runs: list[Run], bar: st.delta_generator.DeltaGenerator) -> Run:
    if len(runs) == 1:
        return runs[0]
    by_label = {f"Run {run.number}: {run.job.title[:60]}": run for run in reversed(runs)}
    key = f"{runs[-1].page}/shown/{runs[-1].number}"
    return by_label[bar.selectbox("The run to show", list(by_label), key=key, label_visibility="collapsed", width=340)]
