//! Whom CMD runs as, and whether that user has a home, a cwd and a passwd entry.

mod accounts;
mod expect;
mod passwd;
mod places;
mod privilege;
mod user;

pub use accounts::Accounts;
pub use expect::check_expected;
pub use passwd::{Passwd, missing_entry, nss_wrapper};
pub use places::{choose_home, choose_workdir, inherited_home, inherited_workdir};
pub use privilege::forbid_core_dumps;
pub use user::User;
