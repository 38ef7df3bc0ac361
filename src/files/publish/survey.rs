//! How a destination differs from a set. Publishing acts on this, and `check` reports it.

use super::departures::Departures;
use super::destination::{self, Content, Destination, Folder, Occupant};
use super::layout::Layout;
use super::obstacles;
use super::record::{Line, Listed, Written};
use super::record_update::RecordUpdate;
use crate::bytes;
use crate::files::inventory::key::{self, Key, Named};
use crate::files::inventory::scan::Occasion;
use crate::files::inventory::set::{Feed, Set};
use crate::files::source::resolve::Sources;
use crate::fs::access::ENTER;
use crate::fs::directory::mount_id;
use crate::fs::handle::{Handle, STICKY};
use crate::fs::mounts::Mounts;
use crate::fs::retry::{Attempt, Failure};
use crate::fs::{failure, guard, lock, remove, temporary, walk};
use crate::report::{Problem, attributes};
use nix::unistd::getegid;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

pub struct Survey<'a> {
    pub set: &'a Set<'a>,
    pub record: RecordUpdate<'a>,
    /// Keys whose copy the app has replaced. Sorted, as are the writes and the keys that are kept.
    replaced: Vec<&'a Key>,
    pub writes: Vec<Write<'a>>,
    pub kept: Vec<&'a Key>,
    pub departures: Departures,
    /// With their feeds, parents first.
    pub missing_directories: Vec<(&'a Path, usize)>,
    /// Read-only directories that a killed run had opened, with their modes.
    pub left_open: Vec<(&'a Path, u32)>,
    /// What killed runs left, by path below the destination.
    pub leftovers: Vec<PathBuf>,
    /// Format 2's links to whole directories, which must be replaced before all else.
    pub directory_links: Vec<OsString>,
    pub warnings: Vec<Problem>,
    /// A key must wait until a removal has cleared its way.
    pub has_waiting_key: bool,
    /// A key is skipped, for a reason that can end without any change in its source.
    pub has_skipped_key: bool,

    mounts: Mounts,
}

pub struct Write<'a> {
    pub key: &'a Key,
    pub form: Form,
    pub fault: Fault,
    pub replaces: Replaces,
    pub is_new_content: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    File,
    Link,
}

#[derive(Clone, PartialEq)]
pub enum Fault {
    Missing,
    Content,
    /// With those that it has.
    OwnerOrMode(String),
    /// Nothing that can be seen is wrong.
    Unreadable,
    Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Replaces {
    Nothing,
    OwnLink,
    Other,
}

impl Named for Write<'_> {
    fn name(&self) -> &Path {
        &self.key.name
    }
}

impl<'a> Survey<'a> {
    /// `remembered` has the lines of the single files that this process has staged.
    pub fn take(set: &'a Set<'a>, remembered: &[Line], sources: &mut Sources) -> Attempt<Self> {
        // An earlier round, or another set, may have made the directory.
        let place = walk::descend(&set.place.directory, &set.place.rest, set.policy)?;
        if let Some(root) = place.found() {
            return Ok(Survey::of_existing(set, root, remembered, sources)?.0);
        }
        let mut survey = Survey::new(set, remembered);
        for (directory, feed) in &set.directories {
            survey.add_missing(Path::new(directory), *feed, &place.directory, None)?;
        }
        Ok(survey)
    }

    pub fn of_existing(
        set: &'a Set<'a>,
        root: &Handle,
        remembered: &[Line],
        sources: &mut Sources,
    ) -> Attempt<(Survey<'a>, Destination)> {
        let mut survey = Survey::new(set, remembered);
        let policy = set.policy;
        let stamp = || {
            if set.has_record() {
                destination::record_stamp(root, policy)
            } else {
                Ok(None)
            }
        };
        let before = stamp()?;
        let destination = Destination::of(set, root)?;
        let outcome = survey.examine(&destination, sources);
        let is_undisturbed = match (before, stamp()?) {
            (Some(before), Some(after)) => before.has_content_of(&after),
            (before, after) => before == after,
        };
        if !is_undisturbed {
            let cause = "another podprep keeps changing it";
            return Err(Failure::Busy(failure::in_the_way(&set.path, cause)));
        }
        outcome?;
        // A name is missing from a generation that has been deleted, too.
        sources.confirm()?;
        Ok((survey, destination))
    }

    fn new(set: &'a Set<'a>, remembered: &[Line]) -> Survey<'a> {
        Survey {
            set,
            record: RecordUpdate::new(set, remembered),
            replaced: Vec::new(),
            writes: Vec::new(),
            kept: Vec::new(),
            departures: Departures::default(),
            missing_directories: Vec::new(),
            left_open: Vec::new(),
            leftovers: Vec::new(),
            directory_links: Vec::new(),
            warnings: Vec::new(),
            has_waiting_key: false,
            has_skipped_key: false,

            mounts: Mounts::default(),
        }
    }

    fn examine(&mut self, destination: &Destination, sources: &mut Sources) -> Attempt<()> {
        let set = self.set;
        if set.has_record() {
            self.directory_links = self.record.read(destination, &mut self.warnings)?;
        }
        if !self.directory_links.is_empty() {
            return Ok(());
        }
        key::sort(&mut self.record.old_lines);
        self.departures = Departures::find(set, destination, &self.record.old_lines, sources)?;
        self.warnings.append(&mut self.departures.warnings);
        self.leftovers.append(&mut self.departures.leftovers);
        if set.directories.is_empty() && set.has_record() {
            self.find_leftovers(Path::new(""), &destination.root, &destination.layout)?;
        }
        for (directory, feed) in &set.directories {
            let directory = Path::new(directory);
            let folder = destination.folder(directory)?;
            let Some(real) = folder.real.found() else {
                self.add_absent(directory, *feed, &folder, destination)?;
                continue;
            };
            self.add_directory(directory, *feed, Some(real));
            guard::enter(real, ENTER, set.policy, || {
                self.find_leftovers(directory, real, &destination.layout)?;
                let keys = key::within(&set.keys, directory);
                obstacles::require_memory(set, keys, real, &mut self.warnings)?;
                let form_of = self.forms_in(real, Some(destination));
                for key in keys {
                    let occupant = destination.occupant(&folder, &key.name)?;
                    self.judge(key, form_of[key.feed], real, &occupant, destination)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn find_leftovers(&mut self, directory: &Path, real: &Handle, layout: &Layout) -> Attempt<()> {
        let policy = self.set.policy;
        if policy.is_dry_run() {
            return Ok(());
        }
        let has_layout = directory.as_os_str().is_empty() && self.set.has_record();
        let lock = lock::name(policy);
        remove::each_name(real, policy, |name| {
            if temporary::is_temporary(&name)
                || has_layout && (layout.is_unused_generation(&name) || name == lock)
            {
                self.leftovers.push(directory.join(name));
            }
        })
    }

    fn add_directory(&mut self, name: &'a Path, feed: usize, real: Option<&Handle>) {
        let dir_mode = self.set.policy_of(feed).dir_mode & 0o777;
        let mut mode = real.map_or(dir_mode, |real| real.mode() & 0o777);
        let was_read_only = |line: &Line| line.listed == Listed::Directory { mode: dir_mode };
        if let Some(real) = real
            && mode != dir_mode
            && mode == dir_mode | 0o700
            && key::named(&self.record.old_lines, name)
                .iter()
                .any(was_read_only)
        {
            mode = dir_mode;
            self.left_open.push((name, real.mode() & !0o777 | mode));
        }
        if self.set.feeds[feed].is_directory() {
            self.record.add(feed, name, Listed::Directory { mode });
        }
    }

    /// For a directory that is missing, or has something else in its way.
    fn add_absent(
        &mut self,
        directory: &'a Path,
        feed: usize,
        folder: &Folder,
        destination: &Destination,
    ) -> Attempt<()> {
        let parent = &folder.real.directory;
        let root = &destination.root;
        let Some(obstacle) = &folder.real.entry else {
            return self.add_missing(directory, feed, parent, Some(destination));
        };
        let name = bytes::below(&obstacle.path, &root.path).unwrap_or_default();
        let problem = walk::no_directory(&self.set.path_of(directory), obstacle, parent);
        self.skip_obstacle(bytes::as_path(name), obstacle, feed, problem)
    }

    /// `nearest` is the last directory on the way that exists.
    fn add_missing(
        &mut self,
        directory: &'a Path,
        feed: usize,
        nearest: &Handle,
        destination: Option<&Destination>,
    ) -> Attempt<()> {
        self.missing_directories.push((directory, feed));
        self.add_directory(directory, feed, None);
        let keys = key::within(&self.set.keys, directory);
        obstacles::require_memory(self.set, keys, nearest, &mut self.warnings)?;
        let form_of = self.forms_in(nearest, destination);
        for key in keys {
            self.add_missing_key(key, form_of[key.feed]);
        }
        Ok(())
    }

    /// The form of each feed's keys in a directory.
    fn forms_in(&self, real: &Handle, destination: Option<&Destination>) -> Vec<Form> {
        let set = self.set;
        let mount = |entry: &Handle| (entry.stat.st_dev, mount_id(entry.as_fd()));
        let root = destination.map(|destination| &destination.root);
        // A link would lead off the mount, which another container may have without the rest.
        let is_apart =
            root.is_some_and(|root| root.path != real.path && mount(root) != mount(real));
        // Linux lets only a link's owner follow it in a directory such as an emptyDir's root.
        let is_shared = root.is_some_and(|root| {
            root.mode() & (STICKY | 0o002) == STICKY | 0o002
                && root.uid() != set.policy.owner.uid
                && set.is_for_others
        });
        let has_layout = destination.is_some_and(|it| it.layout.generation.is_some());
        let form = |feed: &Feed<'_>| {
            let by_default = (feed.is_followed || has_layout) && !is_shared;
            if feed.is_directory() && !is_apart && feed.job.options.atomic.unwrap_or(by_default) {
                Form::Link
            } else {
                Form::File
            }
        };
        set.feeds.iter().map(form).collect()
    }

    fn judge(
        &mut self,
        key: &'a Key,
        form: Form,
        directory: &Handle,
        occupant: &Occupant,
        destination: &Destination,
    ) -> Attempt<()> {
        let Some(entry) = &occupant.entry else {
            self.add_missing_key(key, form);
            return Ok(());
        };
        if entry.is_directory() {
            let problem = failure::in_the_way(&entry.path, "a directory has that name");
            return self.skip_obstacle(&key.name, entry, key.feed, problem);
        }
        let occasion = self.set.feeds[key.feed].occasion;
        let lines = key::named(&self.record.old_lines, &key.name);
        let content = destination.content(occupant, lines, Some(key.digest))?;
        let is_dangling = occupant.is_linked && !occupant.is_in_generation;
        // A power cut can leave a new file empty, and no app is running after one.
        let is_lost = occasion == Occasion::Restart
            && occupant.file().is_some_and(|file| file.stat.st_size == 0)
            && !lines.is_empty();
        let is_ours = is_dangling || is_lost || occupant.is_listed(content, lines);
        if occupant.is_in_generation && !occupant.is_linked {
            self.departures.dropped.insert(key.name.clone().into());
        }
        if !is_ours && occasion != Occasion::Start {
            self.replaced.push(key);
            self.has_skipped_key = true;
            self.warnings.push(obstacles::apps_own(&entry.path));
            return Ok(());
        }
        let fault = match occupant.file() {
            None if is_dangling => Fault::Missing,
            None => Fault::OwnerOrMode(attributes(&entry.stat)),
            Some(file)
                if occasion != Occasion::Refresh && !self.is_as_asked(key, file, directory) =>
            {
                Fault::OwnerOrMode(attributes(&file.stat))
            }
            Some(_) if content == Content::Unreadable => Fault::Unreadable,
            Some(_) if content != Content::Is(key.digest) => Fault::Content,
            Some(_) if occupant.is_linked != (form == Form::Link) => Fault::Form,
            Some(file) => {
                let listed = Listed::File(Written::new(key.digest, &file.stat));
                self.record.add(key.feed, &key.name, listed);
                self.kept.push(key);
                return Ok(());
            }
        };

        let replaces = if occupant.is_linked {
            Replaces::OwnLink
        } else {
            Replaces::Other
        };
        if !self.set.policy.is_dry_run() && (replaces, form) != (Replaces::OwnLink, Form::Link) {
            obstacles::require_replaceable(directory, entry, self.set.policy, &self.mounts)?;
        }
        self.writes.push(Write {
            key,
            form,
            fault,
            replaces,
            is_new_content: content != Content::Is(key.digest),
        });
        Ok(())
    }

    fn is_as_asked(&self, key: &Key, file: &Handle, directory: &Handle) -> bool {
        let job = self.set.feeds[key.feed].job;
        let has_group = match job.policy.owner.group(directory.inherited_group()) {
            Some(gid) => file.stat.st_gid == gid,
            // With no group asked for, the group matters only if the mode lets it in.
            None => key.mode & 0o070 == 0 || file.stat.st_gid == getegid().as_raw(),
        };
        let has_owner = file.uid() == job.policy.owner.uid && has_group;
        file.mode() == key.mode && (has_owner || !job.is_secret() && job.policy.euid != 0)
    }

    fn add_missing_key(&mut self, key: &'a Key, form: Form) {
        self.writes.push(Write {
            key,
            form,
            fault: Fault::Missing,
            replaces: Replaces::Nothing,
            is_new_content: true,
        });
    }

    /// For something of the wrong type that has the name `name`. At a start that is `problem`.
    fn skip_obstacle(
        &mut self,
        name: &Path,
        obstacle: &Handle,
        feed: usize,
        problem: Problem,
    ) -> Attempt<()> {
        if self.departures.removed.contains(name.as_os_str()) {
            self.has_waiting_key = true;
        } else if obstacles::is_kubelets(obstacle) {
            self.warnings.push(obstacles::made_for_sub_path(obstacle));
        } else if self.set.feeds[feed].occasion == Occasion::Start {
            return Err(problem.into());
        } else {
            self.has_skipped_key = true;
            self.warnings.push(obstacles::of_another_type(obstacle));
        }
        Ok(())
    }

    /// The record once all is done, but for the lines of the writes.
    pub fn final_lines(&self) -> Vec<Line> {
        self.record
            .final_lines(&self.departures, |name| self.is_judged(name))
    }

    /// Whether the old lines of this key no longer count.
    fn is_judged(&self, name: &Path) -> bool {
        !key::named(&self.writes, name).is_empty()
            || !key::named(&self.kept, name).is_empty()
            || !key::named(&self.replaced, name).is_empty()
    }

    /// Whether anything in the destination has to change.
    pub fn has_work(&self) -> bool {
        let departures = &self.departures;

        !self.writes.is_empty()
            || !departures.removals.is_empty()
            || !departures.dropped.is_empty()
            || !self.missing_directories.is_empty()
            || !self.left_open.is_empty()
            || !self.leftovers.is_empty()
            || !self.directory_links.is_empty()
            || self.record.differs_from(&self.final_lines())
    }
}
