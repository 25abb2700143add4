//! The process that waits until the profiler is ready, and then becomes the user's command.
//!
//! It is handed the harness's own standard streams. So the command has them whatever a launcher does with its own, and
//! none of its output passes through us.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg};
use nix::unistd::{Pid, getpgrp, setpgid};
use serde::{Deserialize, Serialize};

use crate::host::inheritance::{self, Inherited};

pub const COMMAND: &str = "job-gate";
/// A shell exits with this when it cannot start a command.
const COULD_NOT_START: i32 = 127;
const EXECUTES_WITHIN: Duration = Duration::from_secs(1);

/// What the gate needs to make itself what a child of the user's shell would have been.
#[derive(Serialize, Deserialize)]
struct Release {
    process_group: i32,
    inherited: Inherited,
    library_path: Option<OsString>,
}

/// The words that go before a command, so that it waits at the gate of this folder.
pub fn words(folder: &Path) -> io::Result<Vec<OsString>> {
    Ok(vec![std::env::current_exe()?.into(), COMMAND.into(), folder.into(), "--".into()])
}

/// A socket's path has room for about 100 bytes, which the folder's own path may not fit in.
fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/gate", folder.as_raw_fd()).into()
}

/// The harness's side of the gate, before anyone has come to it.
pub struct Gate(UnixListener);

/// A process that waits at the gate. If this is dropped, it exits and runs nothing.
pub struct Waiting {
    pub pid: u32,
    stream: UnixStream,
}

impl Gate {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let listener = UnixListener::bind(socket_in(&File::open(folder)?))?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    pub fn arrival(&self) -> io::Result<Option<Waiting>> {
        match self.0.accept() {
            Ok((stream, _)) => {
                Ok(Some(Waiting { pid: getsockopt(&stream, PeerCredentials)?.pid().cast_unsigned(), stream }))
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Waiting {
    /// Lets it become the command. It gives the reason, if that could not be executed.
    pub fn release(
        mut self,
        output_to_stderr: bool,
        library_path: Option<OsString>,
    ) -> io::Result<Option<String>> {
        let streams: [RawFd; 3] = [0, if output_to_stderr { 2 } else { 1 }, 2];
        let rights = [ControlMessage::ScmRights(&streams)];
        sendmsg::<()>(self.stream.as_raw_fd(), &[IoSlice::new(b" ")], &rights, MsgFlags::MSG_NOSIGNAL, None)?;
        let release =
            Release { process_group: getpgrp().as_raw(), inherited: inheritance::found(), library_path };
        self.stream.write_all(&serde_json::to_vec(&release)?)?;
        self.stream.shutdown(Shutdown::Write)?;

        // An exec closes the other end. One that takes longer, as from a slow disk, is taken to succeed.
        self.stream.set_read_timeout(Some(EXECUTES_WITHIN))?;
        let mut error = String::new();
        let _ = self.stream.read_to_string(&mut error);
        Ok(if error.is_empty() { None } else { Some(error) })
    }
}

/// This is the whole life of the gate, unless it becomes the command.
pub fn run(folder: &Path, words: &[OsString]) -> ! {
    match File::open(folder).and_then(|folder| UnixStream::connect(socket_in(&folder))) {
        Ok(mut stream) => {
            let Err(error) = become_command(&stream, words);
            let _ = write!(stream, "{error}");
        }
        Err(error) => _ = writeln!(io::stderr(), "the command's gate cannot reach selftest: {error}"),
    }
    process::exit(COULD_NOT_START)
}

fn become_command(stream: &UnixStream, words: &[OsString]) -> io::Result<std::convert::Infallible> {
    let [input, output, errors] = receive_streams(stream)?;
    let release: Release = serde_json::from_reader(stream)?;
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // This fails behind a launcher that has made a session of its own. The harness then passes Ctrl-C on.
    if release.process_group != 0 {
        let _ = setpgid(Pid::from_raw(0), Pid::from_raw(release.process_group));
    }
    release.inherited.restore();
    let mut command = Command::new(program);
    command.args(arguments).stdin(input).stdout(output).stderr(errors);
    if let Some(path) = release.library_path {
        command.env("LD_LIBRARY_PATH", path);
    }
    Err(command.exec())
}

fn receive_streams(stream: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let mut byte = [0];
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!([RawFd; 3]);
    let message = loop {
        match recvmsg::<()>(stream.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC) {
            // A launcher's library may be sampling this process with signals already.
            Err(nix::Error::EINTR) => {}
            outcome => break outcome?.cmsgs()?.next(),
        }
    };
    match message {
        Some(ControlMessageOwned::ScmRights(streams)) => {
            // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
            let streams: Vec<_> = streams.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }).collect();
            streams.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
        }
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
