//! The one table of the programs that mind a file's mode or owner, and how a manifest shows that
//! one of them reads a file.

use crate::posix::{Path, PathBuf};

use crate::plugin::model::script::{self, base_name};
use crate::plugin::model::{Container, is_known};

#[derive(Clone, Copy)]
enum Demand {
    /// None of these bits, whoever owns the file.
    Lacks(u32),
    /// No group or other bits on a file of the reader's own. Another's file is not examined.
    PrivateIfOwn,
    /// The reader's own with no group or other bits, or root's with at most group read.
    OwnOrRoots,
    /// The reader's own, with none of these bits.
    OwnAndLacks(u32),
}

pub struct ModeCheck {
    /// With what it does, to go before "such a file".
    pub reaction: &'static str,
    demand: Demand,
    /// The programs for which `flags` have this meaning.
    programs: &'static [&'static str],
    /// Flags of those programs whose value is the file.
    flags: &'static [&'static str],
    /// Words that are followed by `=FILE`, and mean the same whatever program is given them.
    settings: &'static [&'static str],
    variables: &'static [&'static str],
    /// How the path ends where the program finds the file by itself.
    places: &'static [&'static str],
    /// Parts of a name, in lower case and without punctuation, that suggest such a file.
    hints: &'static [&'static str],
}

const NONE: ModeCheck = ModeCheck {
    reaction: "",
    demand: Demand::Lacks(0o077),
    programs: &[],
    flags: &[],
    settings: &[],
    variables: &[],
    places: &[],
    hints: &[],
};

static CHECKS: [ModeCheck; 8] = [
    ModeCheck {
        reaction: "ssh, when it runs as the key's owner, refuses",
        demand: Demand::PrivateIfOwn,
        programs: &["ssh", "scp", "sftp", "autossh"],
        flags: &["-i"],
        settings: &["IdentityFile"],
        variables: &[
            "GITSYNC_SSH_KEY_FILE",
            "GIT_SSH_KEY_FILE",
            "ANSIBLE_PRIVATE_KEY_FILE",
        ],
        places: &[".ssh/id_rsa", ".ssh/id_ecdsa", ".ssh/id_ed25519"],
        hints: &["ssh", "idrsa", "idecdsa", "ided25519", "deploykey"],
    },
    ModeCheck {
        reaction: "libpq ignores",
        settings: &["passfile"],
        variables: &["PGPASSFILE"],
        places: &[".pgpass"],
        hints: &["pgpass"],
        ..NONE
    },
    ModeCheck {
        reaction: "PostgreSQL and its clients refuse",
        demand: Demand::OwnOrRoots,
        programs: &["postgres"],
        settings: &["ssl_key_file", "sslkey"],
        variables: &["PGSSLKEY"],
        places: &[".postgresql/postgresql.key"],
        ..NONE
    },
    ModeCheck {
        reaction: "MongoDB refuses",
        programs: &["mongod", "mongos"],
        flags: &["--keyFile"],
        settings: &["--keyFile"],
        hints: &["keyfile"],
        ..NONE
    },
    ModeCheck {
        reaction: "Erlang refuses",
        places: &[".erlang.cookie"],
        hints: &["cookie"],
        ..NONE
    },
    ModeCheck {
        reaction: "Java's JMX agent refuses",
        programs: &["java"],
        settings: &["-Dcom.sun.management.jmxremote.password.file"],
        hints: &["jmxremotepassword"],
        ..NONE
    },
    ModeCheck {
        reaction: "munged refuses",
        demand: Demand::OwnAndLacks(0o066),
        programs: &["munged"],
        flags: &["--key-file"],
        places: &["munge/munge.key"],
        hints: &["munge"],
        ..NONE
    },
    // Other readers of the file do not mind, so its place proves nothing.
    ModeCheck {
        reaction: "Python's netrc module refuses",
        hints: &["netrc"],
        ..NONE
    },
];

/// A file that a container gives to a program that checks modes.
pub struct Use {
    pub check: &'static ModeCheck,
    pub path: PathBuf,
    /// Whether that program is the container's own command, so that nothing can mend the file.
    pub is_direct: bool,
}

impl ModeCheck {
    /// `reader` is None where the image decides the uid.
    pub fn refuses(&self, mode: u32, owner: u32, reader: Option<u32>) -> bool {
        match self.demand {
            Demand::Lacks(bits) => mode & bits != 0,
            Demand::PrivateIfOwn => reader.unwrap_or(0) == owner && mode & 0o077 != 0,
            Demand::OwnOrRoots if owner == 0 => mode & 0o037 != 0,
            Demand::OwnOrRoots => mode & 0o077 != 0,
            Demand::OwnAndLacks(bits) => mode & bits != 0 || reader.is_some_and(|uid| uid != owner),
        }
    }

    /// Whether it takes a file of root's that the group can read, which is what fsGroup leaves.
    /// ssh does not count: that depends on the uid, and scripts around it chmod the key.
    pub fn takes_group_readable(&self) -> bool {
        matches!(self.demand, Demand::OwnOrRoots)
    }

    /// Whether the refusal is sure to end the program. ssh goes on to its other keys.
    pub fn is_fatal(&self) -> bool {
        !matches!(self.demand, Demand::PrivateIfOwn)
    }

    /// The program that finds a file at this path by itself.
    pub fn looking_at(path: &Path) -> Option<&'static Self> {
        CHECKS
            .iter()
            .find(|check| check.places.iter().any(|place| path.ends_with(place)))
    }

    /// The program that the name of a volume, a Secret or a file suggests.
    pub fn suggested_by(name: &str) -> Option<&'static Self> {
        let name = name.to_ascii_lowercase();
        let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        // From the start of a word only: `business-share` has nothing to do with ssh.
        let has = |hint: &&str| {
            (0..words.len()).any(|start| {
                words[start..words.len().min(start + 3)]
                    .concat()
                    .starts_with(hint)
            })
        };
        CHECKS.iter().find(|check| check.hints.iter().any(has))
    }

    fn files_in(&self, text: &str) -> Vec<String> {
        let mut files = Vec::new();
        for step in script::steps(text) {
            let mut is_its_own = self.programs.contains(&step.program);
            let mut words = step.arguments.iter().copied().peekable();
            while let Some(word) = words.next() {
                // A wrapper may stand before the program, as may an assignment.
                is_its_own |= self.programs.contains(&base_name(word));
                if (is_its_own && self.flags.contains(&word)) || self.settings.contains(&word) {
                    files.extend(words.peek().map(|file| (*file).to_owned()));
                } else if is_its_own
                    && let Some((flag, file)) = word.split_once('=')
                    && self.flags.contains(&flag)
                {
                    files.push(file.to_owned());
                }
            }
        }
        for setting in self.settings {
            for rest in text.split(&format!("{setting}=")).skip(1) {
                let ends = |c: char| c.is_whitespace() || "&;\"'".contains(c);
                let file = rest.trim_start_matches(['"', '\'']).split(ends).next();
                files.extend(file.map(str::to_owned));
            }
        }
        files
    }
}

/// The files that a container's command line and variables name for a program that checks modes.
pub fn uses(container: &Container) -> Vec<Use> {
    let environment = container.process.environment();
    // The image's name stands for its entrypoint, which the args then follow.
    let mut line = environment.expand(&container.command_line());
    if container.process.command.is_empty() {
        line = format!("{} {line}", container.image_name().0);
    }
    let command = container
        .process
        .command
        .first()
        .map(|path| base_name(path));

    let mut uses = Vec::new();
    for check in &CHECKS {
        let is_direct = command.is_some_and(|command| check.programs.contains(&command));
        for file in check.files_in(&line) {
            uses.push(Use {
                check,
                path: file.into(),
                is_direct,
            });
        }
        for (name, value) in environment.iter() {
            let named = check.variables.contains(&name).then(|| value.to_owned());
            for file in named.into_iter().chain(check.files_in(value)) {
                uses.push(Use {
                    check,
                    path: file.into(),
                    is_direct: false,
                });
            }
        }
    }
    uses.retain(|used| used.path.is_absolute() && is_known(&used.path.to_string_lossy()));
    uses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_begins_a_word() {
        for name in [
            "git-ssh",
            "/root/.ssh",
            "id_rsa",
            "mongo-key-file",
            ".erlang.cookie",
        ] {
            assert!(ModeCheck::suggested_by(name).is_some(), "{name}");
        }
        for name in ["business-share", "crosshair", "tls.key", "keys"] {
            assert!(ModeCheck::suggested_by(name).is_none(), "{name}");
        }
    }

    #[test]
    fn a_short_flag_counts_only_after_its_program() {
        let ssh = &CHECKS[0];
        assert_eq!(ssh.files_in("sed -i /a; timeout 5 ssh -i /b host"), ["/b"]);
        assert_eq!(
            ssh.files_in("git -c 'x=ssh -o IdentityFile=/c' pull"),
            ["/c"]
        );
    }
}
