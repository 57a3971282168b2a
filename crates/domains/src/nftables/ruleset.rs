//! Tables, chains and rules, as `nft list ruleset` prints them.

use indexmap::IndexMap;

/// The tables, each under its family and name, such as `ip filter`.
#[derive(Clone, Debug, Default)]
pub struct Ruleset(pub IndexMap<String, Table>);

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// The declarations of its sets, maps and other objects that a rule can name.
    pub objects: String,
    pub chains: IndexMap<String, Chain>,
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    /// Only a base chain has one.
    pub base: Option<Base>,
    pub rules: Vec<ListedRule>,
}

#[derive(Clone, Debug)]
pub struct Base {
    /// Such as `type filter hook input priority 0`.
    pub hook: String,
    pub policy: String,
}

#[derive(Clone, Debug)]
pub struct ListedRule {
    pub text: String,
    /// A rule that is only saved, or only previewed, has none.
    pub handle: Option<u64>,
}

/// The kind of block that a line of a table stands in.
enum Block {
    Chain,
    Object,
    Other,
}

impl Ruleset {
    /// It goes by nft's indentation, which is one tab for each level.
    pub fn parse(text: &str) -> Ruleset {
        let mut ruleset = Ruleset::default();
        let mut block = Block::Other;
        for line in text.lines() {
            let (content, handle) = without_handle(line.trim());
            if let Some(name) = line.strip_prefix("table ").and_then(|rest| rest.split(" {").next()) {
                ruleset.0.insert(name.to_owned(), Table::default());
                continue;
            }
            let Some((_, table)) = ruleset.0.last_mut() else { continue };
            let depth = line.len() - line.trim_start_matches('\t').len();
            if depth == 1 && content != "}" {
                block = table.open(content);
            }
            match (&block, table.chains.last_mut()) {
                (Block::Object, _) if depth > 0 => table.objects += &format!("{content}\n"),
                (Block::Chain, Some((_, chain))) if depth > 1 => chain.add_line(content, handle, depth > 2),
                _ => {}
            }
        }
        ruleset
    }

    /// The chains with their policies and rules, in a form that [`Ruleset::parse`] reads.
    pub fn to_text(&self) -> String {
        self.0.iter().map(|(name, table)| format!("table {name} {{\n{}}}\n", table.to_text())).collect()
    }
}

fn without_handle(line: &str) -> (&str, Option<u64>) {
    let split = line.rsplit_once(" # handle ").and_then(|(content, handle)| Some((content, handle.parse().ok()?)));
    split.map_or((line, None), |(content, handle)| (content, Some(handle)))
}

impl Table {
    fn open(&mut self, header: &str) -> Block {
        match header.strip_suffix(" {").and_then(|header| header.split_once(' ')) {
            Some(("chain", name)) => {
                self.chains.insert(name.to_owned(), Chain::default());
                Block::Chain
            }
            Some(("flowtable", _)) | None => Block::Other,
            Some(_) => Block::Object,
        }
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (name, chain) in &self.chains {
            text += &format!("\tchain {name} {{\n");
            text.extend(chain.base.iter().map(|base| format!("\t\t{}; policy {};\n", base.hook, base.policy)));
            text.extend(chain.rules.iter().map(|rule| format!("\t\t{}\n", rule.text)));
            text += "\t}\n";
        }
        text
    }
}

impl Chain {
    /// `is_nested` is for a line within a rule that spans several.
    fn add_line(&mut self, content: &str, handle: Option<u64>, is_nested: bool) {
        if let Some(rule) = self.rules.last_mut().filter(|_| is_nested || content.starts_with('}')) {
            rule.text += &format!(" {content}");
            rule.handle = handle.or(rule.handle);
        } else if let Some((hook, rest)) = content.split_once(';').filter(|_| content.starts_with("type ")) {
            let policy = if rest.contains("policy drop") { "drop" } else { "accept" };
            self.base = Some(Base { hook: hook.to_owned(), policy: policy.to_owned() });
        } else if handle.is_some() || !content.starts_with("comment ") {
            self.rules.push(ListedRule { text: content.to_owned(), handle });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_listing() {
        let listing = "# Warning\ntable inet t { # handle 5\n\tset s { # handle 5\n\t\ttype ipv4_addr\n\t}\n\n\
            \tchain c { # handle 1\n\t\tcomment \"mine\"\n\
            \t\ttype filter hook input priority filter - 5; policy drop;\n\
            \t\taccept comment \"a # handle 9\" # handle 3\n\
            \t\tjump {\n\t\t\tdrop # handle 6\n\t\t} # handle 7\n\t}\n}\n";
        let ruleset = Ruleset::parse(listing);
        let table = &ruleset.0["inet t"];
        assert_eq!(table.objects, "set s {\ntype ipv4_addr\n}\n");
        let chain = &table.chains["c"];
        assert_eq!(chain.base.as_ref().unwrap().policy, "drop");
        let rules: Vec<_> = chain.rules.iter().map(|rule| (rule.text.as_str(), rule.handle)).collect();
        assert_eq!(rules, [("accept comment \"a # handle 9\"", Some(3)), ("jump { drop }", Some(7))]);
        assert_eq!(Ruleset::parse(&ruleset.to_text()).to_text(), ruleset.to_text());
    }
}
