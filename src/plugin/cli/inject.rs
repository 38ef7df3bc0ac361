//! `kubectl podprep inject`.

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::arguments::{documents, filename, image, many, option, recursive, resources, switch};
use crate::plugin::error::Error;
use crate::plugin::inject::{self, Options, Request};
use crate::plugin::output;

pub const NAME: &str = "inject";

pub fn command() -> Command {
    Command::new(NAME)
        .about("Print the manifests with podprep added to the pods that ask for it")
        .after_help(
            "A pod asks by its podprep/ annotations, such as podprep/volumes: keys. The flags ask \
             the same for every pod in the input.",
        )
        .arg(filename())
        .arg(recursive())
        .arg(image().help("Take podprep from this image; required, except as a Kustomize function"))
        .arg(
            list("volume", "NAME")
                .help("Give the app its own copies of these volumes, named as in the pod spec")
                .value_parser(inject::parse_name),
        )
        .arg(
            option("mode", "MODE")
                .help("Give the copies this mode, in octal [default: 0400]")
                .value_parser(inject::parse_mode),
        )
        .arg(
            option("owner", "USER[:GROUP]")
                .help("Give the copies to this user of an image that starts as root")
                .value_parser(inject::parse_owner),
        )
        .arg(choice("watch").help("With =false, copy once, and add no native sidecar"))
        .arg(choice("atomic").help("Lay the copies out as the kubelet does [default: as --watch]"))
        .arg(switch("passwd").help("Give the app a passwd entry and a home, whatever its uid"))
        .arg(
            list("writable", "PATH")
                .help("Make these paths writable, starting with what the image has there")
                .value_parser(inject::parse_writable),
        )
        .arg(
            list("container", "NAME")
                .help("Limit --passwd and --writable to these containers")
                .value_parser(inject::parse_name),
        )
        .arg(resources())
}

fn choice(name: &'static str) -> Arg {
    option(name, "BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_parser(clap::value_parser!(bool))
}

/// An option that takes several values, by commas, by spaces or by being repeated.
fn list(name: &'static str, value_name: &'static str) -> Arg {
    option(name, value_name)
        .action(ArgAction::Append)
        .num_args(1..)
        .value_delimiter(',')
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode, Error> {
    let if_given = |name| matches.get_flag(name).then_some(true);
    let flags = Request {
        volumes: many(matches, "volume"),
        mode: matches.get_one("mode").copied(),
        owner: matches.get_one("owner").cloned(),
        watch: matches.get_one("watch").copied(),
        atomic: matches.get_one("atomic").copied(),
        passwd: if_given("passwd"),
        writable: many(matches, "writable"),
        containers: many(matches, "container"),
    };
    let documents = documents(matches)?;
    let config = inject::read_function_config(&documents)?;
    let image = matches.get_one("image").cloned().or(config.image);
    let resources = matches.get_one("resources").cloned().or(config.resources);
    let options = Options {
        image: image.ok_or(Error::NoImage)?,
        resources: resources.unwrap_or_default(),
        flags: flags.over(&config.request),
    };
    inject::inject(&documents, &options, output::Stdout::new())?;
    Ok(ExitCode::SUCCESS)
}
