//! What an unquoted scalar means to kubectl, which follows YAML 1.1.

pub fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

pub fn boolean(plain: &str) -> Option<bool> {
    match plain {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false)
        }
        _ => None,
    }
}

pub fn integer(plain: &str) -> Option<i64> {
    if plain.starts_with('_') {
        return None;
    }
    let spelling = plain.replace('_', "").to_ascii_lowercase();
    let (sign, digits) = match spelling.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, spelling.strip_prefix('+').unwrap_or(&spelling)),
    };
    let (radix, digits) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix)?)))
        .unwrap_or((10, digits));
    match i64::from_str_radix(digits, radix) {
        Ok(number) if !digits.starts_with(['+', '-']) => Some(sign * number),
        // Helm writes a large uid as 1.00061e+09, and the API server takes it.
        _ => match spelling.parse::<f64>() {
            Ok(float) if float.fract() == 0.0 => Some(float as i64),
            _ => None,
        },
    }
}

pub fn is_string(plain: &str) -> bool {
    let is_float = plain.contains(|c: char| c.is_ascii_digit()) && plain.parse::<f64>().is_ok();
    !is_null(plain) && boolean(plain).is_none() && integer(plain).is_none() && !is_float
}

pub fn to_json(plain: &str) -> serde_json::Value {
    match (boolean(plain), integer(plain)) {
        _ if is_null(plain) => serde_json::Value::Null,
        (Some(flag), _) => flag.into(),
        (_, Some(number)) => number.into(),
        _ if is_string(plain) => plain.into(),
        _ => plain.parse::<f64>().ok().into(),
    }
}

/// Whether every YAML reader takes this for a string even without quotes.
pub fn is_plainly_text(text: &str) -> bool {
    let starts_as_word =
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/') || text.starts_with("--");
    starts_as_word && !is_null(text) && boolean(text).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_the_spellings_of_yaml_1_1() {
        for spelling in ["256", "+256", "0400", "0o400", "0x100", "2_56", "2.56e+02"] {
            assert_eq!(integer(spelling), Some(256), "{spelling}");
        }
        assert_eq!(integer("0"), Some(0));
        assert_eq!(integer("-0x10"), Some(-16));
        // It cannot be octal, so kubectl reads it as a float.
        assert_eq!(integer("0900"), Some(900));
        for spelling in ["", "_1", "1.5", "--1", "0x-1", "inf", "nan"] {
            assert_eq!(integer(spelling), None, "{spelling}");
        }
    }

    #[test]
    fn text_that_could_be_another_type_needs_quotes() {
        for text in ["keys", "/keys", "--mode=0400"] {
            assert!(is_plainly_text(text), "{text}");
        }
        for text in ["", "no", "Null", "0400", "12:30", "-", ".5"] {
            assert!(!is_plainly_text(text), "{text}");
        }
    }
}
