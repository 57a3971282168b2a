//! Writing macros, with Jinja's defaults, extra arguments and view of the variables around them.

use std::collections::BTreeSet;

use minijinja::machinery::ast::{CallBlock, Expr, Macro};

use super::{Result, Writer};

/// What a macro's body takes from around it.
#[derive(Clone, Default)]
pub struct Uses<'a> {
    pub names: BTreeSet<&'a str>,
    /// It passes its context to another template, which may use anything.
    pub everything: bool,
}

/// The names by which a macro's body collects extra arguments.
const EXTRAS: [&str; 2] = ["varargs", "kwargs"];

/// A place in the output, where text can be put once what follows it is known.
#[derive(Clone, Copy)]
pub struct Mark {
    offset: usize,
    closures: usize,
}

impl<'a> Writer<'a> {
    pub(super) fn mark(&self) -> Mark {
        Mark { offset: self.out.len(), closures: self.closures.len() }
    }

    fn insert(&mut self, mark: Mark, text: &str) {
        self.out.insert_str(mark.offset, text);
        self.closures[mark.closures..].iter_mut().for_each(|(place, _)| *place += text.len());
    }

    /// Makes the macros in a loop's body forget the last round's variables, which minijinja would let them keep.
    pub(super) fn reset_captures(&mut self, body: Mark) {
        let mut captured = BTreeSet::new();
        for (_, uses) in &self.closures[body.closures..] {
            captured.extend(self.assigned.intersection(if uses.everything { &self.assigned } else { &uses.names }));
        }
        let resets: String = captured.iter().map(|name: &&str| format!("{{% set {name} = {name} %}}")).collect();
        self.insert(body, &resets);
    }

    pub(super) fn define_macro(&mut self, definition: &Macro<'a>) -> Result<&mut Self> {
        self.assigned.insert(definition.name);
        self.put("{% macro ").put(definition.name).put("(");
        let declared = parameters(definition);
        let spare: Vec<&str> = EXTRAS.into_iter().filter(|extra| !declared.contains(extra)).collect();
        self.put(&declared.iter().map(|name| format!("{name},")).collect::<String>());
        let end_of_parameters = self.mark();
        let used = self.put(") %}").macro_body(definition, &spare)?;
        self.put("{% endmacro %}");
        if !used.is_empty() {
            self.insert(end_of_parameters, &used.join(","));
            let name = definition.name;
            self.put(&format!("{{% set {name} = {name}|__collecting({declared:?}, {used:?}) %}}"));
        }
        Ok(self)
    }

    pub(super) fn call_block(&mut self, block: &CallBlock<'a>) -> Result<&mut Self> {
        self.put("{% call(").put(&parameters(&block.macro_decl).join(",")).put(") (");
        self.expression(&block.call.expr).put("|__defined)(").arguments(&block.call.args).put(" %}");
        self.macro_body(&block.macro_decl, &[])?;
        Ok(self.put("{% endcall %}"))
    }

    /// Returns those of `extras` that the body uses.
    fn macro_body(&mut self, definition: &Macro<'a>, extras: &[&'a str]) -> Result<Vec<&'a str>> {
        let outer = std::mem::take(&mut self.uses);
        let start = self.out.len();
        let required = definition.args.len() - definition.defaults.len();
        // Here and not in the signature, so that a default can use the parameters before it.
        for (index, name) in parameters(definition).into_iter().enumerate() {
            self.assigned.insert(name);
            self.put("{% if ").put(name).put("|__absent %}{% set ").put(name).put(" = ");
            match index.checked_sub(required) {
                Some(index) => self.expression(&definition.defaults[index]),
                None => self.quote(name).put("|__not_given"),
            };
            self.put(" %}{% endif %}");
        }
        self.repeated(false, &definition.body)?;
        let mut uses = std::mem::replace(&mut self.uses, outer);
        let used = extras.iter().copied().filter(|extra| uses.names.remove(extra)).collect();
        self.uses.names.extend(&uses.names);
        self.uses.everything |= uses.everything;
        self.closures.push((start, uses));
        Ok(used)
    }
}

fn parameters<'a>(definition: &Macro<'a>) -> Vec<&'a str> {
    definition
        .args
        .iter()
        .filter_map(|arg| if let Expr::Var(variable) = arg { Some(variable.id) } else { None })
        .collect()
}

/// Starts each macro with dead code that names all it uses. minijinja captures only what its own analysis finds,
/// which misses such uses as `set a = a + 1` and those of an included template.
pub fn with_closures(text: String, mut closures: Vec<(usize, Uses)>, assigned: &BTreeSet<&str>) -> String {
    closures.sort_by_key(|(place, _)| *place);
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for (place, uses) in closures {
        let everything = assigned.iter().chain(&["tpldir", "tplfile", "tpldot"]).filter(|_| uses.everything);
        let names = uses.names.iter().chain(everything).filter(|name| **name != "caller");
        out.extend([&text[copied..place], "{% if false %}{{ ["]);
        out.extend(names.flat_map(|name| [*name, ","]));
        out.push_str("] }}{% endif %}");
        copied = place;
    }
    out + &text[copied..]
}
