//! The templates of a PillarStack. They have variables of their own, and import from the folder of its config file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::Value;
use natron_model::Diagnostic;
use natron_value::{Map, Value as Data};

use super::python::Dict;
use super::python::convert::to_data;
use super::{Purpose, RenderRequest, library};
use crate::Renderer;
use crate::rendered::Rendered;
use crate::renderer::unreadable;

/// What one file of a stack sees, besides plain data.
pub struct StackScope {
    folder: PathBuf,
    objects: [(&'static str, Value); 3],
}

impl StackScope {
    pub fn get(&self, name: &str) -> Option<Value> {
        self.objects.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone())
    }

    /// The full path and the text of a template that is imported. As in Jinja, no name with `..` is found.
    pub fn load(&self, renderer: &Renderer, name: &str) -> Result<Option<(Arc<str>, String)>, Diagnostic> {
        if name.split('/').any(|part| part == "..") {
            return Ok(None);
        }
        let path = self.folder.join(name.trim_start_matches('/'));
        let text = renderer.inputs().disk().text(&path).map_err(unreadable)?;
        Ok(text.map(|text| (path.to_string_lossy().into(), text)))
    }

    pub fn not_found(&self, names: &str) -> Diagnostic {
        Diagnostic::new(format!("there is no template '{names}' in {}", self.folder.display()))
    }
}

impl Renderer {
    /// Renders a stack's config file, which lists its other files. Like them, it may change `stack`.
    pub fn stack_config(&self, config: &Path, variables: &Map, stack: &mut Map) -> Result<String, Diagnostic> {
        Ok(self.stack_template(config, config, variables, stack)?.map(|rendered| rendered.text).unwrap_or_default())
    }

    /// The data of a file that `config` lists.
    pub fn stack_file(&self, config: &Path, file: &Path, variables: &Map, stack: &mut Map) -> Result<Data, Diagnostic> {
        let Some(rendered) = self.stack_template(config, file, variables, stack)? else { return Ok(Data::Null) };
        rendered.yaml().inspect_err(|_| crate::pillar_secrets::note_failed(&rendered.text))
    }

    /// `None` if there is no such file.
    fn stack_template(
        &self,
        config: &Path,
        file: &Path,
        variables: &Map,
        stack: &mut Map,
    ) -> Result<Option<Rendered>, Diagnostic> {
        let Some(source) = self.inputs().disk().text(file).map_err(unreadable)? else { return Ok(None) };
        let helpers = Dict::new(false);
        helpers.insert("traverse", library::traverse());
        helpers.insert("cfg_path", config.to_string_lossy().as_ref().into());
        let so_far = Arc::new(Dict::of_data(stack.clone()));
        let objects = [
            ("__salt__", library::salt(self)),
            ("__stack__", helpers.into()),
            ("stack", Value::from_dyn_object(so_far.clone())),
        ];
        let mut renderer = self.clone();
        renderer.stack = Some(Arc::new(StackScope { folder: config.parent().unwrap_or(config).to_owned(), objects }));
        let name = file.to_string_lossy().into();
        let job = RenderRequest { file: &name, environment: "base", directory: ".", variables };
        let rendered = super::render(&renderer, &source, &job, Purpose::Data);
        let rendered = rendered.inspect_err(|_| crate::pillar_secrets::note_failed(&source))?;
        if !so_far.is_untouched() {
            let changed = to_data(&Value::from_dyn_object(so_far));
            let changed = changed.map_err(|error| Diagnostic::new(format!("{name} changed 'stack': {error}")))?;
            *stack = changed.as_map().cloned().unwrap_or_default();
        }
        Ok(Some(rendered))
    }
}
