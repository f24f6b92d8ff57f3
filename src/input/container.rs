//! Opens compression and archives, known by their first bytes, down to the text inside.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::Timestamp;

use super::Progress;
use super::discover::Found;
use super::extent::Probe;
use super::source::Source;
use super::workbook::Workbook;
use crate::limits::MAX_NESTING;

const TAR_BLOCK_BYTES: usize = 512;

#[derive(Debug)]
pub enum OpenError {
    Io(io::Error),
    TooDeep,
    /// A container that is known but not read, by its usual name.
    Unsupported(&'static str),
    /// An office document other than a sound, unencrypted .xlsx workbook.
    OtherDocument,
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn cut_off() -> OpenError {
    OpenError::Io(io::ErrorKind::UnexpectedEof.into())
}

/// Programs that make archives write 1970 or 1980 where they have no time.
fn plausible_us(seconds: i64) -> Option<i64> {
    const START_OF_2000_S: i64 = 946_684_800;
    Timestamp::from_second(seconds).ok().filter(|_| seconds >= START_OF_2000_S).map(Timestamp::as_microsecond)
}

/// A zip archive has the local time without its zone, which is taken for UTC.
fn zip_time_us(time: zip::DateTime) -> Option<i64> {
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(u8::cast_signed);
    let wall = jiff::civil::DateTime::new(time.year().cast_signed(), month, day, hour, minute, second, 0).ok()?;
    plausible_us(jiff::tz::Offset::UTC.to_timestamp(wall).ok()?.as_second())
}

/// Called for each text with its name, and whether it is a member of an archive.
pub type Visit<'v> = &'v mut dyn FnMut(&str, bool, Result<Source, OpenError>);

pub struct Opener<'a> {
    pub encoding: Option<&'static Encoding>,
    pub progress: Progress<'a>,
}

/// Where a text is stored, so that it can be opened a second time.
#[derive(Clone)]
pub struct StoredText {
    path: PathBuf,
    encoding: Option<&'static Encoding>,
    /// The member's number among the texts of the file.
    index: usize,
    pub(super) is_member: bool,
    /// The copy of a pipe is removed once nothing refers to it.
    _copy: Option<Arc<tempfile::TempPath>>,
}

impl StoredText {
    /// Copies the rest of a pipe's text to a temporary file, and goes on from there.
    pub fn spool(mut source: Source<'_>) -> io::Result<Source<'_>> {
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut source, &mut copy)?;
        let mut spooled = Source::new(copy.reopen()?, source.may_grow);
        let path = copy.path().to_owned();
        let _copy = Some(Arc::new(copy.into_temp_path()));
        spooled.stored = Some(Self { path, encoding: None, index: 0, is_member: false, _copy });
        Ok(spooled)
    }

    /// `None` if the text has gone.
    pub fn read<T>(&self, read: impl FnOnce(Source) -> T) -> Option<T> {
        let found = Found { path: self.path.clone(), is_named: false, root: None, bytes: Ok(None) };
        let mut read = Some(read);
        let mut result = None;
        let mut indexes = 0..;
        Opener { encoding: self.encoding, progress: &|_| () }.open_texts(found, &mut |_, _, source| {
            if let (true, Ok(mut source)) = (indexes.next() == Some(self.index), source) {
                source.stored = Some(self.clone());
                result = read.take().map(|read| read(source));
            }
        });
        result
    }

    /// `offsets` are in ascending order. A text that has gone holds nothing at any of them.
    pub fn probe(&self, offsets: &[u64]) -> Probe {
        self.read(|mut source| source.probe_once(offsets)).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
struct Place<'n> {
    name: &'n str,
    is_member: bool,
    depth: usize,
    modified_us: Option<i64>,
}

struct Counted<'a, R>(R, Progress<'a>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| (self.1)(length as u64))
    }
}

impl Opener<'_> {
    pub fn open(&self, found: Found, visit: Visit) {
        let path = found.reopened().map(|file| file.path);
        let mut index = 0;
        self.open_texts(found, &mut |name, is_member, mut source| {
            if let Ok(source) = &mut source {
                source.stored = path.clone().map(|path| StoredText {
                    path,
                    encoding: self.encoding,
                    index,
                    is_member,
                    _copy: None,
                });
            }
            index += 1;
            visit(name, is_member, source);
        });
    }

    fn open_texts(&self, found: Found, visit: Visit) {
        let name = if found.is_standard_input() { "(stdin)".into() } else { found.path.to_string_lossy() };
        let place = Place { name: &name, is_member: false, depth: 0, modified_us: None };
        if found.is_standard_input() {
            return self.unpack(Source::new(Counted(io::stdin(), self.progress), true), place, visit);
        }
        match found.bytes.and_then(|_| File::open(&found.path)).and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, file)) => {
                let mut source = Source::new(Counted(&file, self.progress), true);
                source.plain = metadata.is_file().then_some((&file, 0..metadata.len()));
                let modified = metadata
                    .modified()
                    .ok()
                    .filter(|_| metadata.is_file())
                    .and_then(|time| Timestamp::try_from(time).ok());
                self.unpack(source, Place { modified_us: modified.map(Timestamp::as_microsecond), ..place }, visit);
            }
            Err(error) => visit(&name, false, Err(error.into())),
        }
    }

    fn unpack(&self, source: Source, place: Place, visit: Visit) {
        if let Err(error) = self.try_unpack(source, place, visit) {
            visit(place.name, place.is_member, Err(error));
        }
    }

    fn try_unpack(&self, mut source: Source, place: Place, visit: Visit) -> Result<(), OpenError> {
        const COMPRESSED_BUFFER_BYTES: usize = 1 << 17;
        if place.depth > MAX_NESTING {
            return Err(OpenError::TooDeep);
        }
        let buffered = |source| BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, source);
        let decoder: Box<dyn Read + Send> = match source.peek(TAR_BLOCK_BYTES) {
            [0x1F, 0x8B, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(source))),
            // pzstd opens with a skippable frame.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(buffered(source))?)
            }
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => {
                Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(buffered(source)))
            }
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(source))),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => return self.zip(source, place, visit),
            [b'7', b'z', 0xBC, 0xAF, ..] => return Err(OpenError::Unsupported("7z")),
            [b'R', b'a', b'r', b'!', 0x1A, ..] => return Err(OpenError::Unsupported("rar")),
            [0x04, 0x22, 0x4D, 0x18, ..] => return Err(OpenError::Unsupported("lz4")),
            // The container of .xls and .doc files, and of an .xlsx file with a password.
            [0xD0, 0xCF, 0x11, 0xE0, ..] => return Err(OpenError::OtherDocument),
            head if head.get(257..262) == Some(b"ustar") => return self.tar(source, place, visit),
            _ => {
                let mut text = self.text(source);
                text.modified_us = place.modified_us;
                visit(place.name, place.is_member, Ok(text));
                return Ok(());
            }
        };
        self.try_unpack(Source::new(decoder, false), Place { depth: place.depth + 1, ..place }, visit)
    }

    fn text<'s>(&self, mut source: Source<'s>) -> Source<'s> {
        source.skip_leading_nuls();
        if self.encoding.is_none() && Encoding::for_bom(source.peek(3)).is_none() {
            return source;
        }
        let may_grow = source.may_grow;
        let (stored, stored_bytes) = source.counted();
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let mut text = Source::new(decoding.build(stored), may_grow);
        text.stored_bytes = Some(stored_bytes);
        text
    }

    fn member(&self, content: impl Read + Send, path: &str, archive: Place, visit: Visit) {
        let name = format!("{}/{path}", archive.name);
        self.unpack(
            Source::new(content, false),
            Place { name: &name, is_member: true, depth: archive.depth + 1, ..archive },
            visit,
        );
    }

    fn tar(&self, mut source: Source, place: Place, visit: Visit) -> Result<(), OpenError> {
        // The crate's entries cannot cross threads. So it reads each header, and the content is taken from the stream.
        let mut has_end_mark = false;
        loop {
            // Blocks of NULs end an archive. Another may follow, where several were joined.
            match source.peek(TAR_BLOCK_BYTES) {
                // A compressed stream's checksum is at its very end.
                [] if has_end_mark => return source.take_error().map_or(Ok(()), |error| Err(error.into())),
                [] => return Err(cut_off()),
                block => has_end_mark = block.iter().all(|&byte| byte == 0),
            }
            if has_end_mark {
                io::copy(&mut source.by_ref().take(TAR_BLOCK_BYTES as u64), &mut io::sink())?;
                continue;
            }
            if source.peek(TAR_BLOCK_BYTES).len() < TAR_BLOCK_BYTES {
                return Err(cut_off());
            }
            let mut archive = tar::Archive::new(&mut source);
            let entry = archive.entries()?.next().ok_or_else(cut_off)??;
            if entry.header().entry_type().is_gnu_sparse() {
                return Err(OpenError::Unsupported("sparse tar"));
            }
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let size = entry.size();
            let is_file = entry.header().entry_type().is_file();
            let modified_us = entry.header().mtime().ok().and_then(|seconds| plausible_us(seconds.try_into().ok()?));
            let mut content = source.by_ref().take(size);
            if is_file {
                self.member(
                    &mut content,
                    &path,
                    Place { modified_us: modified_us.or(place.modified_us), ..place },
                    visit,
                );
            }
            let unread = content.limit().saturating_add(size.wrapping_neg() % TAR_BLOCK_BYTES as u64);
            if io::copy(&mut source.by_ref().take(unread), &mut io::sink())? < unread {
                return Err(cut_off());
            }
        }
    }

    /// Each sheet is a member, unless there is only one.
    fn workbook(&self, file: impl Read + Seek, place: Place, visit: Visit) -> Result<(), OpenError> {
        let mut workbook = Workbook::open(file).ok_or(OpenError::OtherDocument)?;
        let sheets = workbook.sheet_names();
        for sheet in &sheets {
            let text = workbook.sheet_as_csv(sheet).map(|csv| Source::new(csv, false)).map_err(OpenError::from);
            match sheets.len() {
                1 => visit(place.name, place.is_member, text),
                _ => visit(&format!("{}/{sheet}", place.name), true, text),
            }
        }
        if sheets.is_empty() { Err(OpenError::OtherDocument) } else { Ok(()) }
    }

    fn zip(&self, mut source: Source, place: Place, visit: Visit) -> Result<(), OpenError> {
        // The list of members is at the end, so a zip that arrives as a stream goes to disk first.
        let mut file = match &source.plain {
            Some((file, _)) => file.try_clone()?,
            None => {
                let mut copy = tempfile::tempfile()?;
                io::copy(&mut source, &mut copy)?;
                copy
            }
        };
        file.rewind()?;
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|error| match error {
            // It starts as a zip does, so what is missing is that list.
            zip::result::ZipError::InvalidArchive(_) => cut_off(),
            other => io::Error::from(other).into(),
        })?;
        if archive.index_for_name("xl/workbook.xml").is_some() {
            return self.workbook(archive.into_inner(), place, visit);
        }
        if archive.index_for_name("xl/workbook.bin").is_some() || archive.index_for_name("content.xml").is_some() {
            return Err(OpenError::OtherDocument);
        }
        for index in 0..archive.len() {
            let path =
                String::from_utf8_lossy(archive.by_index_raw(index).map_err(io::Error::from)?.name_raw()).into_owned();
            match archive.by_index(index) {
                Ok(member) if member.is_dir() || path.starts_with("__MACOSX/") => {}
                Ok(member) => {
                    let packed_bytes = member.compressed_size();
                    let modified_us = member.last_modified().and_then(zip_time_us).or(place.modified_us);
                    self.member(member, &path, Place { modified_us, ..place }, visit);
                    (self.progress)(if source.plain.is_some() { packed_bytes } else { 0 });
                }
                Err(error) => visit(&format!("{}/{path}", place.name), true, Err(io::Error::from(error).into())),
            }
        }
        Ok(())
    }
}
