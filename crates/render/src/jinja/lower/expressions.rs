//! Writing expressions. Each comes out as an operand followed by filters, so none needs brackets around it.

use minijinja::Value;
use minijinja::machinery::ast::{BinOp, BinOpKind, Call, CallArg, CompareOpKind, Expr, IfExpr, UnaryOpKind};

use super::Writer;

impl<'a> Writer<'a> {
    pub(super) fn expression(&mut self, expression: &Expr<'a>) -> &mut Self {
        match expression {
            Expr::Var(variable) => self.reach(variable.span()).variable(variable.id),
            Expr::Const(constant) => self.reach(constant.span()).constant(&constant.value),
            Expr::List(list) => self.reach(list.span()).list(&list.items).put("|__list"),
            Expr::Tuple(tuple) => self.list(&tuple.items).put("|__tuple"),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values).flat_map(|(key, value)| [key, value]);
                self.reach(map.span()).list(entries).put("|__dict")
            }
            Expr::GetAttr(get) => self.expression(&get.expr).put("|__attribute(").quote(get.name).put(")"),
            Expr::GetItem(get) => self.expression(&get.expr).put("|__item(").expression(&get.subscript_expr).put(")"),
            Expr::Slice(slice) => {
                self.expression(&slice.expr).put("|__slice(");
                for bound in [&slice.start, &slice.stop, &slice.step] {
                    match bound {
                        Some(bound) => self.expression(bound).put(","),
                        None => self.put("none,"),
                    };
                }
                self.put(")")
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => self.expression(&unary.expr).put("|__not"),
                UnaryOpKind::Neg => self.expression(&unary.expr).put("|__negate"),
            },
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => {
                self.expression(&chain.expr).put("|__compare(");
                for link in &chain.ops {
                    self.quote(comparison(link.op)).put(",").expression(&link.expr).put(",");
                }
                self.put(")")
            }
            Expr::IfExpr(choice) => self.put("(").choice(choice).put(")"),
            Expr::Filter(filter) => {
                // The first filter of a block has no operand.
                if let Some(operand) = &filter.expr {
                    self.expression(operand).put("|");
                }
                self.put("__filter(").quote(filter.name).put(",").arguments(&filter.args)
            }
            Expr::Test(test) => {
                self.expression(&test.expr).put("|__test(").quote(test.name).put(",").arguments(&test.args)
            }
            Expr::Call(call) => self.call(call),
        }
    }

    /// An expression whose truth minijinja is about to take, which must fail if it is undefined.
    pub(super) fn condition(&mut self, expression: &Expr<'a>) -> &mut Self {
        let is_defined = matches!(expression, Expr::Test(_) | Expr::UnaryOp(_) | Expr::Const(_));
        self.expression(expression).put(if is_defined { "" } else { "|__defined" })
    }

    pub(super) fn variable(&mut self, name: &'a str) -> &mut Self {
        self.uses.names.insert(name);
        self.put(name)
    }

    fn constant(&mut self, value: &Value) -> &mut Self {
        match (value.as_str(), f64::try_from(value.clone())) {
            (Some(text), _) => self.quote(text),
            (_, Ok(f64::INFINITY)) => self.put("1e999"),
            (_, Ok(number)) if value.is_number() && !value.is_integer() => self.put(&format!("{number:?}")),
            _ => self.put(&value.to_string()),
        }
    }

    pub(super) fn list<'e>(&mut self, items: impl IntoIterator<Item = &'e Expr<'a>>) -> &mut Self
    where
        'a: 'e,
    {
        self.put("[");
        for item in items {
            self.expression(item).put(",");
        }
        self.put("]")
    }

    /// Ends with the closing bracket.
    pub(super) fn arguments(&mut self, arguments: &[CallArg<'a>]) -> &mut Self {
        for argument in arguments {
            match argument {
                CallArg::Pos(value) => self.expression(value),
                CallArg::Kwarg(name, value) => self.put(name).put("=").expression(value),
                CallArg::PosSplat(values) => self.put("*").expression(values).put("|__iterable"),
                CallArg::KwargSplat(values) => self.put("**").condition(values),
            }
            .put(",");
        }
        self.put(")")
    }

    fn call(&mut self, call: &Call<'a>) -> &mut Self {
        let is = |expression: &Expr, name| matches!(expression, Expr::Var(variable) if variable.id == name);
        // These three are calls that minijinja has to see as they are.
        match (&call.expr, call.args.as_slice()) {
            (callee, []) if is(callee, "super") => self.put("super()"),
            (callee, [CallArg::Pos(items)]) if is(callee, "loop") => {
                self.expression(callee).put("(").expression(items).put("|__iterable)")
            }
            (Expr::GetAttr(block), []) if is(&block.expr, "self") => self.put("self.").put(block.name).put("()"),
            (Expr::GetAttr(method), arguments) => {
                self.expression(&method.expr).put("|__method(").quote(method.name).put(",").arguments(arguments)
            }
            (callee, arguments) => self.expression(callee).put("|__call(").arguments(arguments),
        }
    }

    fn choice(&mut self, choice: &IfExpr<'a>) -> &mut Self {
        self.expression(&choice.true_expr).put(" if ").condition(&choice.test_expr).put(" else ");
        match &choice.false_expr {
            Some(Expr::IfExpr(further)) => self.choice(further),
            Some(otherwise) => self.expression(otherwise),
            None => self.put("none|__blank"),
        }
    }

    fn binary(&mut self, binary: &BinOp<'a>) -> &mut Self {
        let (filter, operator) = match binary.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => return self.put("(").logic(binary).put(")"),
            BinOpKind::Eq => ("|__compare(", "=="),
            BinOpKind::Ne => ("|__compare(", "!="),
            BinOpKind::Lt => ("|__compare(", "<"),
            BinOpKind::Lte => ("|__compare(", "<="),
            BinOpKind::Gt => ("|__compare(", ">"),
            BinOpKind::Gte => ("|__compare(", ">="),
            BinOpKind::In => ("|__compare(", "in"),
            BinOpKind::Add => ("|__operate(", "+"),
            BinOpKind::Sub => ("|__operate(", "-"),
            BinOpKind::Mul => ("|__operate(", "*"),
            BinOpKind::Div => ("|__operate(", "/"),
            BinOpKind::FloorDiv => ("|__operate(", "//"),
            BinOpKind::Rem => ("|__operate(", "%"),
            BinOpKind::Pow => ("|__operate(", "**"),
            BinOpKind::Concat => return self.concatenation(binary).put(")"),
        };
        self.expression(&binary.left).put(filter).quote(operator).put(",").expression(&binary.right).put(")")
    }

    /// A run of `~` as one operation, so that a long text at its start is copied once. Leaves the bracket open.
    fn concatenation(&mut self, binary: &BinOp<'a>) -> &mut Self {
        match &binary.left {
            Expr::BinOp(left) if matches!(left.op, BinOpKind::Concat) => self.concatenation(left).put(","),
            left => self.expression(left).put("|__concat("),
        }
        .expression(&binary.right)
    }

    /// A run of `and` or of `or`, kept flat so that a long one stays within the parser's depth.
    fn logic(&mut self, binary: &BinOp<'a>) -> &mut Self {
        match &binary.left {
            Expr::BinOp(left) if std::mem::discriminant(&left.op) == std::mem::discriminant(&binary.op) => {
                self.logic(left).put("|__defined")
            }
            left => self.condition(left),
        };
        self.put(if matches!(binary.op, BinOpKind::ScAnd) { " and " } else { " or " }).expression(&binary.right)
    }
}

fn comparison(operator: CompareOpKind) -> &'static str {
    match operator {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
