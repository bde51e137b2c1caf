//! Packs the images of one object into a fatbin, written as C.

use cuda_fatbin::Target;

use crate::base::error::Result;
use crate::device::{Compilation, Mode, Purpose, image_file};
use crate::exec::Blob;
use crate::toolkit::Tool;

/// A cubin, PTX or link-time IR.
pub(super) struct Image {
    /// The plan that says how to tell fatbinary of it.
    pub mode: Mode,
    pub target: Target,
    pub contents: Blob,
}

impl Compilation<'_> {
    /// Returns the C with the name by which the generated code includes it.
    pub(super) async fn fatbin_as_c(
        &self,
        mode: Mode,
        images: &[Image],
        purpose: &Purpose,
    ) -> Result<(String, Blob)> {
        let mut command = self.recipes.command(mode, self.targets.any(), Tool::Fatbinary)?;
        command.args.retain(|arg| image_file(arg).is_none());
        self.set_identifier(&mut command, self.marks());
        let mut inputs = Vec::new();
        for Image { mode, target, contents } in images {
            let own = self.recipes.command(*mode, target.arch(), Tool::Fatbinary)?;
            let is_it = |file: &str| file.ends_with(".ptx") == target.is_virtual();
            let arg = own.args.iter().find(|arg| image_file(arg).is_some_and(is_it));
            let arg = own.expect("image", arg.map(String::as_str))?;
            // Each target was planned alone, so their files would share a name.
            let (kind, file) = arg.split_once(",file=").unwrap_or_default();
            let file = format!("{target}.{file}");
            command.args.push(format!("{kind},file={file}"));
            inputs.push((file, contents));
        }
        let output = command.args.iter().find_map(|arg| arg.strip_prefix("--embedded-fatbin="));
        let output = command.expect("--embedded-fatbin", output)?;
        let step = self.tool_step(command).output(&output);
        let step = inputs.into_iter().fold(step, |step, (name, image)| step.input(name, image));
        Ok((output, self.run(step, purpose).await?.first()?))
    }
}
