//! The kernels of a module that `cuda-build` compiled.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::KernelEntry;
use crate::types::Signature;
use crate::types::private::Param;

/// `embed!` writes the kernels as one string, which costs rustc next to nothing. They become entries
/// when the module is first used.
pub struct KernelTable {
    rows: &'static str,
    params: &'static [Param],
    entries: OnceLock<Box<[KernelEntry]>>,
}

impl KernelTable {
    /// Each line of `rows` has five cells between tabs: the symbol and a NUL, the name if it is another,
    /// the architectures, the `__block_size__`, and the parameters' indices in `params`. Its other
    /// names may follow.
    pub const fn new(rows: &'static str, params: &'static [Param]) -> Self {
        Self { rows, params, entries: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn entries(&self) -> &[KernelEntry] {
        self.entries.get_or_init(|| self.rows.lines().map_while(|row| self.entry(row)).collect())
    }

    fn entry(&self, row: &'static str) -> Option<KernelEntry> {
        let numbers = |cell: &str| Vec::from_iter(cell.split(' ').flat_map(str::parse::<u32>));
        let mut cells = row.splitn(6, '\t');
        let symbol = CStr::from_bytes_with_nul(cells.next()?.as_bytes()).ok()?;
        let name = cells.next().filter(|name| !name.is_empty()).or(symbol.to_str().ok())?;
        let (archs, block_size) = (cells.next()?, numbers(cells.next()?).try_into().ok());
        // The table is a `static`, so its entries are never dropped.
        let signature = Signature::new(self.params, numbers(cells.next()?).leak());
        let entry = KernelEntry::new(name, symbol, archs, block_size, signature);
        Some(KernelEntry { other_names: cells.next().unwrap_or_default(), ..entry })
    }
}
