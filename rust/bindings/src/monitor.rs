//! Runs the core without the GIL, while Python still hears of progress and Ctrl-C.

use pyo3::prelude::*;
use ulam_core::runtime::Runtime;

use crate::errors::{OrRaise, foreign};

/// Calls `work` with a runtime that checks for signals and calls `progress(done, expected)` now and then.
pub fn run_detached<T: Send>(
    py: Python,
    threads: usize,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(&Runtime) -> ulam_core::Result<T> + Send,
) -> PyResult<T> {
    let monitor = |done: u64, expected: u64| {
        Python::attach(|py| {
            py.check_signals()?;
            progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (done, expected)).map(drop))
        })
        .map_err(foreign)
    };
    py.detach(|| work(&Runtime::new(threads, &monitor))).or_raise()
}
