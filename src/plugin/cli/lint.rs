//! `kubectl podprep lint`.

use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgAction, ArgMatches, Command, ValueEnum, value_parser};

use super::arguments::{documents, filename, many, one, option, recursive, switch};
use crate::plugin::error::Error;
use crate::plugin::lint::{self, Finding};
use crate::plugin::model::IdRange;
use crate::plugin::output;

pub const NAME: &str = "lint";

pub const EXIT_FINDINGS: u8 = 1;

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Text, Self::Json]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Text => "text",
            Self::Json => "json",
        }))
    }
}

pub fn command() -> Command {
    let rules = || lint::rule_names().map(PossibleValue::new);
    let deniable = rules().chain([PossibleValue::new(lint::ALL)]);
    Command::new(NAME)
        .about("Report the faults that keep a pod from starting or ending")
        .after_help(
            "The exit code is 1 if there is an error (with --strict, also a warning), and 2 if \
             the input cannot be read.",
        )
        .arg(filename())
        .arg(recursive())
        .arg(output_flag())
        .arg(switch("notes").help("Also print what is true but may not matter"))
        .arg(switch("strict").help("Make every warning an error, as --deny all does"))
        .arg(
            option("deny", "RULE")
                .help(
                    "Make this rule's warnings errors, or with all, every rule's; can be repeated",
                )
                .action(ArgAction::Append)
                .value_delimiter(',')
                .value_parser(PossibleValuesParser::new(deniable))
                .hide_possible_values(true),
        )
        .arg(
            option("ignore", "RULE")
                .help("Skip this rule; can be repeated")
                .action(ArgAction::Append)
                .value_delimiter(',')
                .value_parser(PossibleValuesParser::new(rules())),
        )
        .arg(
            option("uid-range", "START/LENGTH")
                .help("Take these as the ids that OpenShift allows, whatever a Namespace says")
                .value_parser(value_parser!(IdRange)),
        )
}

/// `-o`, for a subcommand that prints findings.
pub fn output_flag() -> Arg {
    option("output", "FORMAT")
        .short('o')
        .help("Print the findings in this format")
        .value_parser(value_parser!(Format))
        .default_value("text")
}

/// Prints findings as `output_flag()` asks.
pub fn print(matches: &ArgMatches, findings: &[Finding]) -> Result<(), Error> {
    output::print(&match one(matches, "output") {
        Format::Text => lint::to_text(findings),
        Format::Json => lint::to_json(findings),
    })
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode, Error> {
    let options = lint::Options {
        ignored: many(matches, "ignore"),
        denied: many(matches, "deny"),
        shows_notes: matches.get_flag("notes"),
        uid_range: matches.get_one("uid-range").copied(),
    };
    let strict = matches.get_flag("strict");
    let findings = lint::lint(&documents(matches)?, &options)?;
    print(matches, findings.as_deref().unwrap_or_default())?;

    let fails = match findings {
        Some(findings) => findings.iter().any(|finding| finding.fails(strict)),
        // An earlier command of the pipeline has most likely failed.
        None => {
            let message = "the input holds no pod or workload, so nothing was checked";
            output::report("warning", message);
            strict || options.denies(lint::ALL)
        }
    };
    if fails {
        return Ok(ExitCode::from(EXIT_FINDINGS));
    }
    Ok(ExitCode::SUCCESS)
}
