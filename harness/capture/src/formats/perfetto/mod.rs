//! Perfetto's traces, which rocprof-sys writes by default before 1.9. The numbers are those of the fields in Perfetto's
//! `perfetto_trace.proto`.

mod events;
mod packets;
mod sequence;
mod tracks;

use std::path::Path;

use self::events::Reader;
use self::packets::Packets;
use self::tracks::Tracks;
use crate::protobuf::wire::{Message, Value};
use crate::recognise::{Candidate, Certainty};
use crate::trace_builder::NO_PID;
use crate::{Error, Event, FileType, Folder, Format, FormatSpec, Trace, input};

pub const FILE: FileType = FileType::new(Format::Perfetto, "perfetto", "Perfetto");
pub(super) static SPEC: FormatSpec = FormatSpec {
    folder: Some(Folder {
        file_type: FILE,
        title: FILE.title,
        file_names: "perfetto-trace*.proto or *.pftrace",
        is_member: has_perfetto_name,
        read: read_folder,
    }),
    events: &[
        Event::Kernels,
        Event::GpuCalls,
        Event::Ranges,
        Event::OsCalls,
        Event::FunctionCalls,
        Event::ProcessSamples,
    ],
    placeholder_pid: Some(NO_PID),
    words_for_loss: &[LOST],
    ..FormatSpec::new(&[FILE], Certainty::Signature, recognise, read)
};

/// Each message about the trace's own counters of lost data starts so.
pub const LOST: &str = "Perfetto lost";

/// pprof and OTLP start with a field 1 too, and theirs has no field above 3.
fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    if candidate.content.first() != Some(&b'\n') || candidate.text().is_some() && candidate.size > 64 {
        return Ok(None);
    }
    let mut packets = Packets::new(input::unpacked(candidate.path)?);
    for _ in 0..3 {
        let Ok(Some(packet)) = packets.next() else { break };
        let has = |number, is_bytes| matches!(packet.last(number), Ok(Some(value)) if matches!(value, Value::Bytes(_)) == is_bytes);
        if [8, 10].into_iter().any(|number| has(number, false))
            || [6, 11, 33, 35, 36, 50, 60, 133].into_iter().any(|number| has(number, true))
        {
            return Ok(Some(FILE));
        }
    }
    Ok(None)
}

/// Under MPI, rocprof-sys also joins the ranks' traces into `merged.proto`, which would count them twice.
fn has_perfetto_name(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with("merged.") && (name.contains("perfetto-trace") || name.ends_with(".pftrace"))
}

fn read_folder(folder: &Path) -> Result<Trace, Error> {
    let mut trace = Trace::default();
    for file in input::files_under(folder)?.iter().filter(|file| has_perfetto_name(file)) {
        trace.merge(read(file)?);
    }
    Ok(trace)
}

/// A track may be described after its first event, so the file is passed over twice.
fn read(path: &Path) -> Result<Trace, Error> {
    let mut tracks = Tracks::default();
    each_packet(path, &mut |packet| tracks.add(packet))?;
    let mut reader = Reader::new(tracks);
    each_packet(path, &mut |packet| reader.add(packet))?;
    reader.finish()
}

fn each_packet(path: &Path, each: &mut dyn FnMut(Message) -> Result<(), Error>) -> Result<(), Error> {
    let mut packets = Packets::new(input::unpacked(path)?);
    while let Some(packet) = packets.next()? {
        if packet.last(133)?.is_some() {
            return Err(Error::Unsupported(
                "it is a Perfetto trace that is packed with zstd. Unpack it with: traceconv decompress_packets".into(),
            ));
        }
        let Some(Value::Bytes(deflated)) = packet.last(50)? else {
            each(packet)?;
            continue;
        };
        let mut inner = Packets::new(flate2::read::ZlibDecoder::new(deflated));
        while let Some(packet) = inner.next()? {
            each(packet)?;
        }
    }
    Ok(())
}
