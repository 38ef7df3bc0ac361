//! Two podpreps that stage into one destination at once both succeed, and leave nothing over.

use crate::harness::{Keys, NEW, Scene, Tracer, Way, assert_none, repeats};
use crate::support::Volume;

/// With other contents than the first run's, so that neither finds its work done.
const OTHER: Keys<'_> = &[
    ("kept", "other"),
    ("key", "other"),
    ("sub/key", "other"),
    ("sub/added/key", "other"),
];

#[test]
fn two_runs_of_the_caller_race() {
    two_runs_race(Way::Caller, 0o700);
}

in_each_way!(two_runs_race);
fn two_runs_race(way: Way, dir_mode: u32) {
    assert_none(Scene::first_and_again(way, dir_mode, |scene| {
        Volume::new(&scene.sandbox, "other", OTHER);
        let race = |_| {
            scene.reset();
            let [one, other] = ["src", "other"].map(|source| scene.stage(source));
            let outcomes = std::thread::scope(|scope| {
                let other = scope.spawn(|| other.output());
                [one.output(), other.join().unwrap()]
            });
            scene.judge_success(&outcomes, &[NEW, OTHER])
        };
        (0..repeats(50)).map(race).collect()
    }));
}

in_each_way!(one_runs_while_the_other_is_paused);
fn one_runs_while_the_other_is_paused(way: Way, dir_mode: u32) {
    assert_none(Scene::first_and_again(way, dir_mode, |scene| {
        Volume::new(&scene.sandbox, "other", OTHER);
        let tracer = Tracer(&scene.sandbox);
        let overtake_at = |call| {
            scene.reset();
            let outcomes = tracer.overtake_at(scene.stage("src"), call, scene.stage("other"));
            scene
                .judge_success(&outcomes, &[NEW, OTHER])
                .map_err(|why| format!("at {call}: {why}"))
        };
        scene.reset();
        tracer
            .some_calls(scene.stage("src"), 40)
            .iter()
            .map(overtake_at)
            .collect()
    }));
}
