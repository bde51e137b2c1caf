//! Checks that a shard's parser made the same of its kernels as the parser of the whole source.
//!
//! A shard skips the other kernels' bodies, so another use may be the first to instantiate a template.
//! That can change a trait that asks whether a type is complete, or how `__PRETTY_FUNCTION__` spells one.

use std::collections::{BTreeSet, HashMap};

use super::{Item, Obstacle, Outline, Program, is_numbered};

impl Program {
    /// Takes a shard's lowered C. Returns the name of a definition that `symbols` reach there, and
    /// that this program lacks or has in another form.
    pub fn difference_in_shard<'a>(
        &self,
        lowered: &[u8],
        symbols: impl IntoIterator<Item = &'a String>,
    ) -> Result<Option<String>, Obstacle> {
        let shard = Self::read(lowered, &Outline::of(b"", &BTreeSet::new(), false))?;
        // An enum's name goes in after its values, since only the name also leads to its typedef.
        let own_names = HashMap::<&str, usize>::from_iter(
            (0..self.by_name.len()).rev().map(|name| (self.first_name(name), name)),
        );
        let with_own = |name: usize| (name, own_names.get(shard.first_name(name)).copied());
        let roots = symbols.into_iter().filter_map(|symbol| shard.symbols.get(symbol));
        // Each entry has a name of the shard, its counterpart here, and the nearest name that a user knows.
        let mut pending =
            Vec::from_iter(roots.map(|(_, name)| (with_own(*name), shard.first_name(*name))));
        let mut seen = BTreeSet::new();
        while let Some(((name, own), shown)) = pending.pop() {
            if !seen.insert((name, own)) {
                continue;
            }
            for item in shard.items_of(name).filter(|item| item.meaning.is_some()) {
                if !item.is_expanded {
                    let mut candidates = own.into_iter().flat_map(|own| self.items_of(own));
                    let Some(same) = candidates.find(|it| it.meaning == item.meaning) else {
                        return Ok(Some(shown.to_owned()));
                    };
                    // Equal text has its numbered names in the same order, whatever their numbers are.
                    let numbered = item.numbered_mentions.iter().zip(&same.numbered_mentions);
                    pending.extend(numbered.map(|(name, own)| ((*name, Some(*own)), shown)));
                }
                let named = item.mentions.iter().map(|name| (*name, shard.first_name(*name)));
                let named = named.filter(|(_, text)| !is_numbered(text.as_bytes()));
                pending.extend(named.map(|(name, text)| (with_own(name), text)));
            }
        }
        Ok(None)
    }

    fn items_of(&self, name: usize) -> impl Iterator<Item = &Item> {
        self.by_name[name].iter().map(|item| &self.items[*item])
    }

    /// The name itself, or for an enum's value the name of the enum.
    fn first_name(&self, name: usize) -> &str {
        &self.items[self.by_name[name][0]].name
    }
}
