//! The real binary and a real Chromium, against servers on loopback. `scripts/test` runs these.

mod archive;
mod behaviors;
mod browser;
mod hazards;
mod identity;
mod limits;
mod login;
mod media;
mod network;
mod proving;
mod rendering;
mod resume;
mod scope;
mod settings;
mod support;
