//! Columns of text for people.

use std::io::{self, Write};

use crate::output::{BOLD, PLAIN, Paint};

pub struct Table<const N: usize> {
    right_aligned: [bool; N],
    rows: Vec<([String; N], Paint)>,
}

impl<const N: usize> Table<N> {
    /// A heading that starts with `>` makes its column right-aligned.
    pub fn new(headings: [&str; N]) -> Self {
        Self {
            right_aligned: headings.map(|heading| heading.starts_with('>')),
            rows: vec![(headings.map(|heading| heading.trim_start_matches('>').to_owned()), BOLD)],
        }
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.styled_row(cells, PLAIN);
    }

    pub fn styled_row(&mut self, cells: [String; N], style: Paint) {
        self.rows.push((cells, style));
    }

    /// Columns with nothing in them are left out.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = |cell: &String| cell.chars().count();
        let widths: [Option<usize>; N] = std::array::from_fn(|i| {
            let widest = self.rows[1..].iter().map(|(cells, _)| width(&cells[i])).max();
            widest.filter(|&widest| widest > 0).map(|widest| widest.max(width(&self.rows[0].0[i])))
        });
        let mut line = String::new();
        for (cells, style) in &self.rows {
            line.clear();
            let mut gap = 0;
            for ((cell, column), right) in cells.iter().zip(widths).zip(self.right_aligned) {
                let Some(column) = column else { continue };
                let padding = column - width(cell);
                line.extend(std::iter::repeat_n(' ', gap + if right { padding } else { 0 }));
                line.push_str(cell);
                gap = 2 + if right { 0 } else { padding };
            }
            writeln!(out, "{style}{}{style:#}", line.trim_end())?;
        }
        Ok(())
    }
}
