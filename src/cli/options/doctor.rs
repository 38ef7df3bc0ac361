//! The options that only `doctor` has.

use crate::bytes;
use crate::cli::command::Command;
use crate::cli::option::{Opt, Section};
use crate::cli::values::Values;
use crate::report::{Result, problem};

pub static SECTION: Section = Section {
    title: "Process",
    options: &[&PID.spec],
    note: "",
};

static PID: Opt<i32> = Opt::new("pid", "PID", |word| {
    match bytes::number(&word.value()?, 10).map(i32::try_from) {
        Some(Ok(pid @ 1..)) => Ok(pid),
        _ => Err("give the number of a process, such as 1".into()),
    }
})
.commands(&[Command::Doctor])
.help("examine this process in place of podprep's own");

pub fn read(values: &Values) -> Result<Option<i32>> {
    let pid = values.last(&PID)?;
    if pid.is_some() && !values.operands.is_empty() {
        values.refuse(problem!(Usage, "--pid takes no CMD";
            "a program can be tried only in podprep's own container";
            "run podprep doctor CMD there, as the app's user"))?;
    }
    Ok(pid)
}
