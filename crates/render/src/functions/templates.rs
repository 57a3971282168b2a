//! Rendering another file or text, from a template or the command line.

use natron_model::{Call, CallResult, Diagnostic, Keywords, Registry, TemplatePlace, TextTemplate, arguments};
use natron_value::{Map, Value, json, map};

use super::Context;
use crate::Renderer;

arguments! {
    /// Renders a file or a text as an SLS would be, and returns the result.
    #[nature(reads_pillar)]
    struct Render for "slsutil.renderer" {
        /// A `salt://` URL or a local path.
        path: Option<String>,
        /// The text to render, in place of a file.
        string: Option<String>,
        /// The renderers to use unless the first line names others.
        default_renderer: String = "jinja|yaml",
        /// Variables for the template, and `saltenv`.
        variables: Keywords,
    }

    /// Returns a variable that a template such as `map.jinja` sets.
    #[nature(reads_pillar)]
    struct LoadMap for "jinja.load_map" {
        /// The template's path in the tree.
        path: String,
        /// The variable's name.
        value: String,
    }

    /// Returns what the tag `import_yaml` gives for a file.
    #[nature(reads_pillar)]
    struct ImportYaml for "jinja.import_yaml" {
        /// The file's path in the tree.
        path: String,
    }

    /// Returns what the tag `import_json` gives for a file.
    #[nature(reads_pillar)]
    struct ImportJson for "jinja.import_json" {
        /// The file's path in the tree.
        path: String,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(render)
        .add(|inputs, LoadMap { path, value }| {
            let tags = "{% import path as module with context %}{% set found = module[name] %}";
            found_by(inputs, tags, map! { "path" => path, "name" => value })
        })
        .add(|inputs, ImportYaml { path }| found_by(inputs, "{% import_yaml path as found %}", map! { "path" => path }))
        .add(|inputs, ImportJson { path }| {
            found_by(inputs, "{% import_json path as found %}", map! { "path" => path })
        });
}

fn render(inputs: &Context, args: Render) -> CallResult<Value> {
    let call = Call { kwargs: args.variables.0, ..Call::new("slsutil.renderer") };
    let call = call.arg(args.path).arg(args.string).arg(args.default_renderer);
    Renderer::new(inputs.clone()).render_for_template(&call).map_err(Diagnostic::into_call_error)
}

/// The value that `tags` give to the variable `found`.
fn found_by(inputs: &Context, tags: &str, context: Map) -> CallResult<Value> {
    let source = [tags, "{{ found|tojson }}"].concat();
    let template = TextTemplate { source, environment: "base".to_owned(), place: TemplatePlace::Inline, context };
    let text = Renderer::new(inputs.clone()).text(&template).map_err(Diagnostic::into_call_error)?;
    Ok(json::load(&text)?)
}
