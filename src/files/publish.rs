//! Writes every file into a scratch directory, and only then renames any into place.

use super::compare::{self, State, Summary};
use super::loan::{self, Loan};
use super::scan::{Entry, by_directory};
use super::scratch::{self, Scratch};
use super::source::Sources;
use super::walk::{self, Handle, STICKY};
use super::{FileId, FileType, content, failure, file_id};
use crate::access::{self, ENTER, WRITE};
use crate::report::{self, Problem, Result, attributes, problem, show};
use crate::sys::fs::placement;
use caps::{CapSet, Capability};
use nix::errno::Errno;
use nix::fcntl::renameat;
use nix::sys::stat::{FileStat, Mode, fchmod, fstat};
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};
use nix::unistd::{close, write};
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::rc::Rc;

/// Directories past this many are walked to again for the renames, to stay within 256 descriptors.
const MOST_DIRECTORIES_HELD: usize = 64;

/// What directories must share to share a scratch directory: device, mount, inherited group and acting uid.
type ScratchKey = (u64, u64, Option<u32>, u32);

/// A file that is complete, in a scratch directory or already in place.
pub struct Ready<'a> {
    pub entry: &'a Entry<'a>,
    pub summary: Summary,
    pub id: FileId,
    /// Which scratch directory, and the name there.
    pub waiting: Option<(usize, String)>,
}

/// Dropping it without `commit` leaves nothing but empty new directories.
#[derive(Default)]
pub struct Publication<'a> {
    pub files: Vec<Ready<'a>>,
    /// For each directory with something to rename: its handle if that is held, and its part of `files`.
    batches: Vec<(Option<Rc<Handle>>, std::ops::Range<usize>)>,
    scratches: Vec<(ScratchKey, Scratch)>,
    is_watched: bool,
}

impl<'a> Publication<'a> {
    pub fn prepare(
        entries: &'a [Entry<'a>],
        sources: &mut Sources,
        is_watched: bool,
        warn: &mut dyn FnMut(Problem) -> Result<()>,
    ) -> Result<Publication<'a>> {
        let mut publication = Publication { is_watched, ..Publication::default() };
        for batch in by_directory(entries) {
            publication.prepare_directory(batch, sources, warn)?;
        }
        Ok(publication)
    }

    fn prepare_directory(
        &mut self,
        batch: &'a [Entry<'a>],
        sources: &mut Sources,
        warn: &mut dyn FnMut(Problem) -> Result<()>,
    ) -> Result<()> {
        let Some(first) = batch.first() else { return Ok(()) };
        let style = first.job.style;
        let directory = Rc::new(walk::open(first.place().0, style, style.dir_mode)?);
        let files = || batch.iter().filter(|entry| entry.content.is_some());
        if let Some(secret) = files().find(|entry| entry.job.is_secret())
            && !is_in_memory(&directory)
        {
            warn(problem!(NotInMemory, "{} is not in memory", show(&secret.job.destination);
                "secrets staged there reach the node's disk, its backups and its snapshots";
                "mount an emptyDir with medium: Memory there; with Docker, --tmpfs"))?;
        }
        let loan = Loan::take(&directory, style);
        if loan.is_taken && self.is_watched {
            warn(
                problem!(WatchLocksOut, "each refresh will lock uid {} out of {} for a moment", style.owner.uid, show(&first.job.destination);
                "root with CHOWN alone has to take a directory back to write in it";
                "add DAC_OVERRIDE to securityContext.capabilities.add, or run podprep as that uid"),
            )?;
        }
        scratch::clear_abandoned(&directory);

        let start = self.files.len();
        let mut scratch = None;
        for entry in files() {
            let mut summary = Summary::new(self.is_watched);
            if let Some(stat) = compare::existing(&directory, entry)? {
                if compare::compare(&directory, entry, &stat, sources, &mut summary)? == State::Current {
                    self.files.push(Ready { entry, summary, id: file_id(&stat), waiting: None });
                    continue;
                }
                check_replaceable(&directory, entry, &stat)?;
            }
            let index = match scratch {
                Some(index) => index,
                None => *scratch.insert(self.scratch_for(&directory, first)?),
            };
            self.write(entry, &directory, index, sources)?;
        }
        if scratch.is_some() {
            let held = (self.batches.len() < MOST_DIRECTORIES_HELD).then(|| Rc::clone(&directory));
            self.batches.push((held, start..self.files.len()));
        }
        Ok(())
    }

    /// Also establishes that files can be renamed into `directory`.
    fn scratch_for(&mut self, directory: &Rc<Handle>, first: &Entry<'_>) -> Result<usize> {
        let style = first.job.style;
        let unwritable = |errno: Errno| failure::unwritable(&directory.path, errno, style);
        let place = placement(directory.as_fd(), OsStr::new(""));
        if place.is_immutable {
            return Err(failure::in_the_way(&directory.path, "it is immutable or append-only"));
        }
        let key = (directory.stat.st_dev, place.mount, directory.inherited_group(), loan::acting_uid(style));
        if let Some(index) = self.scratches.iter().position(|(other, _)| *other == key) {
            return access::permits(directory.as_fd(), Path::new("."), WRITE | ENTER)
                .map(|()| index)
                .map_err(unwritable);
        }
        self.scratches.push((key, Scratch::create(directory, style).map_err(unwritable)?));
        Ok(self.scratches.len() - 1)
    }

    fn write(&mut self, entry: &'a Entry<'a>, directory: &Handle, index: usize, sources: &mut Sources) -> Result<()> {
        let style = entry.job.style;
        let unwritable = |errno: Errno| failure::unwritable(&entry.path, errno, style);
        let scratch = &mut self.scratches[index].1;
        let (file, name) = scratch.new_file().map_err(unwritable)?;
        let mut summary = Summary::new(self.is_watched);
        content::stream(entry.content.as_deref().unwrap_or_default(), sources, &mut |chunk| {
            summary.add(chunk);
            write_all(&file, chunk).map_err(unwritable)
        })?;
        // The mode first: without CAP_FOWNER, root cannot change it on a file that it has given away.
        fchmod(&file, Mode::from_bits_truncate(entry.mode)).map_err(unwritable)?;
        let stat = fstat(&file).map_err(unwritable)?;
        let gid = style.owner.gid.or(directory.inherited_group());
        if stat.st_uid != style.owner.uid || gid.is_some_and(|gid| gid != stat.st_gid) {
            loan::chown(&file, Some(style.owner.uid), gid)
                .map_err(|errno| failure::owner_refused(&entry.path, errno, style))?;
        }
        close(file).map_err(unwritable)?;
        self.files.push(Ready { entry, summary, id: file_id(&stat), waiting: Some((index, name)) });
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        for (held, range) in &self.batches {
            let batch = self.files.get(range.clone()).unwrap_or_default();
            let Some(first) = batch.first().map(|file| file.entry) else { continue };
            let style = first.job.style;
            let directory = match held {
                Some(directory) => Rc::clone(directory),
                None => Rc::new(walk::open(first.place().0, style, style.dir_mode)?),
            };
            let _loan = Loan::take(&directory, style);
            for Ready { entry, waiting, .. } in batch {
                let Some((index, name)) = waiting else { continue };
                renameat(&self.scratches[*index].1, name.as_str(), &*directory, entry.place().1)
                    .map_err(|errno| failure::unwritable(&entry.path, errno, style))?;
            }
        }
        for Ready { entry, waiting, .. } in &self.files {
            let verb = if waiting.is_some() { "wrote" } else { "kept" };
            report::detail(format_args!(
                "{verb} {} (0{:03o}, uid {})",
                show(&entry.path),
                entry.mode,
                entry.job.style.owner.uid
            ));
        }
        Ok(())
    }
}

fn check_replaceable(directory: &Handle, entry: &Entry<'_>, stat: &FileStat) -> Result<()> {
    let place = placement(directory.as_fd(), entry.place().1);
    let uid = loan::acting_uid(entry.job.style);
    let cause = if FileType::of(stat) == FileType::Directory {
        "a directory has that name".to_owned()
    } else if place.is_mount_point {
        "it is a mount point, such as a subPath mount, which cannot be replaced".to_owned()
    } else if place.is_immutable {
        "it is immutable or append-only".to_owned()
    } else if directory.stat.st_mode & STICKY != 0
        && ![stat.st_uid, directory.stat.st_uid].contains(&uid)
        && !caps::has_cap(None, CapSet::Effective, Capability::CAP_FOWNER).unwrap_or(false)
    {
        format!("it is {} in a sticky directory, where only its owner may replace it", attributes(stat))
    } else {
        return Ok(());
    };
    Err(failure::in_the_way(&entry.path, &cause))
}

fn is_in_memory(directory: &Handle) -> bool {
    const RAMFS_MAGIC: u32 = 0x8584_58f6;
    // What cannot be told is not warned of.
    fstatfs(directory)
        .map(|stat| stat.filesystem_type())
        .map_or(true, |kind| kind == TMPFS_MAGIC || kind.0 as u32 == RAMFS_MAGIC)
}

fn write_all(file: &OwnedFd, mut bytes: &[u8]) -> nix::Result<()> {
    while !bytes.is_empty() {
        match write(file, bytes) {
            Ok(0) => return Err(Errno::ENOSPC),
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
