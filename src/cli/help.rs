//! The text of `--help`.

use super::command::Command;
use super::option::{Section, Spec};
use super::options::SECTIONS;

const INTRODUCTION: &str = "\
podprep prepares a container and gets out of the way: it copies mounted secrets into memory with
the right owner and mode, checks the uid against the home and cwd, waits for the mesh, and execs.

Usage: podprep COMMAND [OPTIONS]

Commands:
";

const VARIABLES: &str = "
Options marked ... may be repeated. Each is also a variable: --log-format is PODPREP_LOG_FORMAT.
Repeated values are separated there by ; or newlines. A flag replaces its variable.
Any value may hold ${env:NAME} or ${env:NAME:-DEFAULT}.
";

const EXIT_CODES: &str = "
Exit codes: 1 a fault was found, 2 usage, 65 content or limit, 66 source, 69 timeout, 70 a bug,
71 system, 73 destination, 77 identity, 126 CMD cannot run, 127 CMD not found, 128+n signal n.
";

pub fn overview() -> String {
    let mut text = String::from(INTRODUCTION);
    for command in Command::ALL {
        text += &format!("  {:9}{}\n", command.name(), command.about());
    }
    text += "\nExamples:";
    text += Command::Run.examples();
    text + "\npodprep COMMAND --help lists the options; podprep --version prints the version.\n"
}

pub fn of(command: Command) -> String {
    let name = command.name();
    let operands = command.operands();
    let mut text = format!(
        "Usage: podprep {name} [OPTIONS]{operands}\n  {}\n",
        command.about()
    );
    for section in SECTIONS {
        text += &describe_section(section, command);
    }
    format!(
        "{text}{VARIABLES}\nExamples:{}{EXIT_CODES}",
        command.examples()
    )
}

/// Empty if the command has none of the section's options.
fn describe_section(section: &Section, command: Command) -> String {
    let specs = section.options.iter().copied();
    let lines: String = specs
        .filter(|spec| spec.commands.contains(&command))
        .map(describe_option)
        .collect();
    if lines.is_empty() {
        return lines;
    }
    format!("\n{}:\n{lines}{}", section.title, section.note)
}

fn describe_option(spec: &Spec) -> String {
    let mut usage = match spec.short {
        Some(letter) => format!("-{letter}, --{}", spec.name),
        None => format!("--{}", spec.name),
    };
    if let Some(value_name) = spec.value_name {
        usage += &format!(" {value_name}");
    }
    if spec.is_repeatable {
        usage += "...";
    }
    format!("  {usage:31}  {}\n", spec.help)
}
