//! A stand-in for a mesh's sidecar: its readiness and stop endpoints, on the real ports, and
//! nothing else.
//!
//! usage: proxy MESH [--ready-after=SECONDS] [--ready-when=FILE]

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, process, thread};

type Endpoint = (u16, &'static str);

/// Written out again rather than taken from podprep, so that a slip in its table fails a test.
fn endpoints(mesh: &str) -> (Endpoint, Endpoint) {
    match mesh {
        "istio" => ((15021, "/healthz/ready"), (15020, "/quitquitquit")),
        "linkerd" => ((4191, "/ready"), (4191, "/shutdown")),
        "consul" => ((19000, "/ready"), (20600, "/graceful_shutdown")),
        "dapr" => ((3500, "/v1.0/healthz/outbound"), (3500, "/v1.0/shutdown")),
        "kuma" | "envoy" => ((9901, "/ready"), (9901, "/quitquitquit")),
        _ => panic!("unknown mesh {mesh}"),
    }
}

struct Proxy {
    readiness: Endpoint,
    stop: Endpoint,
    ready_at: Instant,
    ready_file: Option<PathBuf>,
}

impl Proxy {
    fn from_arguments() -> Proxy {
        let mut arguments = env::args().skip(1);
        let (readiness, stop) = endpoints(&arguments.next().expect("the name of a mesh"));
        let mut proxy = Proxy {
            readiness,
            stop,
            ready_at: Instant::now(),
            ready_file: None,
        };
        for argument in arguments {
            match argument.split_once('=') {
                Some(("--ready-after", seconds)) => {
                    proxy.ready_at +=
                        Duration::from_secs_f64(seconds.parse().expect("a number of seconds"));
                }
                Some(("--ready-when", file)) => proxy.ready_file = Some(file.into()),
                _ => panic!("unknown option {argument}"),
            }
        }
        proxy
    }

    fn is_ready(&self) -> bool {
        Instant::now() >= self.ready_at && self.ready_file.as_ref().is_none_or(|file| file.exists())
    }

    fn serve(&self, port: u16) {
        let listener = TcpListener::bind(("0.0.0.0", port)).expect("a free port");
        let mut last_logged = String::new();
        for stream in listener.incoming().flatten() {
            // A caller that hangs up early is no fault of the proxy's.
            let _ = self.answer(port, stream, &mut last_logged);
        }
    }

    fn answer(&self, port: u16, mut stream: TcpStream, last_logged: &mut String) -> io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        let head: Vec<String> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
        let (method, path) = (
            words.next().unwrap_or_default(),
            words.next().unwrap_or_default(),
        );

        let stops =
            method == "POST" && (port, path) == self.stop && stream.peer_addr()?.ip().is_loopback();
        let asks = method == "GET" && (port, path) == self.readiness;
        let status = match (stops, asks) {
            (false, false) => "404 Not Found",
            (false, true) if !self.is_ready() => "503 Service Unavailable",
            _ => "200 OK",
        };
        let line = format!("{method} {path} {status}");
        if line != *last_logged {
            println!("{line}");
            *last_logged = line;
        }
        let response =
            format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        let sent = stream.write_all(response.as_bytes());
        if stops {
            process::exit(0);
        }
        sent
    }
}

fn main() {
    let proxy = Proxy::from_arguments();
    thread::scope(|scope| {
        if proxy.stop.0 != proxy.readiness.0 {
            scope.spawn(|| proxy.serve(proxy.stop.0));
        }
        proxy.serve(proxy.readiness.0);
    });
}
