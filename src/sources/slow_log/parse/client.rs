//! Who connected, as servers and their exports write it.

use memchr::memchr_iter;

/// The login and the client of `account[login] @ hostname [address]`. Any part can be empty.
pub fn account(text: &[u8]) -> (&[u8], &[u8]) {
    fn name(part: &[u8]) -> &[u8] {
        let part = part.trim_ascii();
        match (part.strip_suffix(b"]"), part.iter().rposition(|&byte| byte == b'[')) {
            (Some(inner), Some(open)) if open + 1 < inner.len() => &inner[open + 1..],
            (Some(_), Some(open)) => part[..open].trim_ascii_end(),
            _ => part,
        }
    }
    let at = memchr_iter(b'@', text).find(|&at| text[..at].ends_with(b" "));
    at.map_or((name(text), b""), |at| (name(&text[..at]), name(&text[at + 1..])))
}

/// An IPv6 host has no brackets, so the port is what follows the last colon.
pub fn without_port(client: &[u8]) -> &[u8] {
    client.iter().rposition(|&byte| byte == b':').map_or(client, |colon| &client[..colon])
}
