#![no_main]

podprep_fuzz::target!(MANIFEST);
