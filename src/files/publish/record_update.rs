//! The record as a survey finds it, and as it is to be once the set is published.

use super::departures::Departures;
use super::destination::{self, Destination, StoredRecord};
use super::record::{Line, Listed, Source, Writer};
use super::upgrade;
use crate::files::inventory::key;
use crate::files::inventory::scan::Shape;
use crate::files::inventory::set::{Feed, Set};
use crate::fs::retry::Attempt;
use crate::report::{Problem, problem, show};
use std::ffi::OsString;
use std::mem::discriminant;
use std::path::Path;
use std::rc::Rc;

pub struct RecordUpdate<'a> {
    set: &'a Set<'a>,
    /// The lines that were found, with those of single files.
    pub old_lines: Vec<Line>,
    /// Those of the keys that stay as they are, and of the directories.
    pub new_lines: Vec<Line>,
    /// One for each feed.
    writers: Vec<Writer>,
    /// The old lines were not read from a record, which is yet to be written.
    lacks_record: bool,
}

impl<'a> RecordUpdate<'a> {
    /// `remembered` has the lines of the single files that this process has staged.
    pub fn new(set: &'a Set<'a>, remembered: &[Line]) -> RecordUpdate<'a> {
        let own = remembered.iter().filter(|line| is_of(set, line));
        RecordUpdate {
            set,
            old_lines: own.cloned().collect(),
            new_lines: Vec::new(),
            writers: set.feeds.iter().map(writer_of).collect(),
            lacks_record: false,
        }
    }

    /// Reads the record or, failing that, the generation. Returns format 2's links to directories.
    pub fn read(
        &mut self,
        destination: &Destination,
        warnings: &mut Vec<Problem>,
    ) -> Attempt<Vec<OsString>> {
        match destination.read_record()? {
            StoredRecord::Lines(mut lines) => {
                self.old_lines.append(&mut lines);
                return Ok(Vec::new());
            }
            StoredRecord::Unreadable => return Ok(Vec::new()),
            StoredRecord::Missing => {}
            StoredRecord::Damaged => {
                self.lacks_record = true;
                let name = destination::record_name(destination.policy);
                warnings.push(problem!(KeyNotRemoved,
                    "{} is ignored, so keys that left before now may stay", show(&self.set.path.join(name));
                    "it is damaged, or a newer podprep wrote it";
                    "remove the copies that are out of use; podprep starts a new record"));
            }
        }
        let mut layout = upgrade::examine(destination)?;
        self.old_lines.append(&mut layout.lines);
        self.lacks_record |= self.old_lines.iter().any(|line| line.source().is_some());
        Ok(layout.directory_links)
    }

    pub fn line(&self, feed: usize, name: &Path, listed: Listed) -> Line {
        Line {
            writer: self.writers[feed].clone(),
            name: name.to_owned(),
            listed,
        }
    }

    pub fn add(&mut self, feed: usize, name: &Path, listed: Listed) {
        self.new_lines.push(self.line(feed, name, listed));
    }

    /// The new lines, and each old one that nothing replaces. `is_judged` tells the keys whose old
    /// lines no longer count.
    pub fn final_lines(
        &self,
        departures: &Departures,
        is_judged: impl Fn(&Path) -> bool,
    ) -> Vec<Line> {
        let mut lines = self.new_lines.clone();
        for (index, feed) in self.set.feeds.iter().enumerate() {
            let done = self.line(index, Path::new(""), Listed::Done);
            if feed.is_directory() && !lines.contains(&done) {
                lines.push(done);
            }
        }
        key::sort(&mut lines);

        let mut stay = Vec::new();
        for line in &self.old_lines {
            let mut line = line.clone();
            // Its SRC may be another directory by now, as after a restart of the pod.
            if let Some(feed) = departures.feeds_of(self.set, &line).first()
                && line.source().is_some()
                && matches!(self.writers[*feed], Writer::Directory(_))
            {
                line.writer = self.writers[*feed].clone();
            }
            let is_renewed = |new: &Line| {
                new.writer == line.writer && discriminant(&new.listed) == discriminant(&line.listed)
            };
            let is_superseded = match line.digest() {
                Some(_) => is_judged(&line.name),
                None => key::named(&lines, &line.name).iter().any(is_renewed),
            };
            if !is_superseded && !departures.forgotten.contains(line.name.as_os_str()) {
                stay.push(line);
            }
        }
        lines.append(&mut stay);
        lines
    }

    /// Whether the record in the destination says something else than these lines.
    pub fn differs_from(&self, lines: &[Line]) -> bool {
        let is_stored = |line: &&Line| line.source().is_some();
        let is_old = |line: &Line| key::named(&self.old_lines, &line.name).contains(line);
        self.lacks_record
            || self.old_lines.iter().filter(is_stored).count()
                != lines.iter().filter(is_stored).count()
            || !lines.iter().filter(is_stored).all(is_old)
    }
}

fn writer_of(feed: &Feed<'_>) -> Writer {
    match (feed.shape, feed.source_directory()) {
        (Shape::Directory(id) | Shape::Departed(id), Some(path)) => {
            let path = path.to_owned();
            Writer::Directory(Rc::new(Source { path, id }))
        }
        _ => Writer::Job(feed.index),
    }
}

/// Keeps the lines of a set's single files for this process's next run.
pub fn remember(set: &Set<'_>, lines: &[&Line], remembered: &mut Vec<Line>) {
    remembered.retain(|line| !is_of(set, line));
    let own = lines.iter().copied().filter(|line| is_of(set, line));
    remembered.extend(own.cloned());
}

/// Whether a single file's line is of a job in this set.
fn is_of(set: &Set<'_>, line: &Line) -> bool {
    set.feeds
        .iter()
        .any(|feed| line.writer == Writer::Job(feed.index))
}
