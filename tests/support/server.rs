//! A stand-in for a proxy's admin port.

use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

/// Moves this test's thread, and all that it starts, into an empty network. The meshes' own ports
/// are safe to use there. Needs root.
pub fn own_network() {
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    assert!(
        std::process::Command::new("ip")
            .args(["link", "set", "lo", "up"])
            .status()
            .unwrap()
            .success()
    );
}

pub struct Server {
    listener: TcpListener,
    status: Arc<AtomicU16>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Holds a port and refuses connections, until `listen`.
    pub fn closed_at(address: &str) -> Server {
        let address: SocketAddr = address.parse().unwrap();
        let family = if address.is_ipv4() {
            AddressFamily::Inet
        } else {
            AddressFamily::Inet6
        };
        let socket =
            socket::socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).unwrap();
        socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address)).unwrap();
        Server {
            listener: socket.into(),
            status: Arc::default(),
            requests: Arc::default(),
        }
    }

    pub fn closed() -> Server {
        Server::closed_at("127.0.0.1:0")
    }

    pub fn answering(status: u16) -> Server {
        Server::at("127.0.0.1:0", status)
    }

    pub fn at(address: &str, status: u16) -> Server {
        let server = Server::closed_at(address);
        server.listen(status);
        server
    }

    pub fn listen(&self, status: u16) {
        self.answer(status);
        let status = Arc::clone(&self.status);
        self.serve(move |mut stream| {
            let _ = write!(
                stream,
                "HTTP/1.1 {} Whatever\r\nContent-Length: 9\r\n\r\nbody-text",
                status.load(SeqCst)
            );
        });
    }

    /// Sends these bytes for each request, whatever it is.
    pub fn reply(&self, response: impl Into<Vec<u8>>) -> &Server {
        let response = response.into();
        self.serve(move |mut stream| drop(stream.write_all(&response)));
        self
    }

    /// Stops listening, and refuses connections from now on.
    pub fn close(&self) {
        let _ = socket::shutdown(self.listener.as_raw_fd(), socket::Shutdown::Both);
    }

    /// Hands each connection to `reply`, once its request has been read and noted.
    pub fn serve(&self, reply: impl Fn(TcpStream) + Send + Sync + 'static) {
        socket::listen(&self.listener, Backlog::MAXCONN).unwrap();
        let (listener, requests, reply) = (
            self.listener.try_clone().unwrap(),
            Arc::clone(&self.requests),
            Arc::new(reply),
        );
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let (requests, reply) = (Arc::clone(&requests), Arc::clone(&reply));
                std::thread::spawn(move || {
                    let head: Vec<String> = BufReader::new(&stream)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty())
                        .collect();
                    requests.lock().unwrap().push(head.join("\n"));
                    reply(stream);
                });
            }
        });
    }

    pub fn answer(&self, status: u16) {
        self.status.store(status, SeqCst);
    }

    pub fn port(&self) -> u16 {
        self.listener.local_addr().unwrap().port()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.listener.local_addr().unwrap())
    }

    /// Each request's line and headers.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// How many requests began with this, as `POST /shutdown`.
    pub fn count(&self, start: &str) -> usize {
        self.requests()
            .iter()
            .filter(|request| request.starts_with(start))
            .count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Ends the accepting thread.
        self.close();
    }
}
