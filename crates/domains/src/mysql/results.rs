//! Reading what the client prints with `--xml`. Its other forms cannot tell `NULL` from the text "NULL", nor where
//! one statement's rows end.
//!
//! The client escapes `<` in every value and passes control characters through, which no XML parser would take.

use natron_value::Map;

/// Each column's name and value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row(pub Vec<(String, Option<String>)>);

pub type Rows = Vec<Row>;

impl Row {
    /// Empty for `NULL` and for a column that this server lacks.
    pub fn get(&self, column: &str) -> &str {
        let field = self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(column));
        field.and_then(|(_, value)| value.as_deref()).unwrap_or_default()
    }

    pub fn first(&self) -> &str {
        self.0.first().and_then(|(_, value)| value.as_deref()).unwrap_or_default()
    }

    pub fn to_map(&self) -> Map {
        self.0.iter().cloned().collect()
    }
}

/// The rows of each statement that gives any, even if there are none.
pub fn parse(printed: &str) -> Vec<Rows> {
    let row = |text: &str| Row(text.split("<field name=\"").skip(1).filter_map(field).collect());
    printed.split("<resultset ").skip(1).map(|set| set.split("<row>").skip(1).map(row).collect()).collect()
}

fn field(text: &str) -> Option<(String, Option<String>)> {
    let (name, rest) = text.split_once('"')?;
    let value = rest.strip_prefix('>').and_then(|rest| rest.split_once("</field>"));
    Some((unescape(name), value.map(|(value, _)| unescape(value))))
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_markup_and_null_is_not_text() {
        let printed = r#"<resultset statement="SELECT '&lt;row&gt;'"><row>
            <field name="a&quot;">&lt;row&gt;&amp;lt;
</field><field name="b" xsi:nil="true" /><field name="c">NULL</field></row></resultset>
            <resultset statement="SELECT 1 LIMIT 0"></resultset>"#;
        let fields = [("a\"", Some("<row>&lt;\n")), ("b", None), ("c", Some("NULL"))];
        let row = Row(fields.map(|(name, value)| (name.to_owned(), value.map(str::to_owned))).to_vec());
        assert_eq!(parse(printed), [vec![row], vec![]]);
    }
}
