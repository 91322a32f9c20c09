//! The dashboard, in a real browser.

use serde_json::json;

use crate::support::bot::{Bot, eventually};
use crate::support::cases::{ALSO_FIXED, FIXED, LIVE, body, case, stale_body};
use crate::support::servers::{browse, dashboard_url, get};

pub const HOSTILE: &str = "</title><script>document.write('pwned')</script><img src=x onerror=\"document.write('pwned')\"> `@everyone`";

/// A report for each queue, the last of them hostile.
pub fn triaged(config: &str) -> Bot {
    let bot = Bot::offline(config);
    let mut hostile = case(LIVE);
    hostile.input += &format!("// {HOSTILE}\n");
    let reports = [
        ("Back again", body("mem2reg-unreachable-loop"), "OPEN"),
        ("Folding subi asserts", body(FIXED), "OPEN"),
        ("Never seen", body(ALSO_FIXED).replace("--canonicalize", "--cse"), "OPEN"),
        ("Closed too early", body("sroa-zero-length-array"), "CLOSED"),
        ("Folding xori asserts", body(LIVE), "OPEN"),
        ("Old pass", stale_body(), "OPEN"),
        (HOSTILE, hostile.body(), "OPEN"),
    ];
    for (number, (title, body, state)) in (1..).zip(reports) {
        let labels = [json!({ "name": if number == 7 { HOSTILE } else { "mlir" } })];
        let url = if number == 7 {
            "javascript:document.write('pwned')".to_owned()
        } else {
            format!("https://github.com/llvm/llvm-project/issues/{number}")
        };
        let issue = json!({ "number": number, "title": title, "body": body, "state": state, "labels": labels, "url": url, "createdAt": "2026-01-01T12:00:00Z" });
        bot.write(&format!("reports/{number}.json"), issue.to_string());
    }
    for (day, version) in [(1, "0.11.0"), (2, "0.14.1"), (3, "0.12.0")] {
        bot.add_build(day, version);
        bot.sweep();
    }
    bot
}

/// The reports that a list shows.
fn shown(page: &str) -> String {
    let rows = page
        .split("<li data-queue")
        .skip(1)
        .filter(|row| !row.split('>').next().unwrap().contains(" hidden"));
    rows.map(|row| row.split("report/").nth(1).unwrap().split('.').next().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn assert_inert(page: &str) {
    assert!(
        page.contains("&lt;script&gt;") && !page.contains("<img src") && !page.contains("javascript:"),
        "{page}"
    );
}

#[test]
fn the_served_and_the_static_site_show_the_same_queues_and_keep_markup_inert() {
    let bot = triaged("[dashboard]\nlisten = '127.0.0.1:0'");
    let running = bot.start("run", &["run"]);
    let served = dashboard_url(&running);
    bot.run(&["dashboard", "--export", "site"]);
    let from_disk = format!("file://{}/", bot.path("site").display());

    for (query, expected) in [
        ("queue=regressed", "1"),
        ("queue=ready-to-close", "2"),
        ("queue=probably-fixed", "3"),
        ("queue=closed-but-crashing", "4"),
        ("queue=duplicates", "5 7"),
        ("queue=outdated", "6"),
        ("queue=waiting-drafts", "1 3 2"),
        ("q=XORI+folding&verdict=crashes&label=mlir&dialect=arith", "5"),
        ("q=nothing+like+this", ""),
    ] {
        assert_eq!(shown(&get(&format!("{served}reports.html?{query}")).1), expected, "{query}");
    }
    assert_eq!(
        shown(&browse(&format!("{from_disk}reports.html?queue=duplicates&q=folding"), "static-search", &[])),
        "5"
    );

    assert_inert(&browse(&served, "overview", &["--window-size=1280,1400"]));
    assert_inert(&browse(
        &format!("{from_disk}index.html"),
        "overview-phone-dark",
        &["--window-size=390,1600", "--force-dark-mode"],
    ));
    assert_inert(&browse(&format!("{served}report/7.html"), "report-hostile", &[]));
    let report = browse(&format!("{from_disk}report/1.html"), "report", &["--window-size=1280,1400"]);
    assert!(
        report.contains("title=\"night-2: ran\"")
            && report.contains("title=\"night-3: crash\"")
            && report.contains("confirmed by repeated runs"),
        "{report}"
    );
    assert_eq!(get(&format!("{served}report/99.html")).0, 404);
}

#[test]
fn export_leaves_another_site_alone() {
    let bot = Bot::offline("");
    bot.add_build(1, "0.11.0");
    bot.sweep();
    bot.write("blog/index.html", "mine");
    assert!(bot.fail(&["dashboard", "--export", "blog"]).contains("holds another site"));
    assert_eq!(std::fs::read_to_string(bot.path("blog/index.html")).unwrap(), "mine");
}

#[test]
fn health_metrics_dashboard_and_digest_show_a_stale_nightly_and_a_stuck_poller() {
    let bot = Bot::offline(
        "schedule = '* * * * * *'\n[dashboard]\nlisten = '127.0.0.1:0'\n[health]\npoll_grace = '3s'",
    );
    let build = |name: &str, days_old| {
        crate::support::builds::link(
            &bot.path("builds"),
            name,
            "0.11.0",
            &format!("date = {}", chrono::Utc::now().date_naive() - chrono::Days::new(days_old)),
        )
    };
    build("old", 15);
    let running = bot.start("run", &["run"]);
    let url = dashboard_url(&running);
    let shows = |kind: &str, words: &str| {
        eventually(kind, || get(&format!("{url}healthz")).1.contains(words));
        assert_eq!(get(&format!("{url}healthz")).0, 503);
        assert!(
            get(&format!("{url}metrics")).1.contains(&format!("mlir_recheck_trouble{{kind=\"{kind}\"}} 1\n"))
        );
        assert!(get(&url).1.contains(words) && bot.run(&["digest"]).contains(words));
    };
    shows("stale-nightly", "is 15 days old");
    build("new", 0);
    eventually("it is healthy", || get(&format!("{url}healthz")).0 == 200);
    std::fs::remove_dir(bot.path("reports")).unwrap();
    shows("stuck-poller", "No poll has succeeded since");
}
