//! Finds a table's heading and its column of addresses, and says what each row stands for.

use std::ops::ControlFlow;

use anyhow::bail;

use super::cells::{address_in, heading_rank, letters, names_addresses, rule_named, text_of};
use super::{Entry, Form, Line, Reader, Row, Seed};
use crate::model::Reach;
use crate::settings::{Layer, ScopeKind};

const SAMPLE_LINES: usize = 500;

/// The layout of a file or sheet.
pub(super) struct Table {
    column: usize,
    /// Whether a heading or the user said which column counts.
    is_column_named: bool,
    /// The heading's number and cells.
    heading: Option<(u64, Vec<Vec<u8>>)>,
    /// The columns that hold a seed's own rules.
    rules: Vec<(usize, &'static str)>,
    /// Whether it is a plain list, with nothing but a URL on each line.
    is_plain: bool,
}

fn heading_among<'a>(
    lines: &[&'a Line],
    width: usize,
    is_plain: bool,
    is_chosen: impl Fn(&[u8]) -> bool,
) -> Option<&'a Line> {
    // A line such as `Source: | example.org` can stand above a heading, but never a run of addresses.
    let mut early = lines.iter().take_while({
        let mut addresses = 0;
        move |line| {
            addresses += usize::from(line.has_address());
            addresses <= usize::from(!is_plain)
        }
    });
    let is_heading = |line: &&&Line| {
        !line.has_address()
            && line.cells.iter().any(|cell| names_addresses(cell) || is_chosen(cell))
    };
    let named = early.by_ref().filter(is_heading).max_by_key(|line| {
        std::cmp::Reverse(
            line.cells.iter().filter(|cell| cell.is_empty()).count() + width - line.cells.len(),
        )
    });
    let is_words = |line: &&&Line| {
        !is_plain
            && !line
                .cells
                .iter()
                .any(|cell| text_of(cell).contains(":/") || text_of(cell).starts_with("www"))
    };
    named
        .or(lines.iter().take_while(|line| !line.has_address()).take_while(is_words).last())
        .copied()
}

impl Table {
    /// Hands every row to `each`. A sheet without any address is passed over.
    pub fn read(
        form: &Form,
        mut lines: impl Iterator<Item = anyhow::Result<Line>>,
        chosen: Option<&str>,
        each: Reader,
    ) -> anyhow::Result<ControlFlow<()>> {
        let sample = lines.by_ref().take(SAMPLE_LINES).collect::<anyhow::Result<Vec<_>>>()?;
        let width = sample.iter().map(|line| line.cells.len()).max().unwrap_or(1);
        let table = Self::of(form, &sample, width, chosen)?;
        let promises_addresses = sample.iter().any(|line| {
            line.cells.iter().any(|cell| names_addresses(cell) || text_of(cell).contains("://"))
        });
        let is_seedless = form.sheet.is_some() && table.is_none() && !promises_addresses;
        let table = table.unwrap_or(Self {
            column: 0,
            is_column_named: false,
            heading: None,
            rules: Vec::new(),
            is_plain: true,
        });
        for line in sample.into_iter().map(Ok).chain(lines) {
            let line = line?;
            let entry = match table.entry(&line, form) {
                Entry::Bad(_) if is_seedless => Entry::Remark,
                entry => entry,
            };
            let has_heading = table.heading.is_some() || is_seedless;
            if each(Row { form, width, has_heading, number: line.number, cells: line.cells, entry })
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn of(
        form: &Form,
        sample: &[Line],
        width: usize,
        chosen: Option<&str>,
    ) -> anyhow::Result<Option<Self>> {
        let lines: Vec<_> = sample.iter().filter(|line| !line.is_remark()).collect();

        let is_plain = form.delimiter.is_none() && form.sheet.is_none();
        let is_chosen =
            |cell: &[u8]| chosen.is_some_and(|name| letters(name.as_bytes()) == letters(cell));
        let heading = heading_among(&lines, width, is_plain, is_chosen);
        let body = || {
            lines.iter().filter(|line| heading.is_none_or(|heading| line.number > heading.number))
        };
        let counts: Vec<_> = (0..width)
            .map(|column| body().filter(|line| line.address(column).is_ok()).count())
            .collect();
        let Some(&most) = counts.iter().max().filter(|most| **most > 0) else { return Ok(None) };
        let title = |column: usize| heading.map_or(&[][..], |line| line.cell(column));
        let by_heading = (0..width)
            .filter(|column| counts[*column] > 0)
            .filter_map(|column| Some((heading_rank(title(column))?, column)))
            .min();
        let rivals: Vec<_> = (0..width).filter(|column| 2 * counts[*column] > most).collect();
        let listed = |columns: &[usize]| {
            let name = |column: &usize| {
                Some(text_of(title(*column)))
                    .filter(|name| !name.is_empty())
                    .unwrap_or((column + 1).to_string())
            };
            columns
                .iter()
                .map(|column| format!("`{}`", name(column)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let column = match (chosen, by_heading, &rivals[..]) {
            (Some(name), ..) => {
                let by_number = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                match (0..width)
                    .find(|column| is_chosen(title(*column)))
                    .or(by_number.filter(|column| *column < width))
                {
                    Some(column) => column,
                    None => bail!("there is no column `{name}`. URLs are in {}", listed(&rivals)),
                }
            }
            (None, Some((_, column)), _) | (None, None, &[column]) => column,
            _ => bail!(
                "the columns {} all hold URLs; choose one with `--seed-column`",
                listed(&rivals)
            ),
        };
        let rules = (0..width)
            .filter_map(|column| Some(rule_named(title(column))?.map(|key| (column, key))))
            .collect::<anyhow::Result<_>>()?;
        Ok(Some(Self {
            column,
            is_column_named: heading.is_some() || chosen.is_some(),
            heading: heading.map(|line| (line.number, line.cells.clone())),
            rules,
            is_plain,
        }))
    }

    fn entry(&self, line: &Line, form: &Form) -> Entry {
        match &self.heading {
            Some((number, cells)) if line.number == *number || line.cells == *cells => {
                Entry::Heading
            }
            Some((number, _))
                if line.number < *number
                    && line.full_addresses() == 0
                    && line.address(self.column).is_err() =>
            {
                Entry::Remark
            }
            _ if line.is_remark() || self.is_subtitle(line) => Entry::Remark,
            _ => self.seed(line, form).map_or_else(Entry::Bad, Entry::Seed),
        }
    }

    /// Whether a row is a few words by themselves, beside the column of addresses.
    fn is_subtitle(&self, line: &Line) -> bool {
        self.column > 0
            && line.cells.len() == 1
            && !line.has_address()
            && !line.cell(0).contains(&b'/')
    }

    /// Why a row that has an address cannot be taken for just that.
    fn doubt(&self, line: &Line, text: &str) -> Option<&'static str> {
        let before_query = text.split('?').next().unwrap_or_default();
        let is_file_name = before_query.rsplit_once('.').is_some_and(|(_, ending)| {
            ending.len() <= 4 && ending.chars().all(|c| c.is_ascii_alphanumeric())
        });
        if [",http", ";http"].iter().any(|joint| before_query.contains(joint))
            || (!self.is_column_named && line.full_addresses() > 1)
        {
            Some("several URLs; expected one a line")
        } else if self.is_plain
            && text.contains(' ')
            && (!is_file_name || text.contains([',', ';']))
        {
            Some("words follow the URL; put ` #` before a note, or write a space in a URL as %20")
        } else {
            None
        }
    }

    fn seed(&self, line: &Line, form: &Form) -> Result<Seed, String> {
        let text = text_of(line.cell(self.column));
        let is_row = |inner: &[u8]| {
            let cells: Vec<_> = inner.split(|byte| Some(*byte) == form.delimiter).collect();
            cells.len() > 1 && cells.get(self.column).is_some_and(|cell| address_in(cell).is_some())
        };
        if line.cells.iter().any(|cell| cell.split(|byte| *byte == b'\n').skip(1).any(is_row)) {
            return Err("a quote is not closed, so the lines after this one are part of it".into());
        }
        let address = line.address(self.column).map_err(|why| {
            if text.is_empty() { "there is no URL in this row".into() } else { why }
        })?;
        if let Some(doubt) = self.doubt(line, &text) {
            return Err(doubt.into());
        }
        let mut layer = None::<Layer>;
        for (column, key) in
            self.rules.iter().filter(|(column, _)| !text_of(line.cell(*column)).is_empty())
        {
            layer.get_or_insert_default().set(
                key,
                text_of(line.cell(*column)).trim_end_matches(".0"),
                &format!("seed_{key}"),
            );
        }
        let rules = layer
            .map(Layer::into_seed_rules)
            .transpose()
            .map_err(|mistakes| mistakes.0.join("; "))?;
        if rules.as_ref().is_some_and(|rules| {
            rules.scope == Some(ScopeKind::Hash) || rules.fragments == Some(true)
        }) {
            return Err("the scope `hash` and `fragments` can only be given in the settings".into());
        }
        // Lists come from others, so a name that merely resolves to a local address opens nothing.
        let reach = if address.looks_local() { Reach::Local } else { Reach::Public };
        Ok(Seed { url: address.url, is_bare: address.is_bare, reach, rules: rules.map(Box::new) })
    }
}
