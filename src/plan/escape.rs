//! `|json`, `|url`, `|xml` and `|pgpass`: a value made safe for the syntax around it.

use crate::bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Escape {
    Json,
    Url,
    Xml,
    Pgpass,
    /// None, even where the destination's name would choose one.
    Raw,
}

/// Why the syntax cannot hold a value. It never quotes the value.
pub type Unescapable = &'static str;

impl Escape {
    /// Takes a final `|ESCAPE` off the inside of a placeholder. Any other `|` is left where it is.
    pub fn split_off(inside: &[u8]) -> (&[u8], Option<Escape>) {
        match bytes::cut_last(inside, b'|') {
            (Some(rest), b"json") => (rest, Some(Escape::Json)),
            (Some(rest), b"url") => (rest, Some(Escape::Url)),
            (Some(rest), b"xml") => (rest, Some(Escape::Xml)),
            (Some(rest), b"pgpass") => (rest, Some(Escape::Pgpass)),
            (Some(rest), b"raw") => (rest, Some(Escape::Raw)),
            _ => (inside, None),
        }
    }

    pub fn apply(self, value: &[u8]) -> Result<Vec<u8>, Unescapable> {
        match self {
            Escape::Json => json(value),
            Escape::Url => Ok(url(value)),
            Escape::Xml => xml(value),
            Escape::Pgpass => pgpass(value),
            Escape::Raw => Ok(value.to_vec()),
        }
    }

    /// The one that a file of this name needs.
    pub fn of_name(name: &[u8]) -> Escape {
        match bytes::cut_last(name, b'.') {
            (Some(_), b"json") => Escape::Json,
            (Some(_), b"xml") => Escape::Xml,
            (Some(b""), b"pgpass") => Escape::Pgpass,
            _ => Escape::Raw,
        }
    }
}

/// The inside of a string, for JSON and for YAML's double quotes.
fn json(value: &[u8]) -> Result<Vec<u8>, Unescapable> {
    let text = str::from_utf8(value).map_err(|_| "it is not UTF-8, which JSON must be")?;
    let mut escaped = String::new();
    for character in text.chars() {
        // JSON would take these as they are, but YAML refuses them or reads them as line ends.
        let upsets_yaml = matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        );
        match character {
            '"' => escaped += "\\\"",
            '\\' => escaped += "\\\\",
            '\n' => escaped += "\\n",
            '\r' => escaped += "\\r",
            '\t' => escaped += "\\t",
            _ if character.is_control() || upsets_yaml => {
                escaped += &format!("\\u{:04x}", u32::from(character))
            }
            _ => escaped.push(character),
        }
    }
    Ok(escaped.into_bytes())
}

/// All but the unreserved characters of RFC 3986, so that it serves in any part of a URL.
fn url(value: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::new();
    for byte in value {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(byte) {
            escaped.push(*byte);
        } else {
            escaped.extend_from_slice(format!("%{:02X}", u32::from(*byte)).as_bytes());
        }
    }
    escaped
}

/// For text, and for an attribute in either kind of quotes.
fn xml(value: &[u8]) -> Result<Vec<u8>, Unescapable> {
    let text = str::from_utf8(value).map_err(|_| "it is not UTF-8, which |xml expects")?;
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\'' => escaped += "&apos;",
            // In an attribute, a parser turns these into spaces.
            '\t' | '\n' | '\r' => escaped += &format!("&#{};", u32::from(character)),
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                return Err("it has a control character, which XML cannot hold");
            }
            _ => escaped.push(character),
        }
    }
    Ok(escaped.into_bytes())
}

fn pgpass(value: &[u8]) -> Result<Vec<u8>, Unescapable> {
    let mut escaped = Vec::new();
    for byte in value {
        match byte {
            b'\n' | b'\r' | 0 => {
                return Err("it has a line end or a NUL, which .pgpass cannot hold");
            }
            b':' | b'\\' => escaped.extend([b'\\', *byte]),
            _ => escaped.push(*byte),
        }
    }
    Ok(escaped)
}
