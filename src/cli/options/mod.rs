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
use super::option::{Section, Spec};

static KUBERNETES: Section = Section {
    title: "Only for Kubernetes",
    options: &[
        &waiting::MESH.spec,
        &waiting::POD_ANNOTATIONS.spec,
        &supervision::SHUTDOWN.spec,
        &supervision::SHUTDOWN_URL.spec,
        &identity::KEEP_HOME.spec,
        &messages::TERMINATION_LOG.spec,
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

pub fn all() -> impl Iterator<Item = &'static Spec> {
    SECTIONS.iter().flat_map(|section| section.options).copied()
}

pub fn of(command: Command) -> Vec<&'static Spec> {
    all()
        .filter(|option| option.commands.contains(&command))
        .collect()
}
