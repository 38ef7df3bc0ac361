//! The options that say whom CMD runs as, and where.

use crate::cli::command::{Command, ONLY_RUN};
use crate::cli::option::{Opt, Section};
use crate::cli::values::Values;
use crate::plan::{self, Capability, Destination, Expected, Identity, UserRules, UserSpec};
use crate::posix::PathBuf;
use crate::report::Result;

pub static SECTION: Section = Section {
    title: "Identity",
    options: &[
        &USER.spec,
        &KEEP_CAPS.spec,
        &KEEP_GROUPS.spec,
        &ALLOW_ESCALATION.spec,
        &EXPECT_UID.spec,
        &EXPECT_GID.spec,
        &HOME.spec,
        &WORKDIR.spec,
        &PASSWD.spec,
        &USERNAME.spec,
    ],
    note: "",
};

pub static USER: Opt<UserSpec> = Opt::new("user", "USER[:GROUP]", UserSpec::parse)
    .checkable()
    .help("become this user, if started as root");

static KEEP_CAPS: Opt<Vec<Capability>> = Opt::new("keep-caps", "CAP,CAP", plan::parse_capabilities)
    .repeatable()
    .commands(ONLY_RUN)
    .help("let CMD keep these capabilities after --user");

static KEEP_GROUPS: Opt<bool> =
    Opt::switch("keep-groups").help("with =false, --user drops the groups that the runtime added");

static ALLOW_ESCALATION: Opt<bool> = Opt::switch("allow-escalation")
    .commands(ONLY_RUN)
    .help("let sudo and other setuid programs work after --user");

static EXPECT_UID: Opt<Expected> =
    Opt::new("expect-uid", "IDS", |word| Expected::parse(&word.value()?))
        .checkable()
        .help("fail unless the uid is N, A-B, START/LENGTH, a name or nonroot");

static EXPECT_GID: Opt<Expected> =
    Opt::new("expect-gid", "IDS", |word| Expected::parse(&word.value()?))
        .checkable()
        .help("fail unless one of the groups is such a gid");

static HOME: Opt<PathBuf> = Opt::new("home", "DIR", |word| word.path())
    .repeatable()
    .checkable()
    .help("set HOME to the first DIR that can be written or made");

pub static KEEP_HOME: Opt<PathBuf> = Opt::new("keep-home", "DIR", |word| word.path())
    .repeatable()
    .commands(&[Command::Prepare])
    .help("leave the home alone if it is writable, or overlaps the app's volume DIR");

static WORKDIR: Opt<Destination> = Opt::new("workdir", "DIR", Destination::parse)
    .repeatable()
    .checkable()
    .help("start CMD in the first DIR that can be entered");

static PASSWD: Opt<Destination> = Opt::new("passwd", "DIR", Destination::parse)
    .checkable()
    .help("give the uid an account, in DIR/passwd and DIR/group");

static USERNAME: Opt<Vec<u8>> = Opt::new("username", "NAME", |word| {
    plan::parse_username(&word.value()?)
})
.help("call the new account NAME [app]");

pub fn read(values: &Values) -> Result<Identity> {
    let identity = Identity {
        user: values.last(&USER)?,
        keep_caps: values.all(&KEEP_CAPS)?.concat(),
        keep_groups: values.last(&KEEP_GROUPS)? != Some(false),
        allow_escalation: values.switch(&ALLOW_ESCALATION)?,
        rules: UserRules::Podprep,
        expect_uid: values.last(&EXPECT_UID)?,
        expect_gid: values.last(&EXPECT_GID)?,
        homes: values.all(&HOME)?,
        keep_home: values.all(&KEEP_HOME)?,
        workdirs: values.all(&WORKDIR)?,
        passwd: values.last(&PASSWD)?,
        username: values.last(&USERNAME)?,
    };
    values.needs(&KEEP_CAPS, values.has(&USER), "--user")?;
    for option in [&KEEP_GROUPS, &ALLOW_ESCALATION] {
        values.needs(
            option,
            values.has(&USER) || !values.switch(option)?,
            "--user",
        )?;
    }
    values.needs(&KEEP_HOME, values.has(&HOME), "--home")?;
    values.needs(&USERNAME, values.has(&PASSWD), "--passwd")?;
    Ok(identity)
}
