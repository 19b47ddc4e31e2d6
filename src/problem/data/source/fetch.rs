//! YearPredictionMSD: finding it in the user's cache folder, and downloading it there.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::Proxy;
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use crate::support::error::{Error, Result};
use crate::support::files::write_whole;

const CACHE_VARIABLE: &str = "SGDLAB_CACHE";
const MIRROR_VARIABLE: &str = "SGDLAB_YEAR_URL";
const YEAR_ADDRESS: &str = "https://archive.ics.uci.edu/static/public/203/yearpredictionmsd.zip";
const YEAR_ZIP: Published = Published {
    name: "yearpredictionmsd.zip",
    bytes: 211_011_981,
    sha256: "06f801af323bb7798e800583acce4ea1ed2697ac12c23f4424aea0a7a3d09e11",
};
const YEAR_TEXT: Published = Published {
    name: "YearPredictionMSD.txt",
    bytes: 448_576_698,
    sha256: "4b6f8e50235b359e01689ae7fb33ad0f89677e9a15f25f3d6259327a6bb927bb",
};
const PATIENCE: Duration = Duration::from_secs(30);

/// The path of YearPredictionMSD in the user's cache folder. Downloads it if it is not there.
///
/// `progress` is told the bytes received and the bytes expected, during a download only. The
/// environment variable `SGDLAB_CACHE` names another folder, and `SGDLAB_YEAR_URL` a mirror.
pub fn fetch_year(mut progress: impl FnMut(u64, u64)) -> Result<PathBuf> {
    Cache::of_user()?.fetch(&mut progress)
}

/// Fails unless the cache holds the published YearPredictionMSD, by its SHA-256.
///
/// [`fetch_year`] checks what it downloads, but trusts a file that is already there.
pub fn verify_year() -> Result<()> {
    Cache::of_user()?.verify()
}

/// The cached zip, or the text file that a user put there. Downloads the zip if neither is there.
pub(crate) fn locate_year() -> Result<PathBuf> {
    fetch_year(|_, _| {})
}

/// The file that [`locate_year`] would give, if it needs no download.
pub(crate) fn cached_year() -> Option<PathBuf> {
    Some(Cache::of_user().ok()?.find()?.0)
}

/// A file whose content is known in advance.
struct Published<'a> {
    name: &'a str,
    bytes: u64,
    sha256: &'a str,
}

impl Published<'_> {
    /// Reads at most one byte too many, and says what is wrong if `from` is some other file.
    fn check(
        &self,
        from: impl Read,
        mut keep: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut from = from.take(self.bytes + 1);
        let (mut hasher, mut bytes, mut buffer) = (Sha256::new(), 0, vec![0; 1 << 16]);
        loop {
            let block = match from.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => &buffer[..length],
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(cause),
            };
            bytes += block.len() as u64;
            if bytes > self.bytes {
                return Err(io::Error::other(format!("it has more than {} bytes", self.bytes)));
            }
            hasher.update(block);
            keep(block)?;
        }
        if bytes < self.bytes {
            return Err(io::Error::other(format!("it has {bytes} bytes, not {}", self.bytes)));
        }
        match hex::encode(hasher.finalize()) {
            sha256 if sha256 == self.sha256 => Ok(()),
            other => Err(io::Error::other(format!("its SHA-256 is {other}, not {}", self.sha256))),
        }
    }
}

/// Where a data set is kept, and how to get it.
struct Cache<'a> {
    folder: PathBuf,
    address: String,
    proxy: Option<Proxy>,
    archive: Published<'a>,
    unpacked: Published<'a>,
    /// The longest silence to bear from the server.
    patience: Duration,
}

impl Cache<'_> {
    fn of_user() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let folder = variable(CACHE_VARIABLE)
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("sgdlab")))
            .ok_or_else(|| {
                Error::Data(format!("this user has no cache folder: name one in {CACHE_VARIABLE}"))
            })?;
        let mirror = variable(MIRROR_VARIABLE).map(|url| url.to_string_lossy().into_owned());
        let address = mirror.unwrap_or_else(|| YEAR_ADDRESS.to_owned());
        // To a proxy, a loopback address would mean the proxy's own machine.
        let is_local = address.parse().is_ok_and(|address| is_loopback(&address));
        let proxy = Proxy::try_from_env().filter(|_| !is_local);
        Ok(Self {
            folder,
            address,
            proxy,
            archive: YEAR_ZIP,
            unpacked: YEAR_TEXT,
            patience: PATIENCE,
        })
    }

    /// The unpacked file comes first, since it is faster to read.
    fn find(&self) -> Option<(PathBuf, &Published<'_>)> {
        let places = [&self.unpacked, &self.archive].map(|it| (self.folder.join(it.name), it));
        places.into_iter().find(|(path, _)| path.is_file())
    }

    fn fetch(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<PathBuf> {
        if let Some((path, _)) = self.find() {
            return Ok(path);
        }
        fs::create_dir_all(&self.folder).map_err(Error::io(&self.folder))?;
        // A file with no name: even a killed process leaves nothing behind.
        let mut draft = tempfile::tempfile_in(&self.folder).map_err(Error::io(&self.folder))?;
        self.download(&mut draft, progress).map_err(|cause| self.explain(&cause))?;
        let path = self.folder.join(self.archive.name);
        write_whole(&path, |out| {
            draft.rewind().and_then(|()| io::copy(&mut draft, out)).map(drop)
        })?;
        Ok(path)
    }

    fn download(&self, draft: &mut File, progress: &mut dyn FnMut(u64, u64)) -> io::Result<()> {
        let address: Uri = self.address.parse().map_err(io::Error::other)?;
        // Deprecated for lacking post-quantum keys. The file is public, and checked by its hash.
        #[allow(deprecated)]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let settings = ureq::config::Config::builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(ring).build())
            .proxy(self.proxy.clone())
            .user_agent(concat!("sgdlab/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(self.patience))
            .timeout_connect(Some(self.patience))
            .timeout_per_write(Some(self.patience))
            .timeout_per_read(Some(self.patience));
        let mut received = 0;
        progress(received, self.archive.bytes);
        let request = settings.build().new_agent().get(address);
        let body = request.call().map_err(ureq::Error::into_io)?.into_body();
        self.archive.check(body.into_reader(), |block| {
            received += block.len() as u64;
            progress(received, self.archive.bytes);
            draft.write_all(block)
        })
    }

    fn explain(&self, cause: &io::Error) -> Error {
        Error::Data(format!(
            "cannot download {}: {cause}; to do it by hand, put {} or {} in {}",
            self.address,
            self.archive.name,
            self.unpacked.name,
            self.folder.display()
        ))
    }

    fn verify(&self) -> Result<()> {
        let Some((path, published)) = self.find() else {
            let (archive, unpacked) = (self.archive.name, self.unpacked.name);
            let cause = format!("it holds neither {archive} nor {unpacked}");
            return Err(Error::data(self.folder.display(), cause));
        };
        let file = File::open(&path).map_err(Error::io(&path))?;
        published.check(file, |_| Ok(())).map_err(|cause| not_as_published(&path, &cause))
    }
}

fn not_as_published(path: &Path, cause: &io::Error) -> Error {
    let advice = "delete it, and fetch again";
    Error::data(path.display(), format!("this is not the published file, as {cause}; {advice}"))
}

fn is_loopback(address: &Uri) -> bool {
    let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests;
