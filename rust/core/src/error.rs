//! The ways in which a computation can fail.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The problem is badly posed. The text is shown to the user as it is.
    #[error("{0}")]
    Input(String),
    /// A function gave NaN or infinity.
    #[error("{what} is {value} at {point:?}")]
    NotFinite { what: &'static str, value: f64, point: Vec<f64> },
    /// Raised by the user's own code, or by Ctrl-C, and passed on unchanged.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
    /// Another thread failed first. The runtime reports that failure and never this one.
    #[error("cancelled")]
    Cancelled,
}

/// Returns an [`Error::Input`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
