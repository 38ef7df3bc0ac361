//! `--own` and `--seed` on one core, on a stand-in for NFS: bindfs, slowed by `slow-calls.c`.

use crate::measure::{interleaved, time};
use crate::row::{Row, Unit};
use crate::support::{Run, Sandbox, eventually};
use std::cell::Cell;
use std::os::unix::fs::MetadataExt;

const FILES: usize = 2000;

pub fn own_and_seed(sandbox: &Sandbox) -> Vec<Row> {
    for number in 0..FILES {
        // A chain of 20 directories.
        let deep = format!("server/deep/{}{number}", "d/".repeat(number % 20));
        sandbox
            .write(&deep, "x")
            .write(&format!("server/flat/{number}"), "x");
    }
    sandbox
        .write("%/slow.c", include_str!("slow-calls.c"))
        .mkdir("share", 0o755);
    sandbox
        .program("gcc -shared -fPIC -o %/slow.so %/slow.c")
        .succeeds();
    let bindfs = sandbox.program("bindfs -f --multithreaded @/server @/share");
    let _server = bindfs.env("LD_PRELOAD", "%/slow.so").spawn();
    eventually("the share is mounted", || sandbox.exists("share/flat"));

    vec![
        own(
            sandbox,
            "deep",
            "`--own` at 2 ms a call, 2,000 files in 20 levels",
        ),
        own(sandbox, "flat", "The same in one directory"),
        seed(
            sandbox,
            "deep",
            "`--seed` at 2 ms a call, 2,000 files in 20 levels",
        ),
        seed(sandbox, "flat", "The same in one directory"),
    ]
}

fn on_one_core(run: Run<'_>) -> f64 {
    time(&run.under("taskset -c 0"))
}

fn own(sandbox: &Sandbox, tree: &str, figure: &'static str) -> Row {
    let owner = Cell::new(4000);
    let [podprep, chown] = interleaved(3, [true, false], |is_podprep| {
        let uid = owner.replace(owner.get() + 1);
        let elapsed = on_one_core(match is_podprep {
            true => sandbox.podprep(&format!("prepare --own @/share/{tree}:owner={uid}")),
            false => sandbox.program(&format!("/bin/chown -R {uid} @/share/{tree}")),
        });
        assert_eq!(sandbox.stat(&format!("server/{tree}/0")).uid(), uid);
        elapsed
    });
    let row = Row::new(figure, Unit::Milliseconds, podprep);
    row.against("GNU chown", chown).ratio_at_most(0.1, 0.04)
}

/// One sample, since `cp` takes half a minute.
fn seed(sandbox: &Sandbox, tree: &str, figure: &'static str) -> Row {
    let source = format!("@/server/{tree}");
    let podprep =
        on_one_core(sandbox.podprep(&format!("prepare --seed {source}:@/share/{tree}-1")));
    sandbox
        .program(&format!("diff -r {source} {source}-1"))
        .succeeds();
    let cp = on_one_core(sandbox.program(&format!("/bin/cp -a {source} @/share/{tree}-2")));
    Row::new(figure, Unit::Milliseconds, podprep).against("GNU cp", cp)
}
