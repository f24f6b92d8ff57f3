//! `report.html`: one offline page.

pub mod charts;
pub mod html;
pub mod statements;
pub mod tables;
pub mod trends;
pub mod week;
