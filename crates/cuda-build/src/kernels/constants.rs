//! Gets the constants and types that the build script asked for.
//!
//! Each source that has a question's names is compiled once more, with the question at its end.

use std::collections::BTreeMap;
use std::rc::Rc;

use cuda_embed_manifest::{Constant, Export, Interface, Record};
use cuda_fatbin::Arch;

use super::types::read_types;
use crate::base::error::{Error, ErrorKind, Result, bail};
use crate::describe::{self, Reply, Subject};
use crate::exec::{Blob, Cancel, Failure, Workspace, try_join_all};
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Purpose, Stage, report};
use crate::sources::preprocess::{Expansion, Preprocessor, attempt_preprocessing};
use crate::spec::{Question, SourceKind};
use crate::toolkit::Tool;

/// A source and an architecture. A library is also asked with the macros of the host, as `None`.
type Place = (usize, Option<Arch>);

/// Asks every source, for every architecture.
pub(crate) async fn ask_questions(product: &Product<'_>, log: &Log) -> Result<Vec<Reply>> {
    if product.spec.questions.is_empty() {
        return Ok(Vec::new());
    }
    let archs = product.targets.all_archs();
    let places = Vec::from_iter((0..product.spec.sources.len()).flat_map(|source| {
        let device = archs.iter().filter(move |_| product.has_device_code(source));
        let host = product.spec.library.as_ref().map(|_| (source, None));
        host.into_iter().chain(device.map(move |arch| (source, Some(*arch))))
    }));
    let expansions =
        try_join_all(places.iter().map(|place| expand_questions(product, log, *place))).await?;

    // Equal text has equal answers.
    let mut alike = BTreeMap::<_, (&Expansion, Vec<Place>)>::new();
    for (place, expansion) in places.into_iter().zip(&expansions) {
        let Some(expansion) = expansion else { continue };
        let key =
            (expansion.text.as_ref().map(|text| *text.digest.as_bytes()), &expansion.questions);
        alike.entry(key).or_insert((expansion, Vec::new())).1.push(place);
    }
    let reply = async |(expansion, places): &(&Expansion, Vec<Place>)| {
        let built = places.iter().find(|place| is_built(product, **place));
        let reply = ask(product, log, *built.unwrap_or(&places[0]), expansion).await?;
        let counted = places.iter().filter(|place| reply.is_ok() || is_built(product, **place));
        let places = Vec::from_iter(counted.copied());
        let (answers, refusals) = reply.unwrap_or_else(|refusals| (Interface::default(), refusals));
        Ok((places, Rc::new(answers), refusals))
    };
    let mut replies = BTreeMap::new();
    for (places, answers, refusals) in try_join_all(alike.values().map(reply)).await? {
        for place @ (source, arch) in places {
            let (answers, refusals) = (answers.clone(), refusals.clone());
            let source = product.spec.sources[source].label.clone();
            replies.insert(place, Reply { source, arch, answers, refusals });
        }
    }
    Ok(replies.into_values().collect())
}

/// Whether the build compiles the source in this form. If not, a failure there is passed over.
fn is_built(product: &Product, (source, arch): Place) -> bool {
    match arch {
        Some(arch) => product.targets.must_compile(arch),
        None => !product.has_device_code(source),
    }
}

/// The one answer to each question. Their types are added to `records`.
pub(crate) fn agreed_answers(
    product: &Product,
    replies: &[Reply],
    records: &mut BTreeMap<String, Record>,
) -> Result<(Vec<Constant>, Vec<Export>)> {
    describe::agree(&product.spec.questions, replies, records)
        .map_err(|why| Error::new(why).within(product.spec.title()).or_kind(ErrorKind::Compile))
}

/// `None` if it fails for an architecture that this build does not ship, or for C read as C++.
async fn expand_questions(
    product: &Product<'_>,
    log: &Log,
    place @ (source, arch): Place,
) -> Result<Option<Expansion>> {
    let (mode, tool) = match arch {
        Some(_) => (product.recipes.source_mode(), Tool::DevicePreprocessor),
        None if product.has_device_code(source) => {
            (product.recipes.source_mode(), Tool::HostPreprocessor)
        }
        None => (Mode::Cpp, Tool::HostCompiler),
    };
    let command =
        product.recipes.preprocess_command(mode, arch.unwrap_or(product.targets.any()), tool)?;
    let purpose = product.purpose(Some(source), Vec::from_iter(arch), Stage::Preprocess, 0);
    let may_fail =
        !is_built(product, place) || matches!(product.spec.sources[source].kind, SourceKind::C);
    let input = product.inputs[source].clone();
    let questions = Vec::from_iter(product.spec.questions.iter().map(|it| it.cpp().to_owned()));
    let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
        preprocessor.expand(&input, &questions, workspace, cancel)
    };
    let expansion = match attempt_preprocessing(product, log, command, &purpose, work).await {
        Err(Failure::Refused(_)) if may_fail => return Ok(None),
        // If the source is at fault, its own compile says so, and that error is shown instead.
        Err(Failure::Refused(said)) => Err(said),
        result => Ok(product.session.engine.conclude(&purpose, result)?),
    };
    match expansion {
        Ok(expansion) if expansion.questions.len() == product.spec.questions.len() => {
            Ok(Some(expansion))
        }
        other => bail!(
            Compile: "the preprocessor cannot read the constants and types of {} after {}; look \
             for an open bracket, quote or comment\n{}",
            product.spec.title(),
            product.spec.sources[source].label,
            other.err().unwrap_or_default()
        ),
    }
}

/// Compiles the questions, and again without those that were refused. The inner error is for a
/// source that does not compile even so.
async fn ask(
    product: &Product<'_>,
    log: &Log,
    (source, arch): Place,
    expansion: &Expansion,
) -> Result<Result<(Interface, Refusals), Refusals>> {
    let arch = arch.unwrap_or(product.targets.any());
    let purpose = product.purpose(Some(source), vec![arch], Stage::Types, expansion.weight);
    let purpose = Purpose { lines: Some(expansion.lines.clone()), ..purpose };
    let mut refusals = Refusals::new();
    loop {
        let numbered = product.spec.questions.iter().zip(&expansion.questions).enumerate();
        let open = numbered.filter(|(number, _)| !refusals.contains_key(number));
        let open = open.filter_map(|(number, (it, cpp))| Some((number, it, cpp.as_deref()?)));
        let open = Vec::from_iter(open);
        if open.is_empty() {
            return Ok(Ok((Interface::default(), refusals)));
        }
        let text = with_questions(product, expansion, &open)?;
        let step =
            front_end_step(product, front_end_command(product, Mode::Types, arch)?, source, &text)?;
        let said = match product.attempt(step, &purpose).await {
            Err(Failure::Refused(said)) => said,
            result => {
                let debug_ptx = product.conclude(log, &purpose, result)?.first()?;
                let answers =
                    read_types(product, log, Subject::Answers, [text, debug_ptx], &purpose).await?;
                return Ok(Ok((answers, refusals)));
            }
        };
        let mut errors = report::readable(&said, &purpose);
        errors.retain(|message| message.lines().next().is_some_and(|line| line.contains("error")));
        let known = refusals.len();
        refusals.extend(
            open.iter().filter_map(|(number, ..)| Some((*number, blame(*number, &errors)?))),
        );
        if refusals.len() == known {
            refusals.extend(open.iter().map(|(number, ..)| (*number, errors.join("\n"))));
            return Ok(Err(refusals));
        }
    }
}

fn with_questions(
    product: &Product,
    expansion: &Expansion,
    questions: &[(usize, &Question, &str)],
) -> Result<Blob> {
    let mut text = expansion.text.as_ref().map_or(Ok(Vec::new()), |text| text.read())?;
    text.extend(describe::HELPERS.bytes());
    let device = product.host.attribute("device");
    for (number, question, cpp) in questions {
        text.extend(describe::ask(*number, question, cpp, &device).bytes());
    }
    product.session.workspace().scratch.store(&text)
}

/// The compiler's errors, by question.
type Refusals = BTreeMap<usize, String>;

/// The first error that comes from a question, without the code that we wrote around it.
fn blame(number: usize, errors: &[String]) -> Option<String> {
    let error = errors.iter().find(|error| error.contains(&describe::question_file(number)))?;
    let line = error.lines().next()?;
    let is_ours = line.starts_with('<');
    let line = line.split_once(": ").filter(|_| is_ours).map_or(line, |(_, message)| message);
    let hint = match line.contains("dynamic initialization") {
        true => "\n  Its value must be known at compile time.",
        false => "",
    };
    Some(format!("  {line}{hint}"))
}
