//! An open destination, and what it has under a name.

use super::layout::Layout;
use super::record::{self, Line, Listed};
use crate::files::inventory::key;
use crate::files::inventory::set::Set;
use crate::files::source::content::{Digest, Digester};
use crate::files::source::look::Stamp;
use crate::fs::access::{ENTER, FileType, READ};
use crate::fs::handle::Handle;
use crate::fs::retry::Attempt;
use crate::fs::temporary::OWN_PREFIX;
use crate::fs::walk::{self, Reached};
use crate::fs::{DirPolicy, failure, guard};
use crate::report::errno_of;
use nix::errno::Errno;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

pub struct Destination {
    pub root: Handle,
    pub policy: DirPolicy,
    pub layout: Layout,
}

/// A directory at or below the destination, and its counterpart in the current generation.
pub struct Folder {
    pub real: Reached,
    in_generation: Option<Handle>,
}

/// What a key's name leads to.
#[derive(Default)]
pub struct Occupant {
    /// What has the name.
    pub entry: Option<Handle>,
    /// That is podprep's link into the generation.
    pub is_linked: bool,
    /// The generation has the name, whether or not a link leads there.
    pub is_in_generation: bool,
    /// The regular file that the app finds, after its directory.
    file: Option<(Handle, Handle)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Is(Digest),
    /// It is none of those that were asked about.
    Other,
    Unreadable,
}

pub enum StoredRecord {
    Missing,
    Damaged,
    /// Only `check` meets this, since it borrows nothing.
    Unreadable,
    Lines(Vec<Line>),
}

impl Destination {
    pub fn of(set: &Set<'_>, root: &Handle) -> Attempt<Destination> {
        let mut destination = Destination::plain(root, set.policy);
        if set.has_record() {
            destination.layout = Layout::read(root, set.policy)?;
        }
        Ok(destination)
    }

    /// As if it had no layout.
    pub fn plain(root: &Handle, policy: DirPolicy) -> Destination {
        Destination {
            root: root.clone(),
            policy,
            layout: Layout::none(root, policy),
        }
    }

    /// A directory below the destination that was there a moment ago.
    pub fn directory(&self, name: &Path) -> Attempt<Handle> {
        let reached = walk::descend(&self.root, name, self.policy)?;
        match reached.found() {
            Some(directory) => Ok(directory.clone()),
            None => Err(failure::unwritable(
                &reached.path(),
                Errno::ENOENT,
                self.policy,
            )),
        }
    }

    pub fn folder(&self, directory: &Path) -> Attempt<Folder> {
        let mut in_generation = None;
        if let Some(generation) = &self.layout.generation {
            let reached = walk::descend(generation, directory, self.policy)?;
            in_generation = reached.found().filter(|it| self.layout.trusts(it)).cloned();
        }
        let real = walk::descend(&self.root, directory, self.policy)?;
        Ok(Folder {
            real,
            in_generation,
        })
    }

    /// `name` lies directly in the folder.
    pub fn occupant(&self, folder: &Folder, name: &Path) -> Attempt<Occupant> {
        let look_in = |directory: Option<&Handle>| -> Attempt<Option<(Handle, Handle)>> {
            let Some(directory) = directory else {
                return Ok(None);
            };
            let entry = walk::child(directory, key::split(name).1, self.policy)?;
            Ok(entry.map(|entry| (directory.clone(), entry)))
        };
        let real = look_in(folder.real.found())?;
        let in_generation =
            look_in(folder.in_generation.as_ref())?.filter(|(_, it)| !it.is_directory());
        let entry = real.as_ref().map(|(_, entry)| entry.clone());
        let is_linked = match &entry {
            Some(entry) => self.layout.is_link_of(entry, name)?,
            None => false,
        };
        let is_in_generation = in_generation.is_some();
        let file = if is_linked { in_generation } else { real };
        Ok(Occupant {
            entry,
            is_linked,
            is_in_generation,
            file: file.filter(|(_, file)| file.file_type() == FileType::Regular),
        })
    }

    /// Reads the file only if it may hold what is wanted, or what one of the lines has.
    pub fn content(
        &self,
        occupant: &Occupant,
        lines: &[Line],
        wanted: Option<Digest>,
    ) -> Attempt<Content> {
        let Some((directory, file)) = &occupant.file else {
            return Ok(Content::Other);
        };
        let size = file.stat.st_size.cast_unsigned();
        let mut digests = lines.iter().filter_map(Line::digest).chain(wanted);
        if !digests.any(|digest| digest.size == size) {
            return Ok(Content::Other);
        }
        // Borrowing a file locks the app out of it, so that is the last resort.
        let mut opened = self.open(directory, file, self.policy.without_borrowing())?;
        if opened.is_none() {
            for line in lines {
                if let Listed::File(written) = line.listed
                    && written.is_untouched(&file.stat)
                {
                    return Ok(Content::Is(written.digest));
                }
            }
            if !lines.is_empty() {
                opened = self.open(directory, file, self.policy)?;
            }
        }
        match opened {
            Some(opened) => Ok(Content::Is(self.digest(file, opened)?)),
            None => Ok(Content::Unreadable),
        }
    }

    pub fn digest(&self, file: &Handle, opened: File) -> Attempt<Digest> {
        let mut digester = Digester::default();
        // The app may be making it longer.
        let mut input = opened.take(file.stat.st_size.cast_unsigned().saturating_add(1));
        let copied = std::io::copy(&mut input, &mut digester);
        copied.map_err(|error| failure::unwritable(&file.path, errno_of(error), self.policy))?;
        Ok(digester.finish())
    }

    /// The whole of a small copy.
    pub fn read_copy(&self, name: &Path, max_bytes: usize) -> Option<Vec<u8>> {
        let folder = self.folder(key::split(name).0).ok()?;
        let (directory, file) = self.occupant(&folder, name).ok()?.file?;
        if !self.layout.trusts(&file) {
            return None;
        }
        let opened = self.open(&directory, &file, self.policy).ok()??;
        let mut content = Vec::new();
        let length = opened.take(max_bytes as u64 + 1).read_to_end(&mut content);
        (length.ok()? <= max_bytes).then_some(content)
    }

    /// None if podprep may not read it.
    pub fn open(
        &self,
        directory: &Handle,
        file: &Handle,
        policy: DirPolicy,
    ) -> Attempt<Option<File>> {
        let open = || Ok(directory.open_file(file));
        let opened = match open()? {
            Err(Errno::EACCES) => guard::enter(directory, ENTER, self.policy, || {
                guard::use_file((directory, file), READ, policy, open)
            })?,
            opened => opened,
        };
        match opened {
            Ok(opened) => Ok(Some(opened)),
            Err(Errno::EACCES) => Ok(None),
            Err(errno) => Err(failure::unwritable(&file.path, errno, self.policy)),
        }
    }

    pub fn read_record(&self) -> Attempt<StoredRecord> {
        let Some(file) = walk::child(&self.root, &record_name(self.policy), self.policy)? else {
            return Ok(StoredRecord::Missing);
        };
        if file.file_type() != FileType::Regular || !self.layout.trusts(&file) {
            return Ok(StoredRecord::Damaged);
        }
        let Some(opened) = self.open(&self.root, &file, self.policy)? else {
            return Ok(StoredRecord::Unreadable);
        };
        match record::decode(BufReader::new(opened)) {
            Ok(Some(lines)) if lines.is_empty() => Ok(StoredRecord::Missing),
            Ok(Some(lines)) => Ok(StoredRecord::Lines(lines)),
            Ok(None) => Ok(StoredRecord::Damaged),
            Err(error) => Err(failure::unwritable(
                &file.path,
                errno_of(error),
                self.policy,
            )),
        }
    }
}

impl Occupant {
    pub fn file(&self) -> Option<&Handle> {
        self.file.as_ref().map(|(_, file)| file)
    }

    /// Whether the file is one that these lines tell of, and so no file of the app's. `chmod`,
    /// `chown` and `touch` change nothing that this looks at.
    pub fn is_listed(&self, content: Content, lines: &[Line]) -> bool {
        let Some(file) = self.file() else {
            return false;
        };
        lines.iter().any(|line| match line.listed {
            Listed::Pending(digest) => content == Content::Is(digest),
            Listed::File(written) => {
                written.inode == file.stat.st_ino && content == Content::Is(written.digest)
            }
            Listed::Done | Listed::Directory { .. } => false,
        })
    }
}

pub fn record_name(policy: DirPolicy) -> OsString {
    format!("{OWN_PREFIX}-{}.record", policy.owner.uid).into()
}

/// Every run that changes a key replaces the record first, and so changes this.
pub fn record_stamp(root: &Handle, policy: DirPolicy) -> Attempt<Option<Stamp>> {
    let record = walk::child(root, &record_name(policy), policy)?;
    Ok(record.map(|record| Stamp::of(&record.stat)))
}
