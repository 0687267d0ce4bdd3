//! TLS towards sites. No other file knows which library provides it.

use std::io;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, DigitallySignedStruct, ProtocolVersion, RootCertStore, SignatureScheme,
};
use sha2::{Digest, Sha256};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::Url;

use super::Transport;

/// What a handshake settled.
#[derive(Debug)]
pub struct Session {
    /// `tls/1.2` or `tls/1.3`.
    pub protocol: &'static str,
    /// The cipher suite's IANA name.
    pub cipher_suite: String,
    /// Why a browser would not trust the certificate, if it would not.
    pub certificate_error: Option<String>,
    /// The certificate's SHA-256 digest, in hex.
    pub fingerprint: String,
}

pub(super) struct Connector {
    connector: TlsConnector,
    verifier: Arc<WebPkiServerVerifier>,
    trusted: Vec<String>,
}

impl Connector {
    pub fn new(trusted_fingerprints: &[String]) -> Self {
        let roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .expect("there are roots");
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider supports them")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(JudgeLater(verifier.clone())))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let trusted =
            trusted_fingerprints.iter().map(|text| text.replace(':', "").to_lowercase()).collect();
        Self { connector: Arc::new(config).into(), verifier, trusted }
    }

    /// Returns the stream, the session, and whether HTTP/2 was chosen.
    pub async fn connect(
        &self,
        url: &Url,
        stream: TcpStream,
    ) -> io::Result<(Box<dyn Transport>, Session, bool)> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let stream = self.connector.connect(name.clone(), stream).await?;
        let state = stream.get_ref().1;
        let (leaf, issuers) = (state.peer_certificates().and_then(<[_]>::split_first))
            .ok_or_else(|| io::Error::other("the server sent no certificate"))?;
        let verdict = self.verifier.verify_server_cert(leaf, issuers, &name, &[], UnixTime::now());
        let suite = state.negotiated_cipher_suite().and_then(|suite| suite.suite().as_str());
        let is_current = state.protocol_version() == Some(ProtocolVersion::TLSv1_3);
        let fingerprint = hex::encode(Sha256::digest(leaf));
        let session = Session {
            protocol: if is_current { "tls/1.3" } else { "tls/1.2" },
            cipher_suite: suite.unwrap_or_default().replace("TLS13_", "TLS_"),
            certificate_error: verdict
                .err()
                .filter(|_| !self.trusted.contains(&fingerprint))
                .map(|error| error.to_string()),
            fingerprint,
        };
        let is_http2 = state.alpn_protocol() == Some(b"h2");
        Ok((Box::new(stream), session, is_http2))
    }
}

/// Lets the handshake finish with any certificate. A neglected site is the
/// kind that most needs archiving, so the verdict is recorded, not enforced.
#[derive(Debug)]
struct JudgeLater(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for JudgeLater {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        unless_unreadable(
            certificate,
            self.0.verify_tls12_signature(message, certificate, signature),
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        unless_unreadable(
            certificate,
            self.0.verify_tls13_signature(message, certificate, signature),
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}

/// A certificate too old to parse is judged invalid later, so its signature proves nothing anyway.
fn unless_unreadable(
    certificate: &CertificateDer,
    verdict: Result<HandshakeSignatureValid, rustls::Error>,
) -> Result<HandshakeSignatureValid, rustls::Error> {
    verdict.or_else(|error| match rustls::server::ParsedCertificate::try_from(certificate) {
        Ok(_) => Err(error),
        Err(_) => Ok(HandshakeSignatureValid::assertion()),
    })
}
