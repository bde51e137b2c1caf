//! Compiles a `.cu` file to an object that holds, registers and launches its kernels.

use std::collections::BTreeMap;

use cuda_fatbin::{Arch, Target};

use super::fatbin::Image;
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::device::preprocess::{HostText, Unit, Units};
use crate::device::{Assembled, Compilation, FrontEndOutput, MODULE_ID_FILE, Mode, Purpose, Stage};
use crate::exec::{Blob, try_join, try_join_all};
use crate::toolkit::Tool;

const STUB: &str = "--stub_file_name";
const REWRITTEN: &str = "--gen_c_file_name";

/// What the device compilers made of one source.
#[derive(Default)]
struct DeviceSide {
    images: Vec<Image>,
    /// As under nvcc, the host code uses that of the newest architecture.
    stubs: BTreeMap<Arch, Option<Blob>>,
}

impl Compilation<'_> {
    /// The object, and the weight of its device code.
    pub(super) async fn cuda_object(&self, source: usize) -> Result<(Blob, u64)> {
        let units =
            self.preprocess_sources(source..source + 1, &self.targets.built_archs()).await?;
        let sides = try_join(self.device_side(&units, source), self.host_side(source));
        let ((mut device, host), ()) = try_join(sides, self.keep_listings(&units)).await?;
        let (mode, arch) = (self.recipes.source_mode(), self.targets.any());
        let stub = device.stubs.remove(&arch).flatten();
        let stub = stub.ok_or_else(|| Error::bug("the front end wrote no stub"))?;
        let purpose = self.purpose(Some(source), Vec::new(), Stage::Pack, 0);
        let fatbin = self.fatbin_as_c(mode, &device.images, &purpose).await?;

        let cudafe = self.recipes.command(mode, arch, Tool::Cudafe)?;
        let main = cudafe.expect_value(REWRITTEN)?;
        let files = vec![(main.clone(), host.text), (cudafe.expect_value(STUB)?, stub), fatbin];
        let text = self.generated_text(Some(source), mode, main.into(), files).await?.text;
        let object = self.compile_host(Some(source), mode, &HostText { text, ..host }).await?;
        Ok((object, units.values().map(|unit| unit.weight).max().unwrap_or(0)))
    }

    /// The source as plain C++, with its launches rewritten as calls.
    async fn host_side(&self, source: usize) -> Result<HostText> {
        let mode = self.recipes.source_mode();
        let preprocessed = self.host_text(source, mode, Tool::HostPreprocessor).await?;
        let mut command = self.recipes.command(mode, self.targets.any(), Tool::Cudafe)?;
        self.use_own_module_id(&mut command);
        let (input, output) = (command.preprocessed_input()?, command.expect_value(REWRITTEN)?);
        let step = self.tool_step(command).input(input, &preprocessed.text).output(output);
        let step = step.text_input(MODULE_ID_FILE, self.module_id(source));
        let purpose = self.host_purpose(Some(source), preprocessed.weight);
        Ok(HostText { text: self.run(step, &purpose).await?.first()?, ..preprocessed })
    }

    async fn device_side(&self, units: &Units, source: usize) -> Result<DeviceSide> {
        let mode = self.recipes.source_mode();
        // Under LTO the machine code comes from the link, and only PTX from this compile.
        let is_optimised_at_link = |target: &&Target| self.spec.lto && !target.is_virtual();
        let (as_ir, as_code): (Vec<&Target>, Vec<_>) =
            self.targets.shipped.iter().partition(is_optimised_at_link);
        let front_end = async |unit: &Unit, purpose: &Purpose| {
            self.front_end_with_stub(mode, unit, purpose).await
        };
        let keep = async |_: Arch, assembled: Assembled| Ok(assembled);
        let archs = set_of(as_code.iter().map(|target| target.arch()));
        let to_ir = async |arch: Arch| {
            let unit = &units[&(source, arch)];
            let purpose = self.front_end_purpose(unit, source, vec![arch]);
            self.front_end_with_stub(Mode::Ir, unit, &purpose).await
        };
        let (assembled, irs) = try_join(
            self.compile_source(units, source, &archs, front_end, keep),
            try_join_all(as_ir.iter().map(|target| to_ir(target.arch()))),
        )
        .await?;

        let mut side = DeviceSide::default();
        for (&target, FrontEndOutput { code, stub }) in as_ir.into_iter().zip(irs) {
            side.images.push(Image { mode: Mode::Ir, target, contents: code });
            side.stubs.insert(target.arch(), stub);
        }
        for &target in as_code {
            let Assembled { front_end, cubin, .. } = &assembled[&target.arch()];
            let (extension, contents) =
                if target.is_virtual() { ("ptx", &front_end.code) } else { ("cubin", cubin) };
            if !target.is_virtual() && !self.spec.linked {
                self.measure(target.arch(), cubin)?;
            }
            let label = &self.spec.sources[source].label;
            self.keep_file(&format!("{label}.shipped.{target}.{extension}"), contents)?;
            side.images.push(Image { mode, target, contents: contents.clone() });
            side.stubs.insert(target.arch(), front_end.stub.clone());
        }
        Ok(side)
    }
}
