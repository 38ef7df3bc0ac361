//! One attempt at a server: look its name up, try each route to it until one accepts, send the
//! request if there is one, and read the response. A route's addresses are tried side by side.

use super::answer::Answer;
use super::dns::Lookup;
use super::exchange::Exchange;
use super::socket;
use super::timer::StepTimer;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{MsgFlags, SockType, send};
use nix::unistd::read;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A pod may have only one of the two.
const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];
/// A name is looked up again after this long, since a Service's address may come or change.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Endpoint {
    /// None where the routes are fixed.
    name: Option<Name>,
    /// The first that accepts a connection speaks for the server.
    routes: Vec<Route>,
    step: Stage,
}

struct Name {
    host: String,
    /// None if having an address is enough.
    port: Option<u16>,
    exchange: Option<Exchange>,
    /// When the name must be looked up again.
    expires: Option<Instant>,
    /// Why the last look-up gave no address.
    failure: Option<Answer>,
}

struct Route {
    peer: Peer,
    /// None if being accepted is enough.
    exchange: Option<Exchange>,
}

enum Peer {
    Tcp(Vec<SocketAddr>),
    Unix(PathBuf),
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    LookingUp(Lookup),
    Connecting(Connecting),
    Reading(Reading),
}

struct Connecting {
    sockets: Vec<(OwnedFd, SocketAddr)>,
    route: usize,
    /// The most telling failure so far.
    failure: Option<Answer>,
}

struct Reading {
    socket: OwnedFd,
    exchange: Exchange,
    received: Vec<u8>,
}

impl Endpoint {
    pub fn new(host: &str, port: u16, exchange: Option<Exchange>) -> Endpoint {
        let mut endpoint = Endpoint::default();
        if host.eq_ignore_ascii_case("localhost") {
            endpoint.add_routes(&LOOPBACK, port, exchange);
        } else if let Ok(address) = host.parse() {
            endpoint.add_routes(&[address], port, exchange);
        } else {
            return Endpoint::named(host, Some(port), exchange);
        }
        endpoint
    }

    /// Ready when the name has an address.
    pub fn name_only(host: &str) -> Endpoint {
        Endpoint::named(host, None, None)
    }

    fn named(host: &str, port: Option<u16>, exchange: Option<Exchange>) -> Endpoint {
        let name = Name {
            host: host.to_owned(),
            port,
            exchange,
            expires: None,
            failure: None,
        };
        Endpoint {
            name: Some(name),
            ..Endpoint::default()
        }
    }

    pub fn unix(path: PathBuf, exchange: Option<Exchange>) -> Endpoint {
        let peer = Peer::Unix(path);
        Endpoint {
            routes: vec![Route { peer, exchange }],
            ..Endpoint::default()
        }
    }

    /// Adds a port to try where those before it accept no connection.
    pub fn add_loopback(&mut self, port: u16, exchange: Exchange) {
        self.add_routes(&LOOPBACK, port, Some(exchange));
    }

    fn add_routes(&mut self, addresses: &[IpAddr], port: u16, exchange: Option<Exchange>) {
        let addresses = addresses
            .iter()
            .map(|address| SocketAddr::new(*address, port));
        let peer = Peer::Tcp(addresses.collect());
        self.routes.push(Route { peer, exchange });
    }

    pub fn is_local(&self) -> bool {
        let is_local = |route: &Route| match &route.peer {
            Peer::Tcp(addresses) => addresses.iter().all(|it| it.ip().is_loopback()),
            Peer::Unix(_) => true,
        };
        !self.routes.is_empty() && self.routes.iter().all(is_local)
    }

    /// What to say of the target if its attempt is cut short now.
    pub fn silence(&self) -> Answer {
        match &self.step {
            Stage::Idle | Stage::LookingUp(_) if self.name.is_some() => Answer::LookupTimedOut,
            Stage::Reading(reading) => reading.exchange.judge_unfinished(&reading.received),
            _ => Answer::TimedOut,
        }
    }

    /// What the current step waits for.
    pub fn poll_fds(&self) -> Vec<PollFd<'_>> {
        match &self.step {
            Stage::Idle => Vec::new(),
            Stage::LookingUp(lookup) => vec![PollFd::new(lookup.as_fd(), PollFlags::POLLIN)],
            Stage::Reading(reading) => vec![PollFd::new(reading.socket.as_fd(), PollFlags::POLLIN)],
            Stage::Connecting(connecting) => {
                let sockets = connecting.sockets.iter();
                sockets
                    .map(|(socket, _)| PollFd::new(socket.as_fd(), PollFlags::POLLOUT))
                    .collect()
            }
        }
    }

    /// Begins an attempt, or goes on with it as far as is possible without blocking. Returns the
    /// answer once the attempt has ended.
    pub fn advance(&mut self, timer: &mut StepTimer) -> Option<Answer> {
        match std::mem::take(&mut self.step) {
            Stage::Idle => self.begin(timer),
            Stage::LookingUp(lookup) => self.look_up(lookup, timer),
            Stage::Connecting(connecting) => self.connect(connecting, timer),
            Stage::Reading(reading) => self.receive(reading, timer),
        }
    }

    fn begin(&mut self, timer: &mut StepTimer) -> Option<Answer> {
        let now = Instant::now();
        if let Some(name) = &self.name
            && name.expires.is_none_or(|expires| now >= expires)
        {
            timer.start(now);
            return match Lookup::start(&name.host) {
                Ok(lookup) => self.wait_in(Stage::LookingUp(lookup)),
                Err(errno) => Some(Answer::Failed(errno)),
            };
        }
        self.try_route(0, None, timer)
    }

    fn look_up(&mut self, mut lookup: Lookup, timer: &mut StepTimer) -> Option<Answer> {
        let now = Instant::now();
        let Some(addresses) = lookup.result() else {
            if timer.expire(now) {
                return Some(Answer::LookupTimedOut);
            }
            return self.wait_in(Stage::LookingUp(lookup));
        };
        self.routes.clear();
        if let Some(name) = &mut self.name {
            name.expires = Some(now + LOOKUP_LIFETIME);
            name.failure = addresses.as_ref().err().copied();
            match (addresses, name.port, name.exchange.clone()) {
                (Ok(addresses), Some(port), exchange) => {
                    self.add_routes(&addresses, port, exchange)
                }
                (Ok(_), None, _) => return Some(Answer::Ready),
                (Err(_), ..) => {}
            }
        }
        self.try_route(0, None, timer)
    }

    fn try_route(
        &mut self,
        route: usize,
        mut failure: Option<Answer>,
        timer: &mut StepTimer,
    ) -> Option<Answer> {
        let Some(Route { peer, .. }) = self.routes.get(route) else {
            return Some(
                failure
                    .or(self.name.as_ref().and_then(|name| name.failure))
                    .unwrap_or(Answer::NoSuchHost),
            );
        };
        timer.start(Instant::now());
        let mut sockets = Vec::new();
        match peer {
            Peer::Unix(path) => match socket::connect_unix(path) {
                Ok(socket) => return self.send_request(socket, route, timer),
                Err(errno) => failure = Some(more_telling(failure, errno)),
            },
            Peer::Tcp(addresses) => {
                for address in addresses {
                    match socket::open(*address, SockType::Stream) {
                        Ok(socket) => sockets.push((socket, *address)),
                        Err(errno) => failure = Some(more_telling(failure, errno)),
                    }
                }
            }
        }
        self.connect(
            Connecting {
                sockets,
                route,
                failure,
            },
            timer,
        )
    }

    fn connect(&mut self, mut connecting: Connecting, timer: &mut StepTimer) -> Option<Answer> {
        for (socket, address) in std::mem::take(&mut connecting.sockets) {
            match socket::connect(&socket, address) {
                Ok(true) => return self.send_request(socket, connecting.route, timer),
                Ok(false) => connecting.sockets.push((socket, address)),
                Err(errno) => connecting.failure = Some(more_telling(connecting.failure, errno)),
            }
        }
        if !connecting.sockets.is_empty() {
            if !timer.expire(Instant::now()) {
                return self.wait_in(Stage::Connecting(connecting));
            }
            connecting.failure = Some(Answer::TimedOut);
        }
        self.try_route(connecting.route + 1, connecting.failure, timer)
    }

    fn send_request(
        &mut self,
        socket: OwnedFd,
        route: usize,
        timer: &mut StepTimer,
    ) -> Option<Answer> {
        let Some(exchange) = self.routes[route].exchange.clone() else {
            return Some(Answer::Ready);
        };
        // A new connection's buffer is empty, and far larger than a request.
        if let Err(errno) = send(
            socket.as_raw_fd(),
            &exchange.request,
            MsgFlags::MSG_NOSIGNAL,
        ) {
            return Some(Answer::Failed(errno));
        }
        timer.start(Instant::now());
        let received = Vec::new();
        self.wait_in(Stage::Reading(Reading {
            socket,
            exchange,
            received,
        }))
    }

    /// Reads only once, so that a server that never stops writing cannot keep the others waiting.
    fn receive(&mut self, mut reading: Reading, timer: &mut StepTimer) -> Option<Answer> {
        let Reading {
            socket,
            exchange,
            received,
        } = &mut reading;
        let mut buffer = [0; 8192];
        match read(socket, &mut buffer) {
            Ok(0) | Err(Errno::ECONNRESET) => return Some(exchange.judge_closed(received)),
            Ok(count) => received.extend_from_slice(&buffer[..count]),
            Err(Errno::EAGAIN | Errno::EINTR) => {}
            Err(errno) => return Some(Answer::Failed(errno)),
        }
        if let Some(answer) = exchange.judge(received) {
            return Some(answer);
        }
        if timer.expire(Instant::now()) {
            return Some(exchange.judge_unfinished(received));
        }
        self.wait_in(Stage::Reading(reading))
    }

    /// There is no answer yet.
    fn wait_in(&mut self, step: Stage) -> Option<Answer> {
        self.step = step;
        None
    }
}

/// A pod may lack one of the two address families. A refusal on the other says more than that
/// failure does, whichever came first.
fn more_telling(earlier: Option<Answer>, errno: Errno) -> Answer {
    match earlier {
        Some(earlier) if errno != Errno::ECONNREFUSED => earlier,
        _ => Answer::Failed(errno),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_reported_over_a_missing_address_family() {
        let refused = Answer::Failed(Errno::ECONNREFUSED);
        let no_family = Answer::Failed(Errno::EAFNOSUPPORT);
        assert_eq!(more_telling(Some(refused), Errno::EAFNOSUPPORT), refused);
        assert_eq!(more_telling(Some(no_family), Errno::ECONNREFUSED), refused);
        assert_eq!(more_telling(None, Errno::EAFNOSUPPORT), no_family);
    }

    #[test]
    fn only_loopback_is_local() {
        let is_local = |host| Endpoint::new(host, 80, None).is_local();
        assert!(is_local("LocalHost") && is_local("127.0.0.2") && is_local("::1"));
        assert!(!is_local("192.0.2.1") && !is_local("db"));
    }
}
