//! Commands to the bot in comments.

use crate::model::Verb;
use crate::text::regex;

/// The first command in a comment's own words, which leave out quotations and code.
/// It must open a line, so that "you could try @bot reduce" does nothing.
pub fn parse(own_words: &str, bot: &str) -> Option<Verb> {
    let addressed =
        regex!(r"(?m)^\s*@([\w-]+)(?:\[bot\])?[,:]?[ \t]+(?i:please )?(\w+)").captures_iter(own_words);
    addressed
        .filter(|command| command[1].eq_ignore_ascii_case(bot))
        .find_map(|command| command[2].parse().ok())
}
