//! An HTTP/1 server whose answers a test controls down to the byte.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub at: Instant,
    /// How many requests for this target came before.
    pub earlier: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .iter()
            .find(|field| field.0.eq_ignore_ascii_case(name))
            .map_or("", |field| &field.1)
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(mime: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: format!("Content-Type: {mime}\r\n"), body: body.into() }
    }

    pub fn html(body: &str) -> Self {
        Self::new("text/html; charset=utf-8", format!("<!doctype html>{body}"))
    }

    pub fn redirect(status: u16, to: &str) -> Self {
        Self::new("text/plain", "").status(status).header("Location", to)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub fn send(&self, out: &mut TcpStream) -> io::Result<()> {
        let head = format!(
            "HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n",
            self.status,
            self.headers,
            self.body.len()
        );
        out.write_all(&[head.as_bytes(), &self.body].concat())
    }
}

type Handler = Arc<dyn Fn(&Request, &mut TcpStream) -> io::Result<()> + Send + Sync>;

#[derive(Default)]
struct Shared {
    routes: Mutex<HashMap<String, Handler>>,
    log: Mutex<Vec<Request>>,
    not_found: Mutex<Vec<String>>,
    is_off: AtomicBool,
}

/// Dropping it switches the site off.
pub struct Site {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

impl Site {
    pub fn start() -> Self {
        Self::at("127.0.0.1")
    }

    /// A second site, which Chromium keeps in a process of its own.
    pub fn other() -> Self {
        Self::at("127.0.0.2")
    }

    fn at(host: &str) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let site = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = site.shared.clone();
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !shared.is_off.load(Ordering::SeqCst))
            {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(stream));
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The URL under a host name, which `--resolve` must lead here.
    pub fn named_url(&self, host: &str, path: &str) -> String {
        format!("http://{host}:{}{path}", self.address.port())
    }

    /// Serves the site over TLS too, self-signed. Returns that origin and the certificate's fingerprint.
    pub fn behind_tls(&self) -> (String, String) {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let fingerprint = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(made.cert.der()));
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![made.cert.der().clone()],
            made.signing_key.serialize_der().try_into().unwrap(),
        );
        let (acceptor, inner) =
            (tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap())), self.address);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("https://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            runtime.block_on(async {
                while let Ok((stream, _)) = listener.accept().await {
                    let handshake = acceptor.accept(stream);
                    tokio::spawn(async move {
                        tokio::io::copy_bidirectional(
                            &mut handshake.await?,
                            &mut tokio::net::TcpStream::connect(inner).await?,
                        )
                        .await
                    });
                }
            })
        });
        (origin, fingerprint)
    }

    /// Writes the answer itself. Returning an error closes the connection.
    pub fn raw(
        &self,
        path: &str,
        handler: impl Fn(&Request, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) {
        self.shared.routes.lock().insert(path.to_owned(), Arc::new(handler));
    }

    pub fn route(&self, path: &str, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.raw(path, move |request, out| handler(request).send(out));
    }

    pub fn reply(&self, path: &str, reply: Reply) {
        self.raw(path, move |_, out| reply.send(out));
    }

    pub fn page(&self, path: &str, body: &str) {
        self.reply(path, Reply::html(body));
    }

    /// Plain pages with their paths as text.
    pub fn leaves(&self, paths: &[&str]) {
        paths.iter().for_each(|path| self.page(path, path));
    }

    /// Sends `start`, and then nothing until the client leaves.
    pub fn stall(&self, path: &str, start: &'static str) {
        self.raw(path, move |_, out| {
            out.write_all(start.as_bytes()).and_then(|()| out.read_exact(&mut [0]))
        });
    }

    /// Pages `/0` to `/count-1`, each linking to a few others, with `extra(n)` in its body.
    pub fn web(&self, count: usize, extra: impl Fn(usize) -> String) {
        for n in 0..count {
            let targets = [2 * n + 1, 2 * n + 2, n * 7, 0].map(|to| format!("/{}", to % count));
            self.page(
                &format!("/{n}"),
                &format!("<title>Page {n}</title>{}{}", links(&targets), extra(n)),
            );
        }
    }

    pub fn log(&self) -> Vec<Request> {
        self.shared.log.lock().clone()
    }

    pub fn requests(&self, target: &str) -> Vec<Request> {
        self.log().into_iter().filter(|request| request.target == target).collect()
    }

    pub fn hits(&self, target: &str) -> usize {
        self.requests(target).len()
    }

    /// The targets that had no route, apart from those that any site is asked for.
    pub fn not_found(&self) -> Vec<String> {
        let is_customary = |target: &String| {
            ["/robots.txt", "/favicon.ico", "/sitemap.xml"]
                .iter()
                .any(|name| target.ends_with(name))
        };
        self.shared
            .not_found
            .lock()
            .iter()
            .filter(|target| !is_customary(target))
            .cloned()
            .collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.shared.is_off.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let mut reader = BufReader::new(stream.try_clone().ok()?);
        loop {
            let mut lines =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let target = lines.next()?.split(' ').nth(1)?.to_owned();
            let field = |line: String| {
                line.split_once(": ").map(|(name, value)| (name.into(), value.into()))
            };
            let headers = lines.filter_map(field).collect();
            let mut request =
                Request { target, headers, body: Vec::new(), at: Instant::now(), earlier: 0 };
            request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
            reader.read_exact(&mut request.body).ok()?;
            {
                let mut log = self.log.lock();
                request.earlier =
                    log.iter().filter(|earlier| earlier.target == request.target).count();
                log.push(request.clone());
            }
            let handler = self.routes.lock().get(request.target.split('?').next()?).cloned();
            match handler {
                Some(handler) => handler(&request, &mut stream).ok()?,
                None => {
                    self.not_found.lock().push(request.target);
                    Reply::new("text/plain", "not found").status(404).send(&mut stream).ok()?;
                }
            }
        }
    }
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content.as_ref()).and_then(|()| packer.finish()).unwrap()
}

pub fn links(targets: &[impl AsRef<str>]) -> String {
    targets.iter().map(|target| format!("<a href='{}'>link</a> ", target.as_ref())).collect()
}
