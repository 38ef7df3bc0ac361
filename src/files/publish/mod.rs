//! Making the destinations match the sets, or saying where they do not.
//!
//! Start at `publisher`, which has the procedure. `survey` finds what is to be done, with
//! `departures`, `obstacles` and `record_update`. `destination`, `record` and `layout` read what is
//! there, and `draft`, `generation` and `renames` write. `batch` takes several sets through the
//! procedure together.

mod batch;
mod departures;
mod destination;
mod draft;
mod generation;
mod layout;
mod obstacles;
mod publisher;
pub mod record;
mod record_update;
mod renames;
mod survey;
mod upgrade;

pub use batch::{Batch, Effects};
pub use destination::{Destination, StoredRecord};
pub use survey::{Fault, Form, Survey};
