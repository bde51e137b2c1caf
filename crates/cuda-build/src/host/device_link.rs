//! The object that holds a library's linked device code, and registers it in place of the parts.

use cuda_fatbin::Target;

use super::fatbin::Image;
use crate::base::error::{Error, Result};
use crate::device::ptx::without_step_dir_step;
use crate::device::{Compilation, Mode, Stage};
use crate::exec::{Blob, try_join_all};
use crate::toolkit::Tool;

impl Compilation<'_> {
    /// `objects` has one for each source, and `weight` is that of all their device code.
    pub(super) async fn device_link_object(
        &self,
        objects: &[Vec<u8>],
        weight: u64,
    ) -> Result<Blob> {
        let scratch = &self.session.workspace().scratch;
        let objects = objects.iter().map(|it| scratch.store(it)).collect::<Result<Vec<_>>>()?;
        // For a GPU with no cubin here, the driver links the PTX in the sources' own objects.
        let real = self.targets.shipped.iter().filter(|target| !target.is_virtual());
        let linked = try_join_all(real.map(|target| self.link_objects(&objects, weight, *target)));
        let (images, mut lists): (Vec<_>, Vec<_>) = linked.await?.into_iter().unzip();
        let list = lists.pop().ok_or_else(|| Error::bug("a linked library has no machine code"))?;
        let purpose = self.purpose(None, Vec::new(), Stage::Pack, 0);
        let fatbin = self.fatbin_as_c(Mode::Link, &images, &purpose).await?;

        let compile = self.recipes.command(Mode::Link, self.targets.any(), Tool::HostCompiler)?;
        let main = compile.args.iter().map(String::as_str).find(|arg| arg.ends_with("link.stub"));
        let main = compile.expect("link.stub", main)?;
        let text = self.generated_text(None, Mode::Link, main.into(), vec![list, fatbin]).await?;
        self.compile_host(None, Mode::Link, &text).await
    }

    /// The linked cubin, and the named C file that lists the objects which went into it.
    async fn link_objects(
        &self,
        objects: &[Blob],
        weight: u64,
        target: Target,
    ) -> Result<(Image, (String, Blob))> {
        let arch = target.arch();
        let mut command = self.link_command(arch)?;
        let list =
            command.args.iter().find_map(|arg| arg.strip_prefix("--register-link-binaries="));
        let list = command.expect("--register-link-binaries", list)?;
        if self.spec.lto {
            command.args.extend(self.lto_flags(arch)?);
        }
        let extension = if self.host.is_msvc { "obj" } else { "o" };
        let step = self.link_step(command, arch, objects, extension)?.output(&list);
        let step = if self.spec.lto { self.with_nvvm(step, arch)? } else { step };
        let purpose = self.purpose(None, vec![arch], Stage::Link, weight);
        let output = self.run(step, &purpose).await?;
        let [cubin, listed] = &output.files[..] else {
            return Err(Error::bug("a link has other outputs than were asked for"));
        };
        self.keep_image(target, cubin)?;
        self.measure(arch, cubin)?;
        let mut contents = cubin.clone();
        // Without LTO, the simulator finds the PTX in the cubins of the sources' own objects.
        if self.spec.lto && self.targets.simulated == Some(arch) {
            let merge = self.merge_step(self.link_command(arch)?, arch, objects, extension)?;
            let merged = self.run(merge, &purpose).await?.first()?;
            let clean = without_step_dir_step(&merged);
            let ptx = self.run(clean, &purpose.at(Stage::Bookkeeping)).await?.files;
            contents = self.with_ptx_if_simulated(contents, &ptx, &purpose).await?;
        }
        Ok((Image { mode: Mode::Link, target, contents }, (list, listed.clone())))
    }
}
