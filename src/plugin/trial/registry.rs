//! An image's configuration, read from its registry with the user's own Docker credentials.

use std::time::Duration;

use docker_credential::DockerCredential;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::ImageIndexEntry;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

use super::workload::items;

const TIMEOUT: Duration = Duration::from_secs(20);
/// Docker keeps the Hub's credentials under this name.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Clone, Default)]
pub struct ImageConfig {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub user: String,
    pub workdir: String,
}

pub fn read(image: &str) -> Result<ImageConfig, String> {
    let config = fetch(image).map_err(|error| {
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        causes
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ")
    })?;
    let config = &config["config"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Ok(ImageConfig {
        entrypoint: items(&config["Entrypoint"]).map(text).collect(),
        cmd: items(&config["Cmd"]).map(text).collect(),
        user: text(&config["User"]),
        workdir: text(&config["WorkingDir"]),
    })
}

fn fetch(image: &str) -> Result<Value, Box<dyn std::error::Error>> {
    let reference: Reference = image.parse()?;
    let registry = reference.registry();
    // As for Docker and containerd, a registry on this machine needs no TLS.
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    let is_local = matches!(host, "localhost" | "127.0.0.1");
    // It fails only if an earlier call has installed it.
    #[allow(
        deprecated,
        reason = "the other provider is harder to build for three systems"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::try_from(ClientConfig {
        protocol: if is_local {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        platform_resolver: Some(Box::new(any_linux)),
        connect_timeout: Some(TIMEOUT),
        read_timeout: Some(TIMEOUT),
        ..ClientConfig::default()
    })?;
    let auth = credentials(if registry == "docker.io" {
        DOCKER_HUB
    } else {
        registry
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (_, _, config) = runtime.block_on(client.pull_manifest_and_config(&reference, &auth))?;
    Ok(serde_json::from_str(&config)?)
}

/// With none, the registry's own refusal says whether any were needed.
fn credentials(server: &str) -> RegistryAuth {
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic("<token>".into(), token),
        Err(_) => RegistryAuth::Anonymous,
    }
}

/// The plugin's own platform is not the node's, and an image's variants start alike.
fn any_linux(entries: &[ImageIndexEntry]) -> Option<String> {
    let is_linux = |entry: &&ImageIndexEntry| {
        entry
            .platform
            .as_ref()
            .is_some_and(|platform| platform.os.to_string() == "linux")
    };
    entries
        .iter()
        .find(is_linux)
        .map(|entry| entry.digest.clone())
}
