//! Pictures of a page.

use base64::prelude::*;
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, Viewport,
};

use super::cdp::Session;
use crate::settings::{Screen, Screenshot};

const THUMBNAIL_WIDTH: f64 = 640.0;

/// The tallest picture that Chromium draws in one piece.
const MAX_HEIGHT: f64 = 16_384.0;

/// Something that copal made of a page, to be stored as `urn:KIND:URL`.
#[derive(Debug)]
pub struct Artifact {
    /// The `KIND`.
    pub kind: &'static str,
    /// Its media type.
    pub mime: &'static str,
    /// Its bytes.
    pub content: Vec<u8>,
}

/// Takes one picture of a page that is scrolled to its top.
pub(super) async fn take(
    session: &Session,
    shot: Screenshot,
    screen: Screen,
    page_height: f64,
) -> Option<Artifact> {
    let (width, height) = (screen.width as f64, screen.height as f64);
    let (kind, mime, height, scale) = match shot {
        Screenshot::Thumbnail => {
            ("thumbnail", "image/jpeg", height, THUMBNAIL_WIDTH.min(width) / width / screen.scale)
        }
        Screenshot::View => ("view", "image/png", height, 1.0),
        Screenshot::FullPage => {
            ("fullPage", "image/png", page_height.clamp(height, MAX_HEIGHT), screen.scale.recip())
        }
    };
    let picture = session.call(CaptureScreenshotParams {
        format: Some(if shot == Screenshot::Thumbnail {
            CaptureScreenshotFormat::Jpeg
        } else {
            CaptureScreenshotFormat::Png
        }),
        clip: Some(Viewport { x: 0.0, y: 0.0, width, height, scale }),
        capture_beyond_viewport: Some(shot == Screenshot::FullPage),
        ..CaptureScreenshotParams::default()
    });
    let content = BASE64_STANDARD.decode(String::from(picture.await.ok()?.data)).ok()?;
    Some(Artifact { kind, mime, content })
}
