//! `kubectl podprep policy`.

use std::process::ExitCode;

use clap::{ArgAction, ArgMatches, Command};

use super::arguments::{image, many, one, option, resources};
use crate::plugin::error::Error;
use crate::plugin::{inject, output};

pub const NAME: &str = "policy";

pub fn command() -> Command {
    Command::new(NAME)
        .about("Print an admission policy that acts on podprep/ annotations in the API server")
        .after_help("Install it with: kubectl podprep policy --image IMAGE | kubectl apply -f -")
        .arg(image().required(true))
        .arg(
            option("api-version", "VERSION")
                .help("Write this version: v1 from Kubernetes 1.36, v1beta1 for 1.34 and 1.35")
                .value_parser(["v1", "v1beta1"])
                .default_value("v1"),
        )
        .arg(
            option("namespace", "NAME")
                .short('n')
                .help("Act only in these namespaces, and not in all; can be repeated")
                .action(ArgAction::Append)
                .value_delimiter(',')
                .value_parser(parse_namespace),
        )
        .arg(
            option("name", "NAME")
                .default_value("podprep")
                .value_parser(parse_namespace),
        )
        .arg(resources())
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode, Error> {
    output::print(&inject::policy(
        &one::<String>(matches, "name"),
        &one::<String>(matches, "api-version"),
        &one::<String>(matches, "image"),
        &matches.get_one("resources").cloned().unwrap_or_default(),
        &many(matches, "namespace"),
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn parse_namespace(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let has_dash_at_edge = text.starts_with('-') || text.ends_with('-');
    if !(1..=63).contains(&text.len()) || !text.chars().all(is_allowed) || has_dash_at_edge {
        return Err("a namespace's name has up to 63 lower-case letters, digits and inner dashes");
    }
    Ok(text.to_owned())
}
