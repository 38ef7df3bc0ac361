//! How far the copy has come.

use serde_json::Value;

use super::workload::items;

pub enum Progress {
    Starting,
    Ready,
    Completed,
    Failed,
}

pub fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let status = &pod["status"];
    items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]))
}

/// By the containers, since the copy's readiness gate never opens.
pub fn state_of(pod: &Value, should_complete: bool) -> Progress {
    let exit_code = |status: &Value| status["state"]["terminated"]["exitCode"].as_i64();
    let has_failed = |status: &Value| {
        let reason = status["state"]["waiting"]["reason"].as_str();
        exit_code(status).is_some_and(|code| code != 0)
            || !matches!(reason, None | Some("PodInitializing" | "ContainerCreating"))
    };
    let mains: Vec<&Value> = items(&pod["status"]["containerStatuses"]).collect();
    let ended = mains
        .iter()
        .filter(|status| exit_code(status) == Some(0))
        .count();
    let ready = mains
        .iter()
        .filter(|status| status["ready"] == true)
        .count();
    if ended > 0 && !should_complete {
        Progress::Failed
    } else if ended > 0 && ended == mains.len() {
        Progress::Completed
    } else if pod["status"]["phase"] == "Failed" || statuses(pod).any(has_failed) {
        Progress::Failed
    } else if !mains.is_empty() && ready + ended == mains.len() {
        Progress::Ready
    } else {
        Progress::Starting
    }
}
