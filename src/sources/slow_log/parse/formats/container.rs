//! Lines behind a container's name, from `docker compose logs`, `docker service logs` and `kubectl logs --prefix`.
//!
//! The lines of several containers are mixed as those of syslog's senders are, and are put together in the same way.

use std::io::{self, BufRead};

use super::syslog::{self, Header};
use crate::sources::slow_log::parse::export::Entries;
use crate::sources::slow_log::parse::text::lines;
use crate::sources::slow_log::parse::{Decoder, Format, Options};

pub static FORMAT: Format = Format { name: "container", detect, decoder: Decoder::Wrapped(entries) };

/// A `log_line_prefix` can start with a name and a bar too. But it does not stand before a statement's further lines.
fn detect(sample: &[u8], options: &Options) -> Option<usize> {
    let offset = syslog::first_server_line(sample, Header::of_container)?;
    let is_line_prefix = options.line_prefix.as_ref().is_some_and(|prefix| prefix.has_bar())
        || lines(&sample[offset..]).any(|(_, line)| line.starts_with(b"\t"));
    (!is_line_prefix).then_some(offset)
}

fn entries<'a>(source: Box<dyn BufRead + Send + 'a>, options: &'a Options) -> io::Result<Entries<'a>> {
    Ok(syslog::assemble(source, options, Header::of_container))
}
