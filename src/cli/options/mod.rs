//! The table of options. Each step declares its own, and reads them into its part of the plan.

pub mod doctor;
pub mod environment;
pub mod files;
pub mod identity;
pub mod messages;
pub mod supervision;
pub mod volumes;
pub mod waiting;

use super::command::Command;
use super::option::{AnyOpt, Section};

static KUBERNETES: Section = Section {
    title: "Only for Kubernetes",
    options: &[
        &waiting::MESH,
        &waiting::POD_ANNOTATIONS,
        &supervision::SHUTDOWN,
        &supervision::SHUTDOWN_URL,
        &identity::KEEP_HOME,
        &messages::TERMINATION_LOG,
    ],
    note: "",
};

/// In the order of `--help`.
pub static SECTIONS: &[&Section] = &[
    &files::SECTION,
    &volumes::SECTION,
    &identity::SECTION,
    &environment::SECTION,
    &waiting::SECTION,
    &supervision::SECTION,
    &KUBERNETES,
    &doctor::SECTION,
    &messages::SECTION,
];

pub fn all() -> impl Iterator<Item = &'static dyn AnyOpt> {
    SECTIONS.iter().flat_map(|section| section.options).copied()
}

pub fn of(command: Command) -> Vec<&'static dyn AnyOpt> {
    all()
        .filter(|option| option.spec().commands.contains(&command))
        .collect()
}
