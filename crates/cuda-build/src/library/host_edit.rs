//! Spares a library's source the optimiser after an edit to its host code.
//!
//! Host code can instantiate a kernel, so only cicc's parser can tell that the device side is the
//! same. It runs alone, and the fingerprint of its lowered C finds the PTX of an earlier build.
//! That run would be wasted on a new source or an edited device function, so those skip it.

use std::sync::Arc;

use crate::base::digest::{Digest, Key};
use crate::base::error::Result;
use crate::cxx::outline::Outline;
use crate::cxx::program::Program;
use crate::exec::{Blob, Output, Step, Workspace};
use crate::kernels::compile::{FrontEndOutput, with_portable_paths};
use crate::product::steps::front_end_step;
use crate::product::{Log, Mode, Product, Purpose};
use crate::sources::preprocess::Unit;
use crate::toolkit::{NvccCommand, Tool};

/// A run of cicc that the cache does not have.
struct NewText {
    /// Its outputs are the PTX, the stub and the lowered C.
    step: Step,
    outline: Outline,
}

/// cicc as `nvcc -c` runs it, for the purpose's first architecture.
pub(super) async fn front_end_with_stub(
    product: &Product<'_>,
    log: &Log,
    mode: Mode,
    unit: &Unit,
    purpose: &Purpose,
) -> Result<FrontEndOutput> {
    let mut command = product.recipes.command(mode, purpose.archs[0], Tool::Cicc)?;
    let stub = command.expect_value("--stub_file_name")?;
    let lowered = command.expect_value("--gen_device_file_name")?;
    let step = |command| -> Result<Step> {
        let step = front_end_step(product, command, unit.source, unit.shipped())?;
        Ok(step.output(&stub).output(&lowered))
    };
    let whole = step(command.clone())?;
    // Link-time IR and line information change with the host code.
    let can_be_spared = mode != Mode::Ir
        && unit.exact.is_none()
        && product.session.toolkit.has_option("--fdevice-syntax-only");
    let output = if can_be_spared {
        command.args.insert(0, "--device-syntax-only".to_owned());
        run_unless_same(product, log, whole, step(command)?.uncached(), unit, purpose).await?
    } else {
        product.run(log, whole, purpose).await?
    };
    let code = with_portable_paths(product, log, mode, unit, output.first()?, purpose).await?;
    Ok(FrontEndOutput { code, stub: output.files.get(1).cloned() })
}

/// The output of `whole`. `parser` is the same step without the optimiser.
async fn run_unless_same(
    product: &Product<'_>,
    log: &Log,
    whole: Step,
    parser: Step,
    unit: &Unit,
    purpose: &Purpose,
) -> Result<Output> {
    let (step, text, own_files) = (whole.clone(), unit.compact.clone(), unit.own_files.clone());
    let examine = move |workspace: &Workspace| {
        if workspace.store.dir().is_none() || workspace.cached(&step)?.is_some() {
            return Ok(None);
        }
        let new = NewText { step, outline: Outline::of(&text.read()?, &own_files, false) };
        let is_promising = workspace.has_alias(&new.key_of_functions());
        Ok(Some((Arc::new(new), is_promising)))
    };
    let Some((new, is_promising)) = product.run_on_worker(purpose, examine).await? else {
        return product.run(log, whole, purpose).await;
    };
    if is_promising {
        let (parsed, new) = (product.run(log, parser, purpose).await?, new.clone());
        let reuse = move |workspace: &Workspace| new.reuse(parsed, workspace);
        if let Some(output) = product.run_on_worker(purpose, reuse).await? {
            return Ok(output);
        }
    }
    let output = product.run(log, whole, purpose).await?;
    product
        .run_on_worker(purpose, move |workspace| new.remember(&output, workspace).map(|()| output))
        .await
}

impl NewText {
    fn key(&self, purpose: &str, digest: Digest) -> Digest {
        let step = self.step.clone().with_blobs_known_by(digest);
        let mut key = Key::versioned(purpose);
        key.add(step.key().as_bytes()).add(self.outline.device_functions.as_bytes()).finish()
    }

    /// The cache has this once a text with the same device functions was compiled.
    fn key_of_functions(&self) -> Digest {
        self.key("device functions", self.outline.digest)
    }

    /// `None` if the lowered C has a shape that no fingerprint accounts for.
    fn key_of_device_side(&self, lowered: &Blob) -> Result<Option<Digest>> {
        let program = Program::read(&[(lowered.read()?, self.outline.clone())]).ok();
        Ok(program.map(|program| self.key("device side", program.whole_fingerprint())))
    }

    /// The parser's output with the PTX of an equal device side, if the cache has one.
    fn reuse(&self, mut parsed: Output, workspace: &Workspace) -> Result<Option<Output>> {
        let Some(alias) = self.key_of_device_side(&parsed.files[2])? else { return Ok(None) };
        let Some(earlier) = workspace.cached_by_alias(&alias)? else { return Ok(None) };
        parsed.files[0] = earlier.first()?;
        Ok(Some(parsed))
    }

    fn remember(&self, output: &Output, workspace: &Workspace) -> Result<()> {
        // The parser cannot repeat the optimiser's warnings, which alone have a capital letter.
        if output.log.contains("Warning") || has_numbered_names(&output.first()?.read()?) {
            return Ok(());
        }
        if let Some(key) = self.key_of_device_side(&output.files[2])? {
            workspace.add_alias(&key, &self.step);
            workspace.add_alias(&self.key_of_functions(), &self.step);
        }
        Ok(())
    }
}

/// The fingerprint ignores the numbers in names such as `__T7`, so the PTX must not have any.
fn has_numbered_names(ptx: &[u8]) -> bool {
    let ptx = String::from_utf8_lossy(ptx);
    let is_numbered = |start: &str| {
        let mut rests = ptx.split(start).skip(1);
        ptx.contains(start) && rests.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    ["__T", "__C", "__cuda_local_var_"].into_iter().any(is_numbered)
}
