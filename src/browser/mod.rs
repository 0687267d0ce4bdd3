//! The pool of Chromium tabs, and how a page is brought to rest in one.

mod capacity;
mod cdp;
mod chromium;
mod crowd;
mod frames;
mod pool;
mod process;
mod render;
mod scratch;
mod scripts;
mod settle;
mod tab;
mod targets;

pub use capacity::default_tab_count;
pub use chromium::{Chromium, Launcher, find_executable};
pub use pool::{Pool, PoolError};
pub use render::{Document, Findings, Rendering};
