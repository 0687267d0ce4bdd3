//! Finds a table's heading and its column of addresses, and says what each row stands for.

use std::ops::ControlFlow;

use anyhow::bail;

use super::{Entry, Form, Line, Reader, Row, Seed};
use crate::model::Reach;
use crate::settings::{Layer, ScopeKind, SeedRules, SeedUrl};

const SAMPLE_LINES: usize = 500;

/// Words that head a column of addresses, the surest first.
const HEADINGS: [&str; 15] = [
    "seed",
    "url",
    "uri",
    "link",
    "address",
    "webaddress",
    "website",
    "homepage",
    "domain",
    "site",
    "page",
    "adresse",
    "webseite",
    "lien",
    "enlace",
];

fn text_of(cell: &[u8]) -> String {
    let is_padding = |c: char| c.is_whitespace() || "\u{feff}\u{200b}\u{1a}".contains(c);
    let text = String::from_utf8_lossy(cell);
    let text = text
        .split(" #")
        .next()
        .unwrap_or_default()
        .trim_matches(is_padding)
        .trim_end_matches([',', ';']);
    let unquoted =
        text.strip_prefix(['"', '\'', '<']).and_then(|rest| rest.strip_suffix(['"', '\'', '>']));
    unquoted.filter(|inner| !inner.contains('"')).unwrap_or(text).trim().to_owned()
}

pub(super) fn address_in(cell: &[u8]) -> Option<SeedUrl> {
    text_of(cell).parse().ok()
}

pub(super) fn is_comment(cells: &[Vec<u8>]) -> bool {
    // `#` by itself heads a column of numbers.
    cells.first().is_some_and(|first| {
        first.trim_ascii().starts_with(b"#") && (cells.len() == 1 || first.trim_ascii().len() > 1)
    })
}

fn letters(cell: &[u8]) -> String {
    text_of(cell).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// How sure it is that this heads a column of addresses. Lower is surer.
fn heading_rank(cell: &[u8]) -> Option<usize> {
    let word = letters(cell).replace("seedurl", "seed").replace("starturl", "seed");
    let singular = word.strip_suffix('s').filter(|_| !word.ends_with("ss")).unwrap_or(&word);
    HEADINGS.iter().position(|known| *known == singular)
}

pub(super) fn names_addresses(cell: &[u8]) -> bool {
    heading_rank(cell).is_some()
}

impl Line {
    fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], Vec::as_slice)
    }

    fn address(&self, column: usize) -> Result<SeedUrl, String> {
        let shown = text_of(self.cell(column)).parse::<SeedUrl>();
        let linked = self
            .hyperlinks
            .iter()
            .find(|link| link.0 == column)
            .and_then(|link| link.1.parse().ok());
        match (shown, linked) {
            (Ok(shown), _) if !shown.is_bare => Ok(shown),
            (shown, linked) => linked.map_or(shown, Ok),
        }
    }

    fn is_remark(&self) -> bool {
        is_comment(&self.cells) || self.cells.iter().all(|cell| text_of(cell).is_empty())
    }
}

/// The layout of a file or sheet.
pub(super) struct Table {
    column: usize,
    /// The heading's number and cells.
    heading: Option<(u64, Vec<Vec<u8>>)>,
    /// The columns that hold a seed's own rules.
    rules: Vec<(usize, &'static str)>,
    /// Whether it is a plain list, with nothing but a URL on each line.
    is_plain: bool,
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
        let is_seedless = form.sheet.is_some() && table.is_none();
        let table =
            table.unwrap_or(Self { column: 0, heading: None, rules: Vec::new(), is_plain: true });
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
        let has_address =
            |line: &Line| (0..line.cells.len()).any(|column| line.address(column).is_ok());
        let is_plain = form.delimiter.is_none() && form.sheet.is_none();
        let is_chosen =
            |cell: &[u8]| chosen.is_some_and(|name| letters(name.as_bytes()) == letters(cell));
        // A line such as `Source: | example.org` can stand above a heading, but never a run of addresses.
        let mut early = lines.iter().take_while({
            let mut addresses = 0;
            move |line| {
                addresses += usize::from(has_address(line));
                addresses <= usize::from(!is_plain)
            }
        });
        let is_heading = |line: &&&Line| {
            !has_address(line)
                && line.cells.iter().any(|cell| names_addresses(cell) || is_chosen(cell))
        };
        let named = early.by_ref().filter(is_heading).max_by_key(|line| {
            std::cmp::Reverse(
                line.cells.iter().filter(|cell| cell.is_empty()).count() + width - line.cells.len(),
            )
        });
        let is_words = |line: &&&Line| {
            !is_plain && !line.cells.iter().any(|cell| text_of(cell).contains("://"))
        };
        let heading = named
            .or(lines.iter().take_while(|line| !has_address(line)).take_while(is_words).last())
            .copied();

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
        let rule_in = |column| {
            let is_its_heading =
                |key: &&str| letters(title(column)) == format!("seed{}", key.replace('_', ""));
            Some((column, SeedRules::KEYS.into_iter().find(is_its_heading)?))
        };
        let rules = (0..width).filter_map(rule_in).collect();
        Ok(Some(Self {
            column,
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
            Some((number, _)) if line.number < *number => Entry::Remark,
            _ if line.is_remark() => Entry::Remark,
            _ => self.seed(line, form).map_or_else(Entry::Bad, Entry::Seed),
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
        } else if self.is_plain
            && text.split_once([',', ';']).is_some_and(|(_, rest)| rest.contains(' '))
        {
            return Err("several columns; expected one URL a line".into());
        }
        let address = line.address(self.column).map_err(|why| {
            if text.is_empty() { "there is no URL in this row".into() } else { why }
        })?;
        let mut layer = None::<Layer>;
        for (column, key) in
            self.rules.iter().filter(|(column, _)| !text_of(line.cell(*column)).is_empty())
        {
            layer.get_or_insert_default().set(
                key,
                &text_of(line.cell(*column)),
                &format!("seed_{key}"),
            );
        }
        let rules = layer
            .map(Layer::into_seed_rules)
            .transpose()
            .map_err(|mistakes| mistakes.0.join("; "))?;
        if rules.as_ref().is_some_and(|rules| rules.scope == Some(ScopeKind::Hash)) {
            return Err("the scope `hash` can only be given in the settings".into());
        }
        // Lists come from others, so a name that merely resolves to a local address opens nothing.
        let reach = if address.looks_local() { Reach::Local } else { Reach::Public };
        Ok(Seed { url: address.url, is_bare: address.is_bare, reach, rules: rules.map(Box::new) })
    }
}
