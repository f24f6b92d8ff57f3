//! Tests of the whole product. They are one program, so that they are linked once.

mod browser;
mod cli;
mod containers;
mod deadlocks;
mod exports;
mod field_files;
mod fleet_recipe;
mod history;
mod invariants;
mod known_servers;
mod limits;
mod manual;
mod mysql;
mod news;
mod nightly;
mod nights;
mod postgres;
mod reports;
mod review;
mod rivals;
mod run;
mod secrets;
mod servers;
mod snapshot_input;
mod texts;
mod upgrade;
