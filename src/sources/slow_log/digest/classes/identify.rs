//! What a logged statement is to Quartz: its operation, and the values that its normalised text no longer has.

use crate::engine::Engine;
use crate::quartz::{self, Client, LOCK_NAMES, Statement, Table};
use crate::sources::slow_log::parse::Event;
use crate::sql::{self, Compared, Shape};

pub fn classify(text: &str, event: &Event, engine: Engine, prefixes: &[String]) -> Option<Statement> {
    // Far more than any statement of Quartz's. It bounds the work on a huge one.
    const SHAPED_BYTES: usize = 1 << 16;
    let text = Some(&text[..text.floor_char_boundary(SHAPED_BYTES)]).filter(|text| Table::is_mentioned_in(text))?;
    let statement = quartz::classify(&Shape::of(text, engine), prefixes)?;
    Some(Statement { named: sql::spelling_of(&statement.named, event.sql, engine), ..statement })
}

/// The value of a column that a statement compares, whether it is written in place or bound.
pub fn value_of<'a>(compared: Option<Compared<'a>>, event: &Event<'a>) -> &'a [u8] {
    match compared {
        Some(Compared::Text(text)) => text,
        Some(Compared::Parameter(name)) => sql::bound_value(event.parameters, name).unwrap_or_default(),
        None => b"",
    }
}

pub fn names_quartz_lock(event: &Event, engine: Engine) -> bool {
    let [lock] = sql::compared_with(event.sql, engine, ["LOCK_NAME"]);
    LOCK_NAMES.iter().any(|name| name.as_bytes() == value_of(lock, event))
}

/// Java stores a fire time in milliseconds since 1970, and .NET in ticks since the year 1. Each of the three polling
/// statements has one after its first `<`.
pub fn client_by_fire_time(event: &Event) -> Option<Client> {
    const JAVA_DIGITS: usize = 13;
    const DOTNET_DIGITS: usize = 18;
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let compared = &event.sql[memchr::memchr(b'<', event.sql)? + 1..];
    let value = match &compared[compared.iter().position(|byte| !b"= ('".contains(byte))?..] {
        placeholder @ [b'$', number @ ..] => sql::bound_value(event.parameters, &placeholder[..=digits(number)])?,
        literal => literal,
    };
    match digits(value) {
        JAVA_DIGITS => Some(Client::Java),
        DOTNET_DIGITS => Some(Client::DotNet),
        _ => None,
    }
}
