//! `report.html`: one offline page.

pub mod causes;
mod charts;
pub mod html;
mod lanes;
pub mod plot;
pub mod ranking;
pub mod statement;
pub mod tables;
pub mod trends;
pub mod week;
