//! Gives the list back, with what became of each row.

use std::ops::ControlFlow;

use super::Folder;
use crate::frontier::start_url;
use crate::list::{Entry, Form, Row, Seed, SeedList, Writer};
use crate::settings::Settings;
use crate::store::Db;

const HEADINGS: [&str; 6] =
    ["outcome", "final_url", "captured_at", "seed_status", "seed_pages", "seed_bytes"];

struct Results<'a> {
    db: &'a Db,
    settings: &'a Settings,
    writer: Writer,
    /// The form of the last row, and the column that results start in.
    last: Option<(Form, usize)>,
}

/// Returns the file's name.
pub(super) fn write(
    db: &Db,
    folder: &Folder,
    settings: &Settings,
    list: Option<&SeedList>,
) -> anyhow::Result<String> {
    let mut form = Form::default();
    if let Some(list) = list {
        list.read(&mut |row| {
            form = row.form.clone();
            ControlFlow::Break(())
        })?;
    }
    let name = format!("seed-results.{}", Writer::extension(&form));
    folder.replace(&name, |file| {
        let (mut results, mut written) =
            (Results { db, settings, writer: Writer::new(file, &form)?, last: None }, Ok(()));
        if let Some(list) = list {
            // A list that breaks off has been reported, and is given back up to there.
            let _ = list.read(&mut |row| {
                written = results.add(row);
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
        }
        written?;
        let (form, width) = results.last.clone().unwrap_or((form, 1));
        let seeds = settings.seeds.iter().map(|seed| (seed.address(), seed.rules()));
        for (address, rules) in
            seeds.chain(settings.extra_url.iter().map(|address| (address, None)))
        {
            let (cells, entry) =
                (vec![address.to_string().into()], Entry::Seed(Seed::typed(address, rules)));
            results.add(Row { form: &form, width, has_heading: false, number: 0, cells, entry })?;
        }
        results.writer.finish()
    })?;
    Ok(name)
}

impl Results<'_> {
    fn add(&mut self, row: Row) -> anyhow::Result<()> {
        let Row { form, width, has_heading, number, mut cells, entry } = row;
        if self.last.as_ref().is_none_or(|(last, _)| last != form) {
            self.last = Some((form.clone(), width));
            if !has_heading {
                let cells = vec![if width == 1 { b"url".into() } else { Vec::new() }];
                self.add(Row {
                    form,
                    width,
                    has_heading,
                    number: 0,
                    cells,
                    entry: Entry::Heading,
                })?;
            }
        }
        // A list that has been given back before gets new results in place of the old.
        let earlier = cells
            .windows(HEADINGS.len())
            .position(|names| names.iter().eq(HEADINGS.map(Vec::from).iter()));
        if let (Some(column), Some((_, start))) = (earlier, &mut self.last) {
            *start = column;
        }
        let start = self.last.as_ref().map_or(width, |(_, start)| *start);
        if start < width {
            cells.drain(start.min(cells.len())..(start + HEADINGS.len()).min(cells.len()));
        }
        let width = start;
        let added = match entry {
            Entry::Remark => Vec::new(),
            Entry::Heading => HEADINGS.map(String::from).into(),
            Entry::Bad(why) => vec![format!("bad_line: {why}")],
            Entry::Seed(seed) => match self.db.seed_result(&start_url(&seed, self.settings))? {
                None => vec!["not_visited".into()],
                Some(result) => vec![
                    result.outcome,
                    result.final_url.unwrap_or_default(),
                    result.captured_at.map_or(String::new(), |time| format!("{time:.0}")),
                    result.status.to_string(),
                    result.pages.to_string(),
                    result.bytes.to_string(),
                ],
            },
        };
        // Cells beyond the usual width must not push the results out of their columns.
        let surplus = cells.split_off(width.min(cells.len()));
        cells.resize(width, Vec::new());
        cells.extend(added.into_iter().map(Vec::from));
        cells.resize(width + HEADINGS.len(), Vec::new());
        cells.extend(surplus);
        self.writer.add(form, number + u64::from(!has_heading), &cells)
    }
}
