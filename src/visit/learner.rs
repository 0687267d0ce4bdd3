//! `render: auto`: learns which kinds of page gain nothing from being rendered.
//!
//! Pages are of one kind if they come from one origin and load the same scripts. A page is
//! fetched directly only if all of its traits were seen on pages of its kind that gained nothing.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use url::Url;

use crate::extract::Traits;
use crate::model::RenderReason;
use crate::scope::stable_hash;

/// How many pages of a kind are rendered before any is not.
const TRIAL_PAGES: usize = 5;

/// One in this many of the others is rendered all the same.
const SAMPLE_EVERY: u32 = 20;

/// A kind with more exceptions than this has no rule.
const MAX_EXCEPTIONS: usize = 100;

const KEPT_KINDS: usize = 2048;
const KEPT_LISTED_FILES: usize = 100_000;

/// A page, as far as it can be told without rendering.
pub(super) struct Specimen {
    pub kind: i64,
    features: HashSet<u64>,
}

impl Specimen {
    /// Nothing if the page's behaviour depends on more than its own source.
    pub fn of(url: &Url, traits: Traits) -> Option<Self> {
        let mut scripts: Vec<_> = traits
            .scripts
            .iter()
            .filter_map(|script| url.join(script).ok())
            .map(String::from)
            .collect();
        scripts.sort_unstable();
        let mut features = traits.features;
        features.extend(
            url.query_pairs().map(|(name, _)| stable_hash(name.as_bytes()).cast_unsigned()),
        );
        let kind =
            stable_hash(format!("{} {}", url.origin().ascii_serialization(), scripts.join(" ")));
        (!traits.has_frames && url.fragment().is_none()).then_some(Self { kind, features })
    }
}

/// What rendering one page showed.
struct Lesson {
    features: HashSet<u64>,
    /// The addresses that only rendering found.
    extras: HashSet<String>,
    /// Whether it gained in some other way.
    has_other_gain: bool,
}

#[derive(Default)]
struct Kind {
    trial: Vec<Lesson>,
    /// The extras that its scripts bring on every page, and that the archive therefore has. Nothing during the trial.
    usual_extras: Option<HashSet<String>>,
    /// The features of its pages that gained nothing.
    harmless: HashSet<u64>,
    /// For each page that gained, the features that may explain it.
    exceptions: Vec<HashSet<u64>>,
    fetched: u32,
}

impl Kind {
    fn learn(&mut self, lesson: Lesson) {
        let Some(usual) = &self.usual_extras else {
            self.trial.push(lesson);
            return self.end_trial();
        };
        if lesson.has_other_gain || !lesson.extras.is_subset(usual) {
            self.exceptions.push(&lesson.features - &self.harmless);
        } else {
            self.harmless.extend(lesson.features);
        }
    }

    fn end_trial(&mut self) {
        if self.trial.len() == TRIAL_PAGES {
            let trial = std::mem::take(&mut self.trial);
            let is_usual = |extra: &&String| {
                2 * trial.iter().filter(|lesson| lesson.extras.contains(*extra)).count()
                    > TRIAL_PAGES
            };
            self.usual_extras = Some(
                trial.iter().flat_map(|lesson| &lesson.extras).filter(is_usual).cloned().collect(),
            );
            trial.into_iter().for_each(|lesson| self.learn(lesson));
        }
    }

    /// Whether a page gained that cannot be told from those that did not.
    fn gains(&self) -> bool {
        self.exceptions.len() > MAX_EXCEPTIONS
            || self.exceptions.iter().any(|features| features.is_subset(&self.harmless))
    }
}

/// What this run has learnt.
pub struct Learner {
    kinds: Cache<i64, Arc<Mutex<Kind>>>,
    /// The files that style sheets name. Any visit fetches those, so a page that loads one has gained nothing.
    listed: Cache<String, ()>,
}

impl Default for Learner {
    fn default() -> Self {
        Self { kinds: Cache::new(KEPT_KINDS), listed: Cache::new(KEPT_LISTED_FILES) }
    }
}

impl Learner {
    fn kind(&self, id: i64) -> Arc<Mutex<Kind>> {
        let Ok(kind) = self
            .kinds
            .get_or_insert_with(&id, || Ok::<_, std::convert::Infallible>(Arc::default()));
        kind
    }

    /// Decides whether a page is rendered.
    pub(super) fn plan(&self, specimen: &Specimen) -> RenderReason {
        let kind = self.kind(specimen.kind);
        let mut kind = kind.lock();
        if kind.usual_extras.is_none() {
            return RenderReason::Learning;
        } else if kind.gains() {
            return RenderReason::Gains;
        } else if !specimen.features.is_subset(&kind.harmless) {
            return RenderReason::Unfamiliar;
        }
        kind.fetched += 1;
        if kind.fetched.is_multiple_of(SAMPLE_EVERY) {
            RenderReason::Sample
        } else {
            RenderReason::NoGain
        }
    }

    pub(super) fn note_listed(&self, files: &HashSet<Url>) {
        files.iter().for_each(|url| self.listed.insert(url.to_string(), ()));
    }

    /// Takes in what rendering a page added to its source. Returns whether its kind has proved to gain.
    pub(super) fn learn(
        &self,
        specimen: Specimen,
        mut extras: HashSet<String>,
        has_other_gain: bool,
    ) -> bool {
        extras.retain(|extra| !self.listed.contains_key(extra));
        tracing::debug!(specimen.kind, ?extras, has_other_gain, "rendering added");
        let kind = self.kind(specimen.kind);
        let mut kind = kind.lock();
        if !kind.gains() {
            kind.learn(Lesson { features: specimen.features, extras, has_other_gain });
        }
        kind.gains()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(features: &[u64]) -> Specimen {
        Specimen { kind: 1, features: features.iter().copied().collect() }
    }

    fn trained() -> Learner {
        let learner = Learner::default();
        for _ in 0..TRIAL_PAGES {
            assert_eq!(learner.plan(&page(&[1])), RenderReason::Learning);
            assert!(!learner.learn(page(&[1]), ["on every page".into()].into(), false));
        }
        learner
    }

    #[test]
    fn a_gain_that_a_new_feature_explains_spares_the_other_pages() {
        let learner = trained();
        assert!(!learner.learn(page(&[1, 2]), ["a map".into()].into(), false));
        assert_eq!(
            [&[1][..], &[1, 2]].map(|features| learner.plan(&page(features))),
            [RenderReason::NoGain, RenderReason::Unfamiliar]
        );
    }

    #[test]
    fn a_gain_loses_its_explanation_when_that_feature_turns_out_harmless() {
        let learner = trained();
        learner.learn(page(&[1, 2]), ["a map".into()].into(), false);
        assert!(learner.learn(page(&[1, 2]), HashSet::new(), false));
        assert_eq!(learner.plan(&page(&[1])), RenderReason::Gains);
    }
}
