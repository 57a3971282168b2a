//! TLS 1.3 in which each side proves that it holds an Ed25519 key.
//!
//! The verifier here only checks that proof. Whether the key is a trusted one is decided afterwards and
//! before any message is sent: by the pinned fingerprint on the minion, and by the key store on the master.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};

use crate::{BusError, KeyPair, PublicKey};

/// The master's side of the handshake.
#[derive(Clone)]
pub struct Acceptor(Arc<ServerConfig>);

/// The minion's side of the handshake.
#[derive(Clone)]
pub struct Connector(Arc<ClientConfig>);

impl Acceptor {
    pub fn new(key: &KeyPair) -> Result<Acceptor, BusError> {
        let provider = channel_provider();
        let key = certified(&provider, key, key.public())?;
        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(Arc::new(Possession(provider)))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(key)));
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Acceptor(Arc::new(config)))
    }

    pub(crate) fn start(&self) -> Result<rustls::Connection, Error> {
        rustls::ServerConnection::new(self.0.clone()).map(Into::into)
    }
}

impl Connector {
    pub fn new(key: &KeyPair) -> Result<Connector, BusError> {
        Connector::claiming(key, key.public())
    }

    /// Tests claim a key that is not theirs.
    pub(crate) fn claiming(key: &KeyPair, claimed: PublicKey) -> Result<Connector, BusError> {
        let provider = channel_provider();
        let key = certified(&provider, key, claimed)?;
        let mut config = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Possession(provider)))
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(key)));
        config.resumption = Resumption::disabled();
        config.enable_sni = false;
        Ok(Connector(Arc::new(config)))
    }

    pub(crate) fn start(&self) -> Result<rustls::Connection, Error> {
        // rustls wants a name, but it is neither sent nor checked.
        let name = ServerName::IpAddress(std::net::Ipv4Addr::UNSPECIFIED.into());
        rustls::ClientConnection::new(self.0.clone(), name).map(Into::into)
    }
}

pub fn crypto_provider() -> Arc<CryptoProvider> {
    // Deprecated only for lacking post-quantum key exchange. The other provider needs more than a C compiler.
    #[allow(deprecated)]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Given the choice, the two ends settle on P-384, which costs more than all the rest of taking in a minion.
fn channel_provider() -> Arc<CryptoProvider> {
    let mut provider = Arc::unwrap_or_clone(crypto_provider());
    provider.kx_groups.retain(|group| group.name() == rustls::NamedGroup::X25519);
    Arc::new(provider)
}

fn certified(provider: &CryptoProvider, key: &KeyPair, public: PublicKey) -> Result<Arc<CertifiedKey>, Error> {
    let signer = provider.key_provider.load_private_key(key.private().into())?;
    Ok(Arc::new(CertifiedKey::new(vec![public.to_der().into()], signer)))
}

/// Accepts any Ed25519 key whose holder signed the handshake.
#[derive(Debug)]
struct Possession(Arc<CryptoProvider>);

/// The half of a verifier that is the same for clients and servers.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(Error::General("TLS 1.2 is not spoken".to_owned()))
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.0.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &key.as_ref().into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Possession {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for Possession {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_signatures!();
}
