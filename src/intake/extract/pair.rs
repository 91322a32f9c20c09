//! Pairs commands with inputs, and moves the reporter's paths into the sandbox.

use itertools::Itertools;

use super::ir;
use super::labels::Stance;
use super::pieces::{Command, Piece, Pieces, Source};
use crate::model::{Input, Reproducer, Step};
use crate::rewrite::passes::is_bookkeeping_flag;
use crate::text::{file_name, safe_name};

/// Pairing tries each with each, so a text with more of either is cut off here.
const MOST_PIECES: usize = 100;

pub fn pair(pieces: &Pieces) -> Vec<Reproducer> {
    let commands = crashing_commands(pieces);
    let inputs: Vec<_> = pieces.inputs.iter().take(MOST_PIECES).collect();
    let named_by_some_command =
        |piece: &Piece| commands.iter().any(|command| mentions(&command.steps, &piece.input.name));
    // Among the inputs that no command names, the best kind there is.
    let mut free: Vec<_> = inputs
        .iter()
        .copied()
        .filter(|piece| !piece.input.is_script() && !named_by_some_command(piece))
        .collect();
    free.retain(|piece| commands.iter().all(|command| command.own_input != Some(piece.position)));
    let rank = |piece: &Piece| {
        let (is_aside, is_afterthought) = pieces.is_aside(piece.position, piece.stance);
        // An afterthought counts where it comes with a command of its own.
        let has_command = commands.len() > 1
            && commands.iter().any(|command| pieces.after_traces <= Some(command.position));
        (is_aside, !piece.input.base64 && ir::is_excerpt(&piece.input.text), is_afterthought && !has_command)
    };
    free = free.into_iter().min_set_by_key(|piece| rank(piece));
    // What looks like an aside is the input after all where there is nothing else, unless it is a dump.
    free.retain(|piece| {
        piece.stance != Stance::Aside || inputs.len() == 1 && !piece.input.text.contains("IR Dump ")
    });

    let own = |command: &Command| {
        let by_position = inputs.iter().copied().find(|piece| Some(piece.position) == command.own_input);
        by_position.or_else(|| {
            named(
                &inputs,
                main_file(&command.steps[0])?,
                command,
                commands[0].position < inputs.first()?.position,
            )
        })
    };
    let unpaired: Vec<_> = commands.iter().filter(|command| own(command).is_none()).collect();
    let mut reproducers = vec![];
    for command in &commands {
        let mains = match own(command) {
            Some(piece) => vec![piece],
            // A command without a file, beside one that has its input, only repeats it in passing.
            None if free.is_empty()
                && unpaired.len() < commands.len()
                && command.steps[0].files.is_empty() =>
            {
                let repeats =
                    |other: &Command| own(other).is_some() && other.steps[0].tool == command.steps[0].tool;
                if commands.iter().any(repeats) {
                    vec![]
                } else {
                    commands.iter().find_map(own).into_iter().collect()
                }
            }
            None => share(command, &unpaired, &free),
        };
        reproducers.extend(mains.into_iter().filter_map(|main| assemble(command, main, &inputs)));
    }
    reproducers
}

/// The commands of the most trusted kind, less those said to work, with chains through files joined.
fn crashing_commands(pieces: &Pieces) -> Vec<Command> {
    let mut commands: Vec<Command> = vec![];
    for command in pieces.commands.iter().take(MOST_PIECES) {
        let reads = |earlier: &Command| {
            let written = earlier
                .output
                .as_deref()
                .map(file_name)
                .filter(|name| pieces.inputs.iter().all(|piece| piece.input.name != *name));
            earlier.source == command.source
                && written.is_some()
                && written == main_file(&command.steps[0]).map(file_name)
        };
        match commands.iter().rposition(reads) {
            Some(at) => {
                let mut joined = commands.remove(at);
                joined.steps.push(Step { files: vec![], ..command.steps[0].clone() });
                joined.steps.extend_from_slice(&command.steps[1..]);
                commands.push(Command { output: command.output.clone(), stance: command.stance, ..joined });
            }
            None => commands.push(command.clone()),
        }
    }
    // `mlir-opt --cse` in a sentence is shorthand where a fuller command exists.
    let is_whole = |command: &Command| command.own_input.is_some() || !command.steps[0].files.is_empty();
    let covers = |whole: &Command, short: &Command| {
        let has = |flag: &String| {
            whole
                .steps
                .iter()
                .flat_map(|step| &step.flags)
                .any(|own| own.contains(flag.trim_start_matches('-')))
        };
        is_whole(whole)
            && whole.source == short.source
            && short.steps.iter().flat_map(|step| &step.flags).all(has)
    };
    let all = commands.clone();
    // Unless it brings in one input of several.
    let offered = pieces
        .inputs
        .iter()
        .filter(|piece| piece.stance != Stance::Aside && !ir::is_excerpt(&piece.input.text));
    let offered = offered.take(MOST_PIECES).map(|piece| piece.position).collect_vec();
    let introduces_an_input = |command: &Command| {
        command.stance == Stance::Fails && offered.len() > 1 && offered.contains(&(command.position + 1))
    };
    commands.retain(|command| {
        is_whole(command) || introduces_an_input(command) || !all.iter().any(|whole| covers(whole, command))
    });
    let rank = |command: &Command| {
        // A trace that names the very command outweighs any words around it.
        let flags = |command: &Command| command.steps.last().map(|step| step.flags.clone());
        let is_traced = all
            .iter()
            .any(|traced| traced.source == Source::ProgramArguments && flags(traced) == flags(command));
        let (is_aside, is_afterthought) =
            pieces.is_aside(command.position, if is_traced { Stance::Fails } else { command.stance });
        let has_input = pieces
            .inputs
            .iter()
            .any(|piece| pieces.after_traces <= Some(piece.position) && piece.stance != Stance::Aside);
        (is_aside, command.source, is_afterthought && !has_input)
    };
    let mut commands = commands.into_iter().min_set_by_key(rank);
    if commands.first().is_some_and(|command| command.source == Source::FlagsOnly) {
        commands.truncate(1);
    }
    commands
}

fn main_file(step: &Step) -> Option<&str> {
    step.files.iter().map(String::as_str).find(|file| !file.ends_with(".sh") && !file.ends_with(".py"))
}

/// Attachments must end in `.txt`, so `a.mlir.txt` is `a.mlir`.
fn same_file(name: &str, path: &str) -> bool {
    let plain = |name: &str| name.trim_end_matches(".txt").trim_end_matches(".mlir").to_lowercase();
    !name.is_empty() && plain(name) == plain(file_name(path))
}

/// The paths that a flag's value may hold.
fn paths_in(flag: &str) -> impl Iterator<Item = &str> {
    flag.split(['=', ',', ' ', '{', '}', '(', ')'])
        .filter(|part| part.contains('.') && !part.starts_with('-'))
}

fn mentions(steps: &[Step], name: &str) -> bool {
    let mut paths = steps.iter().flat_map(|step| {
        step.files.iter().map(String::as_str).chain(step.flags.iter().flat_map(|flag| paths_in(flag)))
    });
    paths.any(|path| same_file(name, path))
}

/// The input of that name; of several, the nearest on the side where this text puts its inputs.
fn named<'a>(inputs: &[&'a Piece], path: &str, command: &Command, inputs_follow: bool) -> Option<&'a Piece> {
    let candidates = inputs.iter().copied().filter(|piece| same_file(&piece.input.name, path));
    candidates.min_by_key(|piece| {
        (
            piece.stance == Stance::Aside,
            (piece.position > command.position) != inputs_follow,
            piece.position.abs_diff(command.position),
        )
    })
}

/// The inputs of a command that names none of those given.
fn share<'a>(command: &Command, commands: &[&Command], inputs: &[&'a Piece]) -> Vec<&'a Piece> {
    let fitting: Vec<_> = inputs
        .iter()
        .copied()
        .filter(|piece| {
            piece.input.base64 || ir::language_of(&piece.input.text).is_read_by(&command.steps[0])
        })
        .collect();
    let Some(first) = fitting.first() else { return vec![] };
    if commands.len() == 1 || fitting.len() == 1 {
        // Of commands that name different files, the input is the nearest one's.
        let file = |command: &Command| main_file(&command.steps[0]).map(|path| file_name(path).to_owned());
        let nearest = commands
            .iter()
            .min_by_key(|other| (other.position.abs_diff(first.position), other.position < first.position))
            .and_then(|other| file(other));
        return if nearest.zip(file(command)).is_none_or(|(nearest, own)| nearest == own) {
            fitting
        } else {
            vec![]
        };
    }
    let inputs_follow = commands[0].position < first.position;
    // The nearest input in reading order, and its neighbours with no command between them.
    let gap = |piece: &Piece| commands.iter().filter(|other| other.position < piece.position).count();
    let at = commands.iter().position(|other| other.position == command.position).unwrap_or_default();
    if fitting.len() == commands.len() && fitting.iter().map(|piece| gap(piece)).all_equal() {
        return vec![fitting[at]];
    }
    let gaps = fitting.iter().map(|piece| gap(piece));
    let nearest =
        if inputs_follow { gaps.filter(|&gap| gap > at).min() } else { gaps.filter(|&gap| gap <= at).max() };
    fitting.iter().copied().filter(|piece| Some(gap(piece)) == nearest).collect()
}

/// `None` where the command needs a further file that the text does not give.
fn assemble(command: &Command, main: &Piece, inputs: &[&Piece]) -> Option<Reproducer> {
    let mut steps = command.steps.clone();
    let main_path = main_file(&steps[0]).map(str::to_owned);
    let mut files =
        vec![Input { name: sandbox_name(main_path.as_deref(), &main.input), ..main.input.clone() }];
    let mut place = |path: &str| {
        if Some(path) == main_path.as_deref() || path == "%s" {
            return Some(files[0].name.clone());
        }
        let piece = named(inputs, path, command, false).or_else(|| {
            inputs.iter().copied().find(|piece| path.ends_with(".sh") && piece.input.is_script())
        })?;
        let name = safe_name(file_name(path));
        if files.iter().all(|file| file.name != name) {
            files.push(Input { name: name.clone(), ..piece.input.clone() });
        }
        // A script is found through PATH unless it has a folder.
        Some(if piece.input.is_script() { format!("./{name}") } else { name })
    };
    for step in &mut steps {
        step.files = step.files.iter().map(|path| place(path)).collect::<Option<_>>()?;
        for flag in &mut step.flags {
            for path in paths_in(&flag.clone()).chain(flag.contains("%s").then_some("%s")) {
                match place(path) {
                    Some(name) => *flag = flag.replace(path, &name),
                    None if path.ends_with(".mlir")
                        && !is_bookkeeping_flag(flag)
                        && flag.starts_with('-') =>
                    {
                        return None;
                    }
                    None => {}
                }
            }
        }
    }
    if main_path.is_none() {
        steps[0].files.push(files[0].name.clone());
    }
    Some(Reproducer::new(steps, files))
}

fn sandbox_name(path: Option<&str>, input: &Input) -> String {
    match path.map(file_name).filter(|name| name.contains('.') && !name.starts_with(['%', '$'])) {
        Some(name) => safe_name(name),
        None if input.name.contains('.') => safe_name(&input.name),
        None => format!("input.{}", ir::language_of(&input.text).suffix()),
    }
}
