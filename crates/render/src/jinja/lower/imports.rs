//! Writing the tags that load other templates.

use minijinja::machinery::ast::{Expr, Extends, FromImport, Import, Include};

use super::tags::Load;
use super::{Result, SyntaxError, Writer};

/// Imports `__template` as `__module` without the importer's variables, once for each render.
/// A macro is minijinja's one way to a scope that sees only the globals.
const ISOLATED_IMPORT: &str = "\
    {% macro __run(__template) %}\
        {% set tpldir, tplfile, tpldot = __template|__place %}\
        {% import __template as __module %}\
        {% set __ = __template|__keep(__module) %}\
    {% endmacro %}\
    {% if __template|__module == none %}{% set __ = __run(__template) %}{% endif %}\
    {% set __module = __template|__module %}";

impl<'a> Writer<'a> {
    /// Sets `__template` to the engine's name for the template that `name` means.
    fn find(&mut self, name: &Expr<'a>, verb: &str, may_be_missing: bool) -> Load {
        self.put("{% set __template = ").expression(name).put(&format!("|__find('{verb}', {may_be_missing}) %}}"));
        let load = self.loads.pop_front().unwrap_or_default();
        self.uses.everything |= load.with_context;
        load
    }

    fn module(&mut self, name: &Expr<'a>) -> Load {
        let load = self.find(name, "imported", false);
        self.put(if load.with_context { "{% import __template as __module %}" } else { ISOLATED_IMPORT });
        load
    }

    pub(super) fn import(&mut self, import: &Import<'a>) -> Result<&mut Self> {
        if !matches!(import.name, Expr::Var(_)) {
            return Err(SyntaxError::new("'as' needs a plain name after it", import.name.span()));
        }
        let load = self.module(&import.expr);
        Ok(self.assign(&import.name, |writer| match load.filter {
            Some(filter) => writer.put("__template|__data(__module,").quote(filter).put(")"),
            None => writer.put("__module"),
        }))
    }

    pub(super) fn import_names(&mut self, import: &FromImport<'a>) -> &mut Self {
        self.module(&import.expr);
        for (name, alias) in &import.names {
            let Expr::Var(exported) = name else { continue };
            let target = alias.as_ref().unwrap_or(name);
            self.assign(target, |writer| writer.put("__template|__export(__module,").quote(exported.id).put(")"));
        }
        self
    }

    pub(super) fn include(&mut self, include: &Include<'a>) -> &mut Self {
        let load = self.find(&include.name, "included", include.ignore_missing);
        self.put("{% if __template %}");
        if load.with_context {
            self.put("{% with %}{% include __template %}{% endwith %}");
        } else {
            self.put(ISOLATED_IMPORT).put("{{ __module }}");
        }
        self.put("{% endif %}")
    }

    pub(super) fn extends(&mut self, extends: &Extends<'a>) -> &mut Self {
        self.put("{% extends ").expression(&extends.name).put("|__find('extended', false) %}")
    }
}
