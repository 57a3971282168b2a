//! Writing statements.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{Expr, ForLoop, IfCond, SetBlock, Stmt, WithBlock};

use super::tags::PRINTED;
use super::{Result, SyntaxError, Writer};

impl<'a> Writer<'a> {
    pub(super) fn statement(&mut self, statement: &Stmt<'a>) -> Result {
        match statement {
            Stmt::Template(template) => self.body(&template.children)?,
            Stmt::EmitRaw(raw) => self.start(raw.span()).text(raw.raw),
            Stmt::EmitExpr(emit) => self.start(emit.span()).put("{{ ").expression(&emit.expr).put(" }}"),
            Stmt::IfCond(branch) => self.start(branch.span()).put("{% if ").branches(branch)?.put("{% endif %}"),
            Stmt::ForLoop(each) => self.start(each.span()).for_loop(each)?,
            Stmt::Break(jump) => self.jump("break", jump.span())?,
            Stmt::Continue(jump) => self.jump("continue", jump.span())?,
            Stmt::WithBlock(with) => self.start(with.span()).with(with, with.span())?,
            Stmt::Set(set) if matches!(&set.target, Expr::Var(target) if target.id == PRINTED) => {
                self.start(set.span()).put("{{ ").expression(&set.expr).put(" }}")
            }
            Stmt::Set(set) => self.start(set.span()).assign(&set.target, |writer| writer.expression(&set.expr)),
            Stmt::SetBlock(set) => self.start(set.span()).set_block(set)?,
            Stmt::FilterBlock(block) => {
                self.start(block.span()).put("{% filter ").expression(&block.filter).put(" %}");
                self.scoped(&block.body)?.put("{% endfilter %}")
            }
            Stmt::Macro(definition) => self.start(definition.span()).define_macro(definition)?,
            Stmt::CallBlock(block) => self.start(block.span()).call_block(block)?,
            Stmt::Import(import) => self.start(import.span()).import(import)?,
            Stmt::FromImport(import) => self.start(import.span()).import_names(import),
            Stmt::Include(include) => self.start(include.span()).include(include),
            Stmt::Extends(extends) => self.start(extends.span()).extends(extends),
            Stmt::Block(block) => {
                self.start(block.span()).put("{% block ").put(block.name);
                // The filter checks the limits, should the block call itself.
                self.put(if block.required { " required %}" } else { " %}{% set __ = 0|__wrote %}" });
                self.jumping(false, if block.required { &[] } else { &block.body })?.put("{% endblock %}")
            }
            Stmt::AutoEscape(block) if block.enabled.as_const().is_some_and(|enabled| !enabled.is_true()) => {
                self.body(&block.body)?
            }
            Stmt::AutoEscape(block) => {
                return Err(SyntaxError::new("Natron does not support 'autoescape'", block.span()));
            }
            // The pass over tokens has made each of these an assignment.
            Stmt::Do(statement) => return Err(SyntaxError::new("unexpected 'do'", statement.span())),
        };
        Ok(())
    }

    fn body(&mut self, statements: &[Stmt<'a>]) -> Result<&mut Self> {
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        Ok(self)
    }

    fn jumping(&mut self, can_jump: bool, statements: &[Stmt<'a>]) -> Result<&mut Self> {
        let outer = std::mem::replace(&mut self.can_jump, can_jump);
        self.body(statements)?.can_jump = outer;
        Ok(self)
    }

    /// The body of a loop or a macro.
    pub(super) fn repeated(&mut self, can_jump: bool, statements: &[Stmt<'a>]) -> Result<&mut Self> {
        let outer = std::mem::replace(&mut self.repeats, true);
        self.jumping(can_jump, statements)?.repeats = outer;
        Ok(self)
    }

    /// A body whose variables end with it.
    fn scoped(&mut self, statements: &[Stmt<'a>]) -> Result<&mut Self> {
        Ok(self.put("{% with %}").jumping(false, statements)?.put("{% endwith %}"))
    }

    fn text(&mut self, text: &str) -> &mut Self {
        // Short texts are bounded by the limit on steps.
        if text.len() >= if self.repeats { 32 } else { 4096 } {
            self.put(&format!("{{% set __ = {}|__wrote %}}", text.len()));
        }
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '{' if chars.peek().is_none_or(|next| matches!(next, '{' | '%' | '#')) => {
                    self.out.push_str("{{ '{' }}")
                }
                '\n' => {
                    self.out.push_str(self.newline);
                    self.line += 1;
                }
                _ => self.out.push(c),
            }
        }
        self
    }

    fn branches(&mut self, branch: &IfCond<'a>) -> Result<&mut Self> {
        self.condition(&branch.expr).put(" %}").body(&branch.true_body)?;
        match branch.false_body.as_slice() {
            [] => Ok(self),
            [Stmt::IfCond(further)] => self.put("{% elif ").branches(further),
            otherwise => self.put("{% else %}").body(otherwise),
        }
    }

    fn for_loop(&mut self, each: &ForLoop<'a>) -> Result<&mut Self> {
        self.put("{% for ").target(&each.target).put(" in ").expression(&each.iter).put("|__iterable");
        if matches!(each.target, Expr::List(_)) {
            self.put("|__rows");
        }
        if let Some(filter) = &each.filter_expr {
            self.put(" if ").condition(filter);
        }
        let body = self.put(if each.recursive { " recursive %}" } else { " %}" }).mark();
        self.repeated(true, &each.body)?.reset_captures(body);
        match each.else_body.as_slice() {
            [] => &mut *self,
            otherwise if jumps(otherwise) => self.put("{% else %}").body(otherwise)?,
            otherwise => self.put("{% else %}").scoped(otherwise)?,
        };
        Ok(self.put("{% endfor %}"))
    }

    fn jump(&mut self, keyword: &str, span: Span) -> Result<&mut Self> {
        if !self.can_jump {
            return Err(SyntaxError::new(format!("'{keyword}' cannot leave the block that it is in"), span));
        }
        Ok(self.start(span).put("{% ").put(keyword).put(" %}"))
    }

    fn with(&mut self, with: &WithBlock<'a>, span: Span) -> Result<&mut Self> {
        let targets = |writer: &mut Self| {
            writer.put("(");
            with.assignments.iter().for_each(|(target, _)| _ = writer.target(target).put(","));
            writer.put(")");
        };
        // minijinja loses its place if a jump leaves a scope, so then the names are saved and put back instead.
        let saved = jumps(&with.body).then(|| format!("__saved{}", span.start_offset));
        if let Some(saved) = &saved {
            targets(self.put("{% set ").put(saved).put(" = "));
        } else {
            self.put("{% with");
        }
        targets(self.put(" %}{% set "));
        self.put(" = ").list(with.assignments.iter().map(|(_, value)| value)).put(" %}").body(&with.body)?;
        let Some(saved) = saved else { return Ok(self.put("{% endwith %}")) };
        targets(self.put("{% set "));
        Ok(self.put(" = ").put(&saved).put(" %}"))
    }

    fn set_block(&mut self, set: &SetBlock<'a>) -> Result<&mut Self> {
        self.put("{% set __value");
        if let Some(filter) = &set.filter {
            self.put("|").expression(filter);
        }
        self.put(" %}").scoped(&set.body)?.put("{% endset %}");
        Ok(self.assign(&set.target, |writer| writer.put("__value")))
    }

    pub(super) fn assign(&mut self, target: &Expr<'a>, value: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        match target {
            Expr::GetAttr(attribute) => {
                self.put("{% set __ = ").expression(&attribute.expr).put("|__assign(").quote(attribute.name);
                value(self.put(",")).put(") %}")
            }
            Expr::List(list) => {
                // Through temporary names, since an item may be an attribute.
                let names: Vec<String> =
                    list.items.iter().map(|item| format!("__item{}", item.span().end_offset)).collect();
                value(self.put("{% set (").put(&names.join(",")).put(if names.is_empty() { ") = " } else { ",) = " }))
                    .put("|__iterable %}");
                for (item, name) in list.items.iter().zip(&names) {
                    self.assign_name(item, name);
                }
                self
            }
            _ => value(self.put("{% set ").target(target).put(" = ")).put(" %}"),
        }
    }

    fn assign_name(&mut self, target: &Expr<'a>, name: &str) {
        self.assign(target, |writer| writer.put(name));
    }

    /// A name, or a tuple of them.
    pub(super) fn target(&mut self, target: &Expr<'a>) -> &mut Self {
        match target {
            Expr::Var(variable) => {
                self.assigned.insert(variable.id);
                self.put(variable.id)
            }
            Expr::List(list) => {
                self.put("(");
                list.items.iter().for_each(|item| _ = self.target(item).put(","));
                self.put(")")
            }
            other => self.expression(other),
        }
    }
}

/// Whether a `break` or `continue` among the statements acts on a loop around them.
fn jumps(statements: &[Stmt]) -> bool {
    statements.iter().any(|statement| match statement {
        Stmt::Break(_) | Stmt::Continue(_) => true,
        Stmt::IfCond(branch) => jumps(&branch.true_body) || jumps(&branch.false_body),
        Stmt::WithBlock(with) => jumps(&with.body),
        Stmt::ForLoop(each) => jumps(&each.else_body),
        Stmt::AutoEscape(block) => jumps(&block.body),
        _ => false,
    })
}
