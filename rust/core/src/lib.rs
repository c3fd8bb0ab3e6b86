//! The algorithms behind `gsml_rs`. This crate does not depend on Python and does no file I/O.

pub mod builder;
pub mod criterion;
pub mod data;
pub mod ensemble;
pub mod error;
pub mod explain;
pub mod inference;
pub mod linear;
mod math;
pub mod memory;
pub mod model;
pub mod parallel;
pub mod random;
pub mod simd;
pub mod splitter;
pub mod sum;
mod team;

pub use error::{Error, Result};
