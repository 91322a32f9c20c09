//! Fetches what a report links to: only from allowed hosts, within limits, and without any token.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;
use url::Url;

use crate::config;
use crate::model::{Input, Linked};
use crate::text::{self, file_name, regex};

const MOST_REDIRECTS: usize = 5;
const MOST_FILES: usize = 20;
const RETRIES: u32 = 5;

pub struct Fetcher {
    config: config::Links,
    client: reqwest::Client,
    gists: String,
}

/// A fault that may pass.
#[derive(Debug, thiserror::Error)]
#[error("could not be fetched: {0}")]
struct Passing(String);

/// It says nothing about the link, so it uses up no retry. Without a token, GitHub serves 60 gists an hour.
#[derive(Debug, thiserror::Error)]
#[error("could not be fetched yet: the host's rate limit is used up")]
struct RateLimited;

impl Fetcher {
    pub fn new(config: &config::Links, api_url: &Url) -> Result<Self> {
        let hosts = config.hosts.clone();
        let policy = reqwest::redirect::Policy::custom(move |hop| {
            match is_allowed(&hosts, hop.url()) && hop.previous().len() <= MOST_REDIRECTS {
                true => hop.follow(),
                false => hop.stop(),
            }
        });
        let client = crate::http::client().redirect(policy).timeout(config.timeout).build()?;
        Ok(Self {
            config: config.clone(),
            client,
            gists: format!("{}/gists", api_url.as_str().trim_end_matches('/')),
        })
    }

    /// `known` is the last result for this link, which stands unless it is worth another try.
    pub async fn fetch(&self, url: &str, known: Option<&Linked>) -> Linked {
        if let Some(known) = known.filter(|known| known.retries_left == 0) {
            return known.clone();
        }
        let linked = Linked { url: url.to_owned(), ..Linked::default() };
        match self.resolve(url).await {
            Ok((files, commands)) => Linked { files, commands, ..linked },
            Err(fault) => {
                let retries_left = if fault.is::<RateLimited>() {
                    known.map_or(RETRIES, |known| known.retries_left)
                } else if fault.is::<Passing>() || fault.is::<crate::http::TooSlow>() {
                    known.map_or(RETRIES, |known| known.retries_left - 1)
                } else {
                    0
                };
                Linked { fault: Some(fault.to_string()), retries_left, ..linked }
            }
        }
    }

    async fn resolve(&self, link: &str) -> Result<(Vec<Input>, Vec<String>)> {
        let mut url: Url = link.parse().context("is not a URL")?;
        if url.scheme() == "http" && url.port().is_none() && !is_allowed(&self.config.hosts, &url) {
            let _ = url.set_scheme("https");
        }
        let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().into_owned();
        if let Some(state) = path.strip_prefix("/clientstate/") {
            return explorer_session(&self.client_state(state)?);
        }
        if let Some(id) = path.strip_prefix("/z/") {
            return explorer_session(&self.get(url.join(&format!("/api/shortlinkinfo/{id}"))?).await?);
        }
        if url.host_str().is_some_and(|host| host.starts_with("gist.")) && !path.contains("/raw") {
            let id = regex!(r"/([0-9a-f]{20,}|\d+)\b").captures(&path).context("names no gist")?;
            let gist: Value =
                text::parse_json(&self.get(format!("{}/{}", self.gists, &id[1]).parse()?).await?)
                    .context("is not a gist")?;
            let whole =
                gist["files"].as_object().into_iter().flatten().filter(|(_, file)| file["truncated"] != true);
            return Ok((
                whole
                    .take(MOST_FILES)
                    .map(|(name, file)| {
                        Input::new(name, text::tidy(file["content"].as_str().unwrap_or_default()))
                    })
                    .collect(),
                vec![],
            ));
        }
        Ok((self.files(file_name(&path), &self.get(url).await?)?, vec![]))
    }

    async fn get(&self, url: Url) -> Result<Vec<u8>> {
        ensure!(is_allowed(&self.config.hosts, &url), "is on a host that links.hosts does not allow");
        let passing = |error: reqwest::Error| {
            anyhow!(Passing(if error.is_timeout() {
                "it took too long".into()
            } else {
                error.without_url().to_string()
            }))
        };
        let response = self.client.get(url).send().await.map_err(passing)?;
        let headers = response.headers();
        let names_a_limit = headers.contains_key("retry-after")
            || headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0");
        match response.status().as_u16() {
            status if status == 429 || status == 403 && names_a_limit => Err(RateLimited.into()),
            200 => crate::http::read_capped(response, self.config.max_size)
                .await
                .map_err(|error| error.downcast().map_or_else(|error| error, passing)),
            300..400 => bail!("redirects to a host that links.hosts does not allow"),
            status @ (403 | 408 | 500..) => Err(Passing(format!("status {status}")).into()),
            status => bail!("is gone (status {status})"),
        }
    }

    /// The files in a download. The size limit holds for what an archive unpacks to.
    fn files(&self, name: &str, bytes: &[u8]) -> Result<Vec<Input>> {
        if bytes.starts_with(b"\x1f\x8b") {
            let unpacked = self.read_capped(flate2::read::GzDecoder::new(bytes), 0)?;
            if !regex!(r"\.(tar\.gz|tgz)$").is_match(name) {
                return Ok(vec![Input::from_bytes(name.trim_end_matches(".gz"), &unpacked)]);
            }
            let mut tar = tar::Archive::new(unpacked.as_slice());
            let entries = tar
                .entries()?
                .flatten()
                .filter(|entry| entry.header().entry_type().is_file())
                .take(MOST_FILES);
            return entries
                .map(|entry| {
                    let name = file_name(&String::from_utf8_lossy(&entry.path_bytes())).to_owned();
                    Ok(Input::from_bytes(&name, &self.read_capped(entry, 0)?))
                })
                .collect();
        }
        if !bytes.starts_with(b"PK\x03\x04") {
            return Ok(vec![Input::from_bytes(name, bytes)]);
        }
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).context("is a damaged zip file")?;
        let (mut files, mut used) = (vec![], 0);
        for index in 0..zip.len() {
            let entry = zip.by_index(index).context("is a damaged zip file")?;
            let name = file_name(&String::from_utf8_lossy(entry.name_raw())).to_owned();
            if entry.is_file() && !name.starts_with('.') {
                ensure!(files.len() < MOST_FILES, "holds more than {MOST_FILES} files");
                let bytes = self.read_capped(entry, used)?;
                used += bytes.len() as u64;
                files.push(Input::from_bytes(&name, &bytes));
            }
        }
        Ok(files)
    }

    fn read_capped(&self, content: impl Read, used: u64) -> Result<Vec<u8>> {
        let (mut bytes, room) = (vec![], self.config.max_size.0 - used);
        content.take(room + 1).read_to_end(&mut bytes).context("is a damaged archive")?;
        ensure!(bytes.len() as u64 <= room, "unpacks to more than the limit of {}", self.config.max_size);
        Ok(bytes)
    }

    /// The JSON that a `/clientstate/` link holds in Base64, perhaps compressed.
    fn client_state(&self, encoded: &str) -> Result<Vec<u8>> {
        let engine = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
        );
        let bytes = engine.decode(encoded.replace('-', "+").replace('_', "/")).context("is not Base64")?;
        if bytes.starts_with(b"{") {
            Ok(bytes)
        } else {
            self.read_capped(flate2::read::ZlibDecoder::new(bytes.as_slice()), 0)
        }
    }
}

fn is_allowed(hosts: &[String], url: &Url) -> bool {
    let origin = url.origin().ascii_serialization();
    hosts.iter().any(|host| {
        origin.eq_ignore_ascii_case(host.trim_end_matches('/'))
            || origin.eq_ignore_ascii_case(&format!("https://{host}"))
    })
}

/// The first MLIR editor of a Compiler Explorer link, and the commands of its compilers.
fn explorer_session(json: &[u8]) -> Result<(Vec<Input>, Vec<String>)> {
    fn objects<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
        found.extend(value.is_object().then_some(value));
        let children = value.as_object().into_iter().flat_map(|object| object.values());
        children.chain(value.as_array().into_iter().flatten()).for_each(|child| objects(child, found));
    }
    let state: Value = text::parse_json(json).context("is not a Compiler Explorer session")?;
    // A session nests its compilers; a window layout keeps them beside the editor.
    let is_mlir = |editor: &&Value| {
        editor
            .get("language")
            .or(editor.get("lang"))
            .is_none_or(|language| language == "mlir" || language == "llvm")
    };
    let scope =
        state["sessions"].as_array().and_then(|sessions| sessions.iter().find(is_mlir)).unwrap_or(&state);
    let mut found = vec![];
    objects(scope, &mut found);
    let source = found
        .iter()
        .copied()
        .filter(is_mlir)
        .find_map(|editor| editor["source"].as_str())
        .context("holds no MLIR source")?;
    let commands = found.iter().filter_map(|compiler| {
        let id = compiler["id"].as_str().or(compiler["compiler"].as_str())?;
        let (_, tool) = [("mliropt", "mlir-opt"), ("mlirtranslate", "mlir-translate")]
            .into_iter()
            .find(|(prefix, _)| id.starts_with(prefix))?;
        Some(format!("{tool} {}", compiler["options"].as_str().unwrap_or_default()))
    });
    Ok((vec![Input::new("source.mlir", text::tidy(source))], commands.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_allows_only_https_on_its_usual_port() {
        let hosts = ["github.com".to_owned(), "http://127.0.0.1:8".to_owned()];
        let allowed = |url: &str| is_allowed(&hosts, &url.parse().unwrap());
        assert!(allowed("https://GitHub.com/a") && allowed("http://127.0.0.1:8/a"));
        for url in [
            "http://github.com/a",
            "https://github.com:8443/",
            "https://github.com.example.org/",
            "https://github.com@example.org/",
            "http://127.0.0.1:9/",
        ] {
            assert!(!allowed(url), "{url}");
        }
    }
}
