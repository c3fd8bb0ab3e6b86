//! The errors of the core. Each names the value that caused it.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("column {column} contains infinity")]
    Infinite { column: usize },
    #[error("column {column} contains missing values")]
    Missing { column: usize },
    #[error("{name} must be {requirement}, got {value}")]
    Parameter { name: &'static str, requirement: &'static str, value: f64 },
    #[error("expected {expected} {items}, got {actual}")]
    LengthMismatch { items: &'static str, expected: usize, actual: usize },
    #[error("at most {limit} {items} are supported, got {actual}")]
    LimitExceeded { items: &'static str, limit: usize, actual: usize },
    #[error("{operation} requires {requirement}")]
    Unsupported { operation: &'static str, requirement: &'static str },
    #[error("sample_weight is zero for all rows; at least one weight must be positive")]
    ZeroTotalWeight,
    #[error("invalid tree data: {0}")]
    CorruptModel(String),
    #[error("could not start threads: {0}")]
    Threads(String),
    #[error("the decision function overflows float64 in row {row}")]
    Overflow { row: usize },
    #[error("could not allocate {bytes} bytes")]
    Memory { bytes: usize },
    #[error("interrupted")]
    Interrupted,
}

pub(crate) fn check_parameter(is_valid: bool, name: &'static str, requirement: &'static str, value: f64) -> Result<()> {
    if is_valid { Ok(()) } else { Err(Error::Parameter { name, requirement, value }) }
}

pub(crate) fn check_supported(is_supported: bool, operation: &'static str, requirement: &'static str) -> Result<()> {
    if is_supported { Ok(()) } else { Err(Error::Unsupported { operation, requirement }) }
}

pub(crate) fn check_length(items: &'static str, expected: usize, actual: usize) -> Result<()> {
    if expected == actual { Ok(()) } else { Err(Error::LengthMismatch { items, expected, actual }) }
}

pub(crate) fn check_limit(items: &'static str, limit: usize, actual: usize) -> Result<()> {
    if actual <= limit { Ok(()) } else { Err(Error::LimitExceeded { items, limit, actual }) }
}
