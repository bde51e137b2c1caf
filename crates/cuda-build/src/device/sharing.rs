//! Decides which architectures share one run of the front end.

use std::collections::BTreeSet;

use cuda_fatbin::Arch;

use super::preprocess::Units;
use super::{Compilation, Stage, ptx};
use crate::base::error::Result;
use crate::exec::{Failure, join};
use crate::toolkit::front_ends;

const PROBE: &str = include_str!("front_end_probe.cu");
const PROBE_ATTRIBUTES: [(&str, &str); 4] = [
    ("KERNEL", "global"),
    ("DEVICE", "device"),
    ("SHARED", "shared"),
    ("BUILTIN", "device_builtin"),
];
/// The same for all sources, so that the probe runs once for a toolkit and its flags.
const PROBE_ID: &str = "_00000000_8_probe_cu_00000000";

impl Compilation<'_> {
    /// Splits `archs` into groups for which cicc would make the same PTX but for its `.target`.
    pub(super) async fn front_end_groups(
        &self,
        units: &Units,
        source: usize,
        archs: &BTreeSet<Arch>,
    ) -> Result<Vec<Vec<Arch>>> {
        let mut groups: Vec<(_, Vec<Arch>)> = Vec::new();
        'archs: for &arch in archs {
            let unit = &units[&(source, arch)];
            let mut command = self.front_end_command(self.recipes.source_mode(), arch)?;
            command.remove_value("-arch");
            let input = (unit.shipped().digest, command.args);
            for (_, group) in
                groups.iter_mut().filter(|(known, _)| *known == input && !unit.reflects_on_target)
            {
                if self.are_alike([group[0], arch]).await? {
                    group.push(arch);
                    continue 'archs;
                }
            }
            groups.push((input, vec![arch]));
        }
        Ok(groups.into_iter().map(|(_, group)| group).collect())
    }

    async fn are_alike(&self, archs: [Arch; 2]) -> Result<bool> {
        if let Some(known) = front_ends::are_alike(&self.session.toolkit.version, archs) {
            return Ok(known);
        }
        let (first, second) = join(self.probe(archs[0]), self.probe(archs[1])).await;
        Ok(first?.zip(second?).is_some_and(|(first, second)| first == second))
    }

    /// The probe's PTX without its target, or `None` if this cicc refuses the probe.
    async fn probe(&self, arch: Arch) -> Result<Option<String>> {
        let text = PROBE_ATTRIBUTES.iter().fold(PROBE.to_owned(), |text, (word, name)| match self
            .host
            .is_msvc
        {
            true => text.replace(word, &format!("__declspec(__{name}__)")),
            false => text.replace(word, &format!("__attribute__(({name}))")),
        });
        let text = self.session.workspace().scratch.store(text.as_bytes())?;
        let command = self.front_end_command(self.recipes.source_mode(), arch)?;
        let step = self.front_end_step_with_id(command, PROBE_ID.to_owned(), &text)?;
        let purpose = self.purpose(None, vec![arch], Stage::Bookkeeping, 0);
        let ptx = match self.attempt(step, &purpose).await {
            Err(Failure::Refused(_)) => return Ok(None),
            result => self.conclude(&purpose, result)?.first()?.read()?,
        };
        let ptx = ptx::without_step_dir(&String::from_utf8_lossy(&ptx));
        Ok(Some(ptx.replacen(&format!(".target sm_{arch}"), "", 1)))
    }
}
