//! Tests of the whole product. They are one program, so that they are linked once.

mod cli;
mod containers;
mod exports;
mod invariants;
mod manual;
mod mysql;
mod nightly;
mod postgres;
mod reports;
mod run;
