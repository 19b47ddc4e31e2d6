use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::thread;

use super::*;

/// The SHA-256 of "abc", from the standard's own example.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// The address of a loopback server that answers one request.
fn serve(answer: impl FnOnce(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/set.zip", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        answer(stream);
    });
    address
}

fn serve_text(reply: impl Into<String>) -> String {
    let reply = reply.into();
    serve(move |mut stream| stream.write_all(reply.as_bytes()).unwrap())
}

fn cache(folder: &Path, address: String) -> Cache<'static> {
    let published = |name| Published { name, bytes: 3, sha256: ABC };
    Cache {
        folder: folder.join("cache"),
        address,
        proxy: None,
        archive: published("set.zip"),
        unpacked: published("set.txt"),
        patience: PATIENCE,
    }
}

fn assert_fails_cleanly(cache: &Cache, wanted: &str) {
    let error = cache.fetch(&mut |_, _| {}).unwrap_err().to_string();
    assert!(error.contains(wanted), "{error}");
    assert!(error.ends_with(&format!("set.zip or set.txt in {}", cache.folder.display())));
    assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 0);
}

#[test]
fn a_download_follows_a_redirect_and_is_made_once() {
    let folder = tempfile::tempdir().unwrap();
    let target = serve_text("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc");
    let moved = format!("HTTP/1.1 302 Found\r\nLocation: {target}\r\nContent-Length: 0\r\n\r\n");
    let cache = cache(folder.path(), serve_text(moved));
    let mut reports = Vec::new();
    let path = cache.fetch(&mut |received, expected| {
        assert_eq!(cache.find().map(|(path, _)| path), None);
        reports.push((received, expected));
    });
    let path = path.unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"abc");
    assert_eq!((reports[0], reports[reports.len() - 1]), ((0, 3), (3, 3)));
    assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1);
    assert_eq!(cache.fetch(&mut |_, _| panic!("a second download")).unwrap(), path);
    cache.verify().unwrap();
}

#[test]
fn a_bad_download_leaves_nothing_and_says_what_to_do() {
    let folder = tempfile::tempdir().unwrap();
    for (reply, wanted) in [
        ("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabd", "its SHA-256 is a52d159f"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab", "cannot download"),
        ("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nab", "2 bytes, not 3"),
        ("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", "404"),
        ("", "cannot download"),
    ] {
        assert_fails_cleanly(&cache(folder.path(), serve_text(reply)), wanted);
    }
    assert_fails_cleanly(&cache(folder.path(), "not an address".into()), "invalid uri");
}

#[test]
fn a_socks_proxy_carries_the_download() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::new(&format!("socks5://{}", listener.local_addr().unwrap())).unwrap();
    let relay = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let (mut greeting, mut request) = ([0; 2], [0; 10]);
        stream.read_exact(&mut greeting).unwrap();
        stream.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
        stream.write_all(&[5, 0]).unwrap();
        stream.read_exact(&mut request).unwrap();
        stream.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc").unwrap();
        request
    });
    let folder = tempfile::tempdir().unwrap();
    // Only a download that bypasses the proxy gets this answer.
    let direct = serve_text("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
    let [high, low] = direct.parse::<Uri>().unwrap().port_u16().unwrap().to_be_bytes();
    let cache = Cache { proxy: Some(proxy), ..cache(folder.path(), direct) };
    assert_eq!(fs::read(cache.fetch(&mut |_, _| {}).unwrap()).unwrap(), b"abc");
    assert_eq!(relay.join().unwrap(), [5, 1, 0, 1, 127, 0, 0, 1, high, low]);
}

#[test]
fn an_https_address_begins_a_tls_handshake() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("https://{}/set.zip", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut start = [0; 2];
        listener.accept().unwrap().0.read_exact(&mut start).unwrap();
        start
    });
    let folder = tempfile::tempdir().unwrap();
    assert_fails_cleanly(&cache(folder.path(), address), "cannot download");
    assert_eq!(server.join().unwrap(), [22, 3]);
}

#[test]
fn an_endless_download_is_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    let address = serve(|mut stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n").unwrap();
        while stream.write_all(b"abc").is_ok() {}
    });
    assert_fails_cleanly(&cache(folder.path(), address), "more than 3 bytes");
}

#[test]
fn a_stalled_download_times_out() {
    let folder = tempfile::tempdir().unwrap();
    let address = serve(|mut stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\na").unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    });
    let cache = Cache { patience: Duration::from_millis(200), ..cache(folder.path(), address) };
    assert_fails_cleanly(&cache, "timeout");
}

#[test]
fn a_file_placed_by_hand_is_used_and_can_be_verified() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache(folder.path(), String::new());
    assert!(cache.verify().unwrap_err().to_string().contains("neither set.zip nor set.txt"));
    let path = cache.folder.join("set.txt");
    fs::create_dir(&cache.folder).unwrap();
    fs::write(&path, "abd").unwrap();
    assert_eq!(cache.fetch(&mut |_, _| panic!("a download")).unwrap(), path);
    assert!(cache.verify().unwrap_err().to_string().contains("set.txt: this is not the published"));
    fs::write(&path, "abc").unwrap();
    cache.verify().unwrap();
}

#[test]
fn only_this_machine_is_loopback() {
    let hosts = ["127.0.0.1:80", "[::1]", "LocalHost", "example.org", "127.0.0.1.example.org"];
    let verdicts = hosts.map(|host| is_loopback(&format!("http://{host}/").parse().unwrap()));
    assert_eq!(verdicts, [true, true, true, false, false]);
}
