//! The real binary and a real Chromium, against servers on loopback. `scripts/test` runs these.

mod archive;
mod browser;
mod limits;
mod network;
mod proving;
mod rendering;
mod resume;
mod scope;
mod settings;
mod support;
