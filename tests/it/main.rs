//! The real binary and a real Chromium, against servers on loopback. `scripts/test` runs these.

mod archive;
mod behaviors;
mod browser;
mod check;
mod control;
mod hazards;
mod identity;
mod limits;
mod links;
mod lists;
mod login;
mod media;
mod network;
mod politeness;
mod proving;
mod public_data;
mod rendering;
mod resume;
mod robots;
mod scope;
mod settings;
mod sitemaps;
mod support;
mod unrendered;
