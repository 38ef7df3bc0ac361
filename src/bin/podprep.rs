#![no_main]

podprep::entry_point!();

/// musl's allocator maps and unmaps pages for every few blocks, which was a sixth of a staging run's time.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;
