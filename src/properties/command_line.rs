//! The whole command line. An input is arguments and `PODPREP_NAME=VALUE` variables, each ended by
//! a NUL.

use super::{Property, assert_one_line, parts, split};
use crate::cli::{self, Action, Invocation};
use crate::plan::Scope;
use crate::plan::Watch;
use crate::report::{Kind, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub const COMMAND_LINE: Property = Property {
    check,
    words: b"\0|--\0|app\0|app\0|-|--|=|;|\n| |:|/a|1|-q\0|-v\0|-qv\0|-h\0|--help\0|\
             --copy=/a:/b\0|--copy\0/a:~/b:text\0|--watch\0|\
             --concat=|--template=|--mkdir=/d\0|--export=A=/a\0|--mode=*.pem=0440\0|--dir-mode=|--owner=|--user\0app\0|\
             --keep-caps=|--expect-uid=|--expect-gid=|--home=|--workdir=|--passwd=|--username=|--mesh=istio\0|--wait=|\
             --pod-annotations=|--timeout=|--on-timeout=|--init\0|--init=|--shutdown=always\0|--shutdown-url=|\
             --reload-signal=|--reload-pidfile=|--log-format=json\0|--format=|--strict\0|--allow=|--termination-log=|\
             --own=|--seed=/a:/b\0|--set=A=|--require=|--umask=|--only-for=|--deny=|${env:A}|\
             --no-env\0|PODPREP_|PODPREP_COPY=/a:/b;/c:/d\0|PODPREP_INIT=yes\0|PODPREP_TIMEOUT=|PODPREP_NO_ENV=",
};

fn check(input: &[u8]) -> bool {
    let owned = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let (variables, words): (Vec<&[u8]>, Vec<&[u8]>) =
        split(input.strip_suffix(b"\0").unwrap_or(input), 0)
            .iter()
            .partition(|word| word.starts_with(b"PODPREP_"));
    let environment: Vec<(OsString, OsString)> = variables
        .iter()
        .map(|text| parts(text, b'=').map(owned).into())
        .collect();
    let words: Vec<OsString> = words.into_iter().map(owned).collect();
    let line =
        |start: &[&str]| [start.iter().map(OsString::from).collect(), words.clone()].concat();

    for start in [&[][..], &["prepare"], &["check"], &["doctor"], &["install"]] {
        judge(&line(start), &environment);
    }
    assert_eq!(
        command(&line(&["run", "--"]), &[]),
        Some(words.clone()).filter(|words| !words.is_empty())
    );
    assert_eq!(command(&line(&["run", "app"]), &[]), Some(line(&["app"])));
    if !words
        .iter()
        .any(|word| word.as_bytes().starts_with(b"--no-env="))
    {
        let without_variables = line(&["run", "--no-env"]);
        assert_eq!(
            judge(&without_variables, &environment),
            judge(&without_variables, &[])
        );
    }
    judge(&line(&["run"]), &environment);
    command(&line(&["run"]), &environment).is_some_and(|command| command.len() + 1 < words.len())
}

fn scope(environment: &[(OsString, OsString)]) -> Scope {
    Scope {
        cwd: Some("/work".into()),
        environment: environment.to_vec(),
    }
}

fn command(arguments: &[OsString], environment: &[(OsString, OsString)]) -> Option<Vec<OsString>> {
    let invocation = cli::parse(arguments, &scope(environment)).ok()?;
    matches!(invocation.action, Action::Run).then_some(invocation.plan.command)
}

/// Returns an outline of the outcome.
fn judge(arguments: &[OsString], environment: &[(OsString, OsString)]) -> String {
    let outcome: Result<Invocation> = cli::parse(arguments, &scope(environment));
    match outcome {
        Ok(Invocation {
            action,
            plan,
            warnings,
        }) => {
            assert!(
                arguments.ends_with(&plan.command),
                "CMD is not the end of the line: {:?}",
                plan.command
            );
            assert!(!matches!(action, Action::Run) || !plan.command.is_empty());
            assert!(plan.supervision.init || plan.supervision.watch != Watch::All);
            warnings
                .iter()
                .for_each(|warning| assert_one_line(&warning.message));
            format!(
                "{:?}",
                (
                    plan.command,
                    plan.files.rules.len(),
                    plan.waiting.timeout,
                    plan.supervision.init,
                    warnings
                )
            )
        }
        Err(problem) => {
            cli::salvage(arguments, &scope(environment));
            let has_placeholder = problem.kind == Kind::VariableMissing;
            assert_eq!(problem.exit_code, if has_placeholder { 65 } else { 2 });
            assert_one_line(&problem.message);
            assert_one_line(&problem.fix);
            format!("{problem:?}")
        }
    }
}
