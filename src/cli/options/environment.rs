//! The options that make CMD's variables, and that say which program CMD is.

use crate::cli::command::ONLY_RUN;
use crate::cli::option::{Opt, Section};
use crate::cli::values::Values;
use crate::plan::{self, Assignment, Export, Glob, Program, Variables};
use crate::report::Result;
use std::ffi::OsString;

pub static SECTION: Section = Section {
    title: "Environment and command",
    options: &[
        &EXPORT.spec,
        &SET.spec,
        &REQUIRE.spec,
        &UNSET.spec,
        &UMASK.spec,
        &DEFAULT_COMMAND.spec,
        &ONLY_FOR.spec,
    ],
    note: "",
};

pub static EXPORT: Opt<Export> = Opt::new("export", "NAME[=FILE]|DIR/", Export::parse)
    .repeatable()
    .checkable()
    .help("set a variable from FILE, from $NAME_FILE, or for each file in DIR");

static SET: Opt<Assignment> = Opt::new("set", "NAME=VALUE", Assignment::parse)
    .repeatable()
    .secret_if(|_| true)
    .help("set a variable; VALUE may hold ${env:NAME} and ${file:PATH}");

static REQUIRE: Opt<Vec<u8>> = Opt::new("require", "NAME", plan::parse_one_variable_name)
    .repeatable()
    .checkable()
    .secret_if(|written| written.contains(&b'='))
    .help("fail if this variable is unset or empty");

static UNSET: Opt<Glob> = Opt::new("unset", "GLOB", plan::parse_variable_glob)
    .repeatable()
    .commands(ONLY_RUN)
    .secret_if(|written| written.contains(&b'='))
    .help("hide these variables from CMD");

static UMASK: Opt<u32> = Opt::new("umask", "MODE", |word| plan::parse_umask(&word.value()?))
    .commands(ONLY_RUN)
    .help("give CMD this umask");

pub static DEFAULT_COMMAND: Opt<OsString> =
    Opt::new("default-command", "PROGRAM", plan::parse_program)
        .commands(ONLY_RUN)
        .help("run PROGRAM if CMD is missing or begins with an option");

pub static ONLY_FOR: Opt<Glob> = Opt::new("only-for", "GLOB", plan::parse_program_glob)
    .repeatable()
    .commands(ONLY_RUN)
    .help("skip files and waits unless CMD runs such a program");

pub fn read(values: &Values) -> Result<Variables> {
    Ok(Variables {
        assignments: values.all(&SET)?,
        required: values.all(&REQUIRE)?,
        unset: values.all(&UNSET)?,
        umask: values.last(&UMASK)?,
    })
}

pub fn read_program(values: &Values) -> Result<Program> {
    Ok(Program {
        default: values.last(&DEFAULT_COMMAND)?,
        only_for: values.all(&ONLY_FOR)?,
        ..Program::default()
    })
}
