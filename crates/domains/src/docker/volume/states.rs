//! `docker_volume.present` and `docker_volume.absent`.

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_host::View;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::{CreateVolume, DriverOptions, RemoveVolume, Volume};
use crate::docker::names::{Name, joined};
use crate::docker::scene::Scene;

arguments! {
    /// Makes sure that a volume exists.
    #[secret(driver_opts)]
    #[nature(strict_arguments)]
    pub struct Present for "docker_volume.present" {
        /// The volume.
        name: Name,
        /// Its driver.
        driver: Option<String>,
        /// The driver's options. They only count when the volume is created.
        driver_opts: Option<DriverOptions>,
        /// Whether to replace a volume that has another driver. Its data is lost.
        force: bool = false,
    }

    /// Removes a volume with its data.
    #[nature(strict_arguments)]
    pub struct Absent for "docker_volume.absent" {
        /// The volume.
        name: Name,
        /// Has no effect, as in Salt.
        _driver: Option<String>,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    Ok(Scene::of(state)?.propose(|scene| propose_present(scene, &args)).about(&Volume(args.name.clone())))
}

fn propose_present<'a>(scene: Scene<'a>, args: &Present) -> CallResult<Proposal<'a>> {
    let name = &args.name;
    let options = args.driver_opts.as_ref().map(|options| options.0.clone());
    let mut removal = None;
    let mut proposal = match (scene.current(&Volume(name.clone()))?, &args.driver) {
        (None, _) => Proposal::pending(format!("The volume '{name}' will be created"), Map::new()),
        (Some(volume), Some(driver)) if without_latest(&volume.driver) != without_latest(driver) => {
            if !args.force {
                let reason = format!(
                    "Driver for existing volume '{name}' ('{}') does not match specified driver ('{driver}') and force \
                     is False",
                    volume.driver
                );
                return Ok(Proposal::pending(&reason, Map::new()).blocked_by(Some(reason)));
            }
            let comment = format!("The volume '{name}' will be replaced with a new one using the driver '{driver}'");
            let mut proposal = Proposal::pending(comment, Map::new()).blocked_by(reason_to_keep(scene, name)?);
            removal = Some(proposal.push(RemoveVolume(name.clone())));
            proposal
        }
        (Some(volume), _) => {
            let proposal = Proposal::nothing(format!("Volume '{name}' already exists."));
            return Ok(match options {
                Some(options) if options != volume.options => {
                    proposal.warn("The volume has other driver_opts. They only count when a volume is created")
                }
                _ => proposal,
            });
        }
    };
    let create = CreateVolume { name: name.clone(), driver: args.driver.clone(), options: options.unwrap_or_default() };
    let creation = proposal.push(create);
    Ok(proposal.done_with(|applied| {
        let mut changes = Map::new();
        if removal.is_some_and(|removal| applied.output(removal).is_ok()) {
            changes.insert("removed", true);
        }
        if let Ok(created) = applied.output(creation) {
            changes.insert("created", without_passwords(applied.view, created));
        }
        Ok(Outcome::changed("", changes))
    }))
}

/// Docker reports a plugin with its tag.
fn without_latest(driver: &str) -> &str {
    driver.strip_suffix(":latest").unwrap_or(driver)
}

fn without_passwords(view: &View, mut volume: Map) -> Map {
    let Some(options) = volume.get_mut("Options").and_then(|options| options.as_map_mut()) else { return volume };
    for (name, value) in options.clone() {
        if format!("{name}={value}").to_lowercase().contains("pass") {
            options.insert(name, view.fingerprint_text(&value.to_string()));
        }
    }
    volume
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let name = &args.name;
    let volume = Volume(name.clone());
    let proposal = Scene::of(state)?.propose(|scene| {
        if scene.current(&volume)?.is_none() {
            return Ok(Proposal::nothing(format!("Volume '{name}' already absent")));
        }
        Ok(Proposal::pending(format!("The volume '{name}' will be removed"), Map::new())
            .then(RemoveVolume(name.clone()))
            .done(Outcome::changed("", map! { "removed" => true }))
            .blocked_by(reason_to_keep(scene, name)?))
    });
    Ok(proposal.about(&volume))
}

fn reason_to_keep(scene: Scene<'_>, name: &Name) -> CallResult<Option<String>> {
    let users = scene.containers(|container| container.volumes.contains(name))?;
    let users = joined(users.iter().map(|container| &container.name));
    Ok((!users.is_empty()).then(|| format!("Failed to remove volume '{name}': it is in use by container(s): {users}")))
}
