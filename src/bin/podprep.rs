#![no_main]

podprep::entry_point!();
