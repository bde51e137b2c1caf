//! An HTTP server on loopback that serves a folder, and fails in the ways that a test asks for.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

/// What goes wrong with one request.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The right bytes, with this status.
    Status(u16),
    /// Status 200, as a captive portal answers.
    WebPage,
    /// Half of the bytes, and then the connection closes.
    Cut,
    /// Half of the bytes, and then nothing until the client leaves.
    Stall,
    /// One bit differs.
    WrongByte,
    /// The bytes repeat for ever.
    Endless,
    /// The file is said to be in `/moved`.
    Redirect,
}

#[derive(Default)]
struct State {
    faults: VecDeque<Fault>,
    requests: Vec<String>,
}

/// It runs until the process ends.
pub struct Server {
    /// Any folder below this address has the files.
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// Serves the files of `dir`.
    pub fn of(dir: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (state, dir) = (Arc::<Mutex<State>>::default(), dir.to_owned());
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, dir) = (shared.clone(), dir.clone());
                thread::spawn(move || answer(stream, dir, &state));
            }
        });
        Self { url, state }
    }

    /// Each of the next requests meets one of `faults`.
    pub fn fail(&self, faults: &[Fault]) {
        self.state.lock().unwrap().faults = faults.iter().copied().collect();
    }

    /// The method and the path of each request since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn answer(mut stream: TcpStream, dir: PathBuf, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let request = head.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1"));
    state.lock().unwrap().requests.push(request.to_owned());
    // As a proxy, it plays the far end of the tunnel itself.
    if request.starts_with("CONNECT ") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return answer(stream, dir, state);
    }
    let name =
        request.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let (file, fault) = (fs::read(dir.join(name)), state.lock().unwrap().faults.pop_front());
    let (status, mut body) = file.map_or((404, Vec::new()), |bytes| (200, bytes));
    let (status, mut header) = match fault {
        Some(Fault::Status(status)) => (status, String::new()),
        Some(Fault::Redirect) => (302, format!("Location: /moved/{name}\r\n")),
        _ => (status, String::new()),
    };
    match fault {
        Some(Fault::WebPage) => body = b"<html>Please sign in</html>".into(),
        Some(Fault::WrongByte) => body[100] ^= 1,
        _ => {}
    }
    if !matches!(fault, Some(Fault::Endless)) {
        header += &format!("Content-Length: {}\r\n", body.len());
    }
    write!(stream, "HTTP/1.1 {status} Answer\r\n{header}Connection: close\r\n\r\n")?;
    match fault {
        Some(Fault::Cut) => stream.write_all(&body[..body.len() / 2]),
        Some(Fault::Stall) => {
            stream.write_all(&body[..body.len() / 2])?;
            io::copy(&mut stream, &mut io::sink()).map(drop)
        }
        Some(Fault::Endless) => loop {
            stream.write_all(&body)?;
        },
        _ => stream.write_all(&body),
    }
}
