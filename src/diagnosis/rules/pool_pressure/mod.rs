//! `pool-pressure`: a client's connection pool, or the server's limit on connections, is nearly used up.

mod application;
mod leak;
mod log;
mod rule;
mod server_side;
mod snapshot;
#[cfg(test)]
mod tests;

pub use rule::RULE;
