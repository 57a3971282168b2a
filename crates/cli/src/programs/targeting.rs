//! The flags that say how to read a target.

use clap::Args;
use natron_model::target::{Target, TargetKind};

#[derive(Args)]
pub struct TargetArguments {
    /// What separates the keys of a grain or pillar path
    #[arg(long, default_value = ":", help_heading = "Targeting")]
    delimiter: String,

    #[command(flatten)]
    kind: KindArguments,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Targeting")]
struct KindArguments {
    /// The target is a list of ids, separated by commas
    #[arg(short = 'L', long)]
    list: bool,
    /// The target is a regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// The target is GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// The target is GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// The target is PILLAR_KEY:GLOB
    #[arg(short = 'I', long)]
    pillar: bool,
    /// The target is PILLAR_KEY:REGEX
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// The target is an address or a subnet
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// The target is a nodegroup of the master's config
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// The target combines others, as in 'G@os:Debian and not db*'
    #[arg(short = 'C', long)]
    compound: bool,
}

impl TargetArguments {
    pub fn target(&self, text: &str) -> Target {
        let flags = &self.kind;
        let kinds = [
            (flags.list, TargetKind::List),
            (flags.pcre, TargetKind::Pcre),
            (flags.grain, TargetKind::Grain),
            (flags.grain_pcre, TargetKind::GrainPcre),
            (flags.pillar, TargetKind::Pillar),
            (flags.pillar_pcre, TargetKind::PillarPcre),
            (flags.ipcidr, TargetKind::Ipcidr),
            (flags.nodegroup, TargetKind::Nodegroup),
            (flags.compound, TargetKind::Compound),
        ];
        let kind = kinds.into_iter().find(|(is_set, _)| *is_set).map_or(TargetKind::Glob, |(_, kind)| kind);
        let listed = || text.split([',', ' ', '\n']).filter(|id| !id.is_empty()).collect::<Vec<_>>().join(",");
        let expression = if kind == TargetKind::List { listed() } else { text.to_owned() };
        Target { kind, expression, delimiter: self.delimiter.clone() }
    }
}
