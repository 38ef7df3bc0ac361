//! Each rule on the fault, and on its healthy neighbours.

mod admission;
mod ending;
mod ids;
mod network;
mod restart;
mod secrets;
mod waiting;

/// As the webhooks mount it, so that a test of another rule has no finding about tokens.
const TOKEN: &str = "volumeMounts: [{name: token, mountPath: /var/run/secrets/tokens}]";
