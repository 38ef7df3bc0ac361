//! The stable name and the exit code of every problem. The manual has a row for each.

macro_rules! kinds {
    ($($variant:ident $name:literal $code:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Kind::$variant => $name,)*
                }
            }

            pub fn exit_code(self) -> u8 {
                match self {
                    $(Kind::$variant => $code,)*
                }
            }
        }
    };
}

kinds! {
    Usage "usage" 2,
    UnknownVariable "unknown-variable" 2,
    DestinationConflict "destination-conflict" 2,
    DestinationInSource "destination-in-source" 2,
    NeverChanges "never-changes" 2,
    ModeUnused "mode-unused" 2,
    SourceSpecial "source-special" 65,
    SourceEscapes "source-escapes" 65,
    LimitExceeded "limit-exceeded" 65,
    TemplateInvalid "template-invalid" 65,
    VariableMissing "variable-missing" 65,
    ExportInvalid "export-invalid" 65,
    PlaceholderIgnored "placeholder-ignored" 65,
    ByteOrderMark "byte-order-mark" 65,
    NotText "not-text" 65,
    SshKeyRejected "ssh-key-rejected" 65,
    KeyUnusable "key-unusable" 65,
    KeyMismatch "key-mismatch" 65,
    CertificateExpired "certificate-expired" 65,
    NotStatic "not-static" 65,
    SourceMissing "source-missing" 66,
    SourceEmpty "source-empty" 66,
    SourceUnreadable "source-unreadable" 66,
    SeedIncomplete "seed-incomplete" 66,
    SourceUnstable "source-unstable" 66,
    RefreshFailed "refresh-failed" 66,
    WaitTimeout "wait-timeout" 69,
    WaitIncomplete "wait-incomplete" 69,
    ShutdownFailed "shutdown-failed" 69,
    System "system-error" 71,
    WatchDegraded "watch-degraded" 71,
    SignalRefused "signal-refused" 71,
    SignalNotPassed "signal-not-passed" 71,
    TraceUnavailable "trace-unavailable" 71,
    DestinationUnwritable "destination-unwritable" 73,
    DestinationReadOnly "destination-read-only" 73,
    DestinationFull "destination-full" 73,
    DestinationUnsafe "destination-unsafe" 73,
    DestinationUnusable "destination-unusable" 73,
    OwnerRefused "owner-refused" 73,
    EntriesUnwritable "entries-unwritable" 73,
    NotInMemory "not-in-memory" 73,
    NotStaged "not-staged" 73,
    WatchLocksOut "watch-locks-out" 73,
    LoanSuspected "loan-suspected" 73,
    TmpUnusable "tmp-unusable" 73,
    KeySkipped "key-skipped" 73,
    KeyNotRemoved "key-not-removed" 73,
    UserUnknown "user-unknown" 77,
    UidMismatch "uid-mismatch" 77,
    GidMismatch "gid-mismatch" 77,
    PrivilegeDropFailed "privilege-drop-failed" 77,
    HomeUnusable "home-unusable" 77,
    HomeDisagrees "home-disagrees" 77,
    WorkdirUnusable "workdir-unusable" 77,
    MeshBypassed "mesh-bypassed" 77,
    PasswdEntryMissing "passwd-entry-missing" 77,
    PasswdNoBase "passwd-no-base" 77,
    PasswdNotVisible "passwd-not-visible" 77,
    PasswdWritable "passwd-writable" 77,
    OtherUser "other-user" 77,
    ProcessUnreadable "process-unreadable" 77,
    CallRefused "call-refused" 77,
    CommandIsDirectory "command-is-directory" 126,
    CommandNotExecutable "command-not-executable" 126,
    CommandUnreachable "command-unreachable" 126,
    NoexecMount "noexec-mount" 126,
    WrongArchitecture "wrong-architecture" 126,
    ExecFailed "exec-failed" 126,
    CommandNotFound "command-not-found" 127,
    CommandNotSplit "command-not-split" 127,
    CrlfShebang "crlf-shebang" 127,
    InterpreterMissing "interpreter-missing" 127,
    LoaderMissing "loader-missing" 127,
    // The signal's number is added.
    WaitInterrupted "wait-interrupted" 128,
    ReloadFatal "reload-fatal" 128,
}

impl Kind {
    pub fn named(name: &[u8]) -> Option<Kind> {
        let mut kinds = Kind::ALL.iter().copied();
        kinds.find(|kind| kind.name().as_bytes() == name)
    }
}
