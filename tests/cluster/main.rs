//! podprep on a real Kubernetes cluster. `tests/all` starts one and runs these; see docs/testing.md.

mod harness;

mod examples;
#[cfg(feature = "plugin")]
mod plugin;
