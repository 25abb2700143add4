//! Finds the other ends of a process's sockets, where those are in its own network namespace.

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;

use nix::libc;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::Process;

use super::system_files::entries;

const MOST_DESCRIPTORS: usize = 4096;

/// A socket is known by the number of its inode.
pub type Inode = u64;

/// The far end of one connection.
pub struct FarEnd {
    /// It is zero until the server has accepted the connection.
    pub socket: Inode,
    /// The socket on which its server listens.
    pub listener: Option<Inode>,
}

/// The sockets that a process has open.
pub fn held_by(pid: u32) -> BTreeSet<Inode> {
    let mut sockets = BTreeSet::new();
    for descriptor in entries(format!("/proc/{pid}/fd")).take(MOST_DESCRIPTORS) {
        let target = fs::read_link(descriptor).unwrap_or_default();
        let number = target.to_str().and_then(|target| target.strip_prefix("socket:[")?.strip_suffix(']'));
        sockets.extend(number.and_then(|number| number.parse::<Inode>().ok()));
    }
    sockets
}

/// The far ends of these sockets of a process.
pub fn far_ends(pid: u32, sockets: &BTreeSet<Inode>) -> Vec<FarEnd> {
    let Ok(process) = Process::new(pid.cast_signed()) else { return Vec::new() };
    let mut table = process.tcp().unwrap_or_default();
    table.extend(process.tcp6().unwrap_or_default());
    let mut ends = Vec::new();
    for &inode in sockets {
        match table.iter().find(|entry| entry.inode == inode) {
            Some(near) => ends.extend(tcp_far_end(near, &table)),
            None => ends.extend(unix_far_end(inode).map(|socket| FarEnd { socket, listener: None })),
        }
    }
    ends
}

fn tcp_far_end(near: &TcpNetEntry, table: &[TcpNetEntry]) -> Option<FarEnd> {
    // A server that listens on IPv6 sees a client on IPv4 under a mapped address.
    let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let far = table.iter().find(|far| {
        plain(far.local_address) == plain(near.remote_address)
            && plain(far.remote_address) == plain(near.local_address)
    })?;
    let listener = table.iter().find(|entry| {
        let address = entry.local_address;
        entry.state == TcpState::Listen
            && address.port() == far.local_address.port()
            && (address.ip().is_unspecified() || address == far.local_address)
    });
    Some(FarEnd { socket: far.inode, listener: listener.map(|listener| listener.inode) })
}

/// `/proc` does not pair Unix sockets, so this asks as `ss` does. The layouts are those of sock_diag(7).
fn unix_far_end(inode: Inode) -> Option<Inode> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const SHOW_PEER: u32 = 4;
    const PEER_ATTRIBUTE: u16 = 2;
    const ANY: u32 = u32::MAX;
    const REQUEST_BYTES: u32 = 40;
    const REPLY_HEADERS_BYTES: usize = 32;

    let mut request = Vec::from(REQUEST_BYTES.to_ne_bytes());
    request.extend([SOCK_DIAG_BY_FAMILY, libc::NLM_F_REQUEST as u16].map(u16::to_ne_bytes).concat());
    request.extend([0; 8]);
    request.extend([libc::AF_UNIX as u8, 0, 0, 0]);
    request.extend([ANY, inode.try_into().ok()?, SHOW_PEER, ANY, ANY].map(u32::to_ne_bytes).concat());

    let protocol = SockProtocol::NetlinkSockDiag;
    let kernel = socket(AddressFamily::Netlink, SockType::Datagram, SockFlag::SOCK_CLOEXEC, protocol).ok()?;
    send(kernel.as_raw_fd(), &request, MsgFlags::empty()).ok()?;
    let mut reply = [0; 256];
    recv(kernel.as_raw_fd(), &mut reply, MsgFlags::MSG_DONTWAIT).ok()?;

    let kind = u16::from_ne_bytes(*reply.get(4..)?.first_chunk()?);
    let attribute = reply.get(REPLY_HEADERS_BYTES..)?;
    if kind != SOCK_DIAG_BY_FAMILY
        || u16::from_ne_bytes(*attribute.get(2..)?.first_chunk()?) != PEER_ATTRIBUTE
    {
        return None;
    }
    Some(u32::from_ne_bytes(*attribute.get(4..)?.first_chunk()?).into())
}
