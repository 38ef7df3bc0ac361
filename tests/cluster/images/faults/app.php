<?php
// Does one ordinary thing, which the pod's spec makes fail.
match ($argv[1]) {
    "read-only" => fwrite(tmpfile(), "a"),
    "foreign-uid" => new SplFileObject("/home/git/app.log", "a"),
    "no-passwd" => exit(shell_exec("whoami") === null ? 1 : 0),
    "closed-volume" => fwrite(fopen("/data/app.db", "c"), "a"),
    "open-key" => fileperms("/keys/.netrc") & 0077
        ? throw new LogicException('Key file "file:///keys/.netrc" permissions are not correct')
        : null,
};
