//! `--own` and `--seed` beside the shell commands that they replace.
//!
//! The trees are on disk, in the temporary directory, and the cache is warm.

use crate::measure::{Background, interleaved, time};
use crate::row::{Row, Unit};
use crate::startup::BUSYBOX;
use crate::support::{Run, Sandbox};
use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;

const FILES_PER_DIRECTORY: usize = 100;
const DIRECTORIES_PER_GROUP: usize = 20;
/// Each tree's name, its number of files, and how many rounds there is time for.
const TREES: [(&str, usize, usize); 2] = [("%/large", 200_000, 5), ("%/small", 20_000, 9)];
const FLAT: f64 = 1.2;

pub fn own(sandbox: &Sandbox) -> Vec<Row> {
    let mut rows = Vec::new();
    let figures = [
        [
            "`--own`, 200,000 files, all wrong",
            "`--own`, 200,000 files, all right",
        ],
        [
            "`--own`, 20,000 files, all wrong",
            "`--own`, 20,000 files, all right",
        ],
    ];
    for ((tree, files, rounds), [wrong, right]) in TREES.into_iter().zip(figures) {
        plant(sandbox, tree, files);
        // With a new owner for each sample, every entry is wrong again.
        let owner = Cell::new(4000);
        let times = own_times(sandbox, tree, rounds, || owner.replace(owner.get() + 1) + 1);
        let wrong = beside_fastest(wrong, times).ratio_at_most(0.8, None);
        let times = own_times(sandbox, tree, rounds, || owner.get());
        let right = beside_fastest(right, times).ratio_at_most(0.6, None);
        rows.extend([
            wrong,
            if rows.is_empty() {
                right.charted()
            } else {
                right
            },
        ]);
    }

    rows.extend(own_under_cpu_limit(sandbox));

    let trees = TREES.map(|(tree, _, _)| tree);
    let [long, short] = interleaved(101, trees, |tree| {
        time(&sandbox.podprep(&format!("prepare --own {tree}:owner=1,quick")))
    });
    let quick = Row::new(
        "`--own …:quick`, 200,000 files, all right",
        Unit::Milliseconds,
        long,
    );
    rows.push(
        quick
            .against("20,000 files", short)
            .ratio_at_most(FLAT, None),
    );
    rows
}

/// A tenth of a processor, as an init container often has.
fn own_under_cpu_limit(sandbox: &Sandbox) -> [Row; 2] {
    let name = format!("podprep-bench-{}", std::process::id());
    let (group, file, limit) = if fs::exists("/sys/fs/cgroup/cgroup.controllers").unwrap() {
        (format!("/sys/fs/cgroup/{name}"), "cpu.max", "10000 100000")
    } else {
        (
            format!("/sys/fs/cgroup/cpu/{name}"),
            "cpu.cfs_quota_us",
            "10000",
        )
    };
    fs::create_dir(&group).unwrap();
    fs::write(format!("{group}/{file}"), limit).unwrap();
    let owner = Cell::new(5000);
    let figures = [
        (
            "`--own`, 20,000 files, all wrong, under a CPU limit of 100m",
            1,
        ),
        ("The same, all right", 0),
    ];
    let rows = figures.map(|(figure, step)| {
        let [podprep, chown] = interleaved(5, [true, false], |is_podprep| {
            let uid = owner.replace(owner.get() + step) + step;
            let run = match is_podprep {
                true => sandbox.podprep(&format!("prepare --own %/small:owner={uid}")),
                false => sandbox.program(&format!("/bin/chown -R {uid} %/small")),
            };
            // A container sees its own group at the root.
            let root = group.rsplit_once('/').unwrap().0;
            time(&run.with_mounts(&format!(
                "echo $$ > {group}/cgroup.procs; mount --bind {group} {root}"
            )))
        });
        let row = Row::new(figure, Unit::Milliseconds, podprep);
        row.against("GNU chown", chown).ratio_at_most(1.0, None)
    });
    fs::remove_dir(&group).unwrap();
    rows
}

pub fn million(sandbox: &Sandbox) -> Vec<Row> {
    // Half of them lie in one directory. A disk may have too few inodes.
    plant(sandbox, "@/tree", 500_000);
    for number in 0..500_000 {
        File::create(sandbox.path(&format!("tree/file{number}"))).unwrap();
    }
    let peak = |options: &str| {
        let run = sandbox.podprep(&format!("run --init {options} -- cat"));
        peak_memory(&run.after("ulimit -n 256"))
    };
    [
        (
            "Peak memory of `--own`, a million files, 256 descriptors",
            peak("--own @/tree:owner=1"),
        ),
        ("The same for `--seed`", peak("--seed @/tree:@/copy")),
    ]
    .map(|(figure, peak)| Row::new(figure, Unit::Kibibytes, peak).at_most(16384.0, None))
    .into()
}

pub fn seed(sandbox: &Sandbox) -> Vec<Row> {
    let tree = beside_fastest(
        "`--seed` of /usr/share/doc",
        seed_times(sandbox, "/usr/share/doc", 7),
    );

    let mut file = File::create(sandbox.path("%/file")).unwrap();
    let mut mebibyte = vec![0; 1 << 20];
    fastrand::fill(&mut mebibyte);
    for _ in 0..1024 {
        file.write_all(&mebibyte).unwrap();
    }
    file.sync_all().unwrap();
    let file = beside_fastest(
        "`--seed` of one 1 GiB file",
        seed_times(sandbox, "%/file", 5),
    );
    vec![
        tree.ratio_at_most(1.0, None).charted(),
        file.ratio_at_most(1.0, None),
    ]
}

/// Empty files, since `chown` does not look inside.
fn plant(sandbox: &Sandbox, tree: &str, files: usize) {
    for number in 0..files / FILES_PER_DIRECTORY {
        let directory = sandbox.path(&format!(
            "{tree}/{}/{number}",
            number / DIRECTORIES_PER_GROUP
        ));
        fs::create_dir_all(&directory).unwrap();
        for file in 0..FILES_PER_DIRECTORY {
            File::create(directory.join(format!("file{file}"))).unwrap();
        }
    }
}

fn own_times(
    sandbox: &Sandbox,
    tree: &str,
    rounds: usize,
    next_owner: impl Fn() -> u32,
) -> Times<4> {
    let commands = [
        "",
        "/bin/chown -R UID TREE",
        &format!("{BUSYBOX} chown -R UID TREE"),
        "/usr/bin/find TREE ! -uid UID -exec chown UID {} +",
    ];
    let medians = interleaved(rounds, commands, |command| {
        let owner = next_owner();
        let fill = |words: &str| {
            words
                .replace("UID", &owner.to_string())
                .replace("TREE", tree)
        };
        let elapsed = match *command {
            "" => time(&sandbox.podprep(&fill("prepare --own TREE:owner=UID"))),
            peer => time(&sandbox.program(&fill(peer))),
        };
        assert_eq!(sandbox.stat(&format!("{tree}/3/70/file99")).uid(), owner);
        elapsed
    });
    (
        ["podprep", "GNU chown", "busybox chown", "GNU find"],
        medians,
    )
}

fn seed_times(sandbox: &Sandbox, source: &str, rounds: usize) -> Times<3> {
    let copy_and_sync = |cp: &str| {
        let script = format!("{cp} -a {source} %/copy && exec /bin/sync -f %/copy");
        sandbox.program(BUSYBOX).sh(&script)
    };
    let contenders = [
        sandbox.podprep(&format!("prepare --seed {source}:%/copy")),
        copy_and_sync("/bin/cp"),
        copy_and_sync(&format!("{BUSYBOX} cp")),
    ];
    let remove_copy = || sandbox.program("").sh("rm -r %/copy; sync").succeeds();
    // This run warms the cache, and shows that the copy is whole.
    time(&contenders[0]);
    sandbox
        .program(&format!("diff -r --no-dereference {source} %/copy"))
        .succeeds();
    remove_copy();
    let medians = interleaved(rounds, contenders, |run| {
        let elapsed = time(run);
        remove_copy();
        elapsed
    });
    (
        ["podprep", "GNU cp and sync", "busybox cp and sync"],
        medians,
    )
}

/// The contenders' names and medians, with podprep first.
type Times<const N: usize> = ([&'static str; N], [f64; N]);

fn beside_fastest<const N: usize>(figure: &'static str, (names, medians): Times<N>) -> Row {
    let mut peers: Vec<_> = names.into_iter().zip(medians).skip(1).collect();
    peers.sort_by(|one, other| one.1.total_cmp(&other.1));
    let (name, fastest) = peers.remove(0);
    Row::new(figure, Unit::Milliseconds, medians[0])
        .against(name, fastest)
        .with_slower(peers)
}

/// Under `--init` podprep outlives its work, so /proc still has its peak.
fn peak_memory(run: &Run<'_>) -> f64 {
    Background::spawn(run)
        .wait_until_running()
        .proc_field("status", "VmHWM")
}
