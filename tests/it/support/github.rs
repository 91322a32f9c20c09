//! A stateful GitHub on loopback. It also serves plain files: downloads, attachments and list archives.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use chrono::{DateTime, TimeDelta, Utc};

use super::{builds, routes};

pub const TOKEN: &str = "ghp_canary0token0for0tests";
pub const BOT: &str = "recheck-bot";
pub const REPORTER: &str = "reporter";

/// The history is linear: commit 10 × N is the last of the Nth of January 2026.
pub fn commit(index: u32) -> String {
    format!("c{index:04}{}", "ab12f".repeat(7))
}

pub fn commit_time(index: u32) -> DateTime<Utc> {
    "2025-12-31T23:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::minutes(144 * i64::from(index))
}

#[derive(Clone, Default)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub author: Option<String>,
    pub labels: Vec<String>,
    /// The reason, once it is closed.
    pub closed: Option<&'static str>,
    pub reopened: bool,
    pub locked: bool,
    /// 301 once transferred, 410 once deleted.
    pub gone: Option<u16>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub pull: Option<Pull>,
}

#[derive(Clone, Default)]
pub struct Pull {
    /// The index of its commit.
    pub merged_as: Option<u32>,
    /// Path and patch.
    pub files: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub issue: u64,
    pub author: Option<String>,
    pub body: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Clone)]
pub enum Served {
    Bytes(Vec<u8>),
    File(PathBuf),
    Redirect(String),
}

/// What goes wrong with the next request whose "METHOD /path" holds the pattern.
#[derive(Clone, Debug)]
pub enum Fault {
    Status(u16),
    RetryAfter(u16, u32),
    /// A secondary rate limit that does not say how long it lasts.
    LimitWithoutHeaders,
    /// Carries the request out, and hangs up before replying.
    DropReply,
    /// Carries the request out, and never replies.
    Stall,
    /// A 404 for this request and the next.
    LoseAccess,
    /// Sends half of a file.
    CutOff,
    /// Sends a space every 100 ms, for ever.
    Drip,
    /// Answers 504, and stores the comment on issue 1 after this many seconds.
    ArriveLate(u64),
    /// Names the page itself as the next one.
    LinkToItself,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// "METHOD /path?query"
    pub line: String,
    pub status: u16,
    pub authorization: Option<String>,
}

#[derive(Default)]
pub struct World {
    pub issues: BTreeMap<u64, Issue>,
    pub comments: Vec<Comment>,
    /// The message and files of the commits that have more than a default.
    pub commits: HashMap<u32, (String, Vec<(String, String)>)>,
    /// Name and digest.
    pub assets: Vec<(String, String)>,
    pub files: HashMap<String, Served>,
    /// The repository's files, by path.
    pub contents: HashMap<String, String>,
    pub gist: Vec<(String, String)>,
    pub roles: HashMap<String, &'static str>,
    pub token: String,
    /// How many more requests the rate limit allows, and when it is lifted.
    pub budget: Option<(u32, DateTime<Utc>)>,
    pub faults: Vec<(String, Fault)>,
    pub requests: Vec<Request>,
    pub page_size: usize,
    /// Text to replace in every reply, for what is no JSON or is against the description.
    pub spoil: Vec<(String, String)>,
    /// Off in benchmarks, where the fake shares the cores with the bot.
    pub validate: bool,
    pub(super) violations: Vec<String>,
}

impl World {
    pub fn add_comment(&mut self, issue: u64, author: Option<&str>, body: &str) -> Comment {
        let (id, now) = (self.comments.last().map_or(1000, |last| last.id + 1), Utc::now());
        self.issues.get_mut(&issue).unwrap().updated_at = now;
        self.comments.push(Comment {
            id,
            issue,
            author: author.map(str::to_owned),
            body: body.into(),
            created_at: now,
            updated_at: now,
        });
        self.comments[self.comments.len() - 1].clone()
    }
}

pub struct GitHub {
    pub url: String,
    world: Arc<Mutex<World>>,
    _server: tokio::runtime::Runtime,
}

impl GitHub {
    pub fn start() -> Self {
        let world = Arc::new(Mutex::new(World {
            token: TOKEN.into(),
            page_size: 100,
            validate: true,
            ..World::default()
        }));
        let server =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(routes::serve).with_state((world.clone(), url.clone()));
        server.spawn(async { axum::serve(listener, router).await });
        Self { url, world, _server: server }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// An open issue labelled `mlir`, filed on the first of January 2026.
    pub fn open(&self, number: u64, body: &str) {
        let issue = Issue {
            title: format!("[mlir] Report {number}"),
            body: Some(body.into()),
            author: Some(REPORTER.into()),
            labels: vec!["mlir".into()],
            created_at: commit_time(10),
            updated_at: Utc::now(),
            ..Issue::default()
        };
        self.world().issues.insert(number, issue);
    }

    pub fn edit(&self, number: u64, change: impl FnOnce(&mut Issue)) {
        let mut world = self.world();
        let issue = world.issues.get_mut(&number).unwrap();
        change(issue);
        issue.updated_at = Utc::now();
    }

    pub fn comment(&self, number: u64, author: &str, body: &str) -> u64 {
        self.world().add_comment(number, Some(author), body).id
    }

    /// Publishes a real build as the nightly of a day of January 2026.
    pub fn publish(&self, day: u32, version: &str) {
        let (wheel, digest) = builds::wheel(version);
        self.publish_file(day, wheel, &digest);
    }

    pub fn publish_file(&self, day: u32, wheel: PathBuf, digest: &str) {
        let name =
            format!("mlir_native_tools-202601{day:02}+{}-py3-none-linux_x86_64.whl", &commit(day * 10)[..9]);
        let mut world = self.world();
        // GitHub sends downloads on to another host.
        world
            .files
            .insert(format!("/download/{name}"), Served::Redirect(format!("{}/objects/{name}", self.url)));
        world.files.insert(format!("/objects/{name}"), Served::File(wheel));
        world.assets.retain(|(known, _)| *known != name);
        world.assets.push((name, digest.into()));
    }

    pub fn serve(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.world().files.insert(path.into(), Served::Bytes(content.into()));
    }

    pub fn fail(&self, pattern: &str, fault: Fault) {
        self.world().faults.push((pattern.into(), fault));
    }

    pub fn bot_comments(&self) -> Vec<Comment> {
        self.world()
            .comments
            .iter()
            .filter(|comment| comment.author.as_deref() == Some(BOT))
            .cloned()
            .collect()
    }

    /// What the bot has posted, as "1 fixed-1, 2 regressed-1".
    pub fn posted(&self) -> String {
        let key = |comment: &Comment| {
            format!(
                "{} {}",
                comment.issue,
                comment.body.rsplit("mlir-recheck:").next().unwrap().trim_end_matches(" -->")
            )
        };
        let mut posted: Vec<_> = self.bot_comments().iter().map(key).collect();
        posted.sort();
        posted.join(", ")
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.world().requests)
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let violations = std::mem::take(&mut self.world().violations);
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "against GitHub's description: {violations:#?}"
        );
    }
}
