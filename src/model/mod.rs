//! Plain data that the other modules exchange.

mod http;
mod page;
mod reach;
mod reason;

pub use http::{Headers, Request, ResponseHead};
pub use page::{
    Cookie, FoundLink, Lease, Link, LinkKind, Outcome, Page, PageResult, Resource, UrlId, Via,
};
pub use reach::{AddressClass, Reach};
pub use reason::{EndReason, Failure, Gap, Problem, Skip};

/// The settings of the seeded property tests.
#[cfg(test)]
pub(crate) fn property_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(28500),
        failure_persistence: None,
        ..Default::default()
    }
}
