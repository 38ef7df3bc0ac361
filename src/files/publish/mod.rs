//! Making the destinations match the sets, or saying where they do not.
//!
//! Start at `publisher`, which has the procedure. `survey` finds what is to be done, with
//! `departures` and `obstacles`; `destination`, `record` and `layout` read what is there; `draft`
//! and `generation` write; and `batch` takes several sets through the procedure together.

mod batch;
mod departures;
mod destination;
mod draft;
mod generation;
mod layout;
mod obstacles;
mod publisher;
pub mod record;
mod survey;
mod upgrade;

pub use batch::{Batch, Tally};
pub use destination::{Destination, Stored};
pub use survey::{Fault, Form, Survey};
