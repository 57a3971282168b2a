//! `disk.iostat`.

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::Command;
use natron_model::{CallError, CallResult, arguments};
use natron_value::Map;

use crate::support::fields::{operand, said};

arguments! {
    /// Returns the means of several reports of `iostat -x`, for each device and as `sys` for the processors. The
    /// first report covers all the time since the boot.
    #[nature(read_only, varies, needs_program("iostat"))]
    pub struct Iostat for "disk.iostat" {
        /// The seconds between reports.
        interval: u32 = 1,
        /// The number of reports.
        count: u32 = 5,
        /// Only these devices, and not the processors.
        disks: CommaList<String>,
    }
}

pub fn iostat(context: &Context, Iostat { interval, count, disks }: Iostat) -> CallResult<Map> {
    if interval == 0 || count == 0 {
        return Err(CallError::arguments("disk.iostat: 'interval' and 'count' must be at least 1"));
    }
    let disks = disks.0.iter().map(|disk| operand("disk", disk)).collect::<CallResult<Vec<_>>>()?;
    let flags = if disks.is_empty() { "-x" } else { "-xd" };
    let command = Command::tool("iostat").arg(flags).args(disks).args([interval.to_string(), count.to_string()]);
    Ok(means(&said(context.host.query(&command)?)?))
}

/// All the figures of one device, or of the processors.
struct Samples<'t> {
    name: &'t str,
    columns: Vec<&'t str>,
    rows: Vec<Vec<f64>>,
}

fn means(reports: &str) -> Map {
    let mut all: Vec<Samples<'_>> = Vec::new();
    for table in reports.split("\n\n") {
        let mut lines = table.lines().filter(|line| !line.is_empty()).map(str::split_whitespace);
        let Some(mut heading) = lines.next() else { continue };
        let is_of_processors = heading.next() == Some("avg-cpu:");
        for mut words in lines {
            let name = if is_of_processors { "sys" } else { words.next().unwrap_or_default() };
            let row = words.map_while(|word| word.parse().ok()).collect();
            match all.iter_mut().find(|samples| samples.name == name) {
                Some(samples) => samples.rows.push(row),
                None => all.push(Samples { name, columns: heading.clone().collect(), rows: vec![row] }),
            }
        }
    }
    let describe = |samples: &Samples<'_>| {
        let Samples { name, columns, rows } = samples;
        let mean = |index: usize| rows.iter().filter_map(|row| row.get(index)).sum::<f64>() / rows.len() as f64;
        let means = columns.iter().enumerate().map(|(index, column)| (*column, (mean(index) * 100.0).round() / 100.0));
        ((*name).to_owned(), means.collect::<Map>())
    };
    all.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn takes_the_mean_of_each_column() {
        let reports = "Linux 6.1.0 (web1) \t01/31/30 \t_x86_64_\t(2 CPU)\n\n\
                       avg-cpu:  %user   %idle\n          10.00   90.00\n\n\
                       Device    r/s  %util\nvda      1.00   3.00\nvdb      0.00   0.00\n\n\n\
                       avg-cpu:  %user   %idle\n          20.50   79.50\n\n\
                       Device    r/s  %util\nvda      2.00   4.00\nvdb      0.00   1.00";
        let expected = map! {
            "sys" => map! { "%user" => 15.25, "%idle" => 84.75 },
            "vda" => map! { "r/s" => 1.5, "%util" => 3.5 },
            "vdb" => map! { "r/s" => 0.0, "%util" => 0.5 },
        };
        assert_eq!(means(reports), expected);
    }
}
