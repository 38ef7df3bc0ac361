//! podprep as its users meet it: real processes, files and uids. One module for each behaviour.

#[path = "../support/mod.rs"]
mod support;

mod copy;
