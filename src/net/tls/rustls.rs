//! The handshake by rustls.

use std::io;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, ProtocolVersion, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Handshake, Identity};

pub(super) struct Handshaker {
    any: TlsConnector,
    http1: TlsConnector,
}

impl Handshaker {
    pub fn new(
        verifier: &Arc<WebPkiServerVerifier>,
        identity: Option<Identity>,
    ) -> anyhow::Result<Self> {
        let builder = ClientConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(JudgeLater(verifier.clone())));
        let config = match identity {
            Some(Identity { chain, key }) => builder.with_client_auth_cert(chain, key)?,
            None => builder.with_no_client_auth(),
        };
        let offering = |protocols: &[&str]| {
            let mut config = config.clone();
            config.alpn_protocols =
                protocols.iter().map(|protocol| protocol.as_bytes().into()).collect();
            Arc::new(config).into()
        };
        Ok(Self { any: offering(&["h2", "http/1.1"]), http1: offering(&["http/1.1"]) })
    }

    pub async fn shake(
        &self,
        name: &ServerName<'static>,
        stream: TcpStream,
        offers_http2: bool,
    ) -> io::Result<Handshake> {
        let stream = if offers_http2 { &self.any } else { &self.http1 }
            .connect(name.clone(), stream)
            .await?;
        let state = stream.get_ref().1;
        let suite = state.negotiated_cipher_suite().and_then(|suite| suite.suite().as_str());
        Ok(Handshake {
            certificates: state.peer_certificates().unwrap_or_default().to_vec(),
            is_tls_13: state.protocol_version() == Some(ProtocolVersion::TLSv1_3),
            cipher_suite: suite.unwrap_or_default().replace("TLS13_", "TLS_"),
            is_http2: state.alpn_protocol() == Some(b"h2"),
            stream: Box::new(stream),
        })
    }
}

/// Lets the handshake finish with any certificate.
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
