//! Ten times the work, up to podprep's limits.

use crate::measure::{Background, interleaved, median, time};
use crate::row::{Row, Unit};
use crate::support::{Sandbox, Volume, eventually};
use std::thread::sleep;
use std::time::Duration;

/// Ten times as long, and a fifth more for noise and for caches that the larger job outgrows.
pub const LINEAR: f64 = 12.0;
const FLAT: f64 = 1.1;

pub fn files(sandbox: &Sandbox) -> Vec<Row> {
    for (source, count) in [("large", 10_000), ("small", 1000)] {
        for number in 0..count {
            sandbox.write(&format!("{source}/key{number}"), [b'k'; 100]);
        }
    }
    rows(
        sandbox,
        ["Time for 10,000 files", "Peak memory for 10,000 files"],
        "1,000 files",
    )
}

pub fn again(sandbox: &Sandbox) -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, figures, smaller) in [
        (
            "key#",
            ["A re-run over 9,000 keys", "A refresh of one of them"],
            "900 keys",
        ),
        (
            "directory#/key",
            [
                "A re-run over 9,000 directories",
                "A refresh of a key in one of them",
            ],
            "900 directories",
        ),
    ] {
        let [large, small] = [9000, 900].map(|count| rerun_and_refresh(sandbox, name, count));
        for (index, figure) in figures.into_iter().enumerate() {
            let row = Row::new(figure, Unit::Milliseconds, large[index]);
            rows.push(
                row.against(smaller, small[index])
                    .ratio_at_most(LINEAR, None),
            );
        }
    }
    rows
}

/// The time of a re-run, and the processor time of a refresh. `#` in the name stands for a number.
fn rerun_and_refresh(sandbox: &Sandbox, name: &str, count: usize) -> [f64; 2] {
    let names: Vec<String> = (0..count)
        .map(|index| name.replace('#', &index.to_string()))
        .collect();
    let mut keys: Vec<(&str, &str)> = names.iter().map(|name| (&**name, "k")).collect();
    let mut volume = Volume::new(sandbox, "src", &keys);
    let run = sandbox.podprep("run --init --copy @/src:@/dst -- cat");
    let following = Background::spawn(&run).wait_until_running();
    let [rerun] = interleaved(7, [sandbox.podprep("prepare --copy @/src:@/dst")], time);
    let refreshes = ["1", "2", "3", "4", "5"].map(|content| {
        let before = following.processor_milliseconds();
        keys[0].1 = content;
        volume.rotate(&keys);
        sandbox.until_it_holds(&format!("dst/{}", names[0]), content);
        eventually("the refresh is over", || {
            let used = following.processor_milliseconds();
            sleep(Duration::from_millis(100));
            following.processor_milliseconds() == used
        });
        following.processor_milliseconds() - before
    });
    drop(following);
    for directory in ["src", "dst"] {
        std::fs::remove_dir_all(sandbox.path(directory)).unwrap();
    }
    [rerun, median(refreshes.into())]
}

pub fn bytes(sandbox: &Sandbox) -> Vec<Row> {
    sandbox
        .write("large/key", vec![b'k'; 60 << 20])
        .write("small/key", vec![b'k'; 6 << 20]);
    rows(
        sandbox,
        ["Time for 60 MiB", "Peak memory for 60 MiB"],
        "6 MiB",
    )
}

fn rows(
    sandbox: &Sandbox,
    [time_figure, memory_figure]: [&'static str; 2],
    smaller: &'static str,
) -> Vec<Row> {
    let remove_copies = || std::fs::remove_dir_all(sandbox.path("dst")).unwrap();
    let [long, short] = interleaved(11, ["large", "small"], |source| {
        let elapsed = time(&sandbox.podprep(&format!("prepare --copy @/{source}:@/dst")));
        remove_copies();
        elapsed
    });
    // Under `--init` podprep outlives the staging, so /proc still has its peak. The pages of the
    // copies belong to the tmpfs, and are not counted in it.
    let [more, less] = interleaved(3, ["large", "small"], |source| {
        let run = sandbox.podprep(&format!("run --init --copy @/{source}:@/dst -- cat"));
        let process = Background::spawn(&run).wait_until_running();
        let peak = process.proc_field("status", "VmHWM");
        remove_copies();
        peak
    });
    vec![
        Row::new(time_figure, Unit::Milliseconds, long)
            .against(smaller, short)
            .ratio_at_most(LINEAR, None),
        Row::new(memory_figure, Unit::Kibibytes, more)
            .against(smaller, less)
            .ratio_at_most(None, FLAT),
    ]
}
