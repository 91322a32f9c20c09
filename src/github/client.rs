//! Requests, paging, retries and rate limits.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use backon::{ExponentialBuilder, Retryable};
use chrono::{DateTime, Utc};
use http::{HeaderMap, Method, StatusCode, header};
use http_body_util::BodyExt;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::warn;

use super::Paging;
use crate::config;
use crate::text::{self, regex};

const READ_RETRIES: usize = 3;
const RATE_LIMIT_RETRIES: u32 = 6;
/// GitHub asks for a second between writes.
const WRITE_SPACING: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "GitHub refuses the credentials (401). They are wrong, expired or revoked: put a valid token into GITHUB_TOKEN or, for an app, check its id, its key and that it is installed on the repository"
    )]
    Unauthorized,
    #[error(
        "GitHub's rate limit lasts until {0}, longer than github.max_wait allows. The next sweep carries on from here"
    )]
    RateLimited(DateTime<Utc>),
    #[error(
        "GitHub answers {status} for {path}: it was moved or deleted, its name is mistyped, or the token may not read it"
    )]
    Gone { status: u16, path: String },
    #[error("GitHub refuses {path} ({status}): {message}")]
    Refused { status: u16, path: String, message: String },
    #[error("no usable answer from GitHub for {path}: {why}")]
    Failed { path: String, why: String },
}

impl ApiError {
    /// Whether further requests are pointless for now.
    pub fn stops_everything(&self) -> bool {
        matches!(self, Self::Unauthorized | Self::RateLimited(_))
    }
}

pub struct Page<T> {
    pub content: T,
    /// By GitHub's clock.
    pub served_at: DateTime<Utc>,
    pub etag: Option<String>,
    /// To be followed unchanged: it holds a cursor.
    pub next: Option<String>,
}

pub struct GitHub {
    pub config: config::Github,
    /// Signed in with the token, or as the app itself.
    crab: Octocrab,
    /// The app on the watched repository. octocrab renews its token.
    installation: tokio::sync::OnceCell<Octocrab>,
    authenticated: bool,
    blocked_until: Mutex<Option<DateTime<Utc>>>,
    last_write: tokio::sync::Mutex<Option<tokio::time::Instant>>,
}

impl GitHub {
    pub fn new(config: &config::Github) -> Result<Self> {
        // octocrab would retry a POST, which can double a comment.
        let mut builder =
            Octocrab::builder().base_uri(config.api_url.as_str())?.add_retry_config(RetryConfig::None);
        let token = config::secret("GITHUB_TOKEN", config.token_file.as_deref())?;
        let authenticated = token.is_some() || config.app_id.is_some();
        if let Some(app) = config.app_id {
            let key = config::secret("GITHUB_APP_PRIVATE_KEY", config.private_key_file.as_deref())?;
            let key = key.context("github.app_id is set; put the app's private key into GITHUB_APP_PRIVATE_KEY or github.private_key_file")?;
            builder = builder
                .app_from_rsa_pem(app.into(), key.expose_secret())
                .map_err(|_| anyhow!("the GitHub App's private key is not an RSA key in PEM form"))?;
        } else if let Some(token) = token {
            ensure!(
                token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()),
                "the GitHub token holds spaces or other characters that no token has; copy it again"
            );
            builder = builder.personal_token(token);
        }
        // A redirect means a transferred issue, and following one would turn a POST into a GET.
        let transport = crate::http::client()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(config.timeout)
            .build()?;
        let crab = builder.build_with_reqwest(transport).context("cannot set up the GitHub client")?;
        Ok(Self {
            config: config.clone(),
            crab,
            installation: Default::default(),
            authenticated,
            blocked_until: Mutex::default(),
            last_write: Default::default(),
        })
    }

    pub fn is_authenticated(&self) -> bool {
        self.authenticated
    }

    pub(super) fn repo_path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.config.repo)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>, ApiError> {
        let page = self.get_if_changed(path, None).await?;
        page.ok_or_else(|| ApiError::Failed { path: path.into(), why: "304 without a condition".into() })
    }

    /// `None` where the reply still has this ETag, which costs no rate limit.
    pub async fn get_if_changed<T: DeserializeOwned>(
        &self,
        path: &str,
        etag: Option<&str>,
    ) -> Result<Option<Page<T>>, ApiError> {
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(READ_RETRIES);
        (|| self.request(Method::GET, path, etag, None))
            .retry(pauses)
            .when(|error| matches!(error, ApiError::Failed { .. }))
            .notify(|error, _| warn!("{error}; trying again"))
            .await
    }

    /// Every page of a list.
    pub async fn get_all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ApiError> {
        let (mut all, mut next, mut paging) = (vec![], Some(path.to_owned()), Paging::default());
        while let Some(path) = next {
            let page = self.get::<Vec<T>>(&path).await?;
            all.extend(page.content);
            next = paging.check(page.next)?;
        }
        Ok(all)
    }

    /// Never repeated after a failure, since GitHub may have carried it out.
    pub(super) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T, ApiError> {
        let mut last_write = self.last_write.lock().await;
        if let Some(last) = *last_write {
            tokio::time::sleep_until(last + WRITE_SPACING).await;
        }
        let reply = self.request(method, path, None, Some(&body)).await;
        *last_write = Some(tokio::time::Instant::now());
        reply?
            .map(|page| page.content)
            .ok_or_else(|| ApiError::Failed { path: path.into(), why: "304 for a write".into() })
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Option<Page<T>>, ApiError> {
        let failed = |why: String| ApiError::Failed { path: path.into(), why };
        let mut attempt = 0;
        loop {
            self.wait_for_rate_limit().await?;
            let (status, headers, bytes) = match self.exchange(method.clone(), path, etag, body).await {
                Ok(reply) => reply,
                // Only signing in as an app fails in this way.
                Err(octocrab::Error::GitHub { source, .. })
                    if matches!(source.status_code.as_u16(), 401 | 403 | 404) =>
                {
                    return Err(ApiError::Unauthorized);
                }
                Err(error) => return Err(failed(cause(&error))),
            };
            let message = || {
                text::shorten(
                    serde_json::from_slice::<Value>(&bytes).unwrap_or_default()["message"]
                        .as_str()
                        .unwrap_or("no message"),
                    300,
                )
            };
            let limited = status == StatusCode::TOO_MANY_REQUESTS
                || status == StatusCode::FORBIDDEN
                    && (pause(&headers).is_some() || regex!(r"(?i)rate limit|abuse").is_match(&message()));
            let until = pause(&headers).or(limited.then(|| Utc::now() + Duration::from_secs(60 << attempt)));
            if let Some(until) = until {
                *self.blocked_until.lock().expect("no holder panics") = Some(until);
            }
            let value = |name| headers.get(name).and_then(|value| value.to_str().ok());
            return match status.as_u16() {
                _ if limited && attempt < RATE_LIMIT_RETRIES => {
                    attempt += 1;
                    continue;
                }
                _ if limited => Err(ApiError::RateLimited(until.unwrap_or_else(Utc::now))),
                200..300 => Ok(Some(Page {
                    content: text::parse_json(&bytes).map_err(|error| failed(error.to_string()))?,
                    served_at: value(header::DATE)
                        .and_then(|date| DateTime::parse_from_rfc2822(date).ok())
                        .map_or_else(Utc::now, |date| date.to_utc()),
                    etag: value(header::ETAG).map(str::to_owned),
                    next: value(header::LINK).and_then(|link| {
                        Some(regex!(r#"<([^>]+)>; *rel="next""#).captures(link)?[1].to_owned())
                    }),
                })),
                304 => Ok(None),
                401 => Err(ApiError::Unauthorized),
                status @ (301 | 404 | 410) => Err(ApiError::Gone { status, path: path.into() }),
                // These say "not now", and nothing about the request or the token.
                408 | 409 | 425 => Err(failed(status.to_string())),
                status @ 300..500 => Err(ApiError::Refused { status, path: path.into(), message: message() }),
                _ => Err(failed(status.to_string())),
            };
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> octocrab::Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::ACCEPT, "application/vnd.github+json");
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let crab = if self.config.app_id.is_some() && path != "/app" {
            self.installation.get_or_try_init(|| self.install()).await?
        } else {
            &self.crab
        };
        let (head, body) = crab.execute(crab.build_request(request, body)?).await?.into_parts();
        Ok((head.status, head.headers, body.collect().await?.to_bytes().into()))
    }

    async fn install(&self) -> octocrab::Result<Octocrab> {
        let installation: Value = self.crab.get(self.repo_path("/installation"), None::<&()>).await?;
        self.crab.installation(installation["id"].as_u64().unwrap_or_default().into())
    }

    async fn wait_for_rate_limit(&self) -> Result<(), ApiError> {
        let Some(until) = *self.blocked_until.lock().expect("no holder panics") else { return Ok(()) };
        let Ok(wait) = (until - Utc::now()).to_std() else { return Ok(()) };
        if wait > self.config.max_wait {
            return Err(ApiError::RateLimited(until));
        }
        warn!("waiting {} s for GitHub's rate limit", wait.as_secs() + 1);
        tokio::time::sleep(wait).await;
        Ok(())
    }
}

/// Until when the headers ask for silence.
fn pause(headers: &HeaderMap) -> Option<DateTime<Utc>> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u32>().ok();
    let retry_after = number("retry-after").map(|seconds| Utc::now() + Duration::from_secs(seconds.into()));
    let reset = || DateTime::from_timestamp(i64::from(number("x-ratelimit-reset")?) + 1, 0);
    retry_after.or_else(|| {
        reset()
            .filter(|_| number("x-ratelimit-remaining") == Some(0))
            .map(|reset| reset.max(Utc::now() + Duration::from_secs(1)))
    })
}

/// octocrab's own message is a backtrace; the innermost cause is what helps.
fn cause(error: &dyn std::error::Error) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    innermost.to_string().lines().next().unwrap_or_default().to_owned()
}
