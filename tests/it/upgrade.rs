//! What users have stored or written keeps working.

use std::path::Path;

use mlir_recheck::config::Config;

use crate::support::bot::Bot;
use crate::support::cases::fixtures;

/// Each released format has a populated database here, made by the release that introduced it.
#[test]
fn the_first_format_opens_whole() {
    let bot = Bot::offline("");
    bot.write("data/recheck.db", std::fs::read(fixtures("formats/1.db")).unwrap());
    assert_eq!(
        bot.verdicts(),
        "101 fixed, 102 regressed, 103 crashes, 104 rejected, 105 crashes, 106 crashes, 107 crashes, 108 fixed, 109 no-reproducer"
    );
    assert_eq!(
        bot.outbox(),
        "101 fixed draft, 102 fixed withdrawn, 102 regressed draft, 104 fixed draft, 108 fixed draft, 108 not-reproduced withdrawn"
    );
    let shown = bot.json(&["show", "105"]);
    assert_eq!(
        (shown["history"].as_array().unwrap().len(), shown["rules"][0].as_str()),
        (6, Some("tosa-intdiv"))
    );
    assert!(bot.run(&["digest"]).contains("REGRESSIONS (1)"));
    assert_eq!(bot.json(&["dashboard", "--export", "site"])["reports"], 9);
}

#[test]
fn every_shipped_configuration_is_valid_with_and_without_its_commented_keys() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let commented_key = regex::Regex::new(r"(?m)^# (\[|\w+ = )").unwrap();
    for file in ["config.toml", "deploy/llvm.toml", "deploy/iree.toml"] {
        let text = std::fs::read_to_string(root.join(file)).unwrap();
        let uncommented = commented_key.replace_all(&text, "$1");
        for text in [&*text, &*uncommented] {
            let config = Config::parse(text, root).unwrap_or_else(|error| panic!("{file}: {error:#}"));
            assert_eq!(config.comments.mode, mlir_recheck::config::Mode::Draft);
        }
    }
}

#[test]
fn init_writes_a_configuration_once_and_completions_name_the_commands() {
    let bot = Bot::new("mine");
    assert!(bot.fail(&["init"]).contains("already exists"));
    bot.run(&["init", "--config", "new.toml"]);
    assert_eq!(Config::load(&bot.path("new.toml")).unwrap().github.unwrap().repo, "llvm/llvm-project");
    assert!(bot.run(&["completions", "bash"]).contains("dashboard"));
}
