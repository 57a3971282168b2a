//! The process's one minijinja environment, and the templates that it has compiled.

use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;
use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use natron_model::{ContentHash, Diagnostic, DiagnosticKind};
use natron_secrets::Trail;
use natron_value::{Origin, Value as Data};
use parking_lot::Mutex;

use super::lower::lower;
use super::options::Options;
use super::{intrinsics, limits, trail};

/// Past this much template text, the next render starts a new engine. The old one goes when its renders end.
const LARGEST_CACHE: usize = 16 << 20;

pub struct Engine {
    pub environment: Environment<'static>,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    by_key: HashMap<TemplateKey, Arc<Template>>,
    by_id: Vec<Arc<Template>>,
    bytes: usize,
}

/// All that a compiled template depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TemplateKey {
    pub file: Arc<str>,
    pub content: ContentHash,
    pub options: Arc<Options>,
    /// The `#jinja2:` line, which is no part of the output.
    pub header_line: Option<u32>,
}

pub struct Template {
    /// Its name in the environment.
    pub id: String,
    pub file: Arc<str>,
    pub source: String,
    pub assigned: Vec<String>,
    lowered: String,
    /// The secrets that its source assigns to variables.
    pub literals: Trail,
    /// The last output that `import_yaml` loaded, with its data. For most such files it is the same every time.
    pub loaded_yaml: Mutex<Option<(String, Data)>>,
    /// The templates that it names, once its syntax has been checked.
    pub loads: OnceLock<Vec<String>>,
}

impl Engine {
    pub fn current() -> Arc<Engine> {
        static CURRENT: LazyLock<Mutex<Arc<Engine>>> = LazyLock::new(|| Mutex::new(Engine::new()));
        let mut current = CURRENT.lock();
        if current.cache.lock().bytes > LARGEST_CACHE {
            *current = Engine::new();
        }
        current.clone()
    }

    fn new() -> Arc<Engine> {
        let mut environment = Environment::empty();
        let cache = Arc::new(Mutex::new(Cache::default()));
        environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        environment.set_debug(false);
        environment.set_fuel(Some(limits::STEPS));
        intrinsics::install(&mut environment);
        let lowered = cache.clone();
        environment.set_loader(move |id| Ok(lowered.lock().find(id).map(|template| template.lowered.clone())));
        Arc::new(Engine { environment, cache })
    }

    pub fn by_id(&self, id: &str) -> Option<Arc<Template>> {
        self.cache.lock().find(id).cloned()
    }

    /// The template for `key`. `read` gives its source, and is called only the first time.
    pub fn template(
        &self,
        key: TemplateKey,
        read: impl FnOnce() -> Result<String, Diagnostic>,
    ) -> Result<Arc<Template>, Diagnostic> {
        if let Some(template) = self.cache.lock().by_key.get(&key) {
            return Ok(template.clone());
        }
        let source = read()?.replace("\r\n", "\n").replace('\r', "\n");
        let kept = (1..).zip(source.split_inclusive('\n')).filter(|(line, _)| Some(*line) != key.header_line);
        let lowered =
            lower(&kept.map(|(_, text)| text).collect::<String>(), &key.options, key.header_line).map_err(|error| {
                let origin = Origin { file: key.file.clone(), line: error.line };
                Diagnostic::new(format!("Jinja syntax error: {}", error.message))
                    .of_kind(DiagnosticKind::TemplateSyntax)
                    .at(origin)
                    .quoting(&source)
                    .with_hint(error.hint)
            })?;
        let mut cache = self.cache.lock();
        // The constant is about what minijinja keeps for the smallest template.
        cache.bytes += source.len() + lowered.text.len() + 1024;
        let template = Arc::new(Template {
            id: cache.by_id.len().to_string(),
            file: key.file.clone(),
            literals: trail::literals(&source),
            source,
            assigned: lowered.assigned,
            lowered: lowered.text,
            loaded_yaml: Mutex::default(),
            loads: OnceLock::new(),
        });
        cache.by_id.push(template.clone());
        cache.by_key.insert(key, template.clone());
        Ok(template)
    }
}

impl Cache {
    fn find(&self, id: &str) -> Option<&Arc<Template>> {
        self.by_id.get(id.parse::<usize>().ok()?)
    }
}
