//! Forgiving access to statuses and events.
//!
//! They are evidence, and not the user's own input. A field that is missing or has an unexpected
//! type shows nothing, and is no reason to withhold the rest.

use crate::plugin::yaml::Node;

pub fn get<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    node.get(path).unwrap_or(None)
}

/// Empty if it is absent.
pub fn text<'a>(node: &'a Node, path: &str) -> &'a str {
    node.text(path).unwrap_or(None).unwrap_or_default()
}

pub fn number(node: &Node, path: &str) -> Option<u32> {
    node.number(path).unwrap_or(None)
}

pub fn is_true(node: &Node, path: &str) -> bool {
    node.flag(path).unwrap_or(None) == Some(true)
}

pub fn list<'a>(node: &'a Node, path: &str) -> Vec<&'a Node> {
    node.list(path).map(Iterator::collect).unwrap_or_default()
}

/// The item of a list that has this `name`.
pub fn named<'a>(node: &'a Node, path: &str, name: &str) -> Option<&'a Node> {
    let mut items = list(node, path).into_iter();
    items.find(|item| text(item, "name") == name)
}

/// A time such as `2026-01-31T12:00:00Z`, in seconds since 1970. The API server writes only UTC.
pub fn time(node: &Node, path: &str) -> Option<i64> {
    let parts = text(node, path).split(['-', 'T', ':', 'Z']).take(6);
    let numbers: Option<Vec<i64>> = parts
        .map(|part| part.parse::<u16>().ok().map(i64::from))
        .collect();
    let [year, month, day, hour, minute, second] = numbers?[..] else {
        return None;
    };
    // Counting years from March puts the leap day last.
    let (year, month) = if month > 2 {
        (year, month - 3)
    } else {
        (year - 1, month + 9)
    };
    let days =
        year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469;
    Some(((days * 24 + hour) * 60 + minute) * 60 + second)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn times_are_counted_as_date_counts_them() {
        let time = |text: &str| super::time(&json!({"at": text}).into(), "at");
        assert_eq!(time("1970-01-01T00:00:00Z"), Some(0));
        assert_eq!(time("2024-02-29T23:59:59Z"), Some(1_709_251_199));
        assert_eq!(time("2024-03-01T00:00:00Z"), Some(1_709_251_200));
        assert_eq!(time("yesterday"), None);
    }
}
