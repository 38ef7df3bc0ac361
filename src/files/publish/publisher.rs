//! The one procedure by which a destination changes.
//!
//! 1. Make the directory, lock it, and survey it again, now that no other run can change it.
//! 2. Clear what killed runs left.
//! 3. Add what is about to be written to the record, as pending. From here on a kill can leave a
//!    name with its old content or its new, and the record knows both.
//! 4. Make the directories that are missing. They are always real.
//! 5. Write each new file. A real one gets a temporary name beside its own. A linked one goes into
//!    a new generation, which takes over all that stays of the current one, and its link gets the
//!    temporary name.
//! 6. Rename the real files into place, and the links of new keys, which dangle for now.
//! 7. Rename a link to the new generation over `..data`. This changes all linked keys at once.
//! 8. Rename the links that replace real files.
//! 9. Remove what has left its source.
//! 10. Write the record as it now is, remove the old generation, and unlock.
//!
//! The app sees no change before step 6, and a run takes all of its destinations through step 5
//! before any goes further. After a kill at any point, the next run does what is left.

use super::departures::not_removed;
use super::destination::{Destination, record_name};
use super::draft::{self, Draft};
use super::generation::Generation;
use super::record::{self, Line, Listed, Written};
use super::record_update::remember;
use super::renames::{Moment, Renames};
use super::survey::{Form, Replaces, Survey};
use super::upgrade;
use crate::files::inventory::key::{self, Key};
use crate::files::inventory::set::Set;
use crate::files::source::content::{self, Digester};
use crate::files::source::failure::{limit, unstable};
use crate::files::source::resolve::Sources;
use crate::fs::access::{ENTER, WRITE};

use crate::fs::handle::Handle;
use crate::fs::lock::{self, Lock};
use crate::fs::path::{FileId, file_id};
use crate::fs::retry::{Attempt, Failure};
use crate::fs::{failure, guard, mkdir, remove, temporary, walk};
use crate::report::{self, Problem, show};

use nix::fcntl::renameat;
use std::ffi::{OsStr, OsString};

use std::path::Path;

const RECORD_MODE: u32 = 0o600;

/// Its maker calls `prepare`, then `commit` if all is well, and `close` in any case.
pub struct Publisher<'a> {
    pub survey: Survey<'a>,
    destination: Destination,
    lock: Option<Lock>,
    renames: Renames,
    written: Vec<Line>,
    /// The generation that `close` removes: the new one until step 7, and then the old.
    unused_generation: Option<OsString>,
    /// No linked key remains, so `..data` goes.
    ends_layout: bool,
    pub warnings: Vec<Problem>,
}

impl<'a> Publisher<'a> {
    /// Steps 1 and 2.
    pub fn open(set: &'a Set<'a>, remembered: &[Line], sources: &mut Sources) -> Attempt<Self> {
        let root = set.place.create(set.policy.dir_mode, set.policy)?;
        let mut lock = None;
        if set.has_record() {
            lock = Some(Lock::acquire(&root, set.policy)?);
        }
        let (survey, destination) = match survey_and_clear(set, &root, remembered, sources) {
            Ok(surveyed) => surveyed,
            Err(failure) => {
                if let Some(lock) = lock {
                    let _ = lock.release(&root, set.policy);
                }
                return Err(failure);
            }
        };
        Ok(Publisher {
            survey,
            destination,
            lock,
            renames: Renames::default(),
            written: Vec::new(),
            unused_generation: None,
            ends_layout: false,
            warnings: Vec::new(),
        })
    }

    /// Steps 3 to 5.
    pub fn prepare(&mut self, remembered: &mut Vec<Line>, sources: &mut Sources) -> Attempt<()> {
        let survey = &self.survey;
        if !survey.writes.is_empty() {
            let directories = survey
                .record
                .new_lines
                .iter()
                .filter(|line| line.digest().is_none());
            let pending = survey.writes.iter().map(|write| {
                let key = write.key;
                survey
                    .record
                    .line(key.feed, &key.name, Listed::Pending(key.digest))
            });
            let is_new =
                |line: &Line| !key::named(&survey.record.old_lines, &line.name).contains(line);
            let added: Vec<Line> = directories.cloned().chain(pending).filter(is_new).collect();
            self.write_record(
                survey.record.old_lines.iter().chain(&added).collect(),
                remembered,
            )?;
        }
        for (directory, feed) in &self.survey.missing_directories {
            let (parent, name) = key::split(directory);
            let policy = self.survey.set.policy_of(*feed);
            mkdir::directory_in(
                &self.destination.directory(parent)?,
                name,
                policy.dir_mode,
                policy,
            )?;
        }
        self.write_generation(sources)?;
        self.write_names(sources)
    }

    fn write_generation(&mut self, sources: &mut Sources) -> Attempt<()> {
        let survey = &self.survey;
        let destination = &self.destination;
        let linked = survey
            .writes
            .iter()
            .filter(|write| write.form == Form::Link);
        let mut keys: Vec<&Key> = linked.map(|write| write.key).collect();
        let unlinks = survey
            .writes
            .iter()
            .any(|write| write.replaces == Replaces::OwnLink);
        if keys.is_empty() && !unlinks && survey.departures.dropped.is_empty() {
            return Ok(());
        }
        let name = self
            .unused_generation
            .insert(destination.layout.new_generation_name());
        let generation = Generation::create(destination, name)?;
        let carried = generation.carry_over(&|name| {
            key::named(&survey.writes, name).is_empty()
                && !survey.departures.dropped.contains(name.as_os_str())
        })?;
        for name in &carried.refused {
            let Some(key) = key::named(&survey.kept, name).first() else {
                let path = survey.set.path_of(name);
                return Err(failure::in_the_way(&path, "it cannot be linked to").into());
            };
            keys.push(key);
        }
        self.ends_layout = keys.is_empty() && carried.count == 0;
        key::sort(&mut keys);
        for (directory, keys) in key::by_directory(&keys) {
            let real = self.destination.directory(directory)?;
            let in_generation = generation.directory(directory)?;
            guard::enter(&in_generation, WRITE | ENTER, destination.policy, || {
                for key in keys {
                    let place = (&in_generation, key::split(&key.name).1);
                    self.written
                        .push(write_key(survey, key, place, &real, sources)?);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn write_names(&mut self, sources: &mut Sources) -> Attempt<()> {
        let survey = &self.survey;
        let layout = &self.destination.layout;
        let policy = self.destination.policy;
        for (directory, writes) in key::by_directory(&survey.writes) {
            let real = self.destination.directory(directory)?;
            guard::enter(&real, WRITE | ENTER, policy, || {
                for write in writes {
                    let key = write.key;
                    let moment = match (write.form, write.replaces) {
                        (Form::Link, Replaces::OwnLink) => continue,
                        (Form::Link, Replaces::Other) => Moment::AfterSwitch,
                        _ => Moment::BeforeSwitch,
                    };
                    let name = self.renames.plan(&key.name, write.replaces, moment);
                    match write.form {
                        Form::Link => draft::link(&real, &name, &layout.target(&key.name), policy)?,
                        Form::File => {
                            self.written.push(write_key(
                                survey,
                                key,
                                (&real, &name),
                                &real,
                                sources,
                            )?);
                        }
                    }
                }
                Ok(())
            })?;
        }
        if let Some(generation) = self
            .unused_generation
            .as_ref()
            .filter(|_| !self.ends_layout)
        {
            let replaces = if layout.has_link {
                Replaces::OwnLink
            } else {
                Replaces::Nothing
            };
            let name = self
                .renames
                .plan(layout.link.as_ref(), replaces, Moment::Switch);
            let root = &self.destination.root;
            guard::enter(root, WRITE | ENTER, policy, || {
                draft::link(root, &name, generation.as_ref(), policy)
            })?;
        }
        Ok(())
    }

    /// Steps 6 to 9, and the record of step 10.
    pub fn commit(&mut self, remembered: &mut Vec<Line>) -> Attempt<()> {
        self.renames.make(Moment::BeforeSwitch, &self.destination)?;
        self.switch()?;
        self.renames.make(Moment::AfterSwitch, &self.destination)?;

        let mut lines = self.survey.final_lines();
        key::sort(&mut self.written);
        lines.retain(|line| {
            line.digest().is_none() || key::named(&self.written, &line.name).is_empty()
        });
        let mut stay = Vec::new();
        for removal in &self.survey.departures.removals {
            let path = self.survey.set.path_of(&removal.name);
            match self.remove(&removal.name, removal.id) {
                Ok(()) if removal.is_key => {
                    report::step(format_args!(
                        "removed {}, which has left its source",
                        show(&path)
                    ));
                }
                Ok(()) => {}
                Err(Failure::Final(problem)) if !self.survey.has_waiting_key => {
                    self.warnings.push(not_removed(&path, &problem));
                    stay.extend(key::named(&self.survey.record.old_lines, &removal.name));
                }
                Err(failure) => return Err(failure),
            }
        }
        let lines = lines.iter().chain(&self.written).chain(stay);
        self.write_record(lines.collect(), remembered)
    }

    fn switch(&mut self) -> Attempt<()> {
        let Some(new) = self.unused_generation.clone() else {
            return Ok(());
        };
        let Destination {
            root,
            policy,
            layout,
        } = &self.destination;
        let outcome = if self.ends_layout {
            layout.remove_generation(&new)?;
            match walk::child(root, &layout.link, *policy)? {
                Some(link) => remove::unlink(root, &link, *policy),
                None => Ok(()),
            }
        } else {
            self.renames.make(Moment::Switch, &self.destination)
        };
        // The rename may have been made, and only the return of the directory have failed.

        if outcome.is_ok() || self.renames.has_switched() {
            self.unused_generation = layout.generation.as_ref().map(|old| old.name().to_owned());
        }
        outcome
    }

    /// It leaves whatever has taken the name since the survey.
    fn remove(&self, name: &Path, id: FileId) -> Attempt<()> {
        let (directory, last) = key::split(name);
        let parent = self.destination.directory(directory)?;
        let policy = self.destination.policy;
        match walk::child(&parent, last, policy)? {
            Some(entry) if file_id(&entry.stat) == id => remove::unlink(&parent, &entry, policy),
            _ => Ok(()),
        }
    }

    fn write_record(&self, lines: Vec<&Line>, remembered: &mut Vec<Line>) -> Attempt<()> {
        let set = self.survey.set;
        let root = &self.destination.root;
        remember(set, &lines, remembered);
        if !lines.iter().any(|line| line.source().is_some()) {
            return Ok(());
        }
        let text = record::encode(&lines);
        let policy = set.policy;
        if text.len() as u64 > record::MAX_BYTES || lines.len() > record::MAX_LINES {
            return Err(limit("100,000 names in one destination", &set.path).into());
        }
        let (name, draft_name) = (record_name(policy), temporary::name());
        let outcome = guard::enter(root, WRITE | ENTER, policy, || {
            let draft = Draft::create((root, &draft_name), &set.path, RECORD_MODE, policy)?;
            draft.write(&text)?;
            draft.finish(root.inherited_group())?;
            guard::or_as_podprep(|| renameat(root, draft_name.as_os_str(), root, name.as_os_str()))
                .map_err(|errno| failure::unwritable(&set.path.join(&name), errno, policy))
        });
        if outcome.is_err() {
            temporary::remove(root, &draft_name, policy)?;
        }
        outcome
    }

    /// The rest of step 10. After a failure, it takes back all that the app has not seen.
    pub fn close(mut self) -> (Attempt<()>, Vec<Problem>) {
        let root = &self.destination.root;
        let policy = self.destination.policy;
        let mut outcome = self.renames.abandon(&self.destination);
        if let Some(name) = &self.unused_generation {
            outcome = outcome.and(remove_generation(
                &self.destination,
                name,
                &mut self.warnings,
            ));
        }
        if let Some(lock) = self.lock {
            outcome = outcome.and(lock.release(root, policy));
        }
        (outcome, self.warnings)
    }
}

fn survey_and_clear<'a>(
    set: &'a Set<'a>,
    root: &Handle,
    remembered: &[Line],
    sources: &mut Sources,
) -> Attempt<(Survey<'a>, Destination)> {
    let policy = set.policy;
    let (mut survey, mut destination) = Survey::of_existing(set, root, remembered, sources)?;
    if !survey.directory_links.is_empty() {
        for name in &survey.directory_links {
            upgrade::replace_directory_link(&destination, name)?;
        }
        (survey, destination) = Survey::of_existing(set, root, remembered, sources)?;
    }
    for (name, mode) in &survey.left_open {
        let directory = destination.directory(name)?;
        guard::set_mode(&directory, *mode, policy)
            .map_err(|errno| failure::unwritable(&directory.path, errno, policy))?;
    }
    for leftover in &survey.leftovers {
        let (directory, name) = key::split(leftover);
        if temporary::is_temporary(name) {
            temporary::remove(&destination.directory(directory)?, name, policy)?;
        } else if name != lock::name(policy) {
            remove_generation(&destination, name, &mut survey.warnings)?;
        }
    }
    Ok((survey, destination))
}

fn remove_generation(
    destination: &Destination,
    name: &OsStr,
    warnings: &mut Vec<Problem>,
) -> Attempt<()> {
    match destination.layout.remove_generation(name) {
        Err(Failure::Final(problem)) => {
            warnings.push(not_removed(&destination.root.path.join(name), &problem));
            Ok(())
        }
        outcome => outcome,
    }
}

/// `real` is the directory in which the app will find the key.
fn write_key(
    survey: &Survey<'_>,
    key: &Key,
    place: (&Handle, &OsStr),
    real: &Handle,
    sources: &mut Sources,
) -> Attempt<Line> {
    let path = survey.set.path_of(&key.name);
    let policy = survey.set.policy_of(key.feed);
    let draft = Draft::create(place, &path, key.mode, policy)?;
    let mut digester = Digester::default();
    content::stream(&key.parts, sources, |chunk| {
        digester.add(chunk);
        draft.write(chunk)
    })?;
    if digester.finish() != key.digest {
        return Err(unstable(&path).into());
    }
    let written = Written::new(key.digest, &draft.finish(real.inherited_group())?);
    Ok(survey
        .record
        .line(key.feed, &key.name, Listed::File(written)))
}
