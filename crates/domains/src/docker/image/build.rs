//! Building an image from a Dockerfile.

use std::path::{Path, PathBuf};
use std::time::Instant;

use natron_engine::fail;
use natron_host::http::redact;
use natron_model::CallResult;
use natron_value::{Map, Value, map};

use super::context::BuildContext;
use super::credentials::Credentials;
use super::tags_of;
use crate::docker::client::{Control, Document, Route, failure_among, no_such, to_json};
use crate::docker::input::with_text_values;
use crate::docker::names::{Reference, SHORT_ID};

/// How many of a failed build's last lines its error has.
const SHOWN_LINES: usize = 20;

#[derive(Clone)]
pub struct Recipe {
    /// A folder, or a URL that the engine fetches.
    pub source: String,
    pub dockerfile: Option<PathBuf>,
    /// The values of the Dockerfile's `ARG` lines.
    pub arguments: Map,
    pub uses_cache: bool,
    /// Whether the containers of its steps are removed.
    pub cleans_up: bool,
}

impl Recipe {
    /// `None` for a URL.
    pub fn folder(&self) -> Option<&Path> {
        let remote_starts = ["http://", "https://", "git://", "github.com/", "git@"];
        let is_remote = remote_starts.iter().any(|start| self.source.starts_with(start));
        (!is_remote).then(|| Path::new(&self.source))
    }

    pub fn dockerfile(&self) -> &Path {
        self.dockerfile.as_deref().unwrap_or(Path::new("Dockerfile"))
    }
}

impl Control<'_> {
    /// Gives Salt's report of the build.
    pub(super) fn build(&self, recipe: &Recipe, tag_as: Option<&Reference>) -> CallResult<Map> {
        let started = Instant::now();
        let events = self.run_build(recipe, tag_as)?;
        let printed: String = events.iter().map(|event| event.text("stream")).collect();
        let failure = failure_among(&events);
        let built = printed.lines().rev().find_map(|line| line.strip_prefix("Successfully built "));
        let Some(id) = built.filter(|_| failure.is_none()) else {
            let lines: Vec<&str> = printed.lines().collect();
            let last_lines = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
            let reason = failure.unwrap_or_else(|| "The container engine named no image".to_owned());
            return fail(format!("Build failed for {}. {}\n\n{last_lines}", redact(&recipe.source), reason.trim()));
        };
        let id = Reference::new(id.trim())?;
        let image = self.inspect_image(&id)?.ok_or_else(|| no_such("image", &id))?;
        let short_id: String = image.text("Id").trim_start_matches("sha256:").chars().take(SHORT_ID).collect();
        Ok(map! { "Time_Elapsed" => started.elapsed().as_secs_f64(), "Id" => short_id, "Image" => tags_of(&image) })
    }

    fn run_build(&self, recipe: &Recipe, tag_as: Option<&Reference>) -> CallResult<Vec<Value>> {
        let logins = Credentials::header_for_build(self.view, self.minion)?;
        let headers = [("x-registry-config", logins.as_str())];
        let route = Route::new("/build")
            .with_optional("t", tag_as.map(Reference::full))
            .with("nocache", !recipe.uses_cache)
            .with("rm", recipe.cleans_up)
            .with("forcerm", recipe.cleans_up)
            .with("buildargs", to_json(&with_text_values(recipe.arguments.clone())));
        let answer = match recipe.folder() {
            Some(folder) => {
                let mut context = BuildContext::pack(self.view, folder, recipe.dockerfile())?;
                let route = route.with("dockerfile", context.dockerfile.display());
                self.post_archive(route, &headers, &mut context.archive, context.size)?
            }
            None => {
                let dockerfile = recipe.dockerfile.as_deref().map(Path::display);
                let route = route.with("remote", &recipe.source).with_optional("dockerfile", dockerfile);
                self.command_with(route, &headers, None)?
            }
        };
        answer.unchecked_events()
    }
}
