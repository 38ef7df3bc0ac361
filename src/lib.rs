//! The code behind `podprep` and `kubectl-podprep`. The programs are the product; this library is not an API.

#[allow(dead_code)]
mod mesh;

#[cfg(feature = "plugin")]
mod manifest;

#[cfg(feature = "plugin")]
#[doc(hidden)]
pub use manifest::kubectl_podprep;
